use super::*;
use crate::regalloc::allocators::all;
use crate::regalloc::problem::{BlockData, EdgeData, Step};
use crate::regalloc::testing::{Builder, simulate};

const BODY: u32 = 1;

/// A function that sets `count` variables, loops over `body`, and reads the first `read` of them.
fn looping(count: usize, read: usize, body: impl FnOnce(&mut Builder, &[Var])) -> Problem {
    let mut f = Builder::new(8);
    let vars: Vec<Var> = (0..count).map(|_| f.var("wide")).collect();
    vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
    f.block(100);
    body(&mut f, &vars);
    f.op(&[], &[]).terminator = true;
    f.block(1);
    vars[..read].iter().for_each(|&var| _ = f.op(&[], &[var]));
    for (from, to) in [(0, 1), (1, 1), (1, 2)] {
        f.edge(from, to);
    }
    f.problem
}

fn delay_line(taps: usize) -> Problem {
    looping(taps, 2, |f, x| {
        f.op(&[x[0]], &[]);
        x.iter().for_each(|&tap| _ = f.op(&[], &[tap]));
        (1..taps).rev().for_each(|index| _ = f.copy(x[index], x[index - 1]));
    })
}

/// Does a front end's part.
fn repeat(problem: &Problem, times: u32) -> Problem {
    let mut new = Problem {
        blocks: PrimaryMap::new(),
        edges: PrimaryMap::new(),
        insts: PrimaryMap::new(),
        ..problem.clone()
    };
    for (label, origin) in (0..).zip([0].into_iter().chain((0..times).map(|_| BODY)).chain([2])) {
        let start = new.insts.len() as u32;
        problem.blocks[Block::from_u32(origin)]
            .insts()
            .for_each(|i| _ = new.insts.push(problem.insts[i].clone()));
        new.blocks.push(BlockData {
            insts: start..new.insts.len() as u32,
            label,
            ..BlockData::default()
        });
    }
    for (from, to) in
        (1..=times).flat_map(|at| [(at, at % times + 1), (at, times + 1)]).chain([(0, 1)])
    {
        let [from, to] = [from, to].map(Block::from_u32);
        new.add_edge(EdgeData {
            from,
            to,
            frequency: 0,
            splittable: true,
            clobbers: None,
            exclusive: false,
        });
    }
    new
}

fn unroll(problem: &Problem, most: u32) -> Option<(u32, Unrolled)> {
    let plan = Unrolling::plan(problem, most, |_| true)?;
    let (_, times) = plan.repeats().next()?;
    Some((times, plan.apply(repeat(problem, times)).unwrap()))
}

/// The degree, and the moves that `irc` leaves in the loop.
fn outcome(problem: &Problem, most: u32) -> Option<(u32, usize)> {
    let (times, unrolled) = unroll(problem, most)?;
    let irc = crate::regalloc::allocators::by_name("irc").unwrap();
    let code = unrolled
        .restore(irc.allocate(&unrolled.rotated).unwrap().into_allocation())
        .unwrap()
        .into_allocation();
    let steps = (1..=times).flat_map(|block| &code.blocks[Block::from_u32(block)]);
    Some((times, steps.filter(|step| matches!(step, Step::Move { .. })).count()))
}

#[test]
fn a_delay_line_loses_its_moves_or_as_many_as_the_limit_allows() {
    assert_eq!(outcome(&delay_line(4), 8), Some((4, 0)));
    let (times, moves) = outcome(&delay_line(6), 4).unwrap();
    assert!(times <= 4 && moves == times as usize, "{moves} moves in {times} iterations");
    assert_eq!(outcome(&delay_line(4), 1), None);
}

#[test]
fn a_recurrence_that_works_in_place_takes_two_iterations() {
    let fibonacci = looping(3, 1, |f, v| {
        f.op(&[v[0]], &[v[0], v[1]]).operands[1].tied_to = Some(0);
        for (to, from) in [(2, 0), (0, 1), (1, 2)] {
            f.copy(v[to], v[from]);
        }
    });
    assert_eq!(outcome(&fibonacci, 8), Some((2, 0)));
}

#[test]
fn a_copy_that_saves_an_input_from_being_overwritten_is_no_reason_to_unroll() {
    let problem = looping(2, 0, |f, v| {
        f.copy(v[1], v[0]);
        f.op(&[v[1]], &[v[1]]).operands[1].tied_to = Some(0);
    });
    assert!(unroll(&problem, 8).is_none());
}

#[test]
fn random_loops_are_proved_and_run_right() {
    let mut unrolled_count = 0;
    for seed in 0..600 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let problem = looping(rng.usize(3..11), rng.usize(..4), |f, vars| {
            for _ in 0..rng.usize(2..16) {
                let [a, b] = [(); 2].map(|()| vars[rng.usize(..vars.len())]);
                match rng.u32(..8) {
                    0 => f.op(&[a], &[a, b]).operands[1].tied_to = Some(0),
                    1 => f.op(&[a], &[b]).operands[0].early = a != b,
                    2 => _ = f.op(&[], &[a, b]),
                    _ => _ = f.copy(a, b),
                }
            }
        });
        let Some((times, unrolled)) = unroll(&problem, 2 + seed as u32 % 7) else { continue };
        assert!((2..=2 + seed as u32 % 7).contains(&times));
        unrolled_count += 1;
        for allocator in all().filter(|allocator| !allocator.runs_a_solver()) {
            let proved =
                unrolled.restore(allocator.allocate(&unrolled.rotated).unwrap().into_allocation());
            let code = proved
                .unwrap_or_else(|e| panic!("{}, seed {seed}: {e}", allocator.name))
                .into_allocation();
            assert_eq!(simulate::first_wrong_read(&unrolled.repeated, &code, seed), None);
        }
    }
    assert!(unrolled_count > 50, "{unrolled_count}");
}

#[test]
fn the_checker_rejects_a_wrong_repeat_and_a_wrong_renaming() {
    let problem = delay_line(3);
    let plan = Unrolling::plan(&problem, 8, |_| true).unwrap();
    let second = Block::from_u32(2);
    let read = |problem: &Problem| problem.blocks[second].insts().nth(2).unwrap();

    let mut other_operand = repeat(&problem, 3);
    let inst = read(&other_operand);
    other_operand.insts[inst].operands[0].var = Var::from_u32(0);
    assert!(plan.apply(other_operand).is_err());
    let mut no_exit = repeat(&problem, 3);
    let exit = no_exit.blocks[second].successors[1];
    no_exit.edges[exit].to = second;
    assert!(plan.apply(no_exit).is_err());

    let mut unrolled = plan.apply(repeat(&problem, 3)).unwrap();
    let rotated = &mut unrolled.rotated;
    rotated.insts[inst].operands[0].var =
        rotated.insts[Inst::from_u32(inst.as_u32() + 1)].operands[0].var;
    let allocation =
        crate::regalloc::allocators::DEFAULT.allocate(rotated).unwrap().into_allocation();
    assert!(unrolled.restore(allocation).is_err());
}
