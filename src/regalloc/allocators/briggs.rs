//! Briggs, Cooper and Torczon's improvements to Chaitin's allocator.
//!
//! Coalescing is conservative: the merged node must be sure of a register. Colouring is optimistic:
//! a node that blocks simplification is taken out like any other, and spilled only if it then finds
//! no register.

use crate::regalloc::passes::assign::graph::{Coalescing, Reducer, select, until_coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    until_coloured(vcode, dump, |vcode, graph, colours| {
        let mut reducer = Reducer::new(&vcode.problem.machine, graph);
        reducer.coalesce_all(Coalescing::Briggs);
        let order = reducer.optimistic_order();
        select(vcode, graph, order, colours)
    })
}
