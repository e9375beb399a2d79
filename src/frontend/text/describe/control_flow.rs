//! Each block's successors and flags, and the frequencies that MIR does not print.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Described, Source};
use crate::frontend::machine_function::{BlockFlags, Successor};
use crate::frontend::target::description::InstructionFlags;
use crate::frontend::text::syntax::OperandKind;
use crate::regalloc::analysis::frequency::block_frequencies;

const ATTRIBUTES: [(&str, BlockFlags); 4] = [
    ("landing-pad", BlockFlags::LANDING_PAD),
    ("inlineasm-br-indirect-target", BlockFlags::ASM_GOTO_TARGET),
    ("machine-block-address-taken", BlockFlags::MACHINE_ADDRESS_TAKEN),
    ("ir-block-address-taken", BlockFlags::IR_ADDRESS_TAKEN),
];

pub(super) fn connect(described: &mut Described) {
    let (syntax, blocks) = (described.syntax, &mut described.function.blocks);
    let places: FxHashMap<u32, usize> =
        syntax.blocks.iter().map(|block| block.number).zip(0..).collect();
    let tabled: FxHashSet<u32> =
        syntax.jump_tables.iter().flat_map(|table| &table.blocks).copied().collect();
    let (mut sources, mut graph) = (described.sources.values().as_slice(), Vec::new());
    for (place, (block, text)) in blocks.iter_mut().zip(&syntax.blocks).enumerate() {
        let own;
        (own, sources) = sources.split_at(block.instructions.len());
        let has = |source: &Source, flag| source.description.flags.contains(flag);
        let is_open_ended = !own.last().is_some_and(|last| has(last, InstructionFlags::BARRIER));
        let attributes = ATTRIBUTES.iter().filter(|(name, _)| text.attribute(name).is_some());
        block.flags = attributes.map(|&(_, flag)| flag).collect();
        // Text can redirect any branch, by the block's name.
        block.flags |= BlockFlags::ANALYSABLE;
        block.flags.set(BlockFlags::IN_JUMP_TABLE, tabled.contains(&text.number));
        block.flags.set(BlockFlags::OPEN_ENDED, is_open_ended);

        let branches = own.iter().filter(|source| has(source, InstructionFlags::TERMINATOR));
        let named = branches.flat_map(|source| &source.text.operands).filter_map(|operand| {
            match operand.kind {
                OperandKind::Block(number) => Some(places[&number]),
                _ => None,
            }
        });
        let named: Vec<usize> = named.collect();
        let next = Some(place + 1).filter(|&next| is_open_ended && next < syntax.blocks.len());
        let written = match &text.successors {
            Some(listed) => merged(listed.iter().map(|to| (places[&to.block], to.probability))),
            None => merged(named.iter().copied().chain(next).map(|to| (to, None))),
        };
        // Equal where none is written, and never zero.
        let weights =
            Vec::from_iter(written.iter().map(|(&to, weight)| (to, weight.unwrap_or(1).max(1))));
        let total: f64 = weights.iter().map(|&(_, weight)| f64::from(weight)).sum();
        let successor = |&(to, weight): &(usize, u32)| Successor {
            block: to,
            probability: f64::from(weight) / total,
            is_named: named.contains(&to),
        };
        block.successors = weights.iter().map(successor).collect();
        described.weights.push(written.into_values().collect());
        graph.push(weights);
    }
    for (block, frequency) in blocks.iter_mut().zip(block_frequencies(&graph)) {
        block.frequency = frequency;
    }
}

/// Each block once, with the sum of its weights.
fn merged(
    listed: impl Iterator<Item = (usize, Option<u32>)>,
) -> IndexMap<usize, Option<u32>, FxBuildHasher> {
    let mut sums = IndexMap::default();
    for (to, weight) in listed {
        let add = |sum: &mut Option<u32>| *sum = sum.zip(weight).map(|(a, b)| a.saturating_add(b));
        sums.entry(to).and_modify(add).or_insert(weight);
    }
    sums
}
