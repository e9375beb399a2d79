//! Renames the variables of a repeated loop as LoRA has chosen, and undoes that in an allocation.
//!
//! Values enter and leave under their old names, by copies in new blocks on the loop's edges. Those
//! blocks and all that is in them come last, so that every other index means the same in both
//! problems.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, PrimaryMap};

use super::Rotating;
use super::chains::Link;
use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::check::{self, Fault, Proved};
use crate::regalloc::passes::finish::edges;
use crate::regalloc::problem::{
    Access, Allocation, Block, BlockData, Edge, EdgeData, Inst, InstData, InstKind, Operand,
    Problem, Step, Var, VarData,
};

pub struct Unrolled {
    /// What the front end has, but for [`widen_copies`].
    pub repeated: Problem,
    /// What the allocator is to get.
    pub rotated: Problem,
    pub loop_count: usize,
}

impl Unrolled {
    pub(super) fn new(
        mut repeated: Problem,
        loops: &[Rotating],
        origins: &PrimaryMap<Block, Block>,
    ) -> Self {
        let first = |each: &Rotating| {
            origins.values().as_slice().partition_point(|&origin| origin < each.block)
        };
        loops.iter().for_each(|each| widen_copies(&mut repeated, each, first(each)));
        let block_labels = repeated.blocks.values().map(|block| block.label + 1);
        let mut renamer = Renamer {
            next_var_label: repeated.vars.values().map(|var| var.label + 1).max().unwrap_or(0),
            next_block_label: block_labels.max().unwrap_or(0),
            problem: repeated.clone(),
            leaving: BTreeMap::new(),
            entering: BTreeMap::new(),
        };
        loops.iter().for_each(|each| renamer.rename(each, first(each)));
        Self { rotated: renamer.finish(), repeated, loop_count: loops.len() }
    }

    /// From an allocation of the rotated problem to one of the repeated problem.
    pub fn restore(&self, allocation: Allocation) -> Result<Proved, Fault> {
        let (repeated, rotated) = (&self.repeated, &self.rotated);
        let edges = repeated.edges.keys().map(|edge| {
            let (mut steps, to) = (allocation.edges[edge].clone(), rotated.edges[edge].to);
            if !repeated.blocks.is_valid(to) {
                steps.extend(
                    allocation.blocks[to].iter().filter_map(|step| as_transfer(rotated, step)),
                );
                steps.extend_from_slice(&allocation.edges[rotated.blocks[to].successors[0]]);
            }
            steps
        });
        let edges = edges.collect();
        let blocks = repeated.blocks.keys().map(|block| allocation.blocks[block].clone()).collect();
        let mut allocation = Allocation { blocks, edges, ..allocation };
        edges::avoid_splits(repeated, &mut allocation, &FixedLiveness::of(repeated));
        check::check(repeated, allocation)
    }
}

/// Makes a renaming of each copy that is to vanish, since the checker lets no other copy do so.
fn widen_copies(problem: &mut Problem, each: &Rotating, first: usize) {
    for block in (first..).take(each.solution.unroll as usize).map(Block::new) {
        for copy in each.chains.chains.iter().flat_map(|chain| &chain.copies) {
            let inst = problem.blocks[block].insts.start + copy.as_u32() - each.first_inst;
            for operand in &mut problem.insts[Inst::from_u32(inst)].operands {
                let class = problem.vars[operand.var].class;
                (operand.sub, operand.allowed) = (None, problem.machine.all(class));
            }
        }
    }
}

/// A step of a new block, in a form that names none of its copies.
fn as_transfer(problem: &Problem, step: &Step) -> Option<Step> {
    let Step::Inst { inst, locations, .. } = step else { return Some(step.clone()) };
    let class = problem.vars[problem.insts[*inst].operands[0].var].class;
    Step::transfer(class, locations[0], locations[1]).filter(|step| !step.is_identity(problem))
}

/// Each as its destination and its source.
type Copies = Vec<[Var; 2]>;

struct Renamer {
    problem: Problem,
    next_var_label: u32,
    next_block_label: u32,
    leaving: BTreeMap<Edge, Copies>,
    entering: BTreeMap<Edge, Copies>,
}

