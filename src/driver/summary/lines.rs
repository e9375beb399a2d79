//! Reads the lines that builds append, of which the last for each module's function counts.
//!
//! One pass finds those lines and another adds them up, so that no names need be kept in between.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::BufRead;

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Input, Record, Tally, unreadable};
use crate::diagnostic;
use crate::json::{Source, without_byte_order_mark};

pub fn read(input: &mut Input, tally: &mut Tally) -> Result<()> {
    // By a hash of the names. Among a million, two share one in fewer than one file of ten million.
    let mut last_lines = BTreeMap::new();
    let mut lines = Lines::from_start(input)?;
    while lines.advance()? {
        let (module, _, record) = match lines.entry() {
            Ok(entry) => entry,
            Err(error) => {
                let (number, is_unfinished) = (lines.number, lines.is_unfinished());
                if !is_unfinished || lines.advance()? {
                    return Err(error);
                }
                if last_lines.is_empty() {
                    bail!("{}:{number}: the only line is cut short", input.name);
                }
                tally.summary.unfinished_line = Some(number);
                break;
            }
        };
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((module, record.name));
        tally.summary.superseded += usize::from(last_lines.insert(key, lines.number).is_some());
    }

    let mut counted = Vec::from_iter(last_lines.into_values());
    counted.sort_unstable();
    let mut lines = Lines::from_start(input)?;
    for number in counted {
        while lines.number < number && lines.advance()? {}
        let (module, allocator, record) = lines.entry()?;
        tally.add_module(&module, None);
        tally.add_function(&module, &allocator, record);
    }
    Ok(())
}

/// Whether the first line starts a document, or is a whole one. Fails if there is no line.
pub fn is_first_of_document(input: &mut Input) -> Result<bool> {
    #[derive(Deserialize)]
    struct Probe {
        modules: Option<IgnoredAny>,
    }

    let mut lines = Lines::from_start(input)?;
    if !lines.advance()? {
        bail!("{}:1: the file is empty, so no function has reached Regatta", input.name);
    }
    let line = lines.text();
    Ok(match serde_json::from_slice::<Probe>(line) {
        Ok(probe) => probe.modules.is_some(),
        Err(_) => line == b"{" || line.starts_with(b"{\"version\""),
    })
}

/// A cursor over the lines that are not blank.
struct Lines<'r, 'a> {
    input: &'r mut Input<'a>,
    line: Vec<u8>,
    number: usize,
}

impl<'r, 'a> Lines<'r, 'a> {
    fn from_start(input: &'r mut Input<'a>) -> Result<Self> {
        input.rewind().map(|()| Self { input, line: Vec::new(), number: 0 })
    }

    /// Returns false at the end.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            let length = self.input.reader.read_until(b'\n', &mut self.line);
            if length.with_context(|| unreadable(self.input.name))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.text().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Any line may have a byte order mark, once files have been joined.
    fn text(&self) -> &[u8] {
        without_byte_order_mark(&self.line).trim_ascii()
    }

    fn is_unfinished(&self) -> bool {
        serde_json::from_slice::<Record>(self.text()).is_err_and(|error| error.is_eof())
    }

    /// The module, the allocator and the rest.
    fn entry(&self) -> Result<(String, String, Record)> {
        let mut record: Record = serde_json::from_slice(self.text()).map_err(|_| self.fault())?;
        let missing = match (record.module.take(), record.allocator.take(), record.missing_count())
        {
            (Some(module), Some(allocator), None) => return Ok((module, allocator, record)),
            (None, ..) => "module",
            (_, None, _) => "allocator",
            (.., Some(count)) => count,
        };
        let text = self.in_place();
        let (span, cause) = (self.number - 1..text.len(), format!("missing field `{missing}`"));
        Err(anyhow!(diagnostic::message(self.input.name, &text, span, cause)))
    }

    /// Why the line does not parse.
    fn fault(&self) -> Error {
        let (name, text) = (self.input.name, self.in_place());
        let at = |offset, cause| anyhow!(diagnostic::message(name, &text, offset..offset, cause));
        let source = Source::new(name, &text);
        match (source.parse::<Record>(), str::from_utf8(&text)) {
            (Err(error), _) if error.is_eof() => at(text.len(), "the line is cut short"),
            (_, Err(error)) => at(error.valid_up_to(), "this is not UTF-8 text"),
            (Err(error), _) => source.parse_error(&error),
            (Ok(_), _) => at(0, "this is not a line of statistics"),
        }
    }

    /// The line below as many blank ones as give it its number in a message.
    fn in_place(&self) -> Vec<u8> {
        [&vec![b'\n'; self.number - 1], self.text()].concat()
    }
}
