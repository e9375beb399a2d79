//! The invariants of a [`Problem`], checked once so that no later phase has to.

use super::{
    Access, Block, Edge, Inst, InstData, InstKind, MachineData, OperandSet, Problem, RegMask,
    RegisterClass, Timing,
};

/// In bytes, of a register and of its alignment. The largest real one has 1,024.
const MAX_SIZE: u32 = 65_536;

/// A broken invariant.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Invalid {
    /// The instruction at fault, if one is.
    pub inst: Option<Inst>,
    pub reason: String,
}

macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(Invalid { inst: None, reason: format!($($reason)+) });
        }
    };
}

impl MachineData {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        for register in self.registers.values() {
            let name = &register.name;
            for &(sub, part) in &register.parts {
                let known = self.sub_indices.is_valid(sub) && self.registers.is_valid(part);
                require!(known, "register {name} has an unknown part");
                let outside = self.registers[part].units - register.units;
                require!(outside.is_empty(), "a part of register {name} lies outside it");
            }
        }
        for class in self.classes.values() {
            let (name, order, limit) = (&class.name, &class.order, RegMask::CAPACITY);
            require!(order.len() <= limit, "class {name} has more than {limit} registers");
            require!(class.size > 0, "class {name} has no size");
            let is_small = class.size.max(class.alignment) <= MAX_SIZE;
            require!(is_small, "class {name} has a size or alignment of over {MAX_SIZE} bytes");
            require!(class.alignment.is_power_of_two(), "class {name} has a bad alignment");
            let is_apart =
                |other: &RegisterClass| !other.order.iter().any(|reg| order.contains(reg));
            let shelters = |refuge| {
                self.classes
                    .get(refuge)
                    .is_some_and(|other| other.size >= class.size && is_apart(other))
            };
            require!(
                class.refuge.is_none_or(shelters),
                "class {name} has a refuge that is too small, or shares a register"
            );
            for (position, &reg) in order.iter().enumerate() {
                let usable = self.registers.get(reg).is_some_and(|reg| !reg.units.is_empty());
                require!(usable, "class {name} has a member that is unknown or has no units");
                require!(!order[..position].contains(&reg), "class {name} has a member twice");
            }
        }
        Ok(())
    }
}

impl Problem {
    pub fn validate(&self) -> Result<(), Invalid> {
        self.validate_tables()?;
        self.validate_graph()?;
        for (inst, data) in &self.insts {
            self.validate_inst(data).map_err(|error| Invalid { inst: Some(inst), ..error })?;
        }
        self.blocks.keys().try_for_each(|block| self.validate_block_prologue(block))?;
        self.timing.iter().try_for_each(|timing| self.validate_timing(timing))
    }

    fn validate_timing(&self, timing: &Timing) -> Result<(), Invalid> {
        let most = Timing::MAX_COUNT;
        let mut counts = timing.resources.iter().chain([&timing.issue_width]);
        let in_range = counts.all(|count| (1..=most).contains(count));
        require!(in_range, "a width or a count of units is not from 1 to {most}");
        for (operation, data) in &timing.operations {
            let known = data.occupies.iter().all(|held| held.0 < timing.resources.len());
            require!(known, "{operation} holds an unknown resource");
            let outputs = data.ports.iter().map(|port| port.output).chain([data.output]);
            let held = data.occupies.iter().map(|held| held.1);
            let mut cycles =
                outputs.map(|output| output.latency).chain(held).chain(data.first_write_back);
            let is_short =
                data.occupies.len() <= most as usize && cycles.all(|count| count <= most);
            require!(is_short, "{operation} takes more than {most} cycles or resources");
        }
        let is_complete = timing.effects.len() == self.insts.len();
        require!(is_complete, "the effects do not match the instructions");
        let transfers = timing.transfers.iter().flat_map(|pair| [pair.spill, pair.reload]);
        for operation in timing
            .effects
            .values()
            .map(|effects| effects.operation)
            .chain(transfers)
            .chain(timing.copy)
        {
            require!(timing.operations.is_valid(operation), "{operation} is unknown");
        }
        let classes = self.vars.values().map(|var| var.class);
        for class in classes.chain(self.remats.values().map(|remat| remat.class)) {
            let name = &self.machine.classes[class].name;
            let is_timed = timing.transfers_of(class).is_some();
            require!(is_timed, "class {name} has no timing for its spills");
        }
        Ok(())
    }

