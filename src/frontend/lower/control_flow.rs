//! Blocks and edges.
//!
//! LLVM lets control leave in mid-block, by unwinding from a call or by `asm goto`. Such a block is
//! cut in two after that instruction, and both pieces get an edge to where it may go. The first is
//! the one that is taken. The second is there because LLVM's later passes know only blocks: they
//! take whatever a successor needs to be in place at the very end of its predecessor.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::opcodes::belongs_to_prologue;
use super::{Lowering, Refusal};
use crate::frontend::edits::Route;
use crate::frontend::machine_function::{self, BlockFlags, InstructionFlags, Successor};
use crate::regalloc::problem::{Block, BlockData, Clobbers, EdgeData, Inst, Problem};

const ENTERED_IN_MID_BLOCK: BlockFlags = BlockFlags::LANDING_PAD.union(BlockFlags::ASM_GOTO_TARGET);
const LABEL: &str = "EH_LABEL";

impl Lowering<'_> {
    /// Makes blocks of the instructions from `start` on, which were lowered from `block`.
    pub(super) fn block(
        &mut self,
        block: &machine_function::Block,
        start: u32,
    ) -> Result<(), Refusal> {
        let (runs, exit) = (self.runs(block), self.early_exit(block));
        let problem = &mut self.out.problem;
        let inst = |index: usize| Inst::new(start as usize + index);
        // Unwinding lands on the label, and skips whatever is before it. `longjmp` lands where no
        // slot can be reached until the base pointer is back.
        for (at, source) in block.instructions.iter().enumerate() {
            let is_label = source.opcode == LABEL && block.flags.contains(BlockFlags::LANDING_PAD);
            let restores_frame = (source.flags.contains(InstructionFlags::FRAME_SETUP)
                || belongs_to_prologue(source.opcode))
                && problem.insts[inst(at)].operands.is_empty()
                && problem.insts[inst(at)].fixed.is_empty();
            problem.insts[inst(at)].in_block_prologue = (at == 0 && is_label) || restores_frame;
            if !problem.insts[inst(at)].in_block_prologue {
                break;
            }
        }
        if block.flags.contains(BlockFlags::LANDING_PAD)
            && block.instructions.first().is_some_and(|first| first.opcode != LABEL)
        {
            let cause = "a landing pad does not start with its label".to_owned();
            return Err(Refusal { cause, inst: Some(inst(0)) });
        }
        let first = problem.blocks.len() as u32;
        let cut = exit.map(|at| inst(at).as_u32() + 1);
        exit.into_iter().for_each(|at| problem.insts[inst(at)].terminator = true);
        let mut start = start;
        for end in cut.into_iter().chain([problem.insts.len() as u32]) {
            let (insts, frequency, label) = (start..end, Problem::frequency(runs), block.number);
            problem.blocks.push(BlockData { insts, frequency, label, ..BlockData::default() });
            start = end;
        }
        self.out.pieces.push(first..problem.blocks.len() as u32);
        Ok(())
    }

    /// The instruction of `block` from which control may leave, other than a terminator.
    fn early_exit(&self, block: &machine_function::Block) -> Option<usize> {
        let instructions = &block.instructions[..];
        let leads_to = |flag| block.successors.iter().any(|to| self.flags(to.block).contains(flag));
        let last = |opcode| instructions.iter().rposition(|source| source.opcode == opcode);
        if !leads_to(BlockFlags::LANDING_PAD) {
            return last("INLINEASM_BR");
        }
        // Inline assembly may unwind too.
        instructions[..last(LABEL)?].iter().rposition(|source| {
            source.flags.contains(InstructionFlags::CALL) || source.opcode == "INLINEASM"
        })
    }

    pub(super) fn connect(&mut self) {
        let blocks = &self.out.function.blocks;
        let mut indirect_jumps = vec![0; blocks.len()];
        for block in blocks.iter().filter(|block| is_indirect(block)) {
            successors(block).iter().for_each(|to| indirect_jumps[to.block] += 1);
        }
        for (from, block) in blocks.iter().enumerate() {
            let pieces = self.out.pieces[from].clone();
            let (first, last) = (Block::from_u32(pieces.start), Block::from_u32(pieces.end - 1));
            if first != last {
                let frequency = self.out.problem.blocks[last].frequency;
                self.out.problem.add_edge(EdgeData::plain(first, last, frequency));
            }
            let (by_jump_table, traits) = (is_indirect(block), self.out.subtarget.traits());
            let ends_hardware_loop =
                block.instructions.iter().any(|each| traits.ends_hardware_loop(each.opcode));
            for to in successors(block) {
                let route = Route {
                    falls_through: block.flags.contains(BlockFlags::OPEN_ENDED)
                        && to.block == from + 1,
                    by_jump_table,
                };
                let edge = EdgeData {
                    from: last,
                    to: Block::from_u32(self.out.pieces[to.block].start),
                    frequency: Problem::frequency(self.runs(block) * to.probability),
                    splittable: self.can_redirect(block, to, route, indirect_jumps[to.block])
                        && !(to.is_named && ends_hardware_loop),
                    clobbers: self.unwinding_clobbers(first, to.block),
                    exclusive: false,
                };
                if first != last && self.flags(to.block).intersects(ENTERED_IN_MID_BLOCK) {
                    self.out.problem.add_edge(EdgeData { from: first, ..edge });
                }
                let edge = self.out.problem.add_edge(edge);
                self.out.routes[edge] = route;
            }
        }
    }

    /// `indirect_jumps` is how many lead to `to`.
    fn can_redirect(
        &self,
        from: &machine_function::Block,
        to: Successor,
        route: Route,
        indirect_jumps: u32,
    ) -> bool {
        let (source, target) = (from.flags, self.flags(to.block));
        let is_redirectable = match route.by_jump_table {
            // A table entry can be redirected if only one jump can be going through it.
            true => {
                target.contains(BlockFlags::IN_JUMP_TABLE)
                    && !target.contains(BlockFlags::IR_ADDRESS_TAKEN)
                    && indirect_jumps == 1
            }
            false => {
                source.contains(BlockFlags::ANALYSABLE) && (route.falls_through || to.is_named)
            }
        };
        let is_entered_otherwise =
            target.intersects(ENTERED_IN_MID_BLOCK | BlockFlags::MACHINE_ADDRESS_TAKEN);
        is_redirectable && !is_entered_otherwise
    }

    /// If `to` is a landing pad: what the call that ends `from` and the unwinder destroy.
    fn unwinding_clobbers(&mut self, from: Block, to: usize) -> Option<Clobbers> {
        let (problem, function) = (&self.out.problem, self.out.function);
        let pad =
            Some(&function.blocks[to]).filter(|to| to.flags.contains(BlockFlags::LANDING_PAD))?;
        let call = problem.blocks[from].insts().next_back().map(|call| self.out.sources[call]);
        let key = (call.and_then(|call| call.masks.first().copied()), &pad.live_ins[..]);
        if let Some(&known) = self.clobbers_by_unwinding.get(&key) {
            return Some(known);
        }
        let set = self.clobber_set(|reg| {
            key.0.iter().chain(&function.unwind_mask).any(|&mask| self.mask_destroys(mask, reg))
                || pad.live_ins.iter().any(|&delivered| problem.machine.alias(reg, delivered))
        });
        let sets = &mut self.out.problem.clobber_sets;
        let known = sets.keys().find(|&known| sets[known].registers == set.registers);
        Some(
            *self
                .clobbers_by_unwinding
                .entry(key)
                .or_insert(known.unwrap_or_else(|| sets.push(set))),
        )
    }

    fn flags(&self, block: usize) -> BlockFlags {
        self.out.function.blocks[block].flags
    }

    /// For each call of the function.
    fn runs(&self, block: &machine_function::Block) -> f64 {
        block.frequency / self.out.function.blocks[0].frequency.max(1.0)
    }
}

fn is_indirect(block: &machine_function::Block) -> bool {
    block.instructions.iter().any(|i| i.flags.contains(InstructionFlags::INDIRECT_BRANCH))
}

/// Each once.
fn successors(block: &machine_function::Block) -> SmallVec<[Successor; 2]> {
    if let [] | [_] = block.successors[..] {
        return block.successors.clone();
    }
    let mut merged = indexmap::IndexMap::<_, Successor, rustc_hash::FxBuildHasher>::default();
    for &to in &block.successors {
        let sum = merged.entry(to.block).or_insert(Successor { probability: 0.0, ..to });
        sum.probability += to.probability;
    }
    merged.into_values().collect()
}
