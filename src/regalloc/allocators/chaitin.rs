//! Chaitin's allocator of 1982.
//!
//! Every move that can be coalesced is. Then nodes that are sure of a register are taken out one by
//! one. When none is left, the cheapest is spilled there and then, although it might have found
//! one.

use crate::regalloc::passes::assign::graph::{Coalescing, Reducer, select, until_coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    until_coloured(vcode, dump, |vcode, graph, colours| {
        let mut reducer = Reducer::new(&vcode.problem.machine, graph);
        reducer.coalesce_all(Coalescing::Aggressive);
        let mut blocked = Vec::new();
        loop {
            while reducer.simplify() {}
            let Some(temp) = reducer.take_significant() else { break };
            blocked.push(temp);
        }
        let order = reducer.order();
        // What only carries a spilled value has to take its chance.
        blocked.retain(|&temp| graph.nodes[temp].is_spillable());
        if blocked.is_empty() {
            return select(vcode, graph, order, colours);
        }
        Ok(graph.groups(blocked))
    })
}
