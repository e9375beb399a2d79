use super::shrink_wrap::least_region;
use super::*;
use crate::regalloc::problem::{Access, Block};
use crate::regalloc::testing::{Builder, graph};

fn head(blocks: u32, edges: &[(u32, u32)], framed: u32) -> Option<u32> {
    let region = least_region(&graph(blocks, edges), vec![Block::from_u32(framed)]);
    region.map(|region| region.head.as_u32())
}

#[test]
fn one_side_of_a_branch_is_a_region() {
    assert_eq!(head(3, &[(0, 1), (0, 2), (1, 2)], 1), Some(1));
}

#[test]
fn a_region_starts_outside_any_loop() {
    assert_eq!(head(5, &[(0, 1), (0, 4), (1, 2), (2, 2), (2, 3), (3, 4)], 2), Some(1));
}

#[test]
fn a_second_exit_spoils_a_region() {
    assert_eq!(head(5, &[(0, 1), (0, 4), (1, 2), (1, 3), (3, 4)], 1), None);
}

const RARE: u64 = Problem::ENTRY_FREQUENCY / 16;

/// Block 1 makes a rare call. `r2` and `r3` are callee-saved.
fn rare_call() -> Builder {
    let mut f = Builder::new(4);
    let rare = f.block(1);
    f.call();
    f.block(1);
    f.problem.blocks[rare].frequency = RARE;
    for (from, to) in [(0, 1), (0, 2), (1, 2)] {
        f.edge(from, to);
    }
    f
}

/// For code that names one register in each of some blocks.
fn prologue(f: &Builder, names: &[(u32, &str)]) -> Prologue {
    let mut usage = Usage::new(&f.problem);
    for &(block, name) in names {
        usage.note(Block::from_u32(block), f.problem.machine.units(f.reg(name)), false);
    }
    usage.prologue()
}

#[test]
fn writing_part_of_a_callee_saved_register_saves_all_of_it() {
    let f = rare_call();
    let prologue = prologue(&f, &[(0, "r0"), (0, "l2")]);
    assert_eq!((prologue.saves, prologue.saved), (1, f.problem.machine.units(f.reg("r2"))));
}

#[test]
fn the_prologue_runs_on_the_rare_path_until_the_usual_one_needs_it() {
    let f = rare_call();
    let wrapped = prologue(&f, &[(0, "r0"), (1, "r2")]);
    assert_eq!(wrapped.frequency, RARE);
    assert_eq!([0, 1, 2].map(|b| wrapped.is_frameless(Block::from_u32(b))), [true, false, true]);
    assert_eq!(prologue(&f, &[(1, "r2"), (2, "r2")]).frequency, Problem::ENTRY_FREQUENCY);
}

#[test]
fn a_scratch_register_in_use_pins_the_prologue_to_the_entry() {
    let mut f = rare_call();
    f.problem.frame.scratch = vec![f.reg("r1")];
    assert_eq!(prologue(&f, &[(0, "r0"), (1, "r2")]).frequency, RARE);
    assert_eq!(prologue(&f, &[(0, "r1"), (1, "r2")]).frequency, Problem::ENTRY_FREQUENCY);
}

#[test]
fn a_function_that_returns_twice_has_no_cold_region() {
    let mut f = rare_call();
    assert_eq!(cold_region(&f.problem).map(|region| region.head), Some(Block::from_u32(1)));
    f.problem.frame.returns_twice = true;
    assert!(cold_region(&f.problem).is_none());
}

#[test]
fn a_register_that_the_input_writes_is_saved_whatever_is_allocated() {
    let mut f = rare_call();
    f.op_with(&[], &[], "r3", Access::Write);
    let units = |name| f.problem.machine.units(f.reg(name));
    assert_eq!(prologue(&f, &[]).saved, units("r3"));
    assert_eq!(avoidable_saves(&f.problem), units("r2") | units("d2"));
}
