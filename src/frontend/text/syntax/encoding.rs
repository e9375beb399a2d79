//! Turns the bytes of a MIR file into text.

use memchr::{memchr, memmem};

use super::scan::count_newlines;
use crate::frontend::text::{Error, Result};

pub fn decode(bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes)
        .or_else(|error| String::from_utf8(with_plain_module_id(error.into_bytes())));
    let mut text = text.map_err(|error| {
        let (text, at) =
            (String::from_utf8_lossy(error.as_bytes()), error.utf8_error().valid_up_to());
        let culprit = &text[at..at + char::REPLACEMENT_CHARACTER.len_utf8()];
        let line = 1 + count_newlines(&text[..at]);
        Error::malformed(line, "this is not UTF-8 text").at(culprit).with_source(&text)
    })?;
    // llc takes a last `...` for a key unless its line is ended.
    if let Some((before, last)) = text.rsplit_once('\n').filter(|(_, last)| !last.is_empty()) {
        let needs_return = before.ends_with('\r') && !last.ends_with('\r');
        text.push_str(if needs_return { "\r\n" } else { "\n" });
    }
    Ok(text)
}

/// This comment is the one place where LLVM prints a path without escaping it.
fn with_plain_module_id(mut bytes: Vec<u8>) -> Vec<u8> {
    if let Some(start) = memmem::find(&bytes, b"; ModuleID = '") {
        let end = memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let comment = String::from_utf8_lossy(&bytes[start..end]).into_owned();
        bytes.splice(start..end, comment.into_bytes());
    }
    bytes
}
