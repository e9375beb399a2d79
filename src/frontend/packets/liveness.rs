//! Which registers finished code still needs. LLVM's lists and flags are not kept up so late.

use cranelift_entity::EntityRef;

use super::Lowering;
use super::finished::{Block, Instruction};
use crate::frontend::target::vliw::{OperandKind, Origin};
use crate::regalloc::problem::UnitSet;

/// What an instruction does to the live units, going backwards.
#[derive(Default)]
pub struct Transfer {
    /// By a callee, after the packet is done.
    clobbers: UnitSet,
    late_reads: UnitSet,
    writes: UnitSet,
    reads: UnitSet,
    may_leave: bool,
}

impl Transfer {
    /// What must be in place at the end of its packet, given what is live `after` it and at `exits`.
    fn at_packet_end(&self, after: UnitSet, exits: UnitSet) -> UnitSet {
        let after = if self.may_leave { after | exits } else { after };
        (after - self.clobbers) | self.late_reads
    }
}

impl Lowering<'_> {
    /// For each instruction of each block: what must be in place if a packet ends with it.
    pub(super) fn liveness(&self, blocks: &[Block]) -> Vec<Vec<UnitSet>> {
        let transfers = Vec::from_iter(blocks.iter().map(|block| {
            Vec::from_iter(block.instructions.iter().map(|each| self.transfer(block, each)))
        }));
        let mut needed =
            Vec::from_iter(transfers.iter().map(|all| vec![UnitSet::EMPTY; all.len()]));
        let (mut live_in, mut has_grown) = (vec![UnitSet::EMPTY; blocks.len()], true);
        while std::mem::take(&mut has_grown) {
            for (index, block) in blocks.iter().enumerate().rev() {
                let exits: UnitSet = block.successors.iter().map(|&to| live_in[to]).sum();
                let mut live = exits;
                for (transfer, needed) in transfers[index].iter().zip(&mut needed[index]).rev() {
                    *needed = transfer.at_packet_end(live, exits);
                    live = (*needed - transfer.writes) | transfer.reads;
                }
                has_grown |= std::mem::replace(&mut live_in[index], live) != live;
            }
        }
        needed
    }

    fn transfer(&self, block: &Block, instruction: &Instruction) -> Transfer {
        let (encoding, units) = (&instruction.encoding, &self.processor.units);
        let issue = self.issue(instruction);
        let is_sure = issue.as_ref().is_some_and(|issue| issue.guard.is_none());
        let may_leave = encoding.is_terminator || block.may_unwind || instruction.is_barrier;
        let mut transfer = Transfer { may_leave, ..Transfer::default() };
        for (_, operand) in encoding.registers() {
            let is_hint = issue.is_some() && self.is_hint(encoding, operand);
            match (operand.is_def, operand.origin) {
                (true, Origin::Added) => {}
                (true, _) if is_sure => transfer.writes |= units[operand.register],
                (true, _) => {}
                (false, Origin::Added) if encoding.is_call || encoding.is_terminator => {
                    transfer.late_reads |= units[operand.register];
                }
                (false, _) if is_hint => {}
                (false, _) => transfer.reads |= units[operand.register],
            }
        }
        for operand in encoding.operands.iter().filter(|_| is_sure && !instruction.is_return) {
            let OperandKind::Mask(kept) = &operand.kind else { continue };
            let is_kept =
                |reg: usize| kept.get(reg / 32).is_some_and(|it| it >> (reg % 32) & 1 != 0);
            let kept = units.iter().filter(|(reg, _)| is_kept(reg.index())).map(|(_, &it)| it);
            transfer.clobbers = self.free - kept.sum();
        }
        if instruction.is_return {
            transfer.late_reads |= self.info.callee_saved.iter().map(|&reg| units[reg]).sum();
        }
        transfer
    }
}
