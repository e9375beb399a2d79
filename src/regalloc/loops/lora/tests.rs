use std::collections::{BTreeMap, BTreeSet};

use super::Heuristic::*;
use super::*;

fn family(ii: u32, spans: &[(u32, u32)]) -> Loop {
    let lifetimes =
        spans.iter().enumerate().map(|(i, s)| Lifetime::new(format!("v{i}"), s.0..s.1, "int"));
    Loop::new(ii, lifetimes.collect())
}

fn random(seed: u64) -> Loop {
    let mut rng = fastrand::Rng::with_seed(seed);
    let ii = rng.u32(1..12);
    let mut span = || {
        let start = rng.u32(0..3 * ii);
        (start, start + rng.u32(1..=ii * (1 + seed as u32 % 4)))
    };
    let spans: Vec<_> = (0..1 + seed % 14).map(|_| span()).collect();
    let mut body = family(ii, &spans);
    if seed.is_multiple_of(3) {
        body.lifetimes.iter_mut().step_by(2).for_each(|lifetime| lifetime.file = "float".into());
    }
    body
}

/// By counting, cycle by cycle.
fn max_live(body: &Loop) -> BTreeMap<String, u32> {
    let mut live: BTreeMap<_, u32> = BTreeMap::new();
    for lifetime in &body.lifetimes {
        (lifetime.start..lifetime.end)
            .for_each(|at| *live.entry((&lifetime.file, at % body.ii)).or_default() += 1);
    }
    let mut most = BTreeMap::new();
    for ((file, _), count) in live {
        most.entry(file.clone())
            .and_modify(|most: &mut u32| *most = count.max(*most))
            .or_insert(count);
    }
    most
}

/// Marks every cycle of every instance, and so shares nothing with the heuristics.
fn has_overlap(body: &Loop, solution: &Solution) -> bool {
    assert_eq!(solution.assignment.len(), body.lifetimes.len() * solution.unroll as usize);
    let (mut taken, mut seen) = (BTreeSet::new(), BTreeSet::new());
    solution.assignment.iter().any(|Instance { name, iteration, register }| {
        let lifetime = body.lifetimes.iter().find(|lifetime| lifetime.name == *name).unwrap();
        assert!(*iteration < solution.unroll && seen.insert((name, iteration)));
        assert!(*register < solution.registers[&lifetime.file]);
        let mut cycles = (lifetime.start..lifetime.end).map(|at| at + iteration * body.ii);
        cycles.any(|at| !taken.insert((&lifetime.file, register, at % (solution.unroll * body.ii))))
    })
}

fn solve(body: &Loop, heuristic: Heuristic) -> Solution {
    let solution = allocate(body, heuristic, DEFAULT_MAX_UNROLL).unwrap();
    assert!(!has_overlap(body, &solution), "{heuristic}: {body:?}");
    solution
}

#[test]
fn the_papers_appendix_takes_nine_registers_and_two_iterations() {
    let body = family(4, &[(0, 4), (0, 5), (1, 5), (0, 5), (4, 9), (5, 9)]);
    let mut solution = solve(&body, EjlMinr);
    assert_eq!((solution.registers["int"], solution.unroll), (9, 2));
    solution.assignment[2].register = solution.assignment[3].register;
    assert!(has_overlap(&body, &solution));
}

