//! What makes each of the classic algorithms itself, seen with no shared pass to help it.

use super::{Parameters, by_name};
use crate::regalloc::cost::{self, Overhead};
use crate::regalloc::passes::Passes;
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::problem::{Allocation, Block, Location, Problem, Reg, Step, Var};
use crate::regalloc::testing::Builder;

fn run(name: &str, problem: &Problem, without: Passes, dump: &mut Dump) -> Allocation {
    let parameters = Parameters { without, ..Parameters::default() };
    by_name(name).unwrap().answer(problem, parameters, dump).unwrap().proved.into_allocation()
}

fn bare(name: &str, problem: &Problem) -> Allocation {
    run(name, problem, Passes::all(), &mut Dump::default())
}

fn count(name: &str, problem: &Problem, overhead: Overhead) -> u64 {
    cost::tally(problem, &bare(name, problem)).count(overhead)
}

/// The register of each mention of `var`, in order.
fn registers(problem: &Problem, allocation: &Allocation, var: Var) -> Vec<Reg> {
    let mut found = Vec::new();
    for step in allocation.steps() {
        if let Step::Inst { inst, locations, .. } = step {
            let own =
                problem.insts[*inst].operands.iter().zip(locations).filter(|(o, _)| o.var == var);
            found.extend(own.filter_map(|(_, location)| location.register()));
        }
    }
    found
}

/// Each value is live with the next two, and a copy joins the ends of the chain. Merging those
/// ends would close it into a ring that three registers cannot colour.
fn chain(length: usize) -> Problem {
    let mut f = Builder::new(3);
    let vars: Vec<_> = (0..length).map(|_| f.var("wide")).collect();
    f.op(&[vars[0]], &[]);
    f.block(8);
    for (index, &var) in vars.iter().enumerate().skip(1) {
        f.op(&[var], &[]);
        f.op(&[], &vars[index.saturating_sub(2)..=index]);
        // The ends are the cheapest to spill.
        (0..if index + 1 < length { 8 } else { 0 }).for_each(|_| _ = f.op(&[], &[var]));
    }
    f.copy(vars[0], vars[length - 1]);
    f.edge(0, 1);
    f.edge(1, 1);
    f.problem
}

#[test]
fn coalescing_never_makes_a_trivially_colourable_graph_spill() {
    for length in 4..20 {
        for name in ["irc", "briggs", "lossy"] {
            assert!(bare(name, &chain(length)).slots.is_empty(), "{name}, length {length}");
        }
    }
}

#[test]
fn a_copy_that_is_safe_to_coalesce_vanishes() {
    let mut f = Builder::new(3);
    let [a, b, c] = [(); 3].map(|()| f.var("wide"));
    f.op(&[a], &[]);
    f.copy(b, a);
    f.copy(c, b);
    f.op(&[], &[b, c]);
    for name in ["irc", "chaitin", "briggs", "lossy", "optimistic"] {
        assert_eq!(count(name, &f.problem, Overhead::Move), 0, "{name}");
    }
}

/// Four values in a ring, each live with the one before and the one after, on two registers.
fn diamond() -> Problem {
    let mut f = Builder::new(2);
    let vars = [(); 4].map(|()| f.var("wide"));
    f.op(&[vars[3]], &[]);
    f.block(8);
    for index in 0..4 {
        f.op(&[vars[index]], &[]);
        f.op(&[], &[vars[(index + 3) % 4]]);
    }
    f.edge(0, 1);
    f.edge(1, 1);
    f.problem
}

#[test]
fn chaitin_spills_on_the_diamond_and_briggs_colours_it() {
    assert!(!bare("chaitin", &diamond()).slots.is_empty());
    assert!(bare("briggs", &diamond()).slots.is_empty());
}

#[test]
fn chaitin_spills_what_it_has_coalesced_and_optimistic_splits_it_again() {
    let problem = chain(5);
    assert!(!bare("chaitin", &problem).slots.is_empty());
    assert!(bare("optimistic", &problem).slots.is_empty());
    assert_eq!(count("optimistic", &problem, Overhead::Move), 1);
}

#[test]
fn optimistic_keeps_merges_that_briggs_does_not_dare() {
    // Two paths on two registers, joined by a copy whose ends both have a significant neighbour.
    let mut f = Builder::new(2);
    let vars = [(); 6].map(|()| f.var("wide"));
    f.op(&[vars[0]], &[]);
    for pair in vars.windows(2) {
        if pair[0] == vars[2] {
            f.copy(pair[1], pair[0]);
        } else {
            f.op(&[pair[1]], &[]);
            f.op(&[], pair);
        }
    }
    assert_eq!(count("briggs", &f.problem, Overhead::Move), 1);
    assert_eq!(count("optimistic", &f.problem, Overhead::Move), 0);
}

#[test]
fn lossy_builds_one_graph_however_often_it_spills() {
    let phases = |name, phase| {
        let mut dump = Dump::enabled();
        let mut f = Builder::new(2);
        let vars = [(); 5].map(|()| f.var("wide"));
        vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
        vars.windows(2).for_each(|pair| _ = f.op(&[], pair));
        run(name, &f.problem, Passes::all(), &mut dump);
        dump.into_files().iter().filter(|file| file.0 == phase).count()
    };
    assert!(phases("lossy", "spilled.txt") > 0);
    assert_eq!(phases("lossy", "interference.dot"), 1);
    assert_eq!(phases("briggs", "interference.dot"), phases("briggs", "spilled.txt") + 1);
}

