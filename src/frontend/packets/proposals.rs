//! From the packets that were chosen to what LLVM is asked to form, and back from what it has formed.

use std::ops::Range;

use super::finished::{Formed, Proposal, ProposedMember, ProposedRegister};
use crate::frontend::target::Subtarget;
use crate::frontend::target::registers::RegisterInfo;
use crate::frontend::target::vliw::{Encoding, OperandKind};
use crate::regalloc::problem::packets::{Access, Member, Operand, Packet, Processor, Region};
use crate::regalloc::problem::{Reg, UnitSet};

/// Where a region comes from.
pub struct Source {
    block: usize,
    first: usize,
    /// Its first terminator, or else its last instruction.
    pub(super) first_exit: usize,
    /// For each operand of each operation: which of LLVM's it is.
    pub(super) positions: Vec<Vec<usize>>,
}

impl Source {
    pub(super) fn new(block: usize, span: Range<usize>) -> Self {
        Self { block, first: span.start, first_exit: span.end - 1, positions: Vec::new() }
    }

    pub fn propose(
        &self,
        info: &RegisterInfo,
        (processor, region): (&Processor, &Region),
        plan: &[Packet],
    ) -> Proposal {
        let propose = |packet: &Packet| {
            let stand_ins = stand_ins(info, processor, region, packet);
            let exit =
                packet.members.iter().position(|it| self.first + it.operation == self.first_exit);
            let member = |(place, member): (usize, &Member)| ProposedMember {
                instruction: member.operation,
                is_shown: exit.is_none_or(|exit| place <= exit),
                registers: self.registers(region, member, &stand_ins),
            };
            packet.members.iter().enumerate().map(member).collect()
        };
        let packets = plan.iter().map(propose).collect();
        Proposal { block: self.block, first: self.first, packets }
    }

    fn registers(
        &self,
        region: &Region,
        member: &Member,
        stand_ins: &[(Reg, Reg)],
    ) -> Vec<ProposedRegister> {
        let operands = region.operations[member.operation].operands.iter().zip(&member.operands);
        let all = operands.zip(&self.positions[member.operation]);
        let changeable = all.filter(|((operand, _), _)| operand.class.is_some());
        let proposed = changeable.map(|((operand, &(register, is_forwarded)), &position)| {
            let is_old =
                operand.access == Access::Read && operand.tied_to.is_none() && !is_forwarded;
            let found = stand_ins.iter().find(|it| is_old && it.0 == register);
            ProposedRegister { position, register, stand_in: found.map_or(register, |it| it.1) }
        });
        proposed.collect()
    }

    /// The packets that LLVM has formed, read from their opcodes and registers. `None` unless they
    /// have the members and the order that were planned.
    pub fn read(
        &self,
        subtarget: &Subtarget,
        region: &Region,
        plan: &[Packet],
        formed: &[Formed],
    ) -> Option<Vec<Packet>> {
        let read_member = |(planned, encoding): (&Member, &Encoding)| {
            let issue = (subtarget.vliw()?.issue)(encoding, &subtarget.info.features)?;
            let operand = |(operand, position): (&Operand, &usize)| match operand.class {
                Some(_) => match &encoding.operands.get(*position)?.kind {
                    OperandKind::Register(it) => {
                        Some((it.register, issue.forwarded.contains(position)))
                    }
                    _ => None,
                },
                // One that is implicit has moved if a hint before it was dropped.
                None => Some((operand.register, false)),
            };
            let operands = region.operations[planned.operation].operands.iter();
            let operands = operands.zip(&self.positions[planned.operation]).map(operand);
            Some(Member {
                operation: planned.operation,
                operands: operands.collect::<Option<_>>()?,
            })
        };
        let read_packet = |(planned, formed): (&Packet, &Formed)| {
            let members = planned.members.iter().zip(&formed.members).map(read_member);
            let packet = Packet {
                members: members.collect::<Option<_>>()?,
                keeps_order: formed.keeps_order,
            };
            (formed.is_whole && packet.keeps_order >= planned.keeps_order).then_some(packet)
        };
        plan.iter().zip(formed).map(read_packet).collect()
    }
}

/// For each register whose old value is read after a member has written it: one that `packet` does
/// not name.
fn stand_ins(
    info: &RegisterInfo,
    processor: &Processor,
    region: &Region,
    packet: &Packet,
) -> Vec<(Reg, Reg)> {
    let units = |reg: Reg| processor.units[reg];
    let named = packet.members.iter().flat_map(|member| &member.operands).map(|it| units(it.0));
    let (mut named, mut written, mut found) = (named.sum::<UnitSet>(), UnitSet::EMPTY, Vec::new());
    for member in &packet.members {
        let own = || region.operations[member.operation].operands.iter().zip(&member.operands);
        for (operand, &(reg, is_forwarded)) in own().filter(|it| it.0.access == Access::Read) {
            let is_new = !found.iter().any(|&(known, _)| known == reg);
            let is_spare = |&spare: &Reg| !units(spare).is_empty() && !units(spare).overlaps(named);
            if !is_forwarded
                && is_new
                && units(reg).overlaps(written)
                && let Some(spare) = operand.class.and_then(|it| info.order(it).find(is_spare))
            {
                named |= units(spare);
                found.push((reg, spare));
            }
        }
        written |= own().filter(|it| it.0.access != Access::Read).map(|it| units(it.1.0)).sum();
    }
    found
}
