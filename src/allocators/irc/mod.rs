//! George and Appel's iterated register coalescing.
//!
//! Each round builds the interference graph, takes it apart node by node ([`reduce`]), and colours
//! the nodes in the opposite order. Those that find no register are spilled, and the next round
//! starts afresh.

mod reduce;

use crate::passes::draft::Draft;
use crate::passes::interference::Graph;
use crate::passes::select::{Outcome, select};
use crate::passes::{OutOfRegisters, spill_everywhere};
use crate::problem::{Allocation, Problem};

pub fn allocate(problem: &Problem) -> Result<Allocation, OutOfRegisters> {
    let mut draft = Draft::new(problem);
    loop {
        let mut graph = Graph::of(&draft);
        let reduced = reduce::reduce(&problem.machine, &mut graph);
        match select(&draft, &graph, &reduced.leaders, reduced.stack.into_iter().rev())? {
            Outcome::Coloured(allocation) => return Ok(allocation),
            Outcome::Spill(groups) => spill_everywhere::spill(&mut draft, &groups),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::{self, Overhead};
    use crate::testing::Builder;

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
            assert!(allocate(&chain(length)).unwrap().slots.is_empty(), "length {length}");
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
        let allocation = allocate(&f.problem).unwrap();
        assert_eq!(cost::tally(&f.problem, &allocation).count(Overhead::Move), 0);
    }
}
