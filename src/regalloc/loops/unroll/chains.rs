//! What becomes of a one-block loop's values if its copies are deleted.
//!
//! A *cell* is a place for a value within one iteration. A copy only gives a cell another name, and
//! an instruction that works in place keeps it. A cell that is live at the bottom goes on as one of
//! the next iteration's, and so cells form *chains*: a value that is handed along a delay line is
//! one lifetime of several iterations. Values that only trade places form a closed chain.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::problem::{Access, Block, Inst, Problem, RegMask, Site, Temp, Var};

pub struct Chain {
    /// Its first name.
    pub var: Var,
    /// Instruction `i` of the first iteration reads in cycle `i`, and its result lives from `i +
    /// 1`.
    pub cycles: Range<u32>,
    pub is_closed: bool,
    /// What all its operands accept.
    pub allowed: RegMask,
    /// The deleted copies that it passes through.
    pub copies: Vec<Inst>,
    pub mentions: u32,
}

/// A cell, as its chain and the number of iterations since that began.
#[derive(Clone, Copy)]
pub struct Link {
    pub chain: usize,
    pub age: u32,
}

pub struct Chains {
    pub chains: Vec<Chain>,
    /// For each instruction, each operand's cell. An undefined operand has none.
    pub operands: Vec<SmallVec<[Option<Link>; 4]>>,
    /// Where the live variables are.
    pub at_top: BTreeMap<Var, Link>,
    pub at_bottom: BTreeMap<Var, Link>,
}

