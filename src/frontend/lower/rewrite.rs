//! From an allocation to the edits that a front end makes.

use itertools::Itertools;

use super::Lowered;
use super::liveness::{Flags, RegisterLiveness};
use super::variable_locations::VariableLocations;
use crate::frontend::edits::{Assignment, Code, Edit, Kept, Rewrite, SplitEdge};
use crate::frontend::machine_function::{DebugUse, OperandFlags};
use crate::frontend::target::registers::MAX_SCALE;
use crate::regalloc::check::Proved;
use crate::regalloc::problem::{
    Access, Block, Inst, InstData, InstKind, Location, Reg, Role, Site, SlotData, Step,
};

/// `has_own_slots` says that no two variables share one.
pub fn rewrite(lowered: &Lowered, proved: &Proved, has_own_slots: bool) -> Rewrite {
    let (problem, allocation) = (&lowered.problem, proved.allocation());
    let liveness = RegisterLiveness::of(problem, allocation);
    let repeats = lowered.origins.values().filter(|origin| origin.role == Role::Repeated);
    let repeated: Vec<Inst> = repeats.map(|origin| origin.inst).sorted().dedup().collect();
    let rewriter = Rewriter { lowered, proved, liveness, has_own_slots, repeated: &repeated };
    let mut rewrite = Rewrite {
        slots: allocation.slots.values().map(as_llvm_has_it).collect(),
        remats: lowered.remats.values().copied().collect(),
        repeated: repeated.clone(),
        debug_places: rewriter.debug_places(),
        frame_pin: lowered.frame_pin(proved),
        ..Rewrite::default()
    };
    for (from, pieces) in lowered.pieces.iter().enumerate() {
        let (first, last) = (Block::from_u32(pieces.start), Block::from_u32(pieces.end - 1));
        let mut code = rewriter.code(Site::Block(first));
        if first != last {
            let between = problem.blocks[first].successors[0];
            code.edits.extend(rewriter.code(Site::Edge(between)).edits);
            code.edits.extend(rewriter.code(Site::Block(last)).edits);
        }
        rewrite.blocks.push(code);
        let order = || {
            let insts =
                pieces.clone().flat_map(|block| allocation.insts(problem, Block::from_u32(block)));
            insts.filter_map(|inst| lowered.original(inst))
        };
        if !order().is_sorted() {
            rewrite.orders.push((from, order().collect()));
        }
        for &edge in &problem.blocks[last].successors {
            if !allocation.edges[edge].is_empty() {
                let (to, route) = (lowered.place_of(problem.edges[edge].to), lowered.routes[edge]);
                let code = rewriter.code(Site::Edge(edge));
                rewrite.split_edges.push(SplitEdge { from, to, route, code });
            }
        }
    }
    rewrite
}

fn as_llvm_has_it(&slot: &SlotData) -> SlotData {
    SlotData { size: if slot.is_scalable { slot.size / MAX_SCALE } else { slot.size }, ..slot }
}

/// Whether a copy of a register to itself must stay, to tell LLVM what is live now: it widens its
/// value, or makes one up.
fn changes_liveness(copy: &InstData) -> bool {
    copy.fixed.iter().any(|fixed| fixed.access == Access::Undef)
        || (copy.operands.iter())
            .any(|o| o.access == Access::Undef || (o.access.writes() && o.sub.is_some()))
}

struct Rewriter<'a> {
    lowered: &'a Lowered<'a>,
    proved: &'a Proved,
    liveness: RegisterLiveness<'a>,
    has_own_slots: bool,
    repeated: &'a [Inst],
}