    fn validate_tables(&self) -> Result<(), Invalid> {
        let machine = &*self.machine;
        for (var, data) in &self.vars {
            require!(machine.classes.is_valid(data.class), "{var} has an unknown class");
        }
        for (remat, data) in &self.remats {
            require!(machine.classes.is_valid(data.class), "{remat} has an unknown class");
            let outside = data.allowed - machine.all(data.class);
            require!(outside.is_empty() && !data.allowed.is_empty(), "{remat} has a bad mask");
            let allocatable = machine.allocatable_units().overlaps(data.clobbers);
            require!(!allocatable, "{remat} destroys an allocatable register");
        }
        for (clobbers, set) in &self.clobber_sets {
            require!(set.registers.is_sorted(), "{clobbers} is not sorted");
        }
        let clobbered = self.clobber_sets.values().flat_map(|set| &set.registers);
        for &reg in clobbered.chain(&self.frame.callee_saved).chain(&self.frame.scratch) {
            require!(machine.registers.is_valid(reg), "{reg} is unknown");
        }
        Ok(())
    }

    fn validate_graph(&self) -> Result<(), Invalid> {
        require!(!self.blocks.is_empty(), "the function has no blocks");
        let mut next = 0;
        let (mut outgoing, mut incoming) = (0, 0);
        for (block, data) in &self.blocks {
            let in_order = data.insts.start == next && next <= data.insts.end;
            next = data.insts.end;
            require!(in_order && next as usize <= self.insts.len(), "{block} has a bad range");
            require!(data.frequency <= Self::MAX_FREQUENCY, "{block} is too frequent");
            let terminators = data.insts().map(|inst| self.insts[inst].terminator);
            let label = data.label;
            require!(terminators.is_sorted(), "bb.{label} has an instruction after a terminator");
            let ends_reservation = |inst| self.insts[inst].terminator && self.insts[inst].exclusive;
            let is_exclusive = |&edge: &Edge| self.edges.get(edge).is_some_and(|e| e.exclusive);
            let is_cut_short =
                data.insts().any(ends_reservation) && !data.successors.iter().any(is_exclusive);
            require!(!is_cut_short, "bb.{label} has an exclusive branch, but no such edge");
            let lists = |edges: &[Edge], end: fn(&super::EdgeData) -> Block| {
                edges.is_sorted_by(|a, b| a < b)
                    && edges.iter().all(|&edge| self.edges.get(edge).map(end) == Some(block))
            };
            let consistent =
                lists(&data.successors, |e| e.from) && lists(&data.predecessors, |e| e.to);
            require!(consistent, "{block} lists an edge that is not its own, or out of order");
            outgoing += data.successors.len();
            incoming += data.predecessors.len();
        }
        require!(next as usize == self.insts.len(), "an instruction is in no block");
        require!([outgoing, incoming] == [self.edges.len(); 2], "an edge is in no block's list");
        for (edge, data) in &self.edges {
            require!(data.frequency <= Self::MAX_FREQUENCY, "{edge} is too frequent");
            let known = data.clobbers.is_none_or(|set| self.clobber_sets.is_valid(set));
            require!(known, "{edge} has unknown clobbers");
            require!(data.clobbers.is_none() || !data.splittable, "{edge} clobbers and splits");
            let keeps_reservation = data.clobbers.is_none() || !data.exclusive;
            require!(keeps_reservation, "{edge} clobbers and is exclusive");
            let insts = self.blocks[data.from].insts().rev().map(|inst| &self.insts[inst]);
            let agrees = insts.take_while(|inst| inst.terminator).all(|inst| inst.exclusive);
            require!(agrees || !data.exclusive, "{edge} is exclusive, but its branch is not");
        }
        Ok(())
    }

