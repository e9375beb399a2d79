//! Counts the packets that a Hexagon program executes, from QEMU's trace.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, PipeReader};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;
use std::{fs, process, thread};

use anyhow::{Result, ensure};

use super::callgrind::{Counts, Profile};
use super::execute::{Ending, Invocation};

/// Runs `executable`, and returns how it ended with the counts so far.
pub fn profile(
    executable: &Path,
    invocation: &Invocation,
    time_limit: Duration,
) -> Result<(Ending, Profile)> {
    // A trace has seventy bytes for each packet, so it is not kept.
    let (trace, writer) = io::pipe()?;
    let mut qemu = invocation.command(executable);
    qemu.env("QEMU_LOG_FILENAME", format!("/proc/{}/fd/{}", process::id(), writer.as_raw_fd()));
    // A packet is one instruction to QEMU, whose releases have two names for this.
    qemu.envs([
        ("QEMU_LOG", "exec,nochain"),
        ("QEMU_SINGLESTEP", "1"),
        ("QEMU_ONE_INSN_PER_TB", "1"),
    ]);
    let reader = thread::spawn(|| count(trace));
    let ending = invocation.run_command(qemu, time_limit)?.ending;
    drop(writer);
    let by_address = reader.join().expect("counting does not panic")?;
    ensure!(!by_address.is_empty(), "QEMU left no trace");
    let total = by_address.values().copied().sum();
    Ok((ending, Profile { total, by_file: [(fs::canonicalize(executable)?, by_address)].into() }))
}

/// Reads lines such as `Trace 0: 0x7f7eac0000c0 [00000000/00020770/00000000/00000201] main`.
fn count(trace: PipeReader) -> io::Result<BTreeMap<u64, Counts>> {
    let mut counts: BTreeMap<u64, Counts> = BTreeMap::new();
    for line in BufReader::new(trace).split(b'\n') {
        let line = line?;
        let field = line.split(|&byte| byte == b'/').nth(1).filter(|_| line.starts_with(b"Trace"));
        if let Some(address) =
            field.and_then(|it| u64::from_str_radix(str::from_utf8(it).ok()?, 16).ok())
        {
            counts.entry(address).or_default().packets += 1;
        }
    }
    Ok(counts)
}
