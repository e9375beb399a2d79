//! What the readers of JSON files share, so that each can show the place and the cause of a fault.

use std::fmt::Display;
use std::ops::Range;

use anyhow::{Error, anyhow};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::diagnostic;

/// A file's name, as messages give it, and its text.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    file: &'a str,
    pub json: &'a [u8],
}

/// One step from a JSON value to a value inside it.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, text: &'a [u8]) -> Self {
        Self { file, json: without_byte_order_mark(text) }
    }

    pub fn parse<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        serde_json::from_slice(self.json)
    }

    pub fn error_at<'p>(
        self,
        path: impl IntoIterator<Item = Step<'p>>,
        cause: impl Display,
    ) -> Error {
        anyhow!(diagnostic::message(self.file, self.json, self.span_at(path), cause))
    }

    /// Of the last value along `path` that exists.
    ///
    /// Parsed records do not remember their places, so the rare failure pays for finding one again.
    pub fn span_at<'p>(self, path: impl IntoIterator<Item = Step<'p>>) -> Range<usize> {
        let mut value = self.json;
        for step in path {
            let Some(inner) = enter(value, step) else { break };
            value = inner.get().as_bytes();
        }
        let start = value.as_ptr().addr() - self.json.as_ptr().addr();
        start..start + value.len()
    }

    /// Marks the token at which [`Self::parse`] gave up.
    pub fn parse_error(self, error: &serde_json::Error) -> Error {
        if self.json.trim_ascii().is_empty() {
            return self.error_at([], "the file is empty");
        }
        let cause = cause_of(error);
        let line = diagnostic::line_span(self.json, error.line()).unwrap_or_default();
        // serde has read the token at fault, unless that opens an object or an array.
        let is_unread =
            ["invalid type: map", "invalid type: sequence"].map(|c| cause.starts_with(c));
        let read = error.column() + usize::from(is_unread.contains(&true));
        let token = match error.is_eof() {
            true => line.len()..line.len(),
            false => last_token(&self.json[line.clone()], read),
        };
        let span = line.start + token.start..line.start + token.end;
        anyhow!(diagnostic::message(self.file, self.json, span, cause))
    }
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

fn enter<'j>(json: &'j [u8], step: Step) -> Option<&'j RawValue> {
    match step {
        Step::Field(name) => {
            serde_json::from_slice::<FxHashMap<String, &RawValue>>(json).ok()?.remove(name)
        }
        Step::Item(index) => serde_json::from_slice::<Vec<_>>(json).ok()?.get(index).copied(),
    }
}

/// The last string, word or punctuation mark that starts in the first `length` bytes of `line`.
fn last_token(line: &[u8], length: usize) -> Range<usize> {
    let is_in_word = |byte: &u8| !byte.is_ascii_whitespace() && !b"{}[]:,\"".contains(byte);
    let (mut token, mut end) = (0..0, 0);
    while end < length.min(line.len()) {
        let start = end;
        end += line[start..].iter().take_while(|byte| is_in_word(byte)).count().max(1);
        if line[start] == b'"' {
            while line.get(end).is_some_and(|&byte| byte != b'"') {
                end += 1 + usize::from(line[end] == b'\\');
            }
            end = line.len().min(end + 1);
        }
        if !line[start].is_ascii_whitespace() {
            token = start..end;
        }
    }
    token
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Record {
        #[serde(rename = "list")]
        _list: Vec<u8>,
    }

    /// The line that `error` names, and the text above its marks.
    fn marked(error: &Error) -> (usize, String) {
        let message = error.to_string();
        let [first, _, line, marks] = Vec::from_iter(message.lines())[..] else {
            panic!("{error}")
        };
        let text = line.chars().zip(marks.chars()).filter(|&(_, mark)| mark == '^');
        (first.split(':').nth(1).unwrap().parse().unwrap(), text.map(|(above, _)| above).collect())
    }

    #[test]
    fn the_token_that_serde_rejects_is_marked() {
        for (json, line, token) in [
            (r#"{"list": [1, 300, 2]}"#, 1, "300"),
            (r#"{"list": [1, -2.5e3 ]}"#, 1, "-2.5e3"),
            (r#"{"list": [1, "a\", b"]}"#, 1, r#""a\", b""#),
            ("\u{feff}{\r\n\t\"lost\" : []}", 2, r#""lost""#),
            (r#"{"list": {"a": 1}}"#, 1, "{"),
            (r#"{"list": [[1]]}"#, 1, "["),
            (r#"{"list": [1 22]}"#, 1, "22"),
            (r#"{"list": [None]}"#, 1, "None"),
            ("{\n}", 2, "}"),
            (r#"{"list": [1"#, 1, ""),
        ] {
            let source = Source::new("f", json.as_bytes());
            let error = source.parse_error(&source.parse::<Record>().unwrap_err());
            assert_eq!(marked(&error), (line, token.to_owned()), "{error}");
        }
    }

    #[test]
    fn an_empty_file_is_called_that() {
        let source = Source::new("f", "\u{feff}\r\n".as_bytes());
        let error = source.parse_error(&source.parse::<Record>().unwrap_err());
        assert_eq!(error.to_string(), "f:1: the file is empty");
    }

    #[test]
    fn a_path_is_followed_as_far_as_it_goes() {
        let source = Source::new("f", b"{\"a\": 1,\n \"list\": [10, {\"b\": 2}]}");
        let at = |index| marked(&source.error_at([Step::Field("list"), Step::Item(index)], "why"));
        assert_eq!(at(1), (2, r#"{"b": 2}"#.to_owned()));
        assert_eq!(at(2), (2, r#"[10, {"b": 2}]"#.to_owned()));
    }
}
