//! Cooper and Dasgupta's lossy allocator.
//!
//! It is Briggs's, but finds liveness, builds the graph and coalesces only once. After spilling it
//! [patches](patch) the graph, which may then have edges that a rebuilt one would not.

mod patch;

use crate::regalloc::passes::assign::graph::{Coalescing, Colours, Reducer, coloured, select};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, Draft, Plan};

pub fn assign(mut draft: Draft, _: &Plan, dump: &mut Dump) -> AllocResult {
    let machine = &*draft.problem.machine;
    let (mut graph, memory) = patch::build(&draft);
    dump.add("interference.dot", || graph.dot(&draft));
    let mut reducer = Reducer::new(machine, &mut graph);
    reducer.coalesce_all(Coalescing::Briggs);
    let mut order = reducer.optimistic_order();
    loop {
        let mut colours = Colours::new();
        let spills = select(&draft, &graph, order, &mut colours)?;
        if spills.is_empty() {
            return Ok(coloured(&draft, &graph, &colours));
        }
        spill_everywhere(&mut draft, &spills);
        dump.add("spilled.txt", || draft.listing());
        memory.patch(&draft, &mut graph, &spills);
        order = Reducer::without_moves(machine, &mut graph).optimistic_order();
    }
}
