//! What every allocator must do, whichever algorithm it is.

use std::collections::BTreeSet;

use super::{Allocator, Method, Parameters, all, by_name};
use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::check::{self, FaultKind};
use crate::regalloc::cost::{self, Overhead};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{Passes, VCode};
use crate::regalloc::problem::Location;
use crate::regalloc::problem::{Access, Block, InstKind, Problem, RegMask, Site, Step, Var};
use crate::regalloc::testing::{Builder, random, seeds, simulate};

#[test]
fn random_problems_are_allocated_proved_and_run_right() {
    for seed in seeds(300) {
        let problem = random::problem(seed);
        for allocator in all().filter(|allocator| !allocator.runs_a_solver() || seed % 50 == 0) {
            let name = allocator.name;
            let proved = allocator.allocate(&problem);
            let proved = proved.unwrap_or_else(|error| panic!("{name}, seed {seed}: {error}"));
            let wrong = simulate::first_wrong_read(&problem, proved.allocation(), seed);
            assert_eq!(wrong, None, "{name}, seed {seed}");
        }
    }
}

#[test]
fn each_algorithm_is_right_without_any_of_the_shared_passes() {
    let mut folding = 0;
    for seed in seeds(300).step_by(2) {
        let problem = random::problem(seed);
        let without = Passes::from_bits_truncate(1 + (seed / 2 % 15) as u8);
        for allocator in all().filter(|allocator| allocator.is_single_algorithm()) {
            let context = format!("{} without {without:?}, seed {seed}", allocator.name);
            let parameters = Parameters { without, ..Parameters::default() };
            let answer = allocator.answer(&problem, parameters, &mut Dump::default());
            let allocation =
                answer.unwrap_or_else(|e| panic!("{context}: {e}")).proved.into_allocation();
            assert_eq!(simulate::first_wrong_read(&problem, &allocation, seed), None, "{context}");
            let is_folded = |step: &Step| matches!(step, Step::Inst { locations, .. } if locations.iter().any(|at| at.register().is_none()));
            let folds = allocation.steps().any(is_folded);
            assert!(!(folds && without.contains(Passes::FOLDING)), "{context}");
            folding += usize::from(folds);
        }
    }
    assert!(folding > 0, "nothing folds even where it may");
}

/// Liveness gives up on most of these values, and on their slots.
#[test]
fn very_many_values_may_live_through_very_many_blocks() {
    const COUNT: u32 = 700;
    let mut f = Builder::new(4);
    let vars = Vec::from_iter((0..COUNT).map(|_| f.var("wide")));
    for (block, &var) in (0..).zip(vars.iter().chain(&vars)) {
        _ = if block < COUNT { f.op(&[var], &[]) } else { f.op(&[], &[var]) };
        f.block(1);
        f.edge(block, block + 1);
    }
    let input = VCode::of_input(&f.problem);
    let left_out = Liveness::within_budget(&f.problem, &input.code, Location::register).left_out;
    assert!((1..COUNT as usize).contains(&left_out.len()));
    for name in ["best", "ssa", "irc", "linear-scan", "local"] {
        let proved = by_name(name).unwrap().allocate(&f.problem).unwrap();
        assert_eq!(simulate::first_wrong_read(&f.problem, proved.allocation(), 0), None, "{name}");
    }
}

/// Those that leave it to the shared passes where to spill.
fn splitting() -> impl Iterator<Item = &'static Allocator> {
    all().filter(|allocator| !matches!(allocator.method, Method::Scan(_) | Method::Local))
}

#[test]
fn an_instruction_that_needs_too_many_registers_is_named() {
    let mut f = Builder::new(3);
    let vars = [(); 4].map(|()| f.var("wide"));
    for var in vars {
        f.op(&[var], &[]);
    }
    f.op(&[], &vars);
    for allocator in all() {
        let error = allocator.allocate(&f.problem).err().unwrap();
        assert_eq!(error.inst(), f.problem.insts.keys().next_back(), "{}", allocator.name);
    }
}

#[test]
fn ssa_and_chordal_use_exactly_as_many_registers_as_are_live_at_once() {
    for seed in 0..300 {
        let (problem, most_live) = random::unconstrained_ssa(seed);
        for name in ["ssa", "chordal"] {
            let allocation = by_name(name).unwrap().allocate(&problem).unwrap().into_allocation();
            let mut used = BTreeSet::new();
            allocation.map_registers(|reg| used.insert(reg));
            assert_eq!(used.len(), most_live, "{name}, seed {seed}");
            assert!(allocation.steps().all(|step| step.inst().is_some()), "{name}, seed {seed}");
        }
    }
}

