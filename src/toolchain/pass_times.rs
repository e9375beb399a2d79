//! How long LLVM's allocator took over each function, from llc's trace of its passes.
//!
//! `-time-passes` would give only a total, and slows greedy down with timers of its own.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::Deserialize;

pub const LLC_FLAGS: [&str; 2] = ["-time-trace", "-time-trace-granularity=0"];

#[derive(Deserialize)]
struct Trace<'a> {
    #[serde(borrow, rename = "traceEvents")]
    events: Vec<Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(rename = "dur")]
    microseconds: u64,
    #[serde(borrow)]
    args: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow)]
    detail: Cow<'a, str>,
}

/// By function, for the run of llc that wrote `output` under [`LLC_FLAGS`].
pub fn allocation_times(output: &Path) -> Result<FxHashMap<String, Duration>> {
    let mut path = output.as_os_str().to_owned();
    path.push(".time-trace");
    let unreadable = "cannot read llc's time trace";
    let bytes = fs::read(&path).context(unreadable)?;
    let text = String::from_utf8_lossy(&bytes);
    let trace: Trace = serde_json::from_str(&text).context(unreadable)?;

    let mut times: FxHashMap<String, Duration> = FxHashMap::default();
    // An event is recorded as it ends, so a function follows its passes.
    let mut pending = Duration::ZERO;
    for Event { name, microseconds, args: Arguments { detail } } in trace.events {
        if name == "RunPass" && detail.ends_with(" Register Allocator") {
            pending += Duration::from_micros(microseconds);
        } else if name == "OptFunction" {
            *times.entry(detail.into_owned()).or_default() += std::mem::take(&mut pending);
        }
    }
    Ok(times)
}
