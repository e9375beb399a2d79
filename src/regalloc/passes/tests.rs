use super::*;
use crate::regalloc::testing::Builder;

#[test]
fn a_renaming_copy_becomes_a_move_and_one_between_classes_does_not() {
    let mut f = Builder::new(2);
    let [a, b, c] = ["wide", "wide", "quad"].map(|class| f.var(class));
    f.op(&[a], &[]);
    f.copy(b, a);
    f.copy(c, b);
    f.copy(a, a);
    assert_eq!(f.show_virtual(&VCode::new(&f.problem)), "0 v0; wide v1 v0; 2 v2 v1");
}

#[test]
fn writes_that_reach_one_read_share_a_temporary_and_others_do_not() {
    let mut f = Builder::new(2);
    let [a] = f.wide();
    f.op(&[a], &[]);
    f.block(1);
    f.op(&[a], &[]);
    f.block(1);
    f.op(&[a], &[a]);
    f.op(&[], &[a]);
    f.edges(&[(0, 1), (0, 2), (1, 2)]);
    let mut vcode = VCode::new(&f.problem);
    vcode.separate_webs();
    let mut temps = Vec::new();
    vcode.code.map_registers(|temp| temps.push(temp.as_u32()));
    assert_eq!(temps, [0, 0, 1, 0, 1]);
}

#[test]
fn the_successors_take_over_what_a_terminator_writes() {
    let mut f = Builder::new(2);
    let [a] = f.wide();
    f.op(&[a], &[]).terminator = true;
    f.block(1);
    f.op(&[], &[a]);
    f.edge(0, 1);
    assert_eq!(f.show_virtual(&VCode::new(&f.problem)), "0 v0' | wide v0 v0'; 1 v0");
}
