//! From a finished VLIW function to the core's [regions](Region), and from its packets back.

pub mod finished;
mod liveness;
mod proposals;

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexSet;

use super::target::Subtarget;
use super::target::registers::RegisterInfo;
use super::target::vliw::{Encoding, Issue, Jump, Origin, RegisterOperand, Vliw};
use crate::regalloc::problem::packets::{
    Access, Code, Forwarding, Guard, Memory, Operand, Operation, Processor, Region,
};
use crate::regalloc::problem::{Problem, Reg, UnitSet};
use finished::{Block, Finished, Instruction};
pub use proposals::Source;

/// A longer run is cut, since the time for a region is quadratic in its length.
const MAX_OPERATIONS: usize = 256;

struct Lowering<'a> {
    info: &'a RegisterInfo,
    vliw: &'a Vliw,
    processor: Processor,
    free: UnitSet,
}

/// `allowed` is the registers that the function was allocated from. `None` if it has no blocks, or
/// names too many other registers.
pub fn lower(
    finished: &Finished,
    subtarget: &Subtarget,
    allowed: &[Reg],
) -> Option<(Code, Vec<Source>)> {
    finished.blocks.first()?;
    let lowering = Lowering::new(finished, &subtarget.info, subtarget.vliw()?, allowed)?;
    let fixed = lowering.processor.units.values().copied().sum::<UnitSet>() - lowering.free;
    let (mut regions, mut sources, mut other_packets) = (Vec::new(), Vec::new(), 0u64);
    let needed = lowering.liveness(&finished.blocks);
    for (index, block) in finished.blocks.iter().enumerate() {
        let runs = finished.frequencies[index] as f64 / finished.frequencies[0].max(1) as f64;
        let frequency = Problem::frequency(runs);
        let is_bundled = &finished.is_bundled[index];
        let mut left = is_bundled.iter().filter(|&&is_bundled| !is_bundled).count() as u64;
        for span in lowering.spans(block, is_bundled) {
            let (operations, source) = lowering.operations(index, block, span.clone());
            let starts = is_bundled[span.start + 1..span.end].iter().map(|&it| u32::from(!it));
            let given = [0].into_iter().chain(starts).scan(0, |packet, is_new| {
                *packet += is_new;
                Some(*packet)
            });
            let live_out = needed[index][span.end - 1] | needed[index][source.first_exit] | fixed;
            let region = Region { operations, given: given.collect(), live_out, frequency };
            left -= u64::from(region.given_length());
            regions.push(region);
            sources.push(source);
        }
        other_packets = other_packets.saturating_add(left * frequency);
    }
    Some((Code { processor: lowering.processor, regions, other_packets }, sources))
}

impl<'a> Lowering<'a> {
    fn new(
        finished: &Finished,
        info: &'a RegisterInfo,
        vliw: &'a Vliw,
        allowed: &[Reg],
    ) -> Option<Self> {
        let instructions = finished.blocks.iter().flat_map(|block| &block.instructions);
        let named = instructions.flat_map(|it| it.encoding.registers()).map(|(_, it)| it.register);
        let (mut units, mut numbers) = (SecondaryMap::<Reg, UnitSet>::new(), IndexSet::<_>::new());
        for reg in allowed.iter().chain(&info.callee_saved).copied().chain(named) {
            let own = info.registers[reg.index()].units.iter().map(|it| numbers.insert_full(it).0);
            let fitting = own.map(|unit| (unit < UnitSet::CAPACITY).then_some(unit));
            units[reg] = fitting.collect::<Option<_>>()?;
        }
        let sum = |registers: &[Reg]| registers.iter().map(|&reg| units[reg]).sum::<UnitSet>();
        let free = sum(allowed) - sum(&finished.pristine);
        let is_free = |reg: &Reg| allowed.contains(reg) && (units[*reg] - free).is_empty();
        let classes = (0..info.classes.len()).map(|it| info.order(it).filter(is_free).collect());
        let processor =
            Processor { capacities: vliw.capacities, classes: classes.collect(), units };
        Some(Self { info, vliw, processor, free })
    }

    fn issue(&self, instruction: &Instruction) -> Option<Issue> {
        (self.vliw.issue)(&instruction.encoding, &self.info.features)
            .filter(|_| !instruction.is_barrier)
    }

    fn name(&self, operand: &RegisterOperand) -> &str {
        &self.info.registers[operand.register.index()].name
    }

    /// Whether `operand` is there only for LLVM's liveness, as a pair is beside its half.
    fn is_hint(&self, encoding: &Encoding, operand: &RegisterOperand) -> bool {
        operand.origin == Origin::Added
            && !(encoding.is_call || encoding.is_terminator)
            && self.info.is_free(operand.register)
    }

