//! Each test proves a right allocation, breaks it in one way, and expects that fault.

use fastrand::Rng;

use super::{FaultKind, check};
use crate::regalloc::allocators;
use crate::regalloc::problem::{Access, Allocation, Effects, Problem, Slot, StateAccess, Step};
use crate::regalloc::testing::{Builder, random, simulate};

/// Checks `text`, in the notation of [`Builder::allocation`].
fn verdict(f: &Builder, text: &str) -> Result<(), FaultKind> {
    f.problem.validate().unwrap();
    check(&f.problem, f.allocation(text)).map(drop).map_err(|fault| fault.kind)
}

/// `right` passes, and with `old` replaced by `new` it fails with `kind`.
#[track_caller]
fn mutate(f: &Builder, right: &str, old: &str, new: &str, kind: FaultKind) {
    assert_eq!(verdict(f, right), Ok(()));
    assert_eq!(verdict(f, &right.replace(old, new)), Err(kind));
}

/// Writes two variables, makes a call if asked, and reads both.
fn two_values(classes: [&str; 2], calls: bool) -> Builder {
    let mut f = Builder::new(4);
    let [a, b] = classes.map(|class| f.var(class));
    f.op(&[a], &[]);
    f.op(&[b], &[]);
    _ = if calls { f.call() } else { f.op(&[], &[]) };
    f.op(&[], &[a, b]);
    f
}

const SPILLED: &str = "0 r0; wide s0 r0; 1 r0; wide s1 r0; 2; wide r0 s0; wide r1 s1; 3 r0 r1";

#[test]
fn wrong_register() {
    let f = two_values(["wide", "wide"], false);
    mutate(&f, "0 r0; 1 r1; 2; 3 r0 r1", "3 r0 r1", "3 r0 r2", FaultKind::Stale);
    mutate(&f, "0 r0; 1 r1; 2; 3 r0 r1", "r1", "r0", FaultKind::Overwritten);
    mutate(&f, "0 r0; 1 r1; 2; 3 r0 r1", "r1", "e1", FaultKind::Constraint);
}

#[test]
fn aliased_register() {
    let f = two_values(["wide", "byte"], false);
    mutate(&f, "0 r0; 1 h1; 2; 3 r0 h1", "h1", "h0", FaultKind::Overwritten);
    let f = two_values(["byte", "byte"], false);
    assert_eq!(verdict(&f, "0 l0; 1 h0; 2; 3 l0 h0"), Ok(()));
}

#[test]
fn a_scalable_slot_takes_only_scalable_values() {
    let f = two_values(["wide", "wide"], true);
    let mut allocation = f.allocation(SPILLED);
    allocation.slots[Slot::from_u32(0)].is_scalable = true;
    assert_eq!(
        check(&f.problem, allocation).err().map(|fault| fault.kind),
        Some(FaultKind::Constraint)
    );
}

#[test]
fn dropped_spill() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, SPILLED, "wide s0 r0;", "", FaultKind::Stale);
}

#[test]
fn dropped_reload() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, SPILLED, "wide r1 s1;", "", FaultKind::Overwritten);
}

#[test]
fn shared_slot() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, SPILLED, "s1", "s0", FaultKind::Overwritten);
}

/// Needs that cross a boundary are stored by number, and only so many for one slot.
#[test]
fn slot_overwritten_in_another_block() {
    const COPIES: u32 = 40;
    let mut f = Builder::new(4);
    let [first, intruder] = f.wide();
    let copies = Vec::from_iter((0..COPIES).map(|_| f.var("wide")));
    f.op(&[first], &[]);
    copies.iter().for_each(|&copy| _ = f.copy(copy, first));
    f.block(1);
    f.op(&[intruder], &[]);
    f.block(1);
    copies.iter().for_each(|&copy| _ = f.op(&[], &[copy]));
    f.edges(&[(0, 1), (1, 2)]);
    for odd_one in 0..COPIES {
        let read =
            |copy| format!("wide r0 s{}; {} r0", u8::from(copy == odd_one), COPIES + 2 + copy);
        let reads = Vec::from_iter((0..COPIES).map(read)).join("; ");
        let right =
            format!("0 r0; wide s0 r0; wide s1 r0 | {} r1; wide s2 r1 | {reads}", COPIES + 1);
        mutate(&f, &right, "wide s2 r1", "wide s0 r1", FaultKind::Overwritten);
        mutate(&f, &right, "wide s2 r1", "wide s1 r1", FaultKind::Overwritten);
        mutate(&f, &right, "; wide s1 r0", "", FaultKind::Stale);
    }
}