/// The blocks in which each allocator names a slot or recomputes, which must be `expected`.
#[track_caller]
fn spills_only_in(f: &Builder, expected: &[u32]) {
    for allocator in splitting() {
        let allocation = allocator.allocate(&f.problem).unwrap().into_allocation();
        let is_spill_code = |step: &Step| {
            let mut found = false;
            step.for_each_location(&f.problem, |location, _| {
                found |= location.register().is_none()
            });
            found
        };
        let mut sites = allocation.sites();
        sites.retain(|&site| allocation[site].iter().any(is_spill_code));
        let expected: Vec<_> = expected.iter().map(|&b| Site::Block(Block::from_u32(b))).collect();
        assert_eq!(sites, expected, "{}", allocator.name);
    }
}

#[test]
fn what_a_loop_does_not_read_waits_in_memory_until_it_ends() {
    let mut f = Builder::new(3);
    let [idle, a, b, c] = [(); 4].map(|()| f.var("wide"));
    f.op(&[idle, a, b], &[]);
    f.block(100);
    f.op(&[c], &[a, b]);
    f.op(&[], &[a, c]);
    f.block(1);
    f.op(&[], &[idle]);
    for (from, to) in [(0, 1), (1, 1), (1, 2)] {
        f.edge(from, to);
    }
    spills_only_in(&f, &[0, 2]);
}

#[test]
fn values_are_saved_around_a_cold_call_and_not_on_the_hot_path() {
    let mut f = Builder::new(4);
    let vars = [(); 4].map(|()| f.var("wide"));
    f.op(&vars, &[]);
    f.block(100);
    f.op(&vars, &vars);
    f.block(1);
    f.call();
    f.block(100);
    for (from, to) in [(0, 1), (1, 2), (1, 3), (2, 3), (3, 1)] {
        f.edge(from, to);
    }
    spills_only_in(&f, &[2]);
}

#[test]
fn a_constant_is_recomputed_and_takes_no_slot() {
    let mut f = Builder::new(2);
    let (constant, remat) = (f.var("quad"), f.remat(f.class("quad"), false));
    f.constant(constant, remat);
    f.call();
    f.op(&[], &[constant]);
    for allocator in all() {
        assert!(allocator.allocate(&f.problem).unwrap().into_allocation().slots.is_empty());
    }
}

#[test]
fn commuting_saves_the_move_to_a_fixed_register() {
    let mut f = Builder::new(4);
    let [a, b] = [(); 2].map(|()| f.var("wide"));
    f.op(&[a], &[]);
    f.op_with(&[b], &[], "r0", Access::Read).kind = InstKind::Copy;
    let add = f.op(&[a], &[a, b]);
    (add.operands[1].tied_to, add.commutes) = (Some(0), Some((1, 2)));
    f.op_with(&[], &[a], "r0", Access::Write).kind = InstKind::Copy;
    f.op_with(&[], &[], "r0", Access::Read);
    for allocator in all() {
        let allocation = allocator.allocate(&f.problem).unwrap().into_allocation();
        let moves = cost::tally(&f.problem, &allocation).count(Overhead::Move);
        assert_eq!(moves, 0, "{}", allocator.name);
    }
}

#[test]
fn a_constant_comes_back_only_to_a_register_that_its_remat_can_write() {
    let mut constants = 0;
    for seed in seeds(100) {
        let mut problem = random::problem(seed);
        for remat in problem.remats.values_mut() {
            remat.allowed = remat.allowed.iter().take(1).collect();
        }
        for allocator in all().filter(|allocator| !allocator.runs_a_solver()) {
            let result = allocator.allocate(&problem);
            result.unwrap_or_else(|error| panic!("{}, seed {seed}: {error}", allocator.name));
        }
        constants +=
            problem.insts.values().filter(|i| matches!(i.kind, InstKind::Constant(_))).count();
    }
    assert!(constants > 50, "only {constants} constants");
}

#[test]
fn what_a_terminator_writes_survives_an_edge_that_clobbers() {
    let mut f = Builder::new(4);
    let result = f.var("wide");
    f.op(&[result], &[]).terminator = true;
    f.block(1);
    f.op(&[], &[result]);
    let edge = f.edge(0, 1);
    let data = &mut f.problem.edges[edge];
    (data.splittable, data.clobbers) = (false, Some(f.call_clobbers));
    for allocator in all() {
        let error = allocator.allocate(&f.problem).err();
        assert!(error.is_none(), "{}: {error:?}", allocator.name);
    }
}

#[test]
fn an_early_result_leaves_the_fixed_input_that_is_a_copy_of_it() {
    let mut f = Builder::new(4);
    let value = f.var("wide");
    f.op_with(&[value], &[], "r0", Access::Read).kind = InstKind::Copy;
    f.op_with(&[], &[value], "r0", Access::Write).kind = InstKind::Copy;
    let data = f.op_with(&[value], &[value], "r0", Access::Read);
    (data.operands[0].early, data.operands[1].tied_to) = (true, Some(0));
    f.op_with(&[], &[value], "r0", Access::Write).kind = InstKind::Copy;
    f.op_with(&[], &[], "r0", Access::Read);
    for allocator in all() {
        let error = allocator.allocate(&f.problem).err();
        assert!(error.is_none(), "{}: {error:?}", allocator.name);
    }
}

