//! What the readers of JSON files share, so that each can name the line and the cause of a fault.

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

/// One step from a JSON value to a value inside it.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The message of `error` without the position that serde appends to it.
pub fn cause_of(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

/// The line of the last value along `path` that exists.
///
/// Parsed records do not remember their lines, so the rare failure pays for finding one again.
pub fn line_at<'a>(json: &[u8], path: impl IntoIterator<Item = Step<'a>>) -> usize {
    let mut value = json;
    for step in path {
        let Some(inner) = enter(value, step) else { break };
        value = inner.get().as_bytes();
    }
    let offset = value.as_ptr().addr() - json.as_ptr().addr();
    1 + memchr::memchr_iter(b'\n', &json[..offset]).count()
}

fn enter<'j>(json: &'j [u8], step: Step) -> Option<&'j RawValue> {
    match step {
        Step::Field(name) => {
            serde_json::from_slice::<FxHashMap<String, &RawValue>>(json).ok()?.remove(name)
        }
        Step::Item(index) => serde_json::from_slice::<Vec<_>>(json).ok()?.get(index).copied(),
    }
}