#[test]
fn slot_reused_in_a_function_that_returns_twice() {
    let mut f = two_values(["wide", "wide"], false);
    let reused = "0 r0; wide s0 r0; wide r2 s0; 1 r1; wide s1 r1; wide r3 s1; 2; 3 r2 r3";
    assert_eq!(verdict(&f, &reused.replace("s1", "s0")), Ok(()));
    f.problem.frame.returns_twice = true;
    mutate(&f, reused, "s1", "s0", FaultKind::SharedSlot);
}

#[test]
fn clobber_across_a_call() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, "0 r2; 1 r3; 2; 3 r2 r3", "r3", "r1", FaultKind::Overwritten);
}

#[test]
fn wide_value_in_a_half_preserved_register() {
    assert_eq!(verdict(&two_values(["wide", "double"], true), "0 r2; 1 d2; 2; 3 r2 d2"), Ok(()));
    let f = two_values(["wide", "quad"], true);
    assert_eq!(verdict(&f, "0 r2; 1 q2; 2; 3 r2 q2"), Err(FaultKind::Overwritten));
}

#[test]
fn narrowed_reload() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, SPILLED, "wide r1 s1", "narrow e1 s1", FaultKind::Narrowed);
    mutate(&f, SPILLED, "wide s1 r0", "narrow s1 e0", FaultKind::Narrowed);
}

#[test]
fn dropped_or_reordered_instruction() {
    let f = two_values(["wide", "wide"], true);
    mutate(&f, SPILLED, "2;", "", FaultKind::Order);
    mutate(&f, "0 r2; 1 r3; 2; 3 r2 r3", "0 r2; 1 r3", "1 r3; 0 r2", FaultKind::Order);
}

#[test]
fn broken_tie() {
    let mut f = Builder::new(4);
    let a = f.var("wide");
    f.op(&[a], &[]);
    f.op(&[a], &[a]).operands[1].tied_to = Some(0);
    mutate(&f, "0 r0; 1 r0 r0", "1 r0 r0", "1 r1 r0", FaultKind::Tie);
}

#[test]
fn early_clobber_over_an_input() {
    let mut f = Builder::new(4);
    let [a, b] = ["wide", "narrow"].map(|class| f.var(class));
    f.op(&[a], &[]);
    f.op(&[b], &[a]).operands[0].early = true;
    mutate(&f, "0 r0; 1 e1 r0", "e1", "e0", FaultKind::Tie);
}

#[test]
fn flags_clobbered() {
    let mut f = Builder::new(4);
    let (zero, remat) = (f.var("narrow"), f.remat(f.class("narrow"), false));
    f.constant(zero, remat);
    f.op_with(&[], &[], "flags", Access::Write);
    f.op_with(&[], &[zero], "flags", Access::Read);
    mutate(&f, "1; narrow e0 c0!; 2 e0", "c0!", "c0", FaultKind::Overwritten);
}

#[test]
fn slot_gone_stale_on_the_way_round_a_loop() {
    let mut f = Builder::new(4);
    let a = f.var("wide");
    f.op(&[a], &[]);
    f.block(8);
    f.op(&[a], &[a]);
    f.edge(0, 1);
    f.edge(1, 1);
    let right = "0 r0; wide s0 r0 | wide r0 s0; 1 r1 r0; wide s0 r1";
    mutate(&f, right, "; wide s0 r1", "", FaultKind::Stale);
}

/// Deletes a step, or changes one of its registers or slots.
fn damage(problem: &Problem, allocation: &mut Allocation, rng: &mut Rng) {
    let (site, slots) = (rng.choice(allocation.sites()).unwrap(), allocation.slots.len() as u32);
    let Some(index) = rng.choice(0..allocation[site].len()) else { return };
    let step = &mut allocation[site][index];
    match rng.u8(..4) {
        0 => _ = allocation[site].remove(index),
        1 => step.rename_slots(|slot| Slot::from_u32((slot.as_u32() + 1) % slots)),
        _ => {
            *step = step.map_registers(|reg| {
                let mut classes = problem.machine.classes.values();
                let class = classes.find(|class| class.order.contains(&reg)).unwrap();
                if rng.bool() { *rng.choice(&class.order).unwrap() } else { reg }
            });
        }
    }
}

#[test]
fn whatever_damage_it_accepts_is_harmless_when_run() {
    let (mut accepted, mut rejected) = (0, 0);
    for seed in 0..300 {
        let problem = random::problem(seed);
        let right = allocators::DEFAULT.allocate(&problem).unwrap().allocation;
        let mut rng = Rng::with_seed(seed);
        for _ in 0..30 {
            let mut damaged = right.clone();
            damage(&problem, &mut damaged, &mut rng);
            if damaged == right {
                continue;
            }
            let Ok(proved) = check(&problem, damaged) else {
                rejected += 1;
                continue;
            };
            accepted += 1;
            for path in 0..8 {
                let wrong = simulate::first_wrong_read(&problem, proved.allocation(), path);
                assert_eq!(wrong, None, "seed {seed}");
            }
        }
    }
    assert!(accepted > 100 && rejected > 1000, "{accepted} accepted, {rejected} rejected");
}

