use std::process::Command;

use super::list_schedule::list_schedule;
use super::measure::Measure;
use crate::regalloc::allocators::table::{BEST, by_name};
use crate::regalloc::allocators::{Answer, Parameters, SolverLimits};
use crate::regalloc::check;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::{Goal, Problem};
use crate::regalloc::testing::{exhaustive, random, seeds, simulate};

fn answer(problem: &Problem, effort: u32, limits: SolverLimits) -> Answer {
    let parameters = Parameters { effort, limits, ..Parameters::default() };
    by_name("exact").unwrap().answer(problem, parameters, &mut Dump::default()).unwrap()
}

fn score(problem: &Problem, answer: &Answer) -> Cost {
    Measure::of(problem).score(answer.proved.allocation())[0]
}

/// Straight-line code, in each of the three measures.
fn tiny(seed: u64) -> Problem {
    let mut problem = random::tiny(seed, if seed.is_multiple_of(3) { 5 } else { 7 });
    match seed % 3 {
        0 => random::add_timing(&mut problem, seed),
        1 => problem.goal = Goal::Size,
        _ => {}
    }
    problem
}

#[test]
fn it_proves_the_optimum_that_brute_force_finds() {
    let mut improved = 0;
    for seed in seeds(120) {
        let problem = tiny(seed);
        let measure = Measure::of(&problem);
        let optimum = exhaustive::optimum(
            &problem,
            &|site, steps, live| measure.of_steps(site, steps, live)[0],
            measure.pipeline.is_some(),
        );
        let optimum = measure.figure(optimum * measure.weight(Problem::ENTRY_FREQUENCY));
        let [full, hasty] =
            [6, 0].map(|effort| answer(&problem, effort, SolverLimits::default()).bounds.remove(0));
        // Brute force takes some pipelines for alike that write back in order, and may miss the best.
        let is_draining = measure.pipeline.as_ref().is_some_and(|it| it.frame_cycles() > 0);
        let optimum = if is_draining { optimum.min(full.value) } else { optimum };
        assert_eq!(
            (full.value, full.bound, full.is_optimal),
            (optimum, optimum, true),
            "seed {seed}"
        );
        assert!(hasty.bound <= optimum && optimum <= hasty.value, "seed {seed}");
        improved += usize::from(full.value < full.start);
    }
    assert!(improved >= 8, "{improved}");
}

#[test]
fn reordered_code_is_right_and_no_worse_than_bests() {
    let mut reordered = 0;
    for seed in seeds(12) {
        let mut problem = random::problem(seed);
        random::add_timing(&mut problem, seed);
        problem.goal = if seed % 4 == 0 { Goal::Size } else { Goal::Speed };
        let ours = answer(&problem, 1, SolverLimits::default());
        let parameters = Parameters { effort: 1, ..Parameters::default() };
        let start = BEST.answer(&problem, parameters, &mut Dump::default()).unwrap();
        assert!(score(&problem, &ours) <= score(&problem, &start), "seed {seed}");
        let allocation = ours.proved.allocation();
        assert_eq!(simulate::first_wrong_read(&problem, allocation, seed), None, "seed {seed}");
        if allocation.order.values().any(|order| !order.is_empty()) {
            reordered += 1;
            assert!(
                check::check(&Problem { timing: None, ..problem }, allocation.clone()).is_err()
            );
        }
    }
    assert!(reordered >= 2, "{reordered}");
}

#[test]
fn a_list_schedule_is_right_and_often_shorter() {
    let mut shortened = 0;
    for seed in seeds(40) {
        let mut problem = random::problem(seed);
        random::add_timing(&mut problem, seed);
        problem.goal = Goal::Speed;
        let parameters = Parameters { effort: 0, ..Parameters::default() };
        let start = BEST.answer(&problem, parameters, &mut Dump::default()).unwrap();
        let (measure, base) = (Measure::of(&problem), start.proved.allocation());
        let reordered = list_schedule(&problem, measure.pipeline.as_ref().unwrap(), base);
        shortened += usize::from(measure.score(&reordered) < measure.score(base));
        assert_eq!(simulate::first_wrong_read(&problem, &reordered, seed), None, "seed {seed}");
        let fault = check::check(&problem, reordered).err();
        let fault = fault.filter(|it| it.kind != check::FaultKind::Reservation);
        assert!(fault.is_none(), "seed {seed}: {fault:?}");
    }
    assert!(shortened >= 10, "{shortened}");
}

#[test]
fn the_solver_repeats_itself() {
    let mut improved = 0;
    for seed in seeds(4) {
        let mut problem = random::problem(seed);
        random::add_timing(&mut problem, seed);
        let [first, second] = [(); 2].map(|()| answer(&problem, 1, SolverLimits::default()));
        improved += usize::from(first.bounds[0].value < first.bounds[0].start);
        assert_eq!(
            (first.proved.allocation(), first.bounds),
            (second.proved.allocation(), second.bounds)
        );
    }
    assert!(improved > 0, "the solver never changed what `best` gave");
}

#[test]
fn gecode_finds_the_same_optimum_in_the_emitted_model() {
    let directory = tempfile::tempdir().unwrap();
    for seed in seeds(6) {
        let problem = tiny(seed);
        let ours =
            answer(&problem, 6, SolverLimits { wants_model: true, ..SolverLimits::default() });
        std::fs::write(directory.path().join("test.mzn"), ours.model.as_ref().unwrap()).unwrap();
        let mut minizinc = Command::new("minizinc");
        minizinc
            .args(["--solver", "gecode", "--time-limit", "60000"])
            .arg(directory.path().join("test.mzn"));
        let output = minizinc.output().expect("minizinc is installed");
        let expected = format!("objective = {}\n----------\n==========\n", score(&problem, &ours));
        assert!(
            String::from_utf8_lossy(&output.stdout).ends_with(&expected),
            "seed {seed}: {output:?}"
        );
    }
}
