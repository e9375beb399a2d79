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
