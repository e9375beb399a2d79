//! What callgrind and cachegrind have in common: how they count, and the format of their output.
//!
//! `bench/` compiles this file too, so it imports nothing from the crate.

use std::path::PathBuf;

use derive_more::{Add, AddAssign, Sum};
use serde::{Deserialize, Serialize};

pub const FLAGS: [&str; 7] = [
    "--quiet",
    "--vgdb=no",
    // Chasing counts instructions that a short branch skips.
    "--vex-guest-chase=no",
    // Reads and writes come only with the simulation. Its sizes are fixed because valgrind
    // rejects those of some processors.
    "--cache-sim=yes",
    "--I1=32768,2,64",
    "--D1=32768,2,64",
    "--LL=262144,2,64",
];

/// An instruction that modifies memory in place is one write to callgrind, and one read to
/// cachegrind.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum, Serialize, Deserialize,
)]
pub struct Counts {
    pub instructions: u64,
    pub reads: u64,
    pub writes: u64,
    /// Only on Hexagon.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub packets: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub fn find() -> Option<PathBuf> {
    // Debian's `valgrind` is a script that changes the program's environment.
    which::which("valgrind.bin").or_else(|_| which::which("valgrind")).ok()
}

/// The total of a profile, or `None` if it is malformed. `visit` gets each part of the total, with
/// the file and the address of its code. Cachegrind gives no file, and a line for an address.
pub fn read(profile: &str, mut visit: impl FnMut(&str, u64, Counts)) -> Option<Counts> {
    let mut lines = profile.lines();
    let events = lines.find_map(|line| line.strip_prefix("events:"))?;
    let column = |event| events.split_ascii_whitespace().position(|name| name == event);
    let columns = [column("Ir")?, column("Dr")?, column("Dw")?];
    let (mut total, mut object, mut has_summary) = (Counts::default(), "", false);
    while let Some(line) = lines.next() {
        has_summary |= line.starts_with("summary:");
        if let Some(name) = line.strip_prefix("ob=") {
            object = name;
        } else if line.starts_with("calls=") {
            // The next line sums up the callee, which has lines of its own.
            lines.next();
        } else if line.starts_with(|first: char| first.is_ascii_digit()) {
            let (position, costs) = line.split_once(' ').unwrap_or((line, ""));
            let (digits, radix) = position.strip_prefix("0x").map_or((position, 10), |d| (d, 16));
            // Zeros at the end of a line are left out.
            let [instructions, reads, writes] = columns
                .map(|at| costs.split_ascii_whitespace().nth(at).unwrap_or("0").parse().ok());
            let counts =
                Counts { instructions: instructions?, reads: reads?, writes: writes?, packets: 0 };
            total += counts;
            visit(object, u64::from_str_radix(digits, radix).ok()?, counts);
        }
    }
    has_summary.then_some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callgrind_counts_a_callee_once() {
        let profile = "positions: instr\nevents: Ir Dr Dw I1mr\nsummary: 10 2 1\n\nob=/a b\nfn=f\n\
                       0x10 3 2\ncob=/c\ncalls=1 0x99\n0x10 7 0 1\nob=/c\n0x99 7 0 1 5\n";
        let mut parts = Vec::new();
        let total =
            read(profile, |file, at, counts| parts.push((file.to_owned(), at, counts.reads)));
        assert_eq!(total, Some(Counts { instructions: 10, reads: 2, writes: 1, packets: 0 }));
        assert_eq!(parts, [("/a b".to_owned(), 0x10, 2), ("/c".to_owned(), 0x99, 0)]);
    }

    #[test]
    fn cachegrind_has_other_columns_and_ends_in_its_summary() {
        let counts =
            "cmd: ./p\nevents: Ir I1mr Dr D1mr Dw \nfl=a.c\nfn=f\n0 5 9 2 9 1\n12 1 9 1 9 0\n";
        let total = read(&format!("{counts}summary: 6 18 3 18 1\n"), |_, _, _| {});
        assert_eq!(total, Some(Counts { instructions: 6, reads: 3, writes: 1, packets: 0 }));
        assert_eq!(read(counts, |_, _, _| {}), None);
    }
}
