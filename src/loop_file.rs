//! The JSON that `regatta loop` reads and writes.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use crate::json::{self, Step};
use crate::lora::{Instance, Lifetime, Loop};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `ii` and `lifetimes`")]
struct Input {
    #[serde(default, rename = "version")]
    _version: u32,
    ii: u32,
    #[serde(default)]
    limits: Option<BTreeMap<String, u32>>,
    lifetimes: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name`, `start`, `end` and `file`")]
struct Entry {
    name: String,
    start: u32,
    end: u32,
    file: String,
    uses: Option<u32>,
}

#[derive(Deserialize)]
struct Identity {
    version: u32,
}

/// A solution, or with an `unroll` of 0, what stands in the way of one.
#[derive(Serialize)]
struct Output<'a> {
    version: u32,
    unroll: u32,
    registers: &'a BTreeMap<String, u32>,
    assignment: &'a [Instance],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    spill: &'a [String],
}

/// Errors begin with `file` and the line at fault.
pub fn read(text: &str, file: &str) -> Result<Loop> {
    let json = json::without_byte_order_mark(text.as_bytes());
    if let Ok(Identity { version }) = serde_json::from_slice(json) {
        let line = json::line_at(json, [Step::Field("version")]);
        ensure!(
            version == VERSION,
            "{file}:{line}: this is version {version}, and only {VERSION} is known"
        );
    }
    let input: Input = serde_json::from_slice(json)
        .map_err(|error| anyhow!("{file}:{}: {}", error.line().max(1), json::cause_of(&error)))?;
    let lifetimes = input.lifetimes.into_iter().map(|Entry { name, start, end, file, uses }| {
        Lifetime { name, start, end, file, uses: uses.unwrap_or(1) }
    });
    Ok(Loop {
        ii: input.ii,
        lifetimes: lifetimes.collect(),
        limits: input.limits.unwrap_or_default(),
    })
}

/// The line of a lifetime, or else of the initiation interval.
pub fn line_of(text: &str, lifetime: Option<usize>) -> usize {
    let json = json::without_byte_order_mark(text.as_bytes());
    match lifetime {
        Some(index) => json::line_at(json, [Step::Field("lifetimes"), Step::Item(index)]),
        None => json::line_at(json, [Step::Field("ii")]),
    }
}

pub fn write(
    unroll: u32,
    registers: &BTreeMap<String, u32>,
    assignment: &[Instance],
    spill: &[String],
) -> String {
    let output = Output { version: VERSION, unroll, registers, assignment, spill };
    serde_json::to_string_pretty(&output).expect("these are plain data") + "\n"
}
