use super::pressure::Pressure;
use super::*;
use crate::regalloc::problem::{Location, Remat};
use crate::regalloc::testing::{Builder, priced};

fn by_next_use(f: &Builder) -> String {
    let mut vcode = VCode::new(&f.problem);
    split(&mut vcode, &PassOptions::default());
    f.show_virtual(&vcode)
}

fn by_price(f: &Builder, shared: &[Remat]) -> String {
    f.show_virtual(&priced(&f.problem, shared))
}

/// Spills the variables with these numbers as one group.
fn everywhere(f: &Builder, group: &[u32]) -> String {
    let mut vcode = VCode::new(&f.problem);
    spill_everywhere(&mut vcode, &[Vec::from_iter(group.iter().copied().map(Temp::from_u32))]);
    f.show_virtual(&vcode)
}

#[test]
fn spilling_everywhere_stores_after_each_write_and_loads_before_each_read() {
    let mut f = Builder::new(2);
    let [a, b] = f.wide();
    f.op(&[a, b], &[]);
    f.op(&[a], &[a, b]);
    assert_eq!(
        everywhere(&f, &[0]),
        "0 v0' v1; wide s0 v0'; wide v0' s0; 1 v0' v0' v1; wide s0 v0'"
    );
}

#[test]
fn a_move_vanishes_within_a_spilled_group_and_becomes_the_load_out_of_it() {
    let mut f = Builder::new(2);
    let [a, b, c] = f.wide();
    f.op(&[a], &[]);
    f.copy(b, a);
    f.copy(c, b);
    assert_eq!(everywhere(&f, &[0, 1]), "0 v0'; wide s0 v0'; wide v2 s0");
}

#[test]
fn a_spilled_constant_loses_its_definition_and_is_rematerialised() {
    let mut f = Builder::new(2);
    let ([a], remat) = (f.wide(), f.remat(f.class("wide"), false));
    f.constant(a, remat);
    f.op(&[], &[a]);
    assert_eq!(everywhere(&f, &[0]), "wide v0' c0; 1 v0'");
}

/// A comparison of two values, whose second operand may be in memory.
fn comparison(commutes: bool) -> Builder {
    let mut f = Builder::new(2);
    let [a, b] = f.wide();
    let compare = f.op(&[], &[a, b]);
    compare.folds.push(0b10);
    compare.commutes = commutes.then_some((0, 1));
    f
}

#[test]
fn an_operand_folds_where_it_stands_or_by_commuting() {
    assert_eq!(everywhere(&comparison(false), &[1]), "0 v0 s0");
    assert_eq!(everywhere(&comparison(true), &[0]), "0~ s0 v1");
    assert_eq!(everywhere(&comparison(false), &[0]), "wide v0' s0; 0 v0' v1");
}

#[test]
fn an_instruction_takes_one_memory_operand() {
    let f = comparison(true);
    let mut vcode = VCode::new(&f.problem);
    let mut step = vcode.code.steps().next().unwrap().clone();
    let folds = [1, 0].map(Temp::from_u32).map(|temp| {
        let memory: Location<Temp> = vcode.spill_location(temp);
        fold::apply(&f.problem, &mut step, temp, memory)
    });
    assert_eq!(folds, [true, false]);
}

/// Writes three values, and reads them one at a time in `order`.
fn three_values(registers: usize, order: [usize; 3]) -> Builder {
    let mut f = Builder::new(registers);
    let vars: [_; 3] = f.wide();
    vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
    order.iter().for_each(|&index| _ = f.op(&[], &[vars[index]]));
    f
}

#[test]
fn pressure_is_too_high_only_where_more_is_live_than_fits() {
    let f = three_values(2, [2, 1, 0]);
    let vcode = VCode::new(&f.problem);
    let intervals = vcode.intervals();
    let pressure = Pressure::unspilled(&vcode, &intervals);
    let free = intervals.indexes.of_block(f.problem.entry()).map(|at| pressure.free(0, at.after()));
    assert_eq!(Vec::from_iter(free), [2, 1, 0, -1, 0, 1, 2, 2]);
}

#[test]
fn nothing_is_split_where_everything_fits() {
    assert_eq!(by_next_use(&three_values(3, [2, 1, 0])), "0 v0; 1 v1; 2 v2; 3 v2; 4 v1; 5 v0");
}

#[test]
fn the_value_that_is_read_furthest_ahead_is_evicted() {
    assert_eq!(
        by_next_use(&three_values(2, [2, 1, 0])),
        "0 v0; wide s0 v0; 1 v1; 2 v2; 3 v2; 4 v1; wide v0 s0; 5 v0"
    );
    assert_eq!(
        by_next_use(&three_values(2, [2, 0, 1])),
        "0 v0; 1 v1; wide s0 v1; 2 v2; 3 v2; 4 v0; wide v1 s0; 5 v1"
    );
}

#[test]
fn a_value_that_a_loop_does_not_read_is_stored_before_it_and_loaded_after() {
    let mut f = Builder::new(2);
    let [idle, a, b] = f.wide();
    f.op(&[idle], &[]);
    f.block(100);
    f.op(&[a, b], &[]);
    f.op(&[], &[a, b]);
    f.block(1);
    f.op(&[], &[idle]);
    f.edges(&[(0, 1), (1, 1), (1, 2)]);
    assert_eq!(by_next_use(&f), "0 v0; wide s0 v0 | 1 v1 v2; 2 v1 v2 | wide v0 s0; 3 v0");
}

#[test]
fn a_value_that_no_call_keeps_is_spilled_on_the_calls_side_of_a_branch() {
    let mut f = Builder::new(2);
    let a = f.var("quad");
    f.op(&[a], &[]);
    let cold = f.block(1);
    f.call();
    f.block(1);
    f.op(&[], &[a]);
    f.problem.blocks[cold].frequency /= 100;
    f.edges(&[(0, 1), (0, 2), (1, 2)]);
    assert_eq!(by_next_use(&f), "0 v0 | quad s0 v0; 1 | 2 v0 | 1>2: quad v0 s0");
}

#[test]
fn pricing_evicts_the_cheaper_value_although_it_is_read_sooner() {
    // The far value is written in the loop, and so would need a store there as well as a load.
    let mut f = Builder::new(2);
    let [near, far, new] = f.wide();
    f.op(&[near], &[]);
    f.block(100);
    f.op(&[far], &[]);
    f.op(&[new], &[]);
    f.op(&[], &[near]);
    f.op(&[], &[far]);
    f.edges(&[(0, 1), (1, 1)]);
    assert_eq!(by_next_use(&f), "0 v0 | 1 v1; wide s0 v1; 2 v2; 3 v0; wide v1 s0; 4 v1");
    assert_eq!(by_price(&f, &[]), "0 v0; wide s0 v0 | 1 v1; 2 v2; wide v0 s0; 3 v0; 4 v1");
}

#[test]
fn a_shared_constant_is_computed_once_before_its_loop() {
    let mut f = Builder::new(2);
    let (vars, remat) = (f.wide::<2>(), f.remat(f.class("wide"), false));
    f.op(&[], &[]);
    f.block(100);
    for var in vars {
        f.constant(var, remat);
        f.op(&[], &[var]);
    }
    f.edges(&[(0, 1), (1, 1)]);
    assert_eq!(by_price(&f, &[remat]), "0 | 2 v0; 4 v0 | 0>1: wide v0 c0");
}
