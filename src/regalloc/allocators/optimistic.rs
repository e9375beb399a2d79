//! Park and Moon's optimistic coalescing.
//!
//! Every move that can be coalesced is, since merging lowers the degree of common neighbours. A
//! merged node that then finds no register is split into its members again. The dearest set of them
//! that can share a register takes it. The rest wait until all other nodes have theirs, so that
//! they spoil nothing that simplification has promised.

use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::graph::{
    Coalescing, Graph, Reducer, Selector, until_coloured,
};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};
use crate::regalloc::problem::{RegMask, Temp};

pub fn assign(vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    until_coloured(vcode, dump, |vcode, graph, colours| {
        let mut merged = graph.clone();
        let mut reducer = Reducer::new(&vcode.problem.machine, &mut merged);
        reducer.coalesce_all(Coalescing::Aggressive);
        let (order, members) = (reducer.optimistic_order(), merged.members());

        // Colours go to the unmerged graph, which still knows each member's own neighbours.
        let mut selector = Selector::new(vcode, graph, colours);
        let (mut spilled, mut waiting) = (Vec::new(), Vec::new());
        for group in order.into_iter().map(|leader| &members[leader]) {
            if let [only] = group[..] {
                spilled.extend(selector.colour_or_spill(only)?);
            } else if !selector.colour(group) {
                waiting.extend(split(&mut selector, graph, group));
            }
        }
        for temp in waiting {
            spilled.extend(selector.colour_or_spill(temp)?);
        }
        // Members that are spilled together still share a slot.
        spilled.sort_by_key(|&temp| merged.leader(temp));
        let groups = spilled.chunk_by(|&a, &b| merged.leader(a) == merged.leader(b));
        Ok(groups.map(<[Temp]>::to_vec).collect())
    })
}

/// Colours the dearest part of `group` that one register can serve, and returns the rest.
fn split(selector: &mut Selector, graph: &Graph, group: &[Temp]) -> Vec<Temp> {
    let mut worth = [None::<Cost>; RegMask::CAPACITY];
    for &temp in group {
        for position in selector.free(temp).iter() {
            let sum = worth[position].get_or_insert(0);
            *sum = sum.saturating_add(graph.nodes[temp].spill_cost);
        }
    }
    let dearest = (0..worth.len()).max_by_key(|&position| worth[position]).unwrap_or_default();
    let (served, rest): (Vec<_>, _) =
        group.iter().partition(|&&temp| selector.free(temp).contains(dearest));
    if !served.is_empty() {
        selector.colour(&served);
    }
    rest
}
