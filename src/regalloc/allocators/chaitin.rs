//! Chaitin's allocator of 1982.
//!
//! Every move that can be coalesced is. Then nodes that are sure of a register are taken out one by
//! one. When none is left, the cheapest is spilled there and then, although it might have found one.

use crate::regalloc::passes::assign::graph::{Coalescing, Reducer, select, until_coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, Draft, Plan};

pub fn assign(draft: Draft, _: &Plan, dump: &mut Dump) -> AllocResult {
    until_coloured(draft, dump, |draft, graph, colours| {
        let mut reducer = Reducer::new(&draft.problem.machine, graph);
        reducer.coalesce_all(Coalescing::Aggressive);
        let mut blocked = Vec::new();
        loop {
            while reducer.simplify() {}
            let Some(temp) = reducer.take_significant() else { break };
            blocked.push(temp);
        }
        let order = reducer.order();
        // What only ferries a spilled value has to take its chance.
        blocked.retain(|&temp| graph.nodes[temp].is_spillable());
        if blocked.is_empty() {
            return select(draft, graph, order, colours);
        }
        Ok(graph.groups(blocked))
    })
}