impl Rewriter<'_> {
    fn code(&self, site: Site) -> Code {
        let (steps, flags) = (&self.proved.allocation()[site], self.liveness.flags(site));
        let block = if let Site::Block(block) = site { Some(block) } else { None };
        let order = |block| self.proved.allocation().insts(&self.lowered.problem, block);
        let mut insts = block.into_iter().flat_map(order);
        let delete = |inst| self.lowered.original(inst).map(|_| Edit::Delete);
        let mut edits = Vec::with_capacity(steps.len());
        for (step, live) in steps.iter().zip(&flags) {
            if let Some(inst) = step.inst() {
                let skipped = insts.by_ref().take_while(|&next| next != inst);
                edits.extend(skipped.filter_map(delete));
            }
            edits.push(self.edit(step, live));
        }
        edits.extend(insts.filter_map(delete));
        Code { live_ins: self.liveness.live_in(site).to_vec(), edits }
    }

    fn edit(&self, step: &Step, live: &Flags) -> Edit {
        let Lowered { problem, subtarget, .. } = self.lowered;
        let write = |reg| self.assignment(reg, Access::Write, live);
        let read = |reg| self.assignment(reg, Access::Read, live);
        match *step {
            Step::Inst { inst, ref locations, commuted } => {
                let (origin, source) = (self.lowered.origin(inst), self.lowered.sources[inst]);
                let is_needless = step.is_identity(problem)
                    && source.inserted_as.is_none()
                    && !changes_liveness(&problem.insts[inst]);
                let kept = || self.keep(inst, locations, commuted, live);
                match origin.role {
                    Role::Snapshot => {
                        unreachable!("`best` makes a move of a copy between variables")
                    }
                    Role::Dropped => Edit::Delete,
                    Role::Repeated => Edit::Repeat(
                        self.repeated.partition_point(|&each| each < origin.inst),
                        kept(),
                    ),
                    _ if is_needless => Edit::Delete,
                    _ => Edit::Keep(Kept { opcode: self.new_opcode(inst), ..kept() }),
                }
            }
            Step::Move { to, from, .. } => Edit::Move { to: write(to), from: read(from) },
            Step::Swap { class, a, b } => {
                let opcode = subtarget.traits().swap(&problem.machine.classes[class].name);
                let opcode = opcode.expect("the checker allows a swap only where there is one");
                Edit::Swap { a: write(a), b: write(b), opcode }
            }
            Step::Spill { class, to, from } => {
                Edit::Spill { from: read(from), to, class: subtarget.class_ids[class] }
            }
            Step::Reload { class, to, from } => {
                Edit::Reload { to: write(to), from, class: subtarget.class_ids[class] }
            }
            Step::Recompute { remat, to, quiet } => Edit::Recompute { to: write(to), remat, quiet },
        }
    }

    /// For a copy that has become an extension, and the other way round.
    fn new_opcode(&self, inst: Inst) -> Option<&'static str> {
        let Lowered { problem, sources, subtarget, .. } = self.lowered;
        let extension = subtarget.traits().zero_extension.as_ref()?.opcode;
        match self.lowered.origin(inst).role {
            Role::Extended => Some(extension),
            _ => (problem.insts[inst].kind == InstKind::Copy && sources[inst].opcode == extension)
                .then_some("COPY"),
        }
    }

    /// The register that holds `reg`, of the class of the function's virtual register `number`. It is
    /// wider where a revision has bypassed an extension.
    fn as_declared(&self, reg: Reg, number: u32) -> Reg {
        let problem = &self.lowered.problem;
        let (machine, class) = (&problem.machine, problem.vars[self.lowered.vars[&number]].class);
        let mut around = machine.members(class, machine.aliases(class, reg));
        if machine.position(class, reg).is_some() { reg } else { around.next().unwrap_or(reg) }
    }

    fn keep(&self, inst: Inst, locations: &[Location], commuted: bool, live: &Flags) -> Kept {
        let (problem, source) = (&self.lowered.problem, self.lowered.sources[inst]);
        let data = &problem.insts[inst];
        let mut kept =
            Kept { commute: if commuted { source.commutes } else { 0 }, ..Kept::default() };
        for (operand, reg) in source.physicals() {
            let is_killed = operand.flags.contains(OperandFlags::KILLED);
            if is_killed && problem.machine.units(reg).overlaps(live.through) {
                kept.revive.push(operand.position);
            }
        }
        for (place, (operand, register)) in source.variables().enumerate() {
            let (index, position) = (data.operand_at(place, commuted), operand.position);
            let Location::Register(reg) = locations[index] else {
                kept.fold.get_or_insert((0, locations[index])).0 |= 1 << position;
                continue;
            };
            let has_own_sub =
                register.sub.is_some() || (place == 0 && source.inserted_as.is_some());
            let reg = match data.operands[index].sub {
                _ if self.lowered.origins.is_empty() => reg,
                Some(sub) if !has_own_sub => {
                    kept.embed.push((position, sub));
                    reg
                }
                _ => source
                    .variables()
                    .nth(index)
                    .map_or(reg, |(_, own)| self.as_declared(reg, own.number)),
            };
            let mut assignment = self.assignment(reg, data.operands[index].access, live);
            // LLVM's passes split an instruction and keep its flags, so a register is killed once.
            assignment.is_killed &=
                !kept.registers.iter().any(|a| a.is_killed && problem.machine.alias(a.reg, reg));
            kept.registers.push(Assignment { position, ..assignment });
        }
        kept
    }

    fn assignment(&self, reg: Reg, access: Access, live: &Flags) -> Assignment {
        let units = self.lowered.problem.machine.units(reg);
        Assignment {
            position: 0,
            reg,
            is_killed: access.reads() && !units.overlaps(live.through),
            is_dead: access.writes() && !units.overlaps(live.after),
        }
    }

    fn debug_places(&self) -> Vec<Option<Location>> {
        let mut places = Vec::new();
        for uses in self.lowered.function.debug_uses.chunk_by(|a, b| a.block == b.block) {
            self.find_places(uses, &mut places);
        }
        places
    }

    /// `uses` are those of one block. Each moves with the instruction before it, and new code follows it.
    fn find_places(&self, uses: &[DebugUse], places: &mut Vec<Option<Location>>) {
        let (problem, allocation) = (&self.lowered.problem, self.proved.allocation());
        let pieces = self.lowered.pieces[uses[0].block].clone();
        let first = Block::from_u32(pieces.start);
        let at_entry = |block| {
            let wanted = uses.iter().filter_map(|debug| self.lowered.vars.get(&debug.number));
            VariableLocations::at_entry(problem, self.proved, block, wanted.copied())
        };
        let mut locations = at_entry(first);
        let insts = pieces.clone().flat_map(|block| problem.blocks[Block::from_u32(block)].insts());
        let start =
            insts.filter_map(|inst| self.lowered.original(inst)).min().map_or(0, Inst::as_u32);
        let offset = places.len();
        places.resize(offset + uses.len(), None);
        let mut answer = |locations: &VariableLocations, after| {
            let own =
                uses.iter().enumerate().skip(uses.partition_point(|debug| debug.after < after));
            for (index, debug) in own.take_while(|(_, debug)| debug.after == after) {
                let var = self.lowered.vars.get(&debug.number);
                places[offset + index] = var.and_then(|&var| {
                    // A slot of its own still has the value when the register has been reused.
                    let lasting = locations.slot(var).filter(|_| self.has_own_slots);
                    lasting.or_else(|| locations.find(var, debug.sub))
                });
            }
        };
        answer(&locations, 0);
        for block in pieces.map(Block::from_u32) {
            if block != first {
                locations = at_entry(block);
            }
            let mut steps = &allocation.blocks[block][..];
            for inst in allocation.insts(problem, block) {
                let inserted = steps.iter().take_while(|step| step.inst().is_none()).count();
                let step = steps.get(inserted).filter(|step| step.inst() == Some(inst));
                steps[..inserted].iter().for_each(|step| locations.step(step));
                locations.inst(inst, step);
                steps = &steps[inserted + usize::from(step.is_some())..];
                while let (true, [store @ Step::Spill { .. }, rest @ ..]) =
                    (self.has_own_slots, steps)
                {
                    locations.step(store);
                    steps = rest;
                }
                if let Some(original) = self.lowered.original(inst) {
                    answer(&locations, original.as_u32() - start + 1);
                }
            }
        }
    }
}
