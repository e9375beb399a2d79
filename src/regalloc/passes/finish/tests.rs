//! Each test gives one pass a proved allocation, and states what comes out, which is proved too.

use super::dead_transfers::drop_dead_transfers;
use super::*;
use crate::regalloc::check::check;
use crate::regalloc::passes::OutOfRegisters;
use crate::regalloc::problem::{Access, ShortForm};
use crate::regalloc::testing::{Builder, random, simulate};
use crate::regalloc::{allocators::DEFAULT, cost};

type Pass = fn(&Problem, &mut Allocation);

#[track_caller]
fn run(f: &Builder, pass: Pass, text: &str) -> String {
    f.problem.validate().unwrap();
    let mut allocation = check(&f.problem, f.allocation(text)).unwrap().into_allocation();
    pass(&f.problem, &mut allocation);
    f.show(check(&f.problem, allocation).unwrap().allocation())
}

#[track_caller]
fn leaves_alone(f: &Builder, pass: Pass, text: &str) {
    assert_eq!(run(f, pass, text), text);
}

/// Writes a value, makes a call if asked, and reads the value.
fn one_value(calls: bool) -> Builder {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[a], &[]);
    _ = if calls { f.call() } else { f.op(&[], &[]) };
    f.op(&[], &[a]);
    f
}

/// Block 0 writes a value and branches to 1 or 2. Block 1 falls into 2, and both read the value.
fn triangle() -> Builder {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[a], &[]);
    for _ in 0..2 {
        f.block(1);
        f.op(&[], &[a]);
    }
    f.edges(&[(0, 1), (0, 2), (1, 2)]);
    f
}

const CLEAN: Pass = clean::drop_needless_transfers;

#[test]
fn a_reload_of_what_is_still_in_a_register_goes_or_becomes_a_move() {
    let f = one_value(false);
    assert_eq!(
        run(&f, CLEAN, "0 r0; wide s0 r0; 1; wide r0 s0; 2 r0"),
        "0 r0; wide s0 r0; 1; 2 r0"
    );
    assert_eq!(
        run(&f, CLEAN, "0 r0; wide s0 r0; 1; wide r1 s0; 2 r1"),
        "0 r0; wide s0 r0; 1; wide r1 r0; 2 r1"
    );
}

#[test]
fn a_reload_after_a_call_stays_and_a_second_store_of_it_goes() {
    let text = "0 r0; wide s0 r0; 1; wide r0 s0; wide s0 r0; 2 r0";
    assert_eq!(run(&one_value(true), CLEAN, text), "0 r0; wide s0 r0; 1; wide r0 s0; 2 r0");
}

#[test]
fn a_reload_at_a_join_goes_only_if_every_path_has_the_value_there() {
    let f = triangle();
    assert_eq!(
        run(&f, CLEAN, "0 r0; wide s0 r0 | 1 r0 | wide r0 s0; 2 r0"),
        "0 r0; wide s0 r0 | 1 r0 | 2 r0"
    );
    leaves_alone(&f, CLEAN, "0 r0; wide s0 r0 | 1 r0; wide r0 r1 | wide r0 s0; 2 r0");
}

#[test]
fn a_spill_that_nothing_reads_goes() {
    let pass: Pass = |problem, code| {
        clean::drop_unread_spills(problem, code, &Liveness::of_slots(problem, code))
    };
    let text = "0 r0; wide s0 r0; wide s1 r0; 1; wide r0 s1; 2 r0";
    assert_eq!(run(&one_value(true), pass, text), "0 r0; wide s1 r0; 1; wide r0 s1; 2 r0");
}

#[test]
fn moves_that_only_feed_a_dead_move_go_with_it_across_blocks() {
    let text = "0 r0; wide r1 r0; wide r3 r0 | 1 r0; wide r2 r1 | 2 r3";
    assert_eq!(run(&triangle(), drop_dead_transfers, text), "0 r0; wide r3 r0 | 1 r0 | 2 r3");
}

/// An addition in place, whose result is read once, or twice if `rereads`.
fn addition(rereads: bool) -> Builder {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a, b], &[]);
    let add = f.op(&[a], &[a, b]);
    (add.operands[1].tied_to, add.commutes) = (Some(0), Some((1, 2)));
    f.op(&[], &[a]);
    if rereads {
        f.op(&[], &[a]);
    }
    f
}

#[test]
fn commuting_puts_the_result_where_it_was_to_be_moved() {
    let text = "0 r0 r1; 1 r0 r0 r1; wide r1 r0; 2 r1";
    assert_eq!(
        run(&addition(false), commute::save_moves, text),
        "0 r0 r1; 1~ r1 r0 r1; wide r1 r1; 2 r1"
    );
}

#[test]
fn nothing_commutes_if_the_result_is_also_read_where_it_was() {
    leaves_alone(
        &addition(true),
        commute::save_moves,
        "0 r0 r1; 1 r0 r0 r1; wide r1 r0; 2 r1; 3 r0",
    );
}

