//! Reads what [`crate::driver::statistics_file`] writes.

use std::io::{BufRead, Read};

use anyhow::{Context, Error, Result};
use serde::Deserialize;

use super::{Input, Record, Tally, unreadable};
use crate::driver::stats::VERSION;
use crate::json::Step::{Field, Item};
use crate::json::{Source, without_byte_order_mark};

#[derive(Deserialize)]
#[serde(expecting = "a file of statistics")]
struct Document {
    version: u32,
    allocator: String,
    modules: Vec<Module>,
}

#[derive(Deserialize)]
#[serde(expecting = "the statistics of a module")]
struct Module {
    input: String,
    fallback: Option<String>,
    functions: Vec<Record>,
}

/// All that another version is sure to have.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub fn read(input: &mut Input, tally: &mut Tally) -> Result<()> {
    input.rewind()?;
    let start = input.reader.fill_buf().with_context(|| unreadable(input.name))?;
    let mark = start.len() - without_byte_order_mark(start).len();
    input.reader.consume(mark);
    let Ok(Document { version: VERSION, allocator, modules }) =
        serde_json::from_reader(&mut input.reader)
    else {
        return fail(input, fault);
    };
    for (outer, module) in modules.into_iter().enumerate() {
        tally.add_module(&module.input, module.fallback);
        for (inner, record) in module.functions.into_iter().enumerate() {
            if let Some(count) = record.missing_count() {
                let path = [Field("modules"), Item(outer), Field("functions"), Item(inner)];
                return fail(input, |text| text.error_at(path, format!("missing field `{count}`")));
            }
            tally.add_function(&module.input, &allocator, record);
        }
    }
    Ok(())
}

/// Only a failure pays for holding the whole text.
fn fail(input: &mut Input, describe: impl FnOnce(Source) -> Error) -> Result<()> {
    let mut text = Vec::new();
    input.rewind()?;
    input.reader.read_to_end(&mut text).with_context(|| unreadable(input.name))?;
    Err(describe(Source::new(input.name, &text)))
}

fn fault(source: Source) -> Error {
    match (source.parse(), source.parse::<Document>()) {
        (Ok(Versioned { version }), _) if version != VERSION => source.error_at(
            [Field("version")],
            format!("only version {VERSION} is known, not {version}"),
        ),
        (_, Err(error)) => source.parse_error(&error),
        (_, Ok(_)) => source.error_at([], "the file changed while it was read"),
    }
}
