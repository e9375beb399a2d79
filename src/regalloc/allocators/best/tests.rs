use super::{Incumbent, MAX_EFFORT, THOROUGH_EFFORT};
use crate::regalloc::allocators::table::{BEST, CHORDAL, IRC, PUZZLE, SSA};
use crate::regalloc::allocators::{Answer, Parameters, ssa};
use crate::regalloc::check;
use crate::regalloc::cost::{self, Cost, Overhead, Tally};
use crate::regalloc::passes::assign::recolour::{Limits, recolour};
use crate::regalloc::passes::assign::walk::Recording;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{PassOptions, VCode, finish, prepare};
use crate::regalloc::problem::{Access, Allocation, Goal, InstKind, Location, Problem, Step};
use crate::regalloc::testing::{Builder, priced, random, simulate};

fn answer(problem: &Problem, parameters: Parameters) -> Answer {
    BEST.answer(problem, parameters, &mut Dump::default()).unwrap()
}

fn tally(problem: &Problem) -> Tally {
    cost::tally(problem, &BEST.allocate(problem).unwrap().into_allocation())
}

fn walked(vcode: VCode) -> Allocation {
    ssa::assign(vcode, &PassOptions::default(), &mut Dump::default()).unwrap()
}

fn plain(problem: &Problem) -> VCode<'_> {
    prepare(problem, &PassOptions::default(), &mut Dump::default())
}

/// Finishes `allocation`, and sees that it is right.
fn proved_cost(problem: &Problem, mut allocation: Allocation, seed: u64) -> Cost {
    finish::finish(problem, &mut allocation, &PassOptions::default()).unwrap();
    let proved = check::check(problem, allocation);
    let allocation =
        proved.unwrap_or_else(|fault| panic!("seed {seed}: {fault}")).into_allocation();
    assert_eq!(simulate::first_wrong_read(problem, &allocation, seed), None, "seed {seed}");
    cost::tally(problem, &allocation).cost
}

#[test]
fn at_the_higher_efforts_it_costs_no_more_than_any_entrant() {
    for seed in 0..200 {
        let problem = random::problem(seed);
        let effort = THOROUGH_EFFORT + seed as u32 % (MAX_EFFORT + 1 - THOROUGH_EFFORT);
        let parameters = Parameters { effort, ..Parameters::default() };
        let ours = cost::tally(&problem, answer(&problem, parameters).proved.allocation()).cost;
        for other in [SSA, PUZZLE, CHORDAL, IRC] {
            let theirs =
                cost::tally(&problem, &other.allocate(&problem).unwrap().into_allocation()).cost;
            assert!(ours <= theirs, "{}, seed {seed}", other.name);
        }
    }
}

#[test]
fn each_effort_up_to_those_lowers_the_total_cost() {
    let problems = Vec::from_iter((0..200).map(random::problem));
    let total = |effort| -> Cost {
        let parameters = Parameters { effort, ..Parameters::default() };
        problems
            .iter()
            .map(|p| cost::tally(p, answer(p, parameters).proved.allocation()).cost)
            .sum()
    };
    let totals = Vec::from_iter((0..=THOROUGH_EFFORT).map(total));
    assert!(totals.is_sorted_by(|a, b| a > b), "{totals:?}");
}

/// Only a winner meets the checker in `best`, so a trial that loses could be wrong unseen.
#[test]
fn pricing_and_recolouring_are_right_and_each_lowers_the_total_cost() {
    let mut totals = [0; 3];
    for seed in 0..600 {
        let problem = random::problem(seed);
        let (mut recording, first) = Recording::of(plain(&problem)).unwrap();
        let (segments, usable) = recording.segments();
        recolour(&problem.machine, segments, usable, Limits::sweeps(4));
        let by_price = walked(priced(&problem, &[]));
        let allocations = [first, by_price, recording.replay().unwrap()];
        for (allocation, total) in allocations.into_iter().zip(&mut totals) {
            *total += proved_cost(&problem, allocation, seed);
        }
    }
    assert!(totals[1] < totals[0] && totals[2] < totals[0], "{totals:?}");
}

#[test]
fn sharing_constants_is_right() {
    let mut changed = 0;
    for seed in 0..600 {
        let problem = random::problem(seed);
        let [shared, unshared] = [Vec::from_iter(problem.remats.keys()), Vec::new()]
            .map(|remats| walked(priced(&problem, &remats)));
        changed += usize::from(shared != unshared);
        proved_cost(&problem, shared, seed);
    }
    assert!(changed > 50, "only {changed} functions changed");
}

#[test]
fn a_constant_leaves_its_loop_if_a_register_is_free() {
    let mut f = Builder::new(4);
    let var = f.var("wide");
    f.op(&[], &[]);
    f.block(100);
    let remat = f.remat(f.class("wide"), false);
    f.constant(var, remat);
    f.op(&[], &[var]);
    f.block(1);
    [(0, 1), (1, 1), (1, 2)].into_iter().for_each(|(from, to)| _ = f.edge(from, to));
    assert_eq!(tally(&f.problem).cost, Overhead::Recomputation.at(Problem::ENTRY_FREQUENCY));
}