impl Chains {
    /// Deletes every copy that it can, except the `kept` ones, to which it adds those that it
    /// cannot.
    pub fn of(
        problem: &Problem,
        liveness: &Liveness<Temp>,
        block: Block,
        kept: &mut BTreeSet<Inst>,
    ) -> Self {
        let vars = |temps: &[Temp]| -> Vec<Var> {
            let vars = temps.iter().map(|temp| Var::new(temp.index()));
            vars.filter(|&var| problem.vars.is_valid(var)).collect()
        };
        let site = Site::Block(block);
        let (live_in, live_out) = (vars(liveness.live_in(site)), vars(liveness.live_out(site)));
        loop {
            match Tracer::default().trace(problem, block, &live_in, &live_out, kept) {
                Ok(chains) => return chains,
                Err(needed) => kept.insert(needed),
            };
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Name {
    cell: usize,
    /// The deleted copy that gave the cell this name.
    copy: Option<Inst>,
    /// The cell has been overwritten under another name, and this copy would have kept them apart.
    lost_through: Option<Inst>,
}

#[derive(Default)]
struct Tracer {
    /// Each as if it were a whole chain. The first are those that are live at the top.
    cells: Vec<Chain>,
    names: BTreeMap<Var, Name>,
}

impl Tracer {
    /// Fails with a copy that is needed after all.
    fn trace(
        mut self,
        problem: &Problem,
        block: Block,
        live_in: &[Var],
        live_out: &[Var],
        kept: &BTreeSet<Inst>,
    ) -> Result<Chains, Inst> {
        live_in.iter().for_each(|&var| self.start(problem, var, 1..1));
        let insts = problem.blocks[block].insts();
        let length = insts.len() as u32;
        let operands = (0..).zip(insts).map(|(cycle, inst)| self.inst(problem, inst, cycle, kept));
        let operands: Vec<_> = operands.collect::<Result<_, _>>()?;
        let at_bottom = live_out.iter().map(|&var| Ok((var, self.read(var, length)?)));
        let at_bottom: Vec<_> = at_bottom.collect::<Result<_, _>>()?;

        // Two variables that share a cell at the bottom need not be equal on the way in.
        let mut next: Vec<Option<usize>> = vec![None; self.cells.len()];
        for (top, var) in live_in.iter().enumerate() {
            let name = self.names[var];
            if let Some(other) = next[name.cell].replace(top) {
                return Err(name.copy.or(self.names[&live_in[other]].copy).expect(ALIASED));
            }
        }
        let (chains, links) = self.link(&next, live_in.len(), length);
        if let Some(&copy) =
            chains.iter().filter(|c| c.allowed.is_empty()).find_map(|c| c.copies.first())
        {
            return Err(copy);
        }
        let link = |cell: &Option<usize>| cell.and_then(|cell| links[cell]);
        Ok(Chains {
            chains,
            operands: operands.iter().map(|cells| cells.iter().map(link).collect()).collect(),
            at_top: live_in.iter().copied().zip(links.iter().copied().flatten()).collect(),
            at_bottom: at_bottom.into_iter().filter_map(|(v, c)| Some((v, links[c]?))).collect(),
        })
    }

    /// Returns the cell of each operand.
    fn inst(
        &mut self,
        problem: &Problem,
        inst: Inst,
        cycle: u32,
        kept: &BTreeSet<Inst>,
    ) -> Result<SmallVec<[Option<usize>; 4]>, Inst> {
        let operands = &problem.insts[inst].operands;
        if problem.handover(inst).is_some() && operands[0].var == operands[1].var {
            return Ok(SmallVec::new());
        }
        let reads =
            operands.iter().map(|o| o.access.reads().then(|| self.read(o.var, cycle)).transpose());
        let mut cells: SmallVec<[_; 4]> = reads.collect::<Result<_, _>>()?;
        if let Some((to, from)) = problem.handover(inst).filter(|_| !kept.contains(&inst)) {
            let cell = self.names[&operands[from].var].cell;
            self.names
                .insert(operands[to].var, Name { cell, copy: Some(inst), lost_through: None });
            self.cells[cell].copies.push(inst);
            cells[to] = Some(cell);
            return Ok(cells);
        }
        let mut written: SmallVec<[Var; 2]> =
            operands.iter().filter(|o| o.access.writes()).map(|o| o.var).collect();
        written.sort_unstable();
        written.dedup();
        for var in written {
            let own = || operands.iter().filter(|operand| operand.var == var);
            let is_early = own().any(|operand| operand.early);
            match own().any(|o| {
                o.access == Access::Update
                    || (o.access.reads() && (o.tied_to.is_some() || is_early))
            }) {
                true => self.overwrite(var, cycle),
                false => self.start(problem, var, cycle + u32::from(!is_early)..cycle + 2),
            }
        }
        for (operand, cell) in operands.iter().zip(&mut cells) {
            if operand.access.writes() || operand.tied_to.is_some() {
                *cell = Some(self.names[&operand.var].cell);
            }
            if let Some(cell) = cell.map(|cell| &mut self.cells[cell]) {
                (cell.allowed, cell.mentions) = (cell.allowed & operand.allowed, cell.mentions + 1);
            }
        }
        Ok(cells)
    }

    fn start(&mut self, problem: &Problem, var: Var, cycles: Range<u32>) {
        let allowed = problem.machine.all(problem.vars[var].class);
        self.names.insert(var, Name { cell: self.cells.len(), ..Name::default() });
        let copies = Vec::new();
        self.cells.push(Chain { var, cycles, is_closed: false, allowed, copies, mentions: 0 });
    }

    fn read(&mut self, var: Var, cycle: u32) -> Result<usize, Inst> {
        let name = self.names[&var];
        let end = &mut self.cells[name.cell].cycles.end;
        *end = (*end).max(cycle + 1);
        name.lost_through.map_or(Ok(name.cell), Err)
    }

    fn overwrite(&mut self, var: Var, cycle: u32) {
        let own = self.names[&var];
        self.cells[own.cell].cycles.end = cycle + 2;
        for (_, other) in
            self.names.iter_mut().filter(|(v, name)| **v != var && name.cell == own.cell)
        {
            other.lost_through.get_or_insert(own.copy.or(other.copy).expect(ALIASED));
        }
    }

    /// Follows `next` from each cell that the body starts, and then round what is left.
    fn link(
        &self,
        next: &[Option<usize>],
        tops: usize,
        length: u32,
    ) -> (Vec<Chain>, Vec<Option<Link>>) {
        let (mut chains, mut links) = (Vec::new(), vec![None; self.cells.len()]);
        for first in (tops..self.cells.len()).chain(0..tops) {
            if links[first].is_some() {
                continue;
            }
            let head = &self.cells[first];
            let mut chain =
                Chain { cycles: head.cycles.clone(), copies: Vec::new(), mentions: 0, ..*head };
            let (mut cell, mut age) = (Some(first), 0);
            while let Some(index) = cell.filter(|&index| links[index].is_none()) {
                let data = &self.cells[index];
                links[index] = Some(Link { chain: chains.len(), age });
                chain.cycles.end = age * length + data.cycles.end;
                chain.allowed &= data.allowed;
                chain.copies.extend(&data.copies);
                chain.mentions += data.mentions;
                (cell, age) = (next[index], age + 1);
            }
            chain.is_closed = cell.is_some();
            if chain.is_closed {
                chain.cycles = 1..1 + age * length;
            }
            chains.push(chain);
        }
        (chains, links)
    }
}

const ALIASED: &str = "only a copy gives a cell a second name";
