//! The proof that packets, under their parallel meaning, do what a region does in order.
//!
//! Both are run on symbols. A register unit holds its *history*: the last write that was sure to
//! happen, and each since that only may have. Every read must find the history that it did in the
//! region, less the writes whose guards fail whenever the reader's holds.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::regalloc::problem::packets::{
    Access, Demands, Forwarding, Member, Packet, Processor, Region,
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("operation {operation} of a region {cause}")]
pub struct Fault {
    pub operation: usize,
    pub cause: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Write {
    /// What this unit had at the start.
    Earlier(usize),
    By {
        operation: usize,
        operand: usize,
        part: usize,
    },
}

type History = SmallVec<[Write; 2]>;

/// For each unit of an operand.
type Value = SmallVec<[History; 2]>;

#[derive(Default, Clone)]
struct Registers(FxHashMap<usize, History>);

struct Checker<'a> {
    processor: &'a Processor,
    region: &'a Region,
    /// What the region reads, by operation and operand.
    expected: Vec<Vec<Value>>,
}

fn require(holds: bool, operation: usize, cause: &'static str) -> Result<(), Fault> {
    holds.then_some(()).ok_or(Fault { operation, cause })
}

pub fn check(processor: &Processor, region: &Region, packets: &[Packet]) -> Result<(), Fault> {
    let mut checker = Checker { processor, region, expected: Vec::new() };
    checker.check_order(packets)?;
    let mut in_order = Registers::default();
    for (operation, data) in region.operations.iter().enumerate() {
        let operands = data.operands.iter().map(|operand| (operand.register, false)).collect();
        let member = Member { operation, operands };
        let read = |index| checker.read(&in_order, &member, index);
        checker.expected.push((0..data.operands.len()).map(read).collect());
        checker.write(&mut in_order, &member);
    }
    let mut registers = Registers::default();
    for packet in packets {
        checker.check_form(packet)?;
        checker.run(packet, &mut registers)?;
    }
    let is_kept = region.live_out.iter().all(|unit| registers.get(unit) == in_order.get(unit));
    require(is_kept, region.operations.len() - 1, "is followed by a wrong value")
}

impl Registers {
    fn get(&self, unit: usize) -> History {
        self.0.get(&unit).cloned().unwrap_or_else(|| smallvec![Write::Earlier(unit)])
    }
}

