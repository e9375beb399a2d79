//! Pereira and Palsberg's allocation by colouring chordal graphs.
//!
//! Most interference graphs are chordal, and a chordal graph is coloured optimally by taking its
//! nodes in the order of a maximum cardinality search. The phases run once each: pre-spilling over
//! maximal cliques, the search, greedy colouring, post-spilling, and coalescing last.

mod cliques;
mod coalesce;
mod search;

use crate::regalloc::passes::assign::graph::{Colours, Graph, coloured, select};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(mut vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    let machine = &*vcode.problem.machine;
    let mut graph = Graph::of(&vcode);
    dump.add("interference.dot", || graph.dot(&vcode));
    let mut order = search::maximum_cardinality(machine, &graph);
    let mut spilled = cliques::pre_spill(machine, &graph, &order);
    order.retain(|temp| spilled.binary_search(temp).is_err());

    let mut colours = Colours::new();
    let mut groups: Vec<_> = spilled.drain(..).map(|temp| vec![temp]).collect();
    groups.extend(select(&vcode, &graph, order, &mut colours)?);
    // Colours stand. Only the temporaries that carry spilled values are still to be fitted in.
    while !groups.is_empty() {
        spill_everywhere(&mut vcode, &groups);
        dump.add("spilled.txt", || vcode.listing());
        graph = Graph::of(&vcode);
        let spill_temps: Vec<_> = graph.used().filter(|&temp| colours[temp].is_none()).collect();
        groups = select(&vcode, &graph, spill_temps, &mut colours)?;
    }
    coalesce::coalesce(machine, &graph, &mut colours);
    Ok(coloured(&vcode, &graph, &colours))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::Builder;

    #[test]
    fn pre_spilling_takes_the_cheapest_member_of_an_oversized_clique() {
        let mut f = Builder::new(3);
        let vars = [(); 4].map(|()| f.var("wide"));
        vars.iter().for_each(|&var| _ = f.op(&[var], &[]));
        for index in [0, 0, 1, 1, 3, 3, 2] {
            f.op(&[], &[vars[index]]);
        }
        let (machine, graph) = (&f.problem.machine, Graph::of(&VCode::new(&f.problem)));
        let spilled =
            cliques::pre_spill(machine, &graph, &search::maximum_cardinality(machine, &graph));
        assert_eq!(spilled.iter().map(|temp| temp.as_u32()).collect::<Vec<_>>(), [2]);
    }
}