#[test]
fn random_families_get_what_each_heuristic_promises() {
    let (mut unrollings, mut hendren_tight) = (BTreeMap::new(), 0);
    for seed in 0..200 {
        let body = random(seed);
        let (least, lam) = (max_live(&body), solve(&body, LamHendren));
        let longest = body.lifetimes.iter().map(|lifetime| lifetime.end - lifetime.start).max();
        assert_eq!(lam.unroll, longest.unwrap().div_ceil(body.ii));
        hendren_tight += u32::from(lam.registers == least);
        for (minr, minu) in
            [(MtgMinr, MtgMinu), (EjlMinr, EjlMinu), (MtgejlMinr, MtgejlMinu), (DualMinr, DualMinu)]
        {
            let (tight, loose) = (solve(&body, minr), solve(&body, minu));
            assert_eq!(tight.registers, least, "{minr}, seed {seed}");
            assert!(least.iter().all(|(file, &count)| loose.registers[file] < 2 * count));
            assert!(loose.unroll <= tight.unroll || least.len() > 1, "{minu}, seed {seed}");
            *unrollings.entry(minr.name()).or_insert(0) += tight.unroll;
            *unrollings.entry(minu.name()).or_insert(0) += loose.unroll;
            let limits: BTreeMap<_, _> =
                least.iter().map(|(file, count)| (file.clone(), count + seed as u32 % 2)).collect();
            let limited = solve(&Loop { limits: limits.clone(), ..body.clone() }, minu);
            assert!(limits.iter().all(|(file, &limit)| limited.registers[file] <= limit));
        }
    }
    assert!(unrollings["mtgejl-minr"] < unrollings["ejl-minr"], "{unrollings:?}");
    assert!(unrollings["mtg-minu"] < unrollings["mtg-minr"], "{unrollings:?}");
    assert!(hendren_tight > 100, "{hendren_tight}");
}

#[test]
fn the_meeting_graph_is_cut_into_the_most_circuits_that_its_chords_allow() {
    let mut cut = 0;
    for seed in 0..300 {
        let body = random(seed);
        let graph =
            MeetingGraph::of(&body, &(0..body.lifetimes.len()).collect::<Vec<_>>()).unwrap();
        let (most, dual) = (chords::by_most_chords(&graph), chords::by_dual_chords(&graph));
        assert!(most.len() >= dual.len(), "seed {seed}");
        cut += usize::from(most.len() > graph.components().len());
    }
    assert!(cut > 50, "only {cut} graphs were cut");
}

#[test]
fn files_combine_by_their_least_common_multiple() {
    let mut body = family(1, &[(0, 4), (0, 6)]);
    body.lifetimes[1].file = "float".into();
    assert_eq!(solve(&body, MtgMinr).unroll, 12);
}

#[test]
fn a_large_family_is_cut_down_before_it_is_searched() {
    let mut rng = fastrand::Rng::with_seed(1);
    let spans: Vec<_> = (0..600).map(|_| rng.u32(0..400)).map(|at| (at, at + 1 + at % 9)).collect();
    let body = family(400, &spans);
    for heuristic in [MtgMinr, DualMinr] {
        assert_eq!(solve(&body, heuristic).registers, max_live(&body));
    }
}

#[test]
fn an_unrolling_past_the_limit_is_refused() {
    let primes = (2..90u32).filter(|&n| (2..n).all(|d| n % d != 0)).map(|n| (0, n));
    let body = family(1, &primes.collect::<Vec<_>>());
    let refusal = allocate(&body, EjlMinr, u32::MAX);
    assert!(matches!(refusal, Err(Error::Unrolling { needed: u64::MAX, .. })));
    assert_eq!(allocate(&body, LamHendren, 88), Err(Error::Unrolling { needed: 89, limit: 88 }));
}

#[test]
fn without_the_spill_candidates_the_rest_fit() {
    for seed in 0..200 {
        let mut body = random(seed);
        body.limits =
            max_live(&body).into_iter().map(|(file, count)| (file, count * 2 / 3)).collect();
        for &heuristic in Heuristic::ALL {
            let Err(Error::OutOfRegisters { spill, .. }) = allocate(&body, heuristic, 99) else {
                panic!("seed {seed}");
            };
            let mut rest = body.clone();
            rest.lifetimes.retain(|lifetime| !spill.contains(&lifetime.name));
            assert!(solve(&rest, heuristic).registers.iter().all(|(f, &n)| n <= body.limits[f]));
        }
    }
}

#[test]
fn the_critical_circuit_is_the_one_that_is_used_least() {
    let mut body = family(4, &[(0, 8), (0, 8), (1, 9)]);
    body.limits.insert("int".into(), 4);
    for cheap in 0..3 {
        (0..3).for_each(|index| body.lifetimes[index].uses = if index == cheap { 1 } else { 5 });
        let Err(Error::OutOfRegisters { spill, .. }) = allocate(&body, MtgMinr, 9) else {
            panic!()
        };
        assert_eq!(spill, [format!("v{cheap}")]);
    }
}