/// Whether the two instructions of `f` may trade places, once `change` has set their effects.
fn may_swap(mut f: Builder, steps_text: &str, change: impl Fn(&mut [Effects])) -> bool {
    random::add_timing(&mut f.problem, 0);
    let effects = &mut f.problem.timing.as_mut().unwrap().effects;
    let plain = |old: &Effects| Effects {
        is_barrier: false,
        loads: false,
        stores: false,
        apart: 0,
        ..old.clone()
    };
    let mut all: Vec<Effects> = effects.values().map(plain).collect();
    change(&mut all);
    *effects = all.into_iter().collect();
    let (mut allocation, block) = (Allocation::empty(&f.problem), f.problem.entry());
    allocation.blocks[block] = f.steps(steps_text);
    allocation.order[block] = allocation.blocks[block].iter().filter_map(Step::inst).collect();
    let verdict = check(&f.problem, allocation).map(drop);
    assert!(
        verdict.as_ref().err().is_none_or(|fault| fault.kind == FaultKind::Order),
        "{verdict:?}"
    );
    verdict.is_ok()
}

#[test]
fn a_reordering_must_keep_memory_state_and_barriers() {
    let swaps = |change: &dyn Fn(&mut [Effects])| {
        let mut f = Builder::new(2);
        (0..2).for_each(|_| _ = f.op(&[], &[]));
        may_swap(f, "1; 0", change)
    };
    assert!(swaps(&|_| {}));
    assert!(!swaps(&|all| all[0].is_barrier = true) && !swaps(&|all| all[1].is_barrier = true));
    assert!(swaps(&|all| (all[0].loads, all[1].loads) = (true, true)));
    assert!(!swaps(&|all| (all[0].loads, all[1].stores) = (true, true)));
    assert!(!swaps(&|all| (all[0].stores, all[1].loads) = (true, true)));
    assert!(!swaps(&|all| (all[0].stores, all[1].stores, all[1].apart) = (true, true, 0b10)));
    assert!(swaps(&|all| (all[0].stores, all[1].stores, all[1].apart) = (true, true, 0b01)));
    let accesses = [StateAccess::Read, StateAccess::Write, StateAccess::Spoil];
    for (a, b) in accesses.into_iter().flat_map(|a| accesses.map(|b| (a, b))) {
        let with =
            |piece| swaps(&|all| (all[0].state, all[1].state) = (vec![(1, a)], vec![(piece, b)]));
        assert_eq!((with(1), with(2)), (a == b && a != StateAccess::Write, true), "{a:?} {b:?}");
    }
}

#[test]
fn a_reordering_must_keep_variables_and_fixed_registers() {
    for (writes, is_allowed) in [
        ([false, false], true),
        ([true, false], false),
        ([false, true], false),
        ([true, true], false),
    ] {
        let mut f = Builder::new(2);
        let var = [f.var("wide")];
        writes
            .into_iter()
            .for_each(|writes| _ = if writes { f.op(&var, &[]) } else { f.op(&[], &var) });
        assert_eq!(may_swap(f, "1 r0; 0 r0", |_| {}), is_allowed, "{writes:?}");
    }
    use Access::{Read, Write};
    for (accesses, is_allowed) in [
        ([Write, Write, Write], true),
        ([Write, Write, Read], false),
        ([Write, Read, Write], false),
        ([Read, Write, Write], false),
        ([Read, Read, Write], true),
    ] {
        let mut f = Builder::new(2);
        accesses.into_iter().for_each(|access| _ = f.op_with(&[], &[], "flags", access));
        assert_eq!(may_swap(f, "1; 0; 2", |_| {}), is_allowed, "{accesses:?}");
    }
}

#[test]
fn a_move_may_leave_its_class_only_for_the_refuge() {
    let mut f = Builder::new(4);
    let (a, b) = (f.var("narrow"), f.var("wide"));
    f.op(&[a, b], &[]);
    f.op_with(&[], &[], "q1", Access::Write);
    f.op(&[], &[a, b]);
    let fault = |there: &str, back: &str| {
        let allocation = f.allocation(&format!("0 e0 r1; {there}; 1; {back}; 2 e0 r1"));
        check(&f.problem, allocation).err().map(|fault| fault.kind)
    };
    assert_eq!(fault("narrow d0 e0", "narrow e0 d0"), None);
    assert_eq!(fault("narrow d1 e0", "narrow e0 d1"), Some(FaultKind::Overwritten));
    assert_eq!(fault("narrow d0 e0; narrow d2 d0", "narrow e0 d2"), Some(FaultKind::Constraint));
    assert_eq!(fault("wide d0 r1", "wide r1 d0"), Some(FaultKind::Constraint));
}
