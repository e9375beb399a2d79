//! George and Appel's iterated register coalescing.
//!
//! Simplifying lowers degrees, which lets more moves pass the conservative tests, so the two take
//! turns. Only when neither can go on is a move given up, or a node taken out in hope.

use crate::regalloc::passes::assign::graph::{Coalescing, Reducer, select, until_coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    until_coloured(vcode, dump, |vcode, graph, colours| {
        let mut reducer = Reducer::new(&vcode.problem.machine, graph);
        while reducer.simplify()
            || reducer.coalesce(Coalescing::BriggsOrGeorge)
            || reducer.freeze()
            || reducer.take_significant().is_some()
        {}
        let order = reducer.order();
        select(vcode, graph, order, colours)
    })
}