impl Checker<'_> {
    fn check_order(&self, packets: &[Packet]) -> Result<(), Fault> {
        let operations = &self.region.operations;
        let mut places = vec![None; operations.len()];
        for (number, packet) in packets.iter().enumerate() {
            for (place, &Member { operation, ref operands }) in packet.members.iter().enumerate() {
                let is_known =
                    operations.get(operation).is_some_and(|it| it.operands.len() == operands.len());
                require(is_known, operation, "is not the region's")?;
                let earlier = places[operation].replace((number, place));
                require(earlier.is_none(), operation, "is repeated")?;
            }
        }
        for (later, second) in operations.iter().enumerate() {
            let place = places[later].ok_or(Fault { operation: later, cause: "is missing" })?;
            for (earlier, first) in operations[..later].iter().enumerate() {
                let conflicts = self.region.conflict(earlier, later);
                let is_bound = conflicts || first.is_fence || second.is_fence;
                require(!is_bound || places[earlier] < Some(place), later, "is out of order")?;
                if conflicts && places[earlier].is_some_and(|own| own.0 == place.0) {
                    let (first, second) = (first.memory, second.memory);
                    let is_seen = !(first.stores && second.loads) || packets[place.0].keeps_order;
                    require(is_seen && !first.is_ordered, later, "gets to memory too soon")?;
                }
            }
        }
        Ok(())
    }

    fn check_form(&self, packet: &Packet) -> Result<(), Fault> {
        let mut room = self.processor.capacities;
        for Member { operation, operands } in &packet.members {
            let (data, require) =
                (&self.region.operations[*operation], |holds, why| require(holds, *operation, why));
            let mut take = |demands: Demands| {
                let fits = room.iter().zip(demands).all(|(&left, demand)| demand <= left);
                room.iter_mut().zip(demands).for_each(|(left, it)| *left = left.saturating_sub(it));
                require(fits, "does not fit in its packet")
            };
            take(data.demands)?;
            for (index, (operand, &(reg, is_forwarded))) in
                data.operands.iter().zip(operands).enumerate()
            {
                let is_allowed = reg == operand.register
                    || operand.class.is_some_and(|it| self.processor.classes[it].contains(&reg));
                require(is_allowed, "has a register that it does not take")?;
                require(operand.tied_to.is_none_or(|it| operands[it].0 == reg), "is untied")?;
                let barred = if is_forwarded { Forwarding::Never } else { Forwarding::Required };
                require(operand.forwarding != barred, "has no such form")?;
                if is_forwarded && data.guard.is_none_or(|guard| guard.operand != index) {
                    take(data.forwarding_demands)?;
                }
            }
        }
        Ok(())
    }

    fn run(&self, packet: &Packet, registers: &mut Registers) -> Result<(), Fault> {
        let before = registers.clone();
        let mut written = Vec::new();
        for member @ &Member { operation, ref operands } in &packet.members {
            let data = &self.region.operations[operation];
            for (index, _) in
                data.operands.iter().enumerate().filter(|(_, it)| it.access == Access::Read)
            {
                let (reg, is_forwarded) = operands[index];
                let found =
                    self.read(if is_forwarded { registers } else { &before }, member, index);
                let expected = &self.expected[operation][index];
                let is_right = self.seen(&found, operation).eq(self.seen(expected, operation));
                require(is_right, operation, "reads a wrong value")?;
                let is_offered = |&(other, operand, written_reg): &(usize, usize, _)| {
                    let write = &self.region.operations[other].operands[operand];
                    written_reg == reg && write.forwarding != Forwarding::Never
                };
                let is_fed = !is_forwarded || written.iter().any(is_offered);
                require(is_fed, operation, "reads a value that nothing forwards")?;
            }
            for (index, own) in
                data.operands.iter().enumerate().filter(|(_, it)| it.access != Access::Read)
            {
                let (reg, units) = (operands[index].0, &self.processor.units);
                let clashes = |&(other, operand, written_reg): &(usize, usize, _)| {
                    let access = self.region.operations[other].operands[operand].access;
                    units[reg].overlaps(units[written_reg])
                        && (other != operation || own.class.is_some())
                        && [access, own.access] != [Access::Accumulate; 2]
                        && !self.are_exclusive(other, operation)
                };
                require(!written.iter().any(clashes), operation, "writes what another does")?;
                written.push((operation, index, reg));
            }
            self.write(registers, member);
        }
        Ok(())
    }

    fn read(&self, registers: &Registers, member: &Member, operand: usize) -> Value {
        let units = self.processor.units[member.operands[operand].0];
        units.iter().map(|unit| registers.get(unit)).collect()
    }

    fn write(&self, registers: &mut Registers, &Member { operation, ref operands }: &Member) {
        let data = &self.region.operations[operation];
        let accumulates = |write: &&Write| match **write {
            Write::By { operation, operand, .. } => {
                self.region.operations[operation].operands[operand].access == Access::Accumulate
            }
            Write::Earlier(_) => false,
        };
        for (operand, own) in
            data.operands.iter().enumerate().filter(|(_, it)| it.access != Access::Read)
        {
            for (part, unit) in self.processor.units[operands[operand].0].iter().enumerate() {
                let is_sure = own.access == Access::Write && data.guard.is_none();
                let mut history = if is_sure { History::new() } else { registers.get(unit) };
                history.push(Write::By { operation, operand, part });
                let unordered =
                    history.len() - history.iter().rev().take_while(accumulates).count();
                history[unordered..].sort_unstable();
                registers.0.insert(unit, history);
            }
        }
    }

    /// The writes that may have happened if `reader` does anything, each with its unit's place.
    fn seen(&self, value: &Value, reader: usize) -> impl Iterator<Item = (usize, Write)> {
        let all = value.iter().enumerate();
        let all = all.flat_map(|(part, history)| history.iter().map(move |&write| (part, write)));
        all.filter(move |&(_, write)| match write {
            Write::By { operation, .. } => !self.are_exclusive(operation, reader),
            Write::Earlier(_) => true,
        })
    }

    /// Whether their guards want opposite things of one value.
    fn are_exclusive(&self, one: usize, other: usize) -> bool {
        let guard = |operation: usize| {
            let guard = self.region.operations[operation].guard?;
            Some((&self.expected[operation][guard.operand], guard.sense))
        };
        guard(one).zip(guard(other)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
    }
}
