//! Chaitin's outer loop: build the graph, try to colour it, spill what failed, and start afresh.

use super::draft::{Draft, Temp};
use super::dump::Dump;
use super::interference::Graph;
use super::select::{Colours, coloured};
use super::{OutOfRegisters, spill_everywhere};
use crate::regalloc::problem::Allocation;

/// The groups of temporaries that are to share a slot.
pub type Spills = Vec<Vec<Temp>>;

/// `colour` either gives every leader of the graph a register, or returns something to spill.
pub fn until_coloured(
    mut draft: Draft,
    dump: &mut Dump,
    colour: impl Fn(&Draft, &mut Graph, &mut Colours) -> Result<Spills, OutOfRegisters>,
) -> Result<Allocation, OutOfRegisters> {
    loop {
        let (mut graph, mut colours) = (Graph::of(&draft), Colours::new());
        dump.add("interference.dot", || graph.dot(&draft));
        let spills = colour(&draft, &mut graph, &mut colours)?;
        if spills.is_empty() {
            return Ok(coloured(&draft, &graph, &colours));
        }
        spill_everywhere::spill(&mut draft, &spills);
        dump.add("spilled.txt", || draft.listing());
    }
}