#[test]
fn a_terminators_result_holds_no_register_in_the_blocks_after_those_that_take_it() {
    let mut f = Builder::new(2);
    let [result, a, b] = [(); 3].map(|()| f.var("wide"));
    f.op(&[result], &[]).terminator = true;
    for _ in 0..2 {
        let to = f.block(1).as_u32();
        f.op(&[a], &[result]);
        f.op(&[b], &[]);
        f.op(&[], &[a, b]);
        let edge = f.edge(0, to);
        f.problem.edges[edge].splittable = false;
    }
    for allocator in all() {
        let error = allocator.allocate(&f.problem).err();
        assert!(error.is_none(), "{}: {error:?}", allocator.name);
    }
}

/// Many values, a loop from an exclusive load to its store that uses some, and a call.
fn atomic_loop(seed: u64) -> Problem {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut f = Builder::new(rng.usize(5..8));
    let mut vars: Vec<Var> = (0..rng.usize(3..12)).map(|_| f.var("wide")).collect();
    vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
    let [old, new] = [(); 2].map(|()| f.var("wide"));
    f.block(4);
    f.op(&[old], &vars[..1]);
    f.op(&[new], &[old, rng.choice(vars.clone()).unwrap()]).exclusive = true;
    let compare = f.op(&[], &[old, rng.choice(vars.clone()).unwrap()]);
    (compare.exclusive, compare.terminator) = (true, true);
    f.block(4);
    f.op(&[], &[new, vars[0]]).exclusive = true;
    f.block(1);
    f.call();
    vars.extend([old, new]);
    vars.iter().for_each(|&var| _ = f.op(&[], &[var]));
    for (from, to) in [(0, 1), (1, 2), (1, 3), (2, 1), (2, 3)] {
        let edge = f.edge(from, to);
        f.problem.edges[edge].exclusive = (from, to) == (1, 2);
    }
    f.problem
}

#[test]
fn nothing_is_stored_between_an_exclusive_load_and_its_store() {
    for seed in 0..60 {
        let problem = atomic_loop(seed);
        for allocator in all().filter(|allocator| !allocator.runs_a_solver() || seed % 20 == 0) {
            let context = format!("{}, seed {seed}", allocator.name);
            let proved = allocator.allocate(&problem).unwrap_or_else(|e| panic!("{context}: {e}"));
            let mut allocation = proved.into_allocation();
            assert_eq!(simulate::first_wrong_read(&problem, &allocation, seed), None, "{context}");

            // The checker would have noticed, even of a store that nothing reads.
            let (class, block) = (problem.vars[Var::from_u32(0)].class, Block::from_u32(2));
            let (to, from) =
                (allocation.add_slot(&problem, class), problem.machine.member(class, 0));
            allocation.blocks[block].insert(0, Step::Spill { class, to, from });
            let fault = check::check(&problem, allocation).err().unwrap();
            assert_eq!(fault.kind, FaultKind::Reservation, "{context}");
        }
    }
}

#[test]
fn the_frame_is_pinned_just_if_a_scratch_register_is_used() {
    for (values, is_pinned) in [(1, false), (3, true)] {
        let mut f = Builder::new(3);
        let vars: Vec<Var> = (0..values).map(|_| f.var("wide")).collect();
        f.op(&vars, &[]).operands.iter_mut().take(1).for_each(|o| o.allowed = RegMask::only(0));
        f.op(&[], &vars);
        f.problem.frame.scratch = vec![f.reg("r2")];
        assert_eq!(by_name("ssa").unwrap().allocate(&f.problem).unwrap().pins_frame(), is_pinned);
    }
}

#[test]
fn an_instruction_whose_operands_fit_in_some_way_is_allocated() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut f = Builder::new(6);
        let vars: Vec<Var> = (0..6).map(|_| f.var("wide")).collect();
        vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
        for _ in 0..3 {
            // Each operand accepts its place in a permutation, and perhaps another.
            let mut places = [0, 1, 2, 3, 4, 5];
            rng.shuffle(&mut places);
            for (operand, place) in f.op(&[], &vars).operands.iter_mut().zip(places) {
                operand.allowed = RegMask::only(place) | RegMask::only(rng.usize(..6));
            }
        }
        for allocator in all().filter(|allocator| !allocator.runs_a_solver()) {
            let result = allocator.allocate(&f.problem);
            result.unwrap_or_else(|error| panic!("{}, seed {seed}: {error}", allocator.name));
        }
    }
}
