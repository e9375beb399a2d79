use std::collections::BTreeSet;

use fastrand::Rng;
use smallvec::SmallVec;

use super::{Limits, coalesce};
use crate::regalloc::allocators::{Parameters, by_name};
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::{Link, Partner, Segment, SegmentData, Segments};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::{Machine, Problem, RegMask};
use crate::regalloc::solvers::Budget;
use crate::regalloc::testing::{Builder, exhaustive, random, seeds};

#[test]
fn spilling_costs_what_brute_force_finds() {
    let mut improved = 0;
    for seed in seeds(100) {
        let mut problem = random::tiny(seed, 8);
        // Without constraints on registers no move can help, so the optimum is all spill code.
        let all = problem.machine.all(problem.vars.values().next().unwrap().class);
        problem
            .insts
            .values_mut()
            .flat_map(|data| &mut data.operands)
            .for_each(|operand| operand.allowed = all);
        let price = |_, steps: &[_], _| {
            steps.iter().map(|step| crate::regalloc::cost::price(&problem, step)).sum()
        };
        let optimum = exhaustive::optimum(&problem, &price, false) as f64;
        let spilling = by_name("ilp")
            .unwrap()
            .answer(&problem, Parameters::default(), &mut Dump::default())
            .unwrap()
            .bounds
            .remove(0);
        assert_eq!((spilling.value, spilling.bound), (optimum, optimum), "seed {seed}");
        improved += usize::from(spilling.value < spilling.start);
    }
    assert!(improved > 0);
}

/// A valid colouring of seven segments on three registers, with random links.
fn segments(f: &Builder, rng: &mut Rng) -> Segments {
    let (class, mut segments) = (f.class("wide"), Segments::new());
    let mut busy_until = [0; 3];
    while segments.len() < 7 {
        let start = *busy_until.iter().min().unwrap();
        let position = busy_until.iter().position(|&until| until == start).unwrap();
        busy_until[position] = start + rng.u32(1..4);
        let allowed = if rng.u8(..4) == 0 { RegMask::only(position) } else { RegMask::first_n(3) };
        let (reg, time) = (f.problem.machine.member(class, position), start..busy_until[position]);
        segments.push(SegmentData { class, reg, allowed, time, links: SmallVec::new() });
    }
    for _ in 0..8 {
        let ([a, b], cost) = ([(); 2].map(|()| Segment::from_u32(rng.u32(..7))), rng.u64(1..9));
        if a == b {
            let partner = Partner::Fixed(f.problem.machine.member(class, rng.usize(..3)));
            segments[a].links.push(Link { partner, cost });
        } else {
            segments[a].links.push(Link { partner: Partner::Segment(b), cost });
            segments[b].links.push(Link { partner: Partner::Segment(a), cost });
        }
    }
    segments
}

/// `None` if the colouring is not valid.
fn cost(machine: &Machine, segments: &Segments) -> Option<Cost> {
    let mut taken = BTreeSet::new();
    let mut twice = 0;
    for data in segments.values() {
        let is_allowed = data.allowed.contains(machine.position(data.class, data.reg)?);
        (is_allowed && data.time.clone().all(|time| taken.insert((time, data.reg))))
            .then_some(())?;
        let price = |&Link { partner, cost }: &Link| match partner {
            Partner::Segment(other) => cost * Cost::from(segments[other].reg != data.reg),
            Partner::Fixed(reg) => 2 * cost * Cost::from(reg != data.reg),
        };
        twice += data.links.iter().map(price).sum::<Cost>();
    }
    Some(twice / 2)
}

#[test]
fn coalescing_costs_what_brute_force_finds() {
    let f = Builder::new(3);
    let Problem { machine, .. } = &f.problem;
    let mut improved = 0;
    for seed in seeds(100) {
        let mut segments = segments(&f, &mut Rng::with_seed(seed));
        let limits = Limits { budget: Budget::new(u64::MAX, None), columns: 100, gap: 0.0 };
        let outcome = coalesce::improve(machine, &mut segments, machine.areas.banks[0], &limits);
        assert_eq!(cost(machine, &segments), Some(outcome.value), "seed {seed}");
        let price = |mut digits: usize| {
            for data in segments.values_mut() {
                (data.reg, digits) = (machine.member(data.class, digits % 3), digits / 3);
            }
            cost(machine, &segments)
        };
        let optimum = (0..3usize.pow(7)).filter_map(price).min().unwrap();
        assert_eq!((outcome.value, outcome.bound), (optimum, optimum), "seed {seed}");
        improved += usize::from(outcome.value < outcome.start);
    }
    assert!(improved > 0);
}
