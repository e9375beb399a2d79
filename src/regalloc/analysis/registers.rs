//! Which units hold a variable that may yet be read, in allocated code.

use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{
    Access, Allocation, Block, Edge, Location, Problem, Site, Step, UnitSet, Worklist,
};

pub struct LiveUnits {
    at_edge: SecondaryMap<Edge, UnitSet>,
    at_entry: SecondaryMap<Block, UnitSet>,
    at_exit: SecondaryMap<Block, UnitSet>,
}

impl LiveUnits {
    pub fn of(problem: &Problem, allocation: &Allocation) -> Self {
        // What a run of steps reads before writing, and what it writes.
        let summarise = |steps: &Vec<Step>| {
            steps.iter().rev().fold((UnitSet::EMPTY, UnitSet::EMPTY), |(exposed, written), step| {
                let (reads, writes) = units(problem, step);
                ((exposed - writes) | reads, written | writes)
            })
        };
        let summaries: Vec<_> = allocation.blocks.values().map(summarise).collect();
        let mut this = Self {
            at_edge: SecondaryMap::new(),
            at_entry: SecondaryMap::new(),
            at_exit: SecondaryMap::new(),
        };
        let mut pending = Worklist::of_all_blocks(problem);
        while let Some(block) = pending.pop() {
            let (exposed, written) = summaries[block.as_u32() as usize];
            let at_entry = (this.at_exit[block] - written) | exposed;
            this.at_entry[block] = at_entry;
            for &edge in &problem.blocks[block].predecessors {
                let (exposed, written) = summarise(&allocation[Site::Edge(edge)]);
                let (live, from) = ((at_entry - written) | exposed, problem.edges[edge].from);
                this.at_edge[edge] = live;
                if !(live - this.at_exit[from]).is_empty() {
                    this.at_exit[from] |= live;
                    pending.add(from);
                }
            }
        }
        this
    }

    pub fn at_exit(&self, block: Block) -> UnitSet {
        self.at_exit[block]
    }

    /// At the end of `site`.
    pub fn after(&self, problem: &Problem, site: Site) -> UnitSet {
        match site {
            Site::Block(block) => self.at_exit[block],
            Site::Edge(edge) => self.at_entry[problem.edges[edge].to],
        }
    }

    /// At the start of `edge`.
    pub fn along(&self, edge: Edge) -> UnitSet {
        self.at_edge[edge]
    }
}

/// What is live before `step`, if `after` is live after it.
pub fn before(problem: &Problem, step: &Step, after: UnitSet) -> UnitSet {
    let (reads, writes) = units(problem, step);
    (after - writes) | reads
}

/// The units that `step` reads as variables, and those that it replaces.
pub fn units(problem: &Problem, step: &Step) -> (UnitSet, UnitSet) {
    let (mut reads, mut writes) = (UnitSet::EMPTY, UnitSet::EMPTY);
    step.for_each_location(problem, |location, access| match (location, access) {
        (Location::Register(reg), Access::Write) => writes |= problem.machine.units(reg),
        (Location::Register(reg), _) if access.reads() => reads |= problem.machine.units(reg),
        _ => {}
    });
    (reads, writes)
}
