//! Unrolls one-block loops so that values which rotate through variables need not be moved.
//!
//! 1. [`Unrolling::plan`] finds each loop's lifetimes without its copies ([`chains`]), and asks
//!    [LoRA](crate::regalloc::loops::lora) for a degree and for the names in which they take turns.
//! 2. The front end repeats the block word for word, each repeat with its own exit.
//! 3. [`Unrolling::apply`] has the checker prove that, and renames the variables ([`rotate`]), so
//!    that the copies copy a variable to itself.
//! 4. The renamed problem is allocated, and [`Unrolled::restore`] has the result proved against the
//!    problem of step 2. So the renaming is not trusted.

mod chains;
mod rotate;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::check;
use crate::regalloc::loops::lora::{self, Heuristic, Lifetime, Loop, Solution};
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Block, Goal, Inst, InstData, Invalid, Problem, Site, Temp, Var};
use chains::{Chain, Chains};
pub use rotate::Unrolled;

pub const MAX_TIMES: u32 = 64;
/// In instructions. A longer body is left alone, since planning is quadratic and the gain is
/// slight.
pub const MAX_BODY: usize = 1000;

pub struct Unrolling {
    original: Problem,
    /// In block order.
    loops: Vec<Rotating>,
}

struct Rotating {
    block: Block,
    first_inst: u32,
    chains: Chains,
    /// Has the chains that pass through a copy, in order.
    solution: Solution,
    /// The file of each of those.
    files: Vec<String>,
    read_afterwards: BTreeSet<Var>,
}

impl Unrolling {
    /// `None` if no loop would lose a move by being unrolled at most `most` times.
    pub fn plan(problem: &Problem, most: u32, can_repeat: impl Fn(Inst) -> bool) -> Option<Self> {
        let is_candidate = |&block: &Block| {
            is_plain_loop(problem, block) && problem.blocks[block].insts().all(&can_repeat)
        };
        let candidates: Vec<Block> = problem.blocks.keys().filter(is_candidate).collect();
        if candidates.is_empty() || problem.goal == Goal::Size || problem.validate().is_err() {
            return None;
        }
        let liveness = liveness(problem);
        let plan = |block| Rotating::plan(problem, &liveness, block, most);
        let loops: Vec<_> = candidates.into_iter().filter_map(plan).collect();
        (!loops.is_empty()).then(|| Self { original: problem.clone(), loops })
    }

    /// Each block to repeat, and how many times it is then to stand in a row. The last goes back to
    /// the first.
    pub fn repeats(&self) -> impl Iterator<Item = (Block, u32)> {
        self.loops.iter().map(|each| (each.block, each.solution.unroll))
    }

    /// `repeated` is what the front end has made of [`Self::repeats`].
    pub fn apply(&self, mut repeated: Problem) -> Result<Unrolled, Invalid> {
        let original = &self.original;
        let mut times: PrimaryMap<Block, u32> = original.blocks.keys().map(|_| 1).collect();
        self.repeats().for_each(|(block, count)| times[block] = count);
        let origins: PrimaryMap<Block, Block> =
            times.iter().flat_map(|(block, &count)| (0..count).map(move |_| block)).collect();
        let edges = check::repetition(original, &repeated, &origins)?;
        // The front end's estimates know nothing of new blocks.
        let share = |frequency: u64, block: Block| frequency.div_ceil(times[block].into());
        for (block, data) in &mut repeated.blocks {
            data.frequency = share(original.blocks[origins[block]].frequency, origins[block]);
        }
        for (edge, data) in &mut repeated.edges {
            data.frequency = share(original.edges[edges[edge]].frequency, origins[data.from]);
        }
        Ok(Unrolled::new(repeated, &self.loops, &origins))
    }
}

