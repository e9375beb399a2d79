//! A `regatta` command with one more allocator, as another crate would build it:
//!
//!     cargo run --example priority -- run --allocator priority main.c

use std::cmp::Reverse;
use std::process::ExitCode;

use regatta::external::{Allocator, Ranges, Register};

/// The ranges that would cost most to spill choose first.
fn colour(ranges: &Ranges) -> Vec<Option<Register>> {
    let mut order: Vec<usize> = (0..ranges.count()).collect();
    order.sort_by_key(|&range| Reverse(ranges.spill_cost(range).unwrap_or(u64::MAX)));
    let mut registers = vec![None; ranges.count()];
    for range in order {
        registers[range] = ranges.allowed(range).find(|&register| {
            let mut taken = ranges.neighbours(range).filter_map(|other| registers[other]);
            !taken.any(|other| ranges.alias(register, other))
        });
    }
    registers
}

fn main() -> ExitCode {
    regatta::main_with(&[Allocator::new("priority", "the dearest range chooses first", colour)])
}