impl Renamer {
    /// `first` is the index of the first repeat.
    fn rename(&mut self, each: &Rotating, first: usize) {
        let times = each.solution.unroll as usize;
        let turns = self.new_variables(each);
        let name = |Link { chain, age }: Link, repeat: usize| {
            turns[chain].get((repeat + times - age as usize % times) % times).copied()
        };
        let is_inside = |block: Block| (first..first + times).contains(&block.index());
        for repeat in 0..times {
            let data = self.problem.blocks[Block::new(first + repeat)].clone();
            for (inst, links) in data.insts().zip(&each.chains.operands) {
                for (operand, link) in self.problem.insts[inst].operands.iter_mut().zip(links) {
                    operand.var = link.and_then(|link| name(link, repeat)).unwrap_or(operand.var);
                }
            }
            let renamed = |places: &BTreeMap<Var, Link>| -> Copies {
                places.iter().filter_map(|(&old, &link)| Some([old, name(link, repeat)?])).collect()
            };
            for &edge in data.successors.iter().filter(|&&e| !is_inside(self.problem.edges[e].to)) {
                let mut copies = renamed(&each.chains.at_bottom);
                copies.retain(|[old, _]| each.read_afterwards.contains(old));
                self.leaving.insert(edge, copies);
            }
            for &edge in
                data.predecessors.iter().filter(|&&e| !is_inside(self.problem.edges[e].from))
            {
                let copies = renamed(&each.chains.at_top).into_iter().map(|[old, new]| [new, old]);
                self.entering.insert(edge, copies.collect());
            }
        }
    }

    /// By chain, then by the iteration in which it begins. One that passes no copy gets none.
    fn new_variables(&mut self, each: &Rotating) -> Vec<Vec<Var>> {
        let mut instances =
            each.solution.assignment.chunks(each.solution.unroll as usize).zip(&each.files);
        let mut registers = BTreeMap::new();
        let turns = each.chains.chains.iter().map(|chain| {
            let own = (!chain.copies.is_empty()).then(|| instances.next()).flatten();
            let Some((own, file)) = own else { return Vec::new() };
            let class = self.problem.vars[chain.var].class;
            let mut new = || {
                self.next_var_label += 1;
                self.problem.vars.push(VarData { class, label: self.next_var_label - 1 })
            };
            own.iter()
                .map(|turn| *registers.entry((file, turn.register)).or_insert_with(&mut new))
                .collect()
        });
        turns.collect()
    }

    fn finish(mut self) -> Problem {
        // An edge may leave one loop and enter another.
        let mut all = std::mem::take(&mut self.leaving);
        for (edge, copies) in std::mem::take(&mut self.entering) {
            all.entry(edge).or_default().extend(copies);
        }
        for (edge, copies) in all.into_iter().filter(|(_, copies)| !copies.is_empty()) {
            self.split(edge, &copies);
        }
        self.problem
    }

    fn split(&mut self, edge: Edge, copies: &[[Var; 2]]) {
        let problem = &mut self.problem;
        let start = problem.insts.len() as u32;
        for &[to, from] in copies {
            let allowed = problem.machine.all(problem.vars[to].class);
            let operands =
                [(to, Access::Write), (from, Access::Read)].into_iter().map(|(var, access)| {
                    Operand { var, access, sub: None, allowed, early: false, tied_to: None }
                });
            problem.insts.push(InstData {
                kind: InstKind::Copy,
                operands: operands.collect(),
                ..InstData::default()
            });
        }
        let data = problem.edges[edge].clone();
        let block = problem.blocks.push(BlockData {
            insts: start..problem.insts.len() as u32,
            frequency: data.frequency,
            predecessors: vec![edge],
            successors: Vec::new(),
            label: self.next_block_label,
        });
        self.next_block_label += 1;
        problem.edges[edge].to = block;
        problem.blocks[data.to].predecessors.retain(|&other| other != edge);
        problem.add_edge(EdgeData { from: block, ..data });
    }
}