/// Whether `block` goes back to itself or leaves, calls nothing, and can take code on every edge.
fn is_plain_loop(problem: &Problem, block: Block) -> bool {
    let data = &problem.blocks[block];
    // A branch that writes something is a hardware loop's, and is tied to its set-up.
    let is_plain = |data: &InstData| {
        let writes = data.operands.iter().any(|o| o.access.writes())
            || data.fixed.iter().any(|f| f.access.writes());
        data.clobbers.is_none() && !data.in_block_prologue && !(data.terminator && writes)
    };
    let back_edges = data.successors.iter().filter(|&&edge| problem.edges[edge].to == block);
    (data.successors.len(), back_edges.count()) == (2, 1)
        && block != problem.entry()
        && data.insts.len() <= MAX_BODY
        && data.predecessors.iter().chain(&data.successors).all(|&e| problem.edges[e].splittable)
        && data.insts().all(|inst| is_plain(&problem.insts[inst]))
        && data.insts().next_back().is_some_and(|last| problem.insts[last].terminator)
}

fn liveness(problem: &Problem) -> Liveness<Temp> {
    Liveness::of_registers(problem, &VCode::new(problem).code)
}

impl Rotating {
    fn plan(problem: &Problem, liveness: &Liveness<Temp>, block: Block, most: u32) -> Option<Self> {
        let (ii, mut kept) = (problem.blocks[block].insts.len() as u32, BTreeSet::new());
        loop {
            let chains = Chains::of(problem, liveness, block, &mut kept);
            let rotating = || chains.chains.iter().filter(|chain| !chain.copies.is_empty());
            let longest = rotating()
                .max_by_key(|chain| chain.cycles.len())
                .filter(|c| c.cycles.len() > ii as usize)?;
            // Only chains that accept the same registers share names.
            let kind =
                |chain: &Chain| format!("{} {:?}", problem.vars[chain.var].class, chain.allowed);
            let body = Loop::new(
                ii,
                rotating().map(|chain| lifetime(problem, chain, ii, kind(chain))).collect(),
            );
            let mut heuristics = [Heuristic::MtgMinr, Heuristic::MtgMinu].into_iter();
            let found =
                heuristics.find_map(|heuristic| lora::allocate(&body, heuristic, most).ok());
            let Some(solution) = found else {
                // One move in the middle of a chain halves it.
                kept.insert(longest.copies[longest.copies.len() / 2]);
                continue;
            };
            let files = body.lifetimes.into_iter().map(|lifetime| lifetime.file).collect();
            let exits = problem.successors(block).filter(|&to| to != block);
            let live = exits.flat_map(|to| liveness.live_in(Site::Block(to)));
            let read_afterwards = live.map(|temp| Var::new(temp.index())).collect();
            let first_inst = problem.blocks[block].insts.start;
            return Some(Self { block, first_inst, chains, solution, files, read_afterwards });
        }
    }
}

/// Every lifetime of the one-block loop `block`, with a file for each bank of registers.
pub fn lifetimes(problem: &Problem, block: Block) -> Loop {
    let (machine, ii) = (&*problem.machine, problem.blocks[block].insts.len() as u32);
    let chains = Chains::of(problem, &liveness(problem), block, &mut BTreeSet::new()).chains;
    let bank = |chain: &Chain| machine.areas.of_class[problem.vars[chain.var].class].bank;
    let file = |chain: &Chain| {
        let peers = chains.iter().filter(|other| bank(other) == bank(chain));
        let classes = peers.map(|other| &machine.classes[problem.vars[other.var].class]);
        classes.max_by_key(|class| class.size).map(|class| class.name.clone()).unwrap_or_default()
    };
    Loop::new(ii, chains.iter().map(|chain| lifetime(problem, chain, ii, file(chain))).collect())
}

/// A closed chain must follow itself in its register. In a file of its like it has no other choice.
fn lifetime(problem: &Problem, chain: &Chain, ii: u32, file: String) -> Lifetime {
    let name = problem.var_name(chain.var);
    let (name, file) = match chain.cycles.len() as u32 / ii {
        _ if !chain.is_closed => (format!("{name}@{}", chain.cycles.start), file),
        turns => (name, format!("{file}/{turns}")),
    };
    Lifetime { uses: chain.mentions, ..Lifetime::new(name, chain.cycles.clone(), file) }
}