    /// A block's prologue is a landing pad's label and what precedes it. Nothing could be loaded
    /// or saved there, so it may not name a variable or destroy a register that could hold one.
    fn validate_block_prologue(&self, block: Block) -> Result<(), Invalid> {
        let mut is_leading = true;
        for inst in self.blocks[block].insts() {
            let data = &self.insts[inst];
            is_leading &= data.in_block_prologue;
            let is_inert = || data.operands.is_empty() && !data.destroys_registers(&self.machine);
            if data.in_block_prologue && !(is_leading && is_inert() && !data.terminator) {
                let reason = "a sealed instruction must lead its block, not end it, and neither \
                              name nor destroy a variable";
                return Err(Invalid { inst: Some(inst), reason: reason.to_owned() });
            }
        }
        Ok(())
    }

    fn validate_inst(&self, data: &InstData) -> Result<(), Invalid> {
        let machine = &*self.machine;
        let count = data.operands.len();
        require!(count <= usize::from(u8::MAX), "it has more than {} operands", u8::MAX);
        require!(data.clobbers.is_none_or(|c| self.clobber_sets.is_valid(c)), "unknown clobbers");
        for fixed in &data.fixed {
            require!(machine.registers.is_valid(fixed.reg), "{} is unknown", fixed.reg);
        }
        for operand in &data.operands {
            require!(self.vars.is_valid(operand.var), "{} is unknown", operand.var);
            let class = self.vars[operand.var].class;
            let name = || self.var_name(operand.var);
            require!(!operand.allowed.is_empty(), "no register can hold {} here", name());
            let has_part = |reg| machine.part(reg, operand.sub).is_some();
            let fits = (operand.allowed - machine.all(class)).is_empty()
                && (operand.sub.is_none() || machine.members(class, operand.allowed).all(has_part));
            require!(fits, "{} allows a register outside its class or without that part", name());
            if let Some(write) = operand.tied_to {
                let write = data.operands.get(usize::from(write)).filter(|w| w.access.writes());
                let tied = write.is_some_and(|write| write.var == operand.var);
                require!(
                    tied && !operand.access.writes(),
                    "{} is tied to a write of another register, which LLVM's two-address pass \
                     would have removed",
                    name()
                );
            }
        }
        self.validate_options(data)
    }

    fn validate_options(&self, data: &InstData) -> Result<(), Invalid> {
        let count = data.operands.len();
        let is_simple = data.folds.is_empty() && data.clobbers.is_none() && !data.in_block_prologue;
        let is_allowed = is_simple || !data.exclusive;
        require!(is_allowed, "an exclusive instruction cannot fold, clobber or be sealed");
        for &fold in &data.folds {
            let known = (OperandSet::BITS - fold.leading_zeros()) as usize <= count;
            require!(fold != 0 && known, "a fold names no operand, or an unknown one");
        }
        if let Some((a, b)) = data.commutes {
            let read = |index: u8| {
                let operand = data.operands.get(usize::from(index))?;
                (operand.access == Access::Read && operand.sub.is_none())
                    .then(|| (self.vars[operand.var].class, operand.allowed))
            };
            require!(a != b && read(a).is_some() && read(a) == read(b), "unlike operands commute");
            require!(count <= 3, "two operands commute, beside more than one other");
            let ties = [a, b].map(|index| data.operands[usize::from(index)].tied_to);
            let is_updated = |write: u8| data.operands[usize::from(write)].access.reads();
            require!(!ties.into_iter().flatten().any(is_updated), "an update cannot commute");
        }
        match data.kind {
            InstKind::Plain => return Ok(()),
            InstKind::Copy => {
                let shaped = count + data.fixed.len() == 2 && data.copy_ends().is_some();
                let is_copy = shaped && data.folds.is_empty();
                require!(is_copy, "a copy has one write, one read, no fold");
            }
            InstKind::Constant(remat) => {
                let class = self.remats.get(remat).map(|remat| remat.class);
                let shaped = matches!(data.operands[..], [only]
                    if only.access == Access::Write && Some(self.vars[only.var].class) == class);
                let reads = data.fixed.iter().any(|fixed| fixed.access.reads());
                require!(shaped && !reads, "a constant needs one write, of its recipe's class");
            }
        }
        let simple = data.clobbers.is_none() && !data.terminator;
        require!(simple, "a copy or constant cannot clobber or end a block");
        Ok(())
    }
}