const EDGES: Pass = |problem, code| edges::avoid_splits(problem, code, &FixedLiveness::of(problem));

#[test]
fn only_a_critical_edge_keeps_its_code() {
    let text =
        "0 r0 | 1 r1 | 2 r2 | 0>1: wide r1 r0 | 0>2: wide s0 r0; wide r2 s0 | 1>2: wide r2 r1";
    assert_eq!(
        run(&triangle(), EDGES, text),
        "0 r0 | wide r1 r0; 1 r1; wide r2 r1 | 2 r2 | 0>2: wide s0 r0; wide r2 s0"
    );
}

#[test]
fn a_back_edges_move_goes_before_the_branch_unless_the_exit_needs_its_register() {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a], &[]);
    f.block(100);
    f.op(&[a, b], &[a]);
    f.block(1);
    f.op(&[], &[b]);
    f.edges(&[(0, 1), (1, 1), (1, 2)]);
    assert_eq!(
        run(&f, EDGES, "0 r0 | 1 r1 r2 r0 | 2 r2 | 1>1: wide r0 r1"),
        "0 r0 | 1 r1 r2 r0; wide r0 r1 | 2 r2"
    );
    leaves_alone(&f, EDGES, "0 r0 | 1 r1 r0 r0 | 2 r0 | 1>1: wide r0 r1");
}

/// Defers a store between an exclusive load of `old` and its store, while `other` is live.
fn defer(registers: usize) -> Result<String, OutOfRegisters> {
    let mut f = Builder::new(registers);
    let [other, old] = f.wide();
    f.op(&[other], &[]);
    f.op(&[old], &[]);
    f.op(&[], &[old]).exclusive = true;
    f.op(&[], &[other]);
    f.call();
    f.op(&[], &[old]);
    let mut code = f.allocation("0 r1; 1 r0; wide s0 r0; 2 r0; 3 r1; 4; wide r0 s0; 5 r0");
    exclusive::defer_stores(&f.problem, &mut code, &FixedLiveness::of(&f.problem))?;
    Ok(f.show(check(&f.problem, code).unwrap().allocation()))
}

#[test]
fn a_free_register_stands_in_for_a_slot_until_the_exclusive_store() {
    let expected =
        "0 r1; wide r2 s0; 1 r0; wide r2 r0; 2 r0; wide s0 r2; 3 r1; 4; wide r0 s0; 5 r0";
    assert_eq!(defer(3).unwrap(), expected);
}

#[test]
fn with_no_free_register_the_exclusive_load_is_blamed() {
    assert_eq!(defer(2).unwrap_err().0.map(|inst| inst.as_u32()), Some(1));
}

const SHARE: Pass = |problem, code| slots::share(problem, code, &Liveness::of_slots(problem, code));

#[test]
fn slots_are_shared_unless_they_overlap_or_the_function_returns_twice() {
    let mut f = Builder::new(4);
    let [a, b] = f.wide();
    f.op(&[a, b], &[]);
    f.op(&[], &[a, b]);
    let in_turn = "0 r0 r1; wide s1 r0; wide r2 s1; wide s0 r1; wide r3 s0; 1 r2 r3";
    assert_eq!(run(&f, SHARE, in_turn), in_turn.replace("s1", "s0"));
    leaves_alone(&f, SHARE, "0 r0 r1; wide s1 r0; wide s0 r1; wide r2 s1; wide r3 s0; 1 r2 r3");
    f.problem.frame.returns_twice = true;
    leaves_alone(&f, SHARE, in_turn);
}

#[test]
fn a_constant_takes_its_quiet_form_only_while_the_flags_are_live() {
    let mut f = Builder::new(4);
    let ([zero], remat) = (f.wide(), f.remat(f.class("wide"), false));
    f.constant(zero, remat);
    f.op_with(&[], &[zero], "flags", Access::Write);
    f.op_with(&[], &[zero], "flags", Access::Read);
    assert_eq!(
        run(&f, tidy, "wide r0 c0!; 1 r0; wide r1 c0!; 2 r1"),
        "wide r0 c0; 1 r0; wide r1 c0!; 2 r1"
    );
}

#[test]
fn a_move_sinks_past_its_readers_to_the_rare_path_that_needs_it() {
    let sink: Pass = |problem, allocation| {
        let mut sunk = std::borrow::Cow::Borrowed(&*allocation);
        sink::sink_to_edges(problem, &mut sunk);
        *allocation = sunk.into_owned();
    };
    let branch = |rarity| {
        let mut f = Builder::new(4);
        let [a] = f.wide();
        let entry = f.problem.entry();
        f.problem.blocks[entry].frequency *= rarity;
        f.op(&[a], &[]);
        f.op(&[], &[a]);
        for _ in 0..2 {
            f.block(1);
            f.op(&[], &[a]);
        }
        f.edges(&[(0, 1), (0, 2)]);
        f
    };
    let moved = "0 r0; wide r1 r0; 1 r1 | 2 r1 | 3 r0";
    assert_eq!(run(&branch(8), sink, moved), "0 r0; 1 r0 | wide r1 r0; 2 r1 | 3 r0");
    leaves_alone(&branch(1), sink, moved);
    leaves_alone(&branch(8), sink, "0 r0; wide r1 r0; 1 r1 | 2 r1 | 3 r1");
}