#[test]
fn linear_scan_spills_what_ends_last_however_much_it_is_used() {
    let mut f = Builder::new(2);
    let [busy, a, b] = [(); 3].map(|()| f.var("wide"));
    [busy, a, b].iter().for_each(|&var| _ = f.op(&[var], &[]));
    f.op(&[], &[a, b]);
    (0..5).for_each(|_| _ = f.op(&[], &[busy]));
    assert_eq!(count("linear-scan", &f.problem, Overhead::Spill), 1);
    assert_eq!(count("linear-scan", &f.problem, Overhead::Reload), 5);
}

#[test]
fn binpack_packs_into_a_hole_that_linear_scan_cannot_see() {
    let mut f = Builder::new(2);
    let [holed, steady, short_lived] = [(); 3].map(|()| f.var("wide"));
    f.op(&[holed, steady], &[]);
    for var in [holed, short_lived, holed] {
        f.op(&[var], &[]);
        f.op(&[], &[var, steady]);
    }
    let packed = bare("binpack", &f.problem);
    assert!(packed.slots.is_empty() && !bare("linear-scan", &f.problem).slots.is_empty());
    assert_eq!(
        registers(&f.problem, &packed, short_lived)[0],
        registers(&f.problem, &packed, holed)[0]
    );
}

#[test]
fn binpack_takes_the_smallest_hole_that_is_large_enough() {
    let mut f = Builder::new(3);
    let [late, early, short_lived] = [(); 3].map(|()| f.var("wide"));
    f.op(&[late, early], &[]);
    f.op(&[], &[late, early]);
    for var in [short_lived, early, late] {
        f.op(&[var], &[]);
        f.op(&[], &[var]);
    }
    let packed = bare("binpack", &f.problem);
    assert_eq!(
        registers(&f.problem, &packed, short_lived)[0],
        registers(&f.problem, &packed, early)[0]
    );
}

#[test]
fn binpack_gives_a_second_chance_in_another_register_and_resolves_the_edges() {
    let mut f = Builder::new(2);
    let [evicted, a, b] = [(); 3].map(|()| f.var("wide"));
    f.op(&[evicted, a], &[]);
    f.block(1);
    f.op(&[b], &[a]);
    f.op(&[], &[a, b]);
    f.op(&[], &[evicted, b]);
    f.block(1);
    f.op(&[], &[evicted]);
    let bypass = f.edge(0, 2);
    f.edge(0, 1);
    f.edge(1, 2);
    f.problem.edges[bypass].frequency = 1;
    let packed = bare("binpack", &f.problem);
    let [first, second, last] = registers(&f.problem, &packed, evicted)[..] else { panic!() };
    assert!(first != second && second == last);
    assert!(
        matches!(packed.edges[bypass][..], [Step::Move { to, from, .. }] if (to, from) == (last, first))
    );
}

/// `kept` is crowded out twice in a loop, and written there only if `is_rewritten`.
fn crowded_twice(is_rewritten: bool) -> Problem {
    let mut f = Builder::new(2);
    let [kept, a, b] = [(); 3].map(|()| f.var("wide"));
    f.op(&[kept], &[]);
    let crowd = |f: &mut Builder| {
        f.op(&[a, b], &[]);
        f.op(&[], &[a, b]);
        f.op(&[], &[kept]);
    };
    crowd(&mut f);
    f.block(8);
    crowd(&mut f);
    crowd(&mut f);
    if is_rewritten {
        f.op(&[kept], &[kept]);
    }
    f.edge(0, 1);
    f.edge(1, 1);
    f.problem
}

#[test]
fn little_keeps_a_value_in_a_register_and_a_slot_at_once() {
    for (is_rewritten, expected) in [(false, 0), (true, 1)] {
        let allocation = bare("little", &crowded_twice(is_rewritten));
        let body = allocation.blocks[Block::from_u32(1)].iter();
        assert_eq!(body.filter(|step| matches!(step, Step::Spill { .. })).count(), expected);
    }
}

#[test]
fn little_saves_what_is_read_furthest_ahead() {
    let mut f = Builder::new(2);
    let [far, near, short_lived] = [(); 3].map(|()| f.var("wide"));
    f.op(&[far, near], &[]);
    f.op(&[short_lived], &[]);
    for var in [short_lived, near, far, near] {
        f.op(&[], &[var]);
    }
    let allocation = bare("little", &f.problem);
    let saved = allocation.steps().find_map(|step| match step {
        Step::Spill { from, .. } => Some(*from),
        _ => None,
    });
    assert_eq!(saved, Some(registers(&f.problem, &allocation, far)[0]));
}

#[test]
fn each_pass_that_is_left_out_stays_out() {
    let mut f = Builder::new(2);
    let [constant, value] = [(); 2].map(|()| f.var("quad"));
    let remat = f.remat(f.class("quad"), false);
    f.constant(constant, remat);
    f.op(&[value], &[]);
    f.op(&[], &[value]);
    f.call();
    f.op(&[], &[constant]);
    f.op(&[], &[value]).folds.push(1);
    let code = |without| run("briggs", &f.problem, without, &mut Dump::default());
    let count = |without, overhead| cost::tally(&f.problem, &code(without)).count(overhead);
    let is_folded = |without| {
        let code = code(without);
        matches!(code.steps().last(), Some(Step::Inst { locations, .. }) if matches!(locations[0], Location::Slot(_)))
    };
    assert!(is_folded(Passes::empty()) && !is_folded(Passes::FOLDING));
    assert_eq!(code(Passes::empty()).slots.len(), 1);
    assert_eq!(code(Passes::REMATERIALISATION).slots.len(), 2);
    assert_eq!(count(Passes::SPLITTING, Overhead::Reload), 0);
    assert_eq!(count(Passes::SPLITTING | Passes::CLEANING, Overhead::Reload), 1);
    assert_eq!(count(Passes::CLEANING, Overhead::Reload), 0);
}
