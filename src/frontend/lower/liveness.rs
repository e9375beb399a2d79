//! Which physical registers are live in allocated code: LLVM's `liveins`, `killed` and `dead`.
//!
//! This tracks registers and not units, because later passes care whether `$xmm0` or `$ymm0` is live.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::problem::{
    Allocation, Block, Edge, Location, Problem, Reg, Site, Step, UnitSet, Worklist,
};

type Registers = SmallVec<[Reg; 16]>;

/// What is live around one step.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    /// Read later, so a write to it is not `dead`.
    pub after: UnitSet,
    /// Read later with the value that it had before the step, so a read of it is not `killed`.
    pub through: UnitSet,
}

pub struct RegisterLiveness<'a> {
    problem: &'a Problem,
    allocation: &'a Allocation,
    fixed: FixedLiveness<'a>,
    /// The registers that hold variables, sorted.
    blocks: SecondaryMap<Block, Registers>,
    edges: SecondaryMap<Edge, Registers>,
}

impl<'a> RegisterLiveness<'a> {
    pub fn of(problem: &'a Problem, allocation: &'a Allocation) -> Self {
        let (blocks, edges) = (SecondaryMap::new(), SecondaryMap::new());
        let mut this =
            Self { problem, allocation, fixed: FixedLiveness::of(problem), blocks, edges };
        let mut pending = Worklist::of_all_blocks(problem);
        while let Some(block) = pending.pop() {
            for &edge in problem.blocks[block]
                .successors
                .iter()
                .filter(|&&e| !allocation.edges[e].is_empty())
            {
                this.edges[edge] = this.through(Site::Edge(edge));
            }
            let live = this.through(Site::Block(block));
            if live != this.blocks[block] {
                this.blocks[block] = live;
                pending.add_predecessors(problem, block);
            }
        }
        this
    }

    pub fn live_in(&self, site: Site) -> &[Reg] {
        match site {
            Site::Edge(edge) if self.allocation.edges[edge].is_empty() => {
                &self.blocks[self.problem.edges[edge].to]
            }
            Site::Edge(edge) => &self.edges[edge],
            Site::Block(block) => &self.blocks[block],
        }
    }

    /// The flags for each step of `site`.
    pub fn flags(&self, site: Site) -> Vec<Flags> {
        let (problem, machine) = (self.problem, &self.problem.machine);
        let (mut live, mut fixed) = (self.live_out(site), self.fixed.live_out(site));
        let units = |live: &Registers| {
            live.iter().fold(UnitSet::EMPTY, |units, &reg| units | machine.units(reg))
        };
        let mut flags = vec![Flags::default(); self.allocation[site].len()];
        for (step, flags) in self.allocation[site].iter().zip(&mut flags).rev() {
            flags.after = units(&live) | fixed;
            self.undo_writes(step, &mut live);
            let rewritten = step
                .inst()
                .map_or(UnitSet::EMPTY, |inst| problem.insts[inst].fixed_writes(machine));
            flags.through = units(&live) | (fixed - rewritten);
            self.add_reads(step, &mut live);
            self.fixed.step_back(step, &mut fixed);
        }
        flags
    }

    fn live_out(&self, site: Site) -> Registers {
        let mut live = Registers::new();
        match site {
            Site::Edge(edge) => live.extend_from_slice(&self.blocks[self.problem.edges[edge].to]),
            Site::Block(block) => {
                for &edge in &self.problem.blocks[block].successors {
                    live.extend_from_slice(self.live_in(Site::Edge(edge)));
                }
                live.sort_unstable();
                live.dedup();
            }
        }
        live
    }

    /// What is live at the start of `site`, given what is now known of its successors.
    fn through(&self, site: Site) -> Registers {
        let mut live = self.live_out(site);
        for step in self.allocation[site].iter().rev() {
            self.undo_writes(step, &mut live);
            self.add_reads(step, &mut live);
        }
        live.sort_unstable();
        live
    }

    fn undo_writes(&self, step: &Step, live: &mut Registers) {
        let machine = &self.problem.machine;
        if let Step::Swap { a, b, .. } = *step {
            // A wide swap may carry narrow values, which must stay narrow.
            let across = |reg, from, to| machine.counterpart(reg, from, to);
            for reg in live.iter_mut() {
                *reg = across(*reg, a, b).or_else(|| across(*reg, b, a)).unwrap_or(*reg);
            }
            return;
        }
        let is_identity = step.is_identity(self.problem);
        step.for_each_location(self.problem, |location, access| {
            if let (Location::Register(written), true) = (location, access.writes()) {
                live.retain(|&mut reg| {
                    reg != written && (is_identity || !machine.alias(reg, written))
                });
            }
        });
    }

    fn add_reads(&self, step: &Step, live: &mut Registers) {
        if matches!(step, Step::Swap { .. }) {
            return;
        }
        step.for_each_location(self.problem, |location, access| {
            if let Some(reg) =
                location.register().filter(|reg| access.reads() && !live.contains(reg))
            {
                live.push(reg);
            }
        });
    }
}