/// Two values live across a call that one entry in a thousand makes.
fn rare_call() -> Problem {
    let mut f = Builder::new(6);
    let vars = [(); 2].map(|()| f.var("wide"));
    f.op(&vars, &[]);
    let rare = f.block(1);
    f.call().needs_frame = true;
    f.block(1);
    f.op(&[], &vars);
    let edges = [(0, 1), (1, 2), (0, 2)].map(|(from, to)| f.edge(from, to));
    let mut problem = f.problem;
    problem.blocks[rare].frequency = Problem::ENTRY_FREQUENCY / 1000;
    edges[..2]
        .iter()
        .for_each(|&edge| problem.edges[edge].frequency = Problem::ENTRY_FREQUENCY / 1000);
    problem
}

#[test]
fn it_spills_around_a_rare_call_where_ssa_saves_registers() {
    let problem = rare_call();
    let plain = cost::tally(&problem, &SSA.allocate(&problem).unwrap().into_allocation());
    assert_eq!(plain.count(Overhead::CalleeSave), 2);
    let rare = Problem::ENTRY_FREQUENCY / 1000;
    let thorough =
        answer(&problem, Parameters { effort: THOROUGH_EFFORT, ..Parameters::default() });
    let usual = BEST.allocate(&problem).unwrap().into_allocation();
    let cost = cost::tally(&problem, &usual).cost;
    let saving_at_entry = 2 * Overhead::CalleeSave.at(Problem::ENTRY_FREQUENCY);
    assert!(cost < plain.cost.min(saving_at_entry / 100), "{}", problem.allocated_listing(&usual));
    assert_eq!(
        cost::tally(&problem, thorough.proved.allocation()).cost,
        2 * (Overhead::Spill.at(rare) + Overhead::Reload.at(rare))
    );
}

#[test]
fn for_size_it_saves_registers_however_rare_the_call() {
    let (speed, size) = (rare_call(), Problem { goal: Goal::Size, ..rare_call() });
    assert_eq!(tally(&size).count(Overhead::CalleeSave), 2);
    assert!(tally(&size).bytes(&size.machine.sizes) < tally(&speed).bytes(&size.machine.sizes));
}

/// A value that arrives in one register and leaves in another, which takes a move.
fn one_move() -> Problem {
    let mut f = Builder::new(4);
    let var = f.var("wide");
    f.op_with(&[var], &[], "r0", Access::Read).kind = InstKind::Copy;
    f.op_with(&[], &[var], "r1", Access::Write).kind = InstKind::Copy;
    f.op_with(&[], &[], "r1", Access::Read);
    f.problem
}

#[test]
fn a_cheaper_trusted_bound_wins_and_an_equal_one_does_not() {
    let problem = one_move();
    for (tally, yields) in [(Tally::default(), true), (tally(&problem), false)] {
        let incumbent = Incumbent { tally, slot_bytes: 0, lifted: None, is_trusted: true };
        let answer =
            answer(&problem, Parameters { incumbent: Some(&incumbent), ..Parameters::default() });
        assert_eq!(answer.yields_to_greedy(), yields);
        assert_eq!(answer.contest.unwrap().gain_over_greedy, Some(if yields { -1.0 } else { 0.0 }));
    }
}

#[test]
fn a_result_without_a_proof_does_not_win() {
    let incumbent =
        Incumbent { tally: Tally::default(), slot_bytes: 0, lifted: None, is_trusted: false };
    let answer =
        answer(&one_move(), Parameters { incumbent: Some(&incumbent), ..Parameters::default() });
    assert!(!answer.yields_to_greedy() && answer.contest.unwrap().gain_over_greedy < Some(0.0));
}

#[test]
fn a_lifted_result_is_used_only_if_it_is_proved() {
    let problem = rare_call();
    let good = BEST.allocate(&problem).unwrap().into_allocation();
    let mut wrong = good.clone();
    let Some(Step::Inst { locations, .. }) = wrong.steps_mut().next() else { panic!() };
    locations.iter_mut().for_each(|at| *at = Location::Register(problem.frame.callee_saved[0]));
    for (lifted, is_sound) in [(good.clone(), true), (wrong, false)] {
        let tally = cost::tally(&problem, &good);
        let incumbent = Incumbent { tally, slot_bytes: 0, lifted: Some(lifted), is_trusted: false };
        let answer = answer(
            &problem,
            Parameters { effort: 0, incumbent: Some(&incumbent), ..Parameters::default() },
        );
        assert_eq!(answer.proved.into_allocation() == good, is_sound);
        let contest = answer.contest.unwrap();
        assert_eq!((contest.is_greedys(), contest.is_checked), (is_sound, true));
    }
}
