//! Where each variable is written, read and live.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::regalloc::analysis::liveness::{LiveSet, Liveness};
use crate::regalloc::problem::{
    Access, Block, Code, Frequency, Inst, InstData, Location, Problem, Site, Step, Var,
};

type Insts = SmallVec<[Inst; 4]>;

pub struct Survey {
    liveness: Liveness<Var>,
    blocks: Vec<Block>,
    /// In order, once each. A mention that neither reads nor writes counts as a read.
    pub writers: SecondaryMap<Var, Insts>,
    pub readers: SecondaryMap<Var, Insts>,
}

impl Survey {
    pub fn of(problem: &Problem) -> Self {
        let mut code: Code<Var> = Code::empty(problem);
        let [mut writers, mut readers] =
            [(); 2].map(|()| SecondaryMap::<Var, Insts>::with_capacity(problem.vars.len()));
        let mut blocks = Vec::with_capacity(problem.insts.len());
        for (block, data) in &problem.blocks {
            code.blocks[block].reserve_exact(data.insts.len());
            for inst in data.insts() {
                let operands = &problem.insts[inst].operands;
                for operand in operands {
                    let add = |insts: &mut Insts| {
                        insts.extend(Some(inst).filter(|inst| insts.last() != Some(inst)))
                    };
                    if operand.access.writes() {
                        add(&mut writers[operand.var]);
                    }
                    if operand.access != Access::Write {
                        add(&mut readers[operand.var]);
                    }
                }
                let locations =
                    operands.iter().map(|operand| Location::Register(operand.var)).collect();
                code.blocks[block].push(Step::Inst { inst, locations, commuted: false });
                blocks.push(block);
            }
        }
        let liveness = Liveness::within_budget(problem, &code, Location::register);
        Self { liveness, blocks, writers, readers }
    }

    /// The variables that are live too widely to be followed. No block lists them.
    pub fn overlong(&self) -> &[Var] {
        &self.liveness.left_out
    }

    pub fn is_followed(&self, var: Var) -> bool {
        self.overlong().binary_search(&var).is_err()
    }

    pub fn block(&self, inst: Inst) -> Block {
        self.blocks[inst.as_u32() as usize]
    }

    pub fn frequency(&self, problem: &Problem, inst: Inst) -> Frequency {
        problem.blocks[self.block(inst)].frequency
    }

    pub fn live_in(&self, block: Block) -> &[Var] {
        self.liveness.live_in(Site::Block(block))
    }

    pub fn live_out(&self, block: Block) -> &[Var] {
        self.liveness.live_out(Site::Block(block))
    }

    /// Whether `var` may be read at `inst` or after it, before it is written.
    pub fn is_live_before(&self, var: Var, inst: Inst) -> bool {
        self.is_live_from(var, self.block(inst), inst.as_u32())
    }

    pub fn is_live_after(&self, var: Var, inst: Inst) -> bool {
        self.is_live_from(var, self.block(inst), inst.as_u32() + 1)
    }

    fn is_live_from(&self, var: Var, block: Block, start: u32) -> bool {
        let next = |insts: &Insts| {
            let later = insts.get(insts.partition_point(|inst| inst.as_u32() < start)).copied();
            later.filter(|&inst| self.block(inst) == block)
        };
        match (next(&self.readers[var]), next(&self.writers[var])) {
            (Some(read), write) => write.is_none_or(|write| read <= write),
            (None, Some(_)) => false,
            (None, None) => self.live_out(block).binary_search(&var).is_ok(),
        }
    }

    /// Whether code can be put before `inst`.
    pub fn is_open(&self, problem: &Problem, inst: Inst) -> bool {
        let mut earlier =
            (problem.blocks[self.block(inst)].insts.start..inst.as_u32()).map(Inst::from_u32);
        let data = &problem.insts[inst];
        !data.in_block_prologue
            && !data.exclusive
            && earlier.next_back().is_none_or(|last| !problem.insts[last].terminator)
    }

    /// The result of `def`, if that is all that it writes, and all else only reads it.
    pub fn sole_result(&self, problem: &Problem, def: Inst) -> Option<Var> {
        let data = &problem.insts[def];
        let (result, inputs) = data.operands.split_first()?;
        let var = result.var;
        let only_reads = |&reader: &Inst| {
            problem.insts[reader].operands.iter().all(|o| o.var != var || o.access == Access::Read)
        };
        let is_sole = result.access == Access::Write
            && data.fixed.is_empty()
            && self.writers[var][..] == [def]
            && inputs.iter().all(|input| input.access == Access::Read && input.var != var)
            && self.live_in(problem.entry()).binary_search(&var).is_err()
            && !self.is_live_before(var, def)
            && self.readers[var].iter().all(only_reads);
        is_sole.then_some(var)
    }

    /// Whether `input` stays as `def` found it for as long as the [sole result](Self::sole_result) is live.
    pub fn outlasts(&self, problem: &Problem, input: Var, def: Inst) -> bool {
        /// An input with more writes is not looked into, which keeps the time linear.
        const MAX_WRITES: usize = 32;
        let (result, writers) = (problem.insts[def].operands[0].var, &self.writers[input]);
        let is_settled = |input: Var| match self.writers[input][..] {
            [write] if write < def => {
                let block = self.block(write);
                (block == problem.entry() && problem.blocks[block].predecessors.is_empty())
                    || (block == self.block(def) && !self.is_live_after(result, write))
            }
            _ => false,
        };
        match self.is_followed(result) {
            true => {
                writers.len() <= MAX_WRITES
                    && !writers.iter().any(|&write| self.is_live_after(result, write))
            }
            false => is_settled(input),
        }
    }

    /// Whether `def` would give the same again wherever its sole result is read.
    pub fn is_steady(&self, problem: &Problem, def: Inst) -> bool {
        problem.insts[def].operands[1..].iter().all(|input| self.outlasts(problem, input.var, def))
    }
}

/// Moves `live` from just after an instruction to just before it. `changed` is told of each variable
/// that joins, with 1, and of each that leaves, with -1.
pub fn step_back(live: &mut LiveSet<Var>, data: &InstData, mut changed: impl FnMut(Var, i32)) {
    for operand in data.operands.iter().filter(|operand| operand.access == Access::Write) {
        if live.remove(operand.var) {
            changed(operand.var, -1);
        }
    }
    for operand in data.operands.iter().filter(|operand| operand.access.reads()) {
        if live.insert(operand.var) {
            changed(operand.var, 1);
        }
    }
}