/// A narrow value that is live across one instruction.
fn one_narrow_value(between: fn(&mut Builder)) -> Builder {
    let mut f = Builder::new(4);
    let a = f.var("narrow");
    f.op(&[a], &[]).short_form = ShortForm::SHORT_REGISTERS;
    between(&mut f);
    f.op(&[], &[a]).short_form = ShortForm::SHORT_REGISTERS;
    f
}

#[test]
fn a_spilled_value_takes_refuge_in_a_register_that_nothing_else_needs() {
    let pass: Pass = |problem, allocation| {
        let liveness = Liveness::of_slots(problem, allocation);
        _ = refuges::replace_slots(problem, allocation, &liveness);
    };
    let spilled = "0 e0; narrow s0 e0; 1; narrow e0 s0; 2 e0";
    let idle = one_narrow_value(|f| _ = f.op(&[], &[]));
    assert_eq!(run(&idle, pass, spilled), "0 e0; narrow d0 e0; 1; narrow e0 d0; 2 e0");
    let busy = one_narrow_value(|f| _ = f.op_with(&[], &[], "q0", Access::Write));
    assert_eq!(run(&busy, pass, spilled), "0 e0; narrow d1 e0; 1; narrow e0 d1; 2 e0");
    // The one that a call keeps would have to be saved.
    leaves_alone(&one_narrow_value(|f| _ = f.call()), pass, spilled);
}

#[test]
fn a_value_goes_to_a_short_register_unless_that_is_taken_or_must_be_saved() {
    let shorten: Pass = shorten::shorten;
    assert_eq!(
        run(&one_narrow_value(|f| _ = f.op(&[], &[])), shorten, "0 e1; 1; 2 e1"),
        "0 e0; 1; 2 e0"
    );
    leaves_alone(
        &one_narrow_value(|f| _ = f.op_with(&[], &[], "r0", Access::Write)),
        shorten,
        "0 e1; 1; 2 e1",
    );
    assert_eq!(run(&one_narrow_value(|f| _ = f.call()), shorten, "0 e3; 1; 2 e3"), "0 e2; 1; 2 e2");
}

#[test]
fn shortening_is_right_and_costs_nothing() {
    let mut changed = 0;
    for seed in 0..600 {
        let mut problem = random::problem(seed);
        let before = DEFAULT.allocate(&problem).unwrap().into_allocation();
        for (data, bits) in problem.insts.values_mut().zip(seed..) {
            data.short_form = ShortForm::from_bits_truncate(bits as u8);
        }
        problem.goal = if seed % 2 == 0 { Goal::Speed } else { Goal::Size };
        let mut after = before.clone();
        shorten::shorten(&problem, &mut after);
        let after = check(&problem, after)
            .unwrap_or_else(|fault| panic!("seed {seed}: {fault}"))
            .into_allocation();
        assert_eq!(simulate::first_wrong_read(&problem, &after, seed), None, "seed {seed}");
        let price = |allocation| match (problem.goal, cost::tally(&problem, allocation)) {
            (Goal::Speed, tally) => tally.cost,
            (Goal::Size, tally) => tally.bytes(&problem.machine.sizes),
        };
        assert!(price(&after) <= price(&before), "seed {seed}");
        changed += usize::from(after != before);
    }
    assert!(changed > 100, "only {changed} functions changed");
}

#[test]
fn for_size_a_result_takes_the_register_of_its_input() {
    let mut f = Builder::new(4);
    let (a, b) = (f.var("wide"), f.var("wide"));
    f.op(&[a], &[]);
    f.op(&[b], &[a]).short_form = ShortForm::IN_PLACE;
    f.op(&[], &[b]);
    let apart = "0 r0; 1 r1 r0; 2 r1";
    leaves_alone(&f, shorten::shorten, "0 r0; 1 r0 r0; 2 r0");
    f.problem.goal = Goal::Size;
    assert_eq!(run(&f, shorten::shorten, apart), "0 r0; 1 r0 r0; 2 r0");
}

#[test]
fn the_busiest_slot_comes_last() {
    let mut f = Builder::new(4);
    let (a, b) = (f.var("wide"), f.var("wide"));
    f.op(&[a, b], &[]);
    f.op(&[], &[a]);
    f.op(&[], &[a, b]);
    let code = |busy, idle| {
        format!(
            "0 r0 r1; wide {busy} r0; wide {idle} r1; wide r0 {busy}; 1 r0; \
             wide r0 {busy}; wide r1 {idle}; 2 r0 r1"
        )
    };
    assert_eq!(run(&f, slots::order_by_use, &code("s0", "s1")), code("s2", "s1"));
}
