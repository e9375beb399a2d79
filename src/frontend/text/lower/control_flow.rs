//! Edges, whether text can redirect them, and the frequencies that MIR does not print.

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowered, Source};
use crate::frontend::rules;
use crate::frontend::target::description::InstructionFlags;
use crate::frontend::text::syntax::OperandKind;
use crate::regalloc::analysis::frequency::block_frequencies;
use crate::regalloc::problem::{Block, EdgeData};

/// How control takes an edge, which is what splitting it must redirect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub falls_through: bool,
    pub by_jump_table: bool,
    /// The probability as written.
    pub weight: Option<u32>,
}

pub(super) fn connect(lowered: &mut Lowered) {
    let function = lowered.function;
    let index: FxHashMap<u32, usize> =
        function.blocks.iter().enumerate().map(|(index, block)| (block.number, index)).collect();
    let exits: Vec<Exit> =
        (0..function.blocks.len()).map(|block| Exit::of(lowered, block, &index)).collect();

    let weights: Vec<Vec<(usize, u32)>> = exits.iter().map(Exit::weights).collect();
    let frequencies = block_frequencies(&weights);
    for (data, &frequency) in lowered.problem.blocks.values_mut().zip(&frequencies) {
        data.frequency = rules::frequency(frequency);
    }

    // A table entry can be redirected if only one jump can be going through it.
    let tabled: FxHashSet<usize> = function
        .jump_tables
        .iter()
        .flat_map(|table| &table.blocks)
        .map(|number| index[number])
        .collect();
    let mut indirect_jumps = vec![0; exits.len()];
    for &(to, _) in exits.iter().filter(|exit| exit.is_indirect).flat_map(|exit| &exit.successors) {
        indirect_jumps[to] += 1;
    }

    for (from, exit) in exits.iter().enumerate() {
        let total: f64 = weights[from].iter().map(|&(_, weight)| f64::from(weight)).sum();
        for (&(to, weight), &(_, share)) in exit.successors.iter().zip(&weights[from]) {
            let has = |attribute| function.blocks[to].attribute(attribute).is_some();
            let route = Route {
                falls_through: exit.falls_through && to == from + 1,
                by_jump_table: exit.is_indirect && tabled.contains(&to),
                weight,
            };
            let redirectable = match exit.is_indirect {
                true => {
                    route.by_jump_table && indirect_jumps[to] == 1 && !has("ir-block-address-taken")
                }
                false => route.falls_through || exit.named.contains(&to),
            };
            let entered_from_outside =
                ["landing-pad", "machine-block-address-taken", "inlineasm-br-indirect-target"]
                    .map(has);
            let edge = lowered.problem.add_edge(EdgeData {
                from: Block::new(from),
                to: Block::new(to),
                frequency: rules::frequency(frequencies[from] * f64::from(share) / total),
                splittable: redirectable && !entered_from_outside.contains(&true),
                clobbers: None,
                exclusive: false,
            });
            lowered.routes[edge] = route;
        }
    }
}

/// The ways out of one block. Blocks are named by their places in the function.
struct Exit {
    /// Each once, with its probability as written.
    successors: Vec<(usize, Option<u32>)>,
    /// The blocks that its branches name.
    named: Vec<usize>,
    falls_through: bool,
    is_indirect: bool,
}

impl Exit {
    fn of(lowered: &Lowered, block: usize, index: &FxHashMap<u32, usize>) -> Self {
        let sources =
            || lowered.problem.blocks[Block::new(block)].insts().map(|inst| lowered.sources[inst]);
        let has = |source: Source, flag| source.description.flags.contains(flag);
        let named: Vec<usize> = (sources()
            .filter(|&source| has(source, InstructionFlags::TERMINATOR)))
        .flat_map(|source| &source.text.operands)
        .filter_map(|operand| match operand.kind {
            OperandKind::Block(number) => Some(index[&number]),
            _ => None,
        })
        .collect();
        let falls_through = block + 1 < index.len()
            && !sources().next_back().is_some_and(|last| has(last, InstructionFlags::BARRIER));
        let listed: Vec<(usize, Option<u32>)> = match &lowered.function.blocks[block].successors {
            Some(listed) => listed.iter().map(|s| (index[&s.block], s.probability)).collect(),
            None => named
                .iter()
                .copied()
                .chain(falls_through.then_some(block + 1))
                .map(|to| (to, None))
                .collect(),
        };
        let mut successors: Vec<(usize, Option<u32>)> = Vec::new();
        let mut places = FxHashMap::default();
        for (to, weight) in listed {
            let place = *places.entry(to).or_insert(successors.len());
            match successors.get_mut(place) {
                Some((_, sum)) => *sum = sum.zip(weight).map(|(a, b)| a.saturating_add(b)),
                None => successors.push((to, weight)),
            }
        }
        let is_indirect = sources().any(|source| has(source, InstructionFlags::INDIRECT_BRANCH));
        Self { successors, named, falls_through, is_indirect }
    }

    /// Equal where none is written, and never zero.
    fn weights(&self) -> Vec<(usize, u32)> {
        self.successors.iter().map(|&(to, weight)| (to, weight.unwrap_or(1).max(1))).collect()
    }
}
