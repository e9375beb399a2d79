use super::*;
use crate::regalloc::check::check;
use crate::regalloc::passes::assign::recolour::{Limits, recolour};
use crate::regalloc::problem::{InstData, InstKind, RegMask};
use crate::regalloc::testing::Builder;

/// With no splitting, so that the walk spills for itself.
fn walked(f: &Builder) -> String {
    let options = PassOptions { without: Passes::SPLITTING, ..PassOptions::default() };
    let allocation = walk(VCode::new(&f.problem), &options, &mut ByPreference).unwrap();
    f.show(check(&f.problem, allocation).unwrap().allocation())
}

#[test]
fn a_value_is_born_in_the_register_that_it_is_later_copied_to() {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[a], &[]);
    f.op_with(&[], &[a], "r1", Access::Write).kind = InstKind::Copy;
    f.op_with(&[], &[], "r1", Access::Read);
    assert_eq!(walked(&f), "0 r1; 1 r1; 2");
}

#[test]
fn a_value_that_will_cross_a_call_is_born_in_a_register_that_the_call_keeps() {
    let mut f = Builder::new(4);
    let [kept, dying] = f.wide();
    f.op(&[kept, dying], &[]);
    f.call();
    f.op(&[], &[kept]);
    assert_eq!(walked(&f), "0 r2 r0; 1; 2 r2");
}

/// Lets the operands take only the registers at these positions.
fn confine(data: &mut InstData, positions: &[usize]) {
    for (operand, &position) in data.operands.iter_mut().zip(positions) {
        operand.allowed = RegMask::only(position);
    }
}

#[test]
fn live_values_trade_registers_to_meet_an_instructions_constraints() {
    let mut f = Builder::new(2);
    let vars: [_; 2] = f.wide();
    confine(f.op(&vars, &[]), &[0, 1]);
    confine(f.op(&[], &vars), &[1, 0]);
    assert_eq!(walked(&f), "0 r0 r1; swap r1 r0; 1 r1 r0");
}

/// Blocks 1 and 2 write a value to different registers, and block 3 reads it from the first.
fn disagreeing(splittable: bool) -> Builder {
    let mut f = Builder::new(4);
    let [a] = f.wide();
    f.op(&[], &[]);
    for position in [0, 1] {
        f.block(1);
        confine(f.op(&[a], &[]), &[position]);
    }
    f.block(1);
    confine(f.op(&[], &[a]), &[0]);
    f.edges(&[(0, 1), (0, 2), (1, 3), (2, 3)]);
    f.problem.edges.values_mut().skip(2).for_each(|edge| edge.splittable = splittable);
    f
}

#[test]
fn an_edge_whose_ends_disagree_gets_a_move() {
    assert_eq!(walked(&disagreeing(true)), "0 | 1 r0 | 2 r1 | 3 r0 | 2>3: wide r0 r1");
}

#[test]
fn where_edges_cannot_be_split_the_moves_go_in_the_blocks() {
    assert_eq!(walked(&disagreeing(false)), "0 | 1 r0 | 2 r1; wide r0 r1 | 3 r0");
}

#[test]
fn recolouring_takes_out_a_move_whose_cause_lay_too_far_ahead_for_the_walk() {
    let mut f = Builder::new(4);
    let [a, b, c, d] = f.wide();
    f.op(&[a], &[]);
    for (to, from) in [(b, a), (c, b), (d, c)] {
        f.copy(to, from);
    }
    confine(f.op(&[], &[d]), &[1]);
    let (mut recording, first) = Recording::of(VCode::new(&f.problem)).unwrap();
    assert_eq!(f.show(&first), "0 r0; wide r0 r0; wide r0 r0; wide r0 r0; wide r1 r0; 4 r1");
    let (segments, usable) = recording.segments();
    assert!(recolour(&f.problem.machine, segments, usable, Limits::sweeps(1)) > 0);
    let second = recording.replay().unwrap();
    assert_eq!(f.show(&second), "0 r1; wide r1 r1; wide r1 r1; wide r1 r1; 4 r1");
}

#[test]
fn a_value_that_is_spilled_twice_is_stored_again_only_if_it_has_changed() {
    let stores = |is_rewritten: bool| {
        let mut f = Builder::new(2);
        let a = [f.var("quad")];
        f.op(&a, &[]);
        f.call();
        f.op(if is_rewritten { &a } else { &[] }, &a);
        f.call();
        f.op(&[], &a);
        walked(&f).matches("quad s0 ").count()
    };
    assert_eq!([stores(false), stores(true)], [1, 2]);
}