    /// Runs of LLVM's packets that control leaves only at the end, and that hold nothing unknown.
    fn spans(&self, block: &Block, is_bundled: &[bool]) -> Vec<Range<usize>> {
        let issues = Vec::from_iter(block.instructions.iter().map(|each| self.issue(each)));
        let leaves = |at: usize| {
            let encoding = &block.instructions[at].encoding;
            encoding.is_call || encoding.is_terminator
        };
        let jump = |at: usize| issues[at].as_ref().and_then(|issue| issue.jump);
        let (mut spans, mut end): (Vec<Range<usize>>, _) = (Vec::new(), 0);
        for packet in is_bundled.chunk_by(|_, &is_bundled| is_bundled) {
            let start = end;
            end += packet.len();
            let is_fed = |at: usize, issue: &Issue| {
                let source = issues[at.saturating_sub(1)].as_ref().filter(|_| at > start);
                issue.forwarded.is_empty()
                    || (leaves(at)
                        && issue.guard.is_none()
                        && source.is_some_and(|it| it.forwardable.contains(&0)))
            };
            let is_known = (start..end).all(|at| {
                issues[at].as_ref().is_some_and(|it| is_fed(at, it))
                    && (at + 1 == end || !leaves(at))
            });
            let is_open = |span: &&mut Range<usize>| {
                let jumps = [start - 1, start].map(jump);
                span.end == start
                    && end - span.start <= MAX_OPERATIONS
                    && (!leaves(start - 1) || jumps == [Some(Jump::First), Some(Jump::Second)])
            };
            match spans.last_mut().filter(is_open) {
                _ if !is_known => {}
                Some(span) => span.end = end,
                None => spans.push(start..end),
            }
        }
        spans.retain(|span| span.len() > 1);
        spans
    }

    fn operations(
        &self,
        index: usize,
        block: &Block,
        span: Range<usize>,
    ) -> (Vec<Operation>, Source) {
        let mut operations: Vec<Operation> = Vec::new();
        let mut source = Source::new(index, span.clone());
        for (at, instruction) in span.clone().zip(&block.instructions[span]) {
            let issue = self.issue(instruction).expect("a span has only what is known");
            if let Some(feeder) = operations.last_mut().filter(|_| !issue.forwarded.is_empty()) {
                feeder.is_fence = true;
            }
            if instruction.encoding.is_terminator {
                source.first_exit = source.first_exit.min(at);
            }
            let (operation, positions) = self.operation(instruction, &issue);
            operations.push(operation);
            source.positions.push(positions);
        }
        (operations, source)
    }

    /// With the position of each of its operands among LLVM's.
    fn operation(&self, instruction: &Instruction, issue: &Issue) -> (Operation, Vec<usize>) {
        let encoding = &instruction.encoding;
        let leaves = encoding.is_call || encoding.is_terminator;
        let counts = |(_, operand): &(usize, &RegisterOperand)| {
            let is_late = leaves && operand.origin == Origin::Added;
            !is_late
                && !self.is_hint(encoding, operand)
                && self.name(operand) != self.vliw.program_counter
        };
        let (positions, described): (Vec<_>, Vec<_>) = encoding.registers().filter(counts).unzip();
        let index_of = |position: usize| positions.iter().position(|&own| own == position);
        let operands = positions.iter().zip(&described).map(|(position, operand)| Operand {
            register: operand.register,
            access: match (operand.is_def, operand.origin) {
                (false, _) => Access::Read,
                (true, Origin::Opcode) if self.name(operand) == self.vliw.sticky_flags => {
                    Access::Accumulate
                }
                (true, _) => Access::Write,
            },
            class: operand.class,
            tied_to: operand.tied_to.and_then(index_of),
            forwarding: match [&issue.forwarded, &issue.forwardable].map(|it| it.contains(position))
            {
                [true, _] => Forwarding::Required,
                [_, true] => Forwarding::Possible,
                _ => Forwarding::Never,
            },
            latency: (self.vliw.cycles)(instruction.latencies[*position], &self.info.features),
        });
        let moves_stack =
            described.iter().any(|it| it.is_def && self.name(it) == self.vliw.stack_pointer);
        let operation = Operation {
            operands: operands.collect(),
            guard: issue
                .guard
                .and_then(|(position, sense)| Some(Guard { operand: index_of(position)?, sense })),
            demands: issue.demands,
            forwarding_demands: issue.forwarding_demands,
            memory: Memory {
                loads: encoding.loads,
                stores: encoding.stores,
                is_ordered: moves_stack || (instruction.is_ordered && !encoding.is_call),
                can_keep_order: issue.can_keep_order,
            },
            apart: instruction.apart,
            is_fence: leaves || issue.is_fence,
        };
        (operation, positions)
    }
}
