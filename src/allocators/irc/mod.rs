//! George and Appel's iterated register coalescing.
//!
//! Each round builds the interference graph, takes it apart node by node ([`reduce`]), and colours
//! the nodes in the opposite order. Those that find no register are spilled, and the next round
//! starts afresh.

mod reduce;

use crate::passes::draft::Draft;
use crate::passes::dump::Dump;
use crate::passes::interference::Graph;
use crate::passes::select::{Colours, select};
use crate::passes::{OutOfRegisters, Plan, spill_everywhere};
use crate::problem::Allocation;
use reduce::Reduced;

pub fn assign(mut draft: Draft, _: &Plan, dump: &mut Dump) -> Result<Allocation, OutOfRegisters> {
    loop {
        let mut graph = Graph::of(&draft);
        dump.add("interference.dot", || graph.dot(&draft));
        let Reduced { stack, leaders } = reduce::reduce(&draft.problem.machine, &mut graph);
        let mut colours = Colours::new();
        let groups = select(&draft, &graph, &leaders, stack.into_iter().rev(), &mut colours)?;
        if groups.is_empty() {
            let colour = |temp| colours[leaders[temp].unwrap_or(temp)];
            return Ok(draft.code.map_registers(|t| colour(t).expect("every node is coloured")));
        }
        spill_everywhere::spill(&mut draft, &groups);
        dump.add("spilled.txt", || draft.listing());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::{self, Overhead};
    use crate::problem::Problem;
    use crate::testing::Builder;

    fn bare(problem: &Problem) -> Allocation {
        let plan = Plan::default();
        assign(Draft::new(problem, &plan), &plan, &mut Dump::default()).unwrap()
    }

    /// Each value is live with the next two, and a copy joins the ends of the chain. Merging those
    /// ends would close it into a ring that three registers cannot colour.
    fn chain(length: usize) -> Problem {
        let mut f = Builder::new(3);
        let vars: Vec<_> = (0..length).map(|_| f.var("wide")).collect();
        f.op(&[vars[0]], &[]);
        f.block(8);
        for (index, &var) in vars.iter().enumerate().skip(1) {
            f.op(&[var], &[]);
            f.op(&[], &vars[index.saturating_sub(2)..=index]);
        }
        f.copy(vars[0], vars[length - 1]);
        f.edge(0, 1);
        f.edge(1, 1);
        f.problem
    }

    #[test]
    fn coalescing_never_makes_a_trivially_colourable_graph_spill() {
        for length in 4..20 {
            assert!(bare(&chain(length)).slots.is_empty(), "length {length}");
        }
    }

    #[test]
    fn a_copy_that_is_safe_to_coalesce_vanishes() {
        let mut f = Builder::new(3);
        let [a, b, c] = [(); 3].map(|()| f.var("wide"));
        f.op(&[a], &[]);
        f.copy(b, a);
        f.copy(c, b);
        f.op(&[], &[b, c]);
        let allocation = bare(&f.problem);
        assert_eq!(cost::tally(&f.problem, &allocation).count(Overhead::Move), 0);
    }
}
