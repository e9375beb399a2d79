//! Cooper and Dasgupta's lossy allocator.
//!
//! It is Briggs's, but finds liveness, builds the graph and coalesces only once. After spilling it
//! [patches](patch) the graph, which may then have edges that a rebuilt one would not.

mod patch;

use crate::regalloc::passes::assign::graph::{Coalescing, Colours, Reducer, coloured, select};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(mut vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    let machine = &*vcode.problem.machine;
    let (mut graph, memory) = patch::build(&vcode);
    dump.add("interference.dot", || graph.dot(&vcode));
    let mut reducer = Reducer::new(machine, &mut graph);
    reducer.coalesce_all(Coalescing::Briggs);
    let mut order = reducer.optimistic_order();
    loop {
        let mut colours = Colours::new();
        let spills = select(&vcode, &graph, order, &mut colours)?;
        if spills.is_empty() {
            return Ok(coloured(&vcode, &graph, &colours));
        }
        spill_everywhere(&mut vcode, &spills);
        dump.add("spilled.txt", || vcode.listing());
        memory.patch(&vcode, &mut graph, &spills);
        order = Reducer::without_moves(machine, &mut graph).optimistic_order();
    }
}
