//! The JSON that `regatta loop` reads and writes.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::json::{Source, Step};
use crate::regalloc::loops::lora::{Instance, Lifetime, Loop};

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `ii` and `lifetimes`")]
struct Input {
    #[serde(default, rename = "version")]
    _version: u32,
    ii: u32,
    #[serde(default)]
    limits: Option<Limits>,
    lifetimes: Vec<Entry>,
}

/// Every entry of the object, since a map would drop the first of two with one key.
#[derive(Default)]
struct Limits(Vec<(String, u32)>);

impl<'de> Deserialize<'de> for Limits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Limits {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a count for each register file")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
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
    let source = Source::new(file, text.as_bytes());
    if let Ok(Identity { version }) = source.parse()
        && version != VERSION
    {
        let cause = format!("this is version {version}, and only {VERSION} is known");
        return Err(source.error_at([Step::Field("version")], cause));
    }
    let input: Input = source.parse().map_err(|error| source.parse_error(&error))?;
    let lifetimes = input.lifetimes.into_iter().map(|Entry { name, start, end, file, uses }| {
        Lifetime { name, start, end, file, uses: uses.unwrap_or(1) }
    });
    let Limits(limits) = input.limits.unwrap_or_default();
    let mut body = Loop { ii: input.ii, lifetimes: lifetimes.collect(), limits: BTreeMap::new() };
    for (name, count) in limits {
        let files: Vec<&str> = body.files().into_keys().collect();
        let cause = if !files.contains(&&*name) {
            let files = files.join(", ");
            format!(
                "`limits` names the register file `{name}`, but the lifetimes have only: {files}"
            )
        } else if body.limits.insert(name.clone(), count).is_some() {
            format!("`limits` names `{name}` twice")
        } else {
            continue;
        };
        return Err(source.error_at([Step::Field("limits"), Step::Field(&name)], cause));
    }
    Ok(body)
}

/// An error that marks a lifetime, or else the initiation interval.
pub fn error_at(text: &str, file: &str, lifetime: Option<usize>, cause: &str) -> anyhow::Error {
    let source = Source::new(file, text.as_bytes());
    match lifetime {
        Some(index) => source.error_at([Step::Field("lifetimes"), Step::Item(index)], cause),
        None => source.error_at([Step::Field("ii")], cause),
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
