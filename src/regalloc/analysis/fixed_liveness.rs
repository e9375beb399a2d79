//! The units in which the input keeps a value of its own: an argument, a result, the flags.

use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{Block, FixedLive, Inst, Problem, Site, Step, UnitSet, Worklist};

#[derive(Clone)]
pub struct FixedLiveness<'a> {
    problem: &'a Problem,
    live_in: SecondaryMap<Block, UnitSet>,
    /// Counted as live all through a block, but not on the way to it.
    withheld: SecondaryMap<Block, UnitSet>,
}

impl<'a> FixedLiveness<'a> {
    pub fn of(problem: &'a Problem) -> Self {
        let mut this = Self {
            problem,
            live_in: SecondaryMap::with_capacity(problem.blocks.len()),
            withheld: SecondaryMap::new(),
        };
        let mut pending = Worklist::of_all_blocks(problem);
        while let Some(block) = pending.pop() {
            let live = (problem.blocks[block].insts().rev())
                .fold(this.live_out(Site::Block(block)), |live, inst| this.before(inst, live));
            if std::mem::replace(&mut this.live_in[block], live) != live {
                pending.add_predecessors(problem, block);
            }
        }
        this
    }

    /// Keeps variables out of some registers, as if the caller's values were still in them.
    pub fn withhold(&mut self, withheld: &SecondaryMap<Block, UnitSet>) {
        self.withheld.clone_from(withheld);
    }

    pub fn withheld(&self, block: Block) -> UnitSet {
        self.withheld[block]
    }

    pub fn live_in(&self, block: Block) -> UnitSet {
        self.live_in[block] | self.withheld[block]
    }

    pub fn live_out(&self, site: Site) -> UnitSet {
        match site {
            Site::Edge(edge) if self.problem.edges[edge].clobbers.is_some() => UnitSet::EMPTY,
            Site::Edge(edge) => self.live_in[self.problem.edges[edge].to],
            Site::Block(block) => (self.problem.blocks[block].successors.iter())
                .fold(self.withheld[block], |live, &edge| live | self.live_out(Site::Edge(edge))),
        }
    }

    /// What is live before `inst`, if `after` is live after it.
    #[inline]
    pub fn before(&self, inst: Inst, after: UnitSet) -> UnitSet {
        let (machine, data) = (&self.problem.machine, &self.problem.insts[inst]);
        if data.fixed.is_empty() {
            return after;
        }
        (after - data.fixed_writes(machine)) | data.fixed_reads(machine)
    }

    /// The instructions of `block`, last first, each with what is live around it.
    pub fn backwards(&self, block: Block) -> impl Iterator<Item = (Inst, FixedLive)> {
        let insts = self.problem.blocks[block].insts().rev();
        insts.scan(self.live_out(Site::Block(block)), |live, inst| {
            let before = self.before(inst, *live);
            Some((inst, FixedLive { before, after: std::mem::replace(live, before) }))
        })
    }

    /// Moves `live` from just after `step` to just before it.
    pub fn step_back<R: Copy>(&self, step: &Step<R>, live: &mut UnitSet) {
        if let Some(inst) = step.inst() {
            *live = self.before(inst, *live);
        }
    }
}
