//! Chooses registers in one pass over the blocks, by default each after its dominators, with
//! no graph.
//!
//! A value need not keep one register. At each moment the walk lays out a [`Board`] of what is live
//! and lets the allocator solve it; where the answer differs from the last, a parallel move comes
//! between them. A block starts as its predecessors end, and edges that disagree get moves too,
//! which is what becomes of φs.
//!
//! Counting registers is not exact under aliasing and class limits, so a board may have no solution
//! even after [`split`](crate::regalloc::passes::spill::split). The value read furthest ahead is then *parked* in its home
//! until it is next needed. Without that pass, this is all the spilling there is.

mod board;
mod boundaries;
mod layout;
mod preferences;
mod stores;
mod strategy;
mod trace;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::parallel_move::{self, Surroundings, Transfer};
use super::recolour::{Stays, recolour};
use crate::regalloc::analysis::lives::{Lives, Stop};
use crate::regalloc::analysis::survivors::Survivors;
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::passes::spill::fold;
use crate::regalloc::passes::{AllocResult, Draft, OutOfRegisters, Passes, Plan, Temp};
use crate::regalloc::problem::{
    Access, Allocation, AreaSet, Block, Location, Reg, Site, Step, UnitSet,
};
pub use board::{Board, Piece, Span};
use boundaries::Bundles;
pub use preferences::Preferences;
use stores::{Write, Writes};
use strategy::Solving;
pub use strategy::{LiveIn, Strategy};
use trace::Trace;

/// Places every piece, or returns false.
pub type Solver<'s> = &'s mut dyn FnMut(&mut Board, &mut Preferences) -> bool;

/// The [`Solver`] that gives each new value the free register that it prefers, and moves live
/// values only if that fails.
pub fn by_preference(board: &mut Board, preferences: &mut Preferences) -> bool {
    board.colour(|board, index, free| board.preferred(index, free, preferences))
        || board.permute(preferences)
}

pub fn walk(mut draft: Draft, plan: &Plan, solve: Solver) -> AllocResult {
    let (machine, sweeps) = (&draft.problem.machine, plan.recolour_sweeps);
    if sweeps > 0 {
        return walk_recolouring(draft, false, solve, |stays, usable| {
            recolour(machine, stays, usable, sweeps)
        });
    }
    let lives = Lives::of(draft.problem, &draft.code, &draft.fixed);
    walk_with(&mut draft, &lives, plan, &mut Solving(solve))
}

/// `lives` must be those of `draft`.
pub fn walk_with(
    draft: &mut Draft,
    lives: &Lives<Temp>,
    plan: &Plan,
    strategy: &mut dyn Strategy,
) -> AllocResult {
    let is_split = plan.runs(Passes::SPLITTING);
    let role = if is_split { Role::Alone } else { Role::Spilling(Writes::new()) };
    walk_once(draft, lives, role, strategy)
}

/// Walks twice. In between, `recolour` may give the first walk's stays other registers, within the
/// areas that it is given. With `splits_freely`, every stay ends at each constrained instruction.
pub fn walk_recolouring(
    mut draft: Draft,
    splits_freely: bool,
    solve: Solver,
    recolour: impl FnOnce(&mut Stays, AreaSet),
) -> AllocResult {
    let problem = draft.problem;
    let lives = Lives::of(problem, &draft.code, &draft.fixed);
    let (mut trace, mut strategy) = (Trace::default(), Solving(solve));
    trace.splits_freely = splits_freely;
    walk_once(&mut draft, &lives, Role::Leading(&mut trace), &mut strategy)?;
    let areas = &problem.machine.areas;
    let used = areas.of_registers(trace.stays.values().map(|stay| stay.reg));
    let free = areas.of_units(problem.machine.allocatable_units() - problem.callee_saved_units());
    recolour(&mut trace.stays, used | free);
    walk_once(&mut draft, &lives, Role::Following(&trace), &mut strategy)
}

/// A value in a register.
#[derive(Clone, Copy)]
pub struct Held {
    pub temp: Temp,
    pub reg: Reg,
}

enum Role<'a> {
    Alone,
    /// Alone, on a draft that has no spill code.
    Spilling(Writes),
    Leading(&'a mut Trace),
    Following(&'a Trace),
}

fn walk_once<'a>(
    draft: &'a mut Draft,
    lives: &'a Lives<Temp>,
    role: Role<'a>,
    strategy: &mut dyn Strategy,
) -> AllocResult {
    let problem = draft.problem;
    let order = strategy.order(problem);
    let mut walker = Walker {
        preferences: Preferences::new(draft, lives),
        bundles: Bundles::of(problem, &order),
        survivors: Survivors::of(problem),
        board: Board::new(&problem.machine),
        out: Allocation::empty(problem),
        draft,
        lives,
        role,
        held: Vec::new(),
        at_boundary: SecondaryMap::new(),
        is_walked: SecondaryMap::new(),
    };
    for block in order {
        walker.block(block, strategy)?;
    }
    if let Role::Leading(trace) = &mut walker.role {
        trace.join(walker.draft, &walker.bundles);
    }
    for edge in problem.edges.keys() {
        walker.resolve(edge);
    }
    if let Role::Spilling(writes) = std::mem::replace(&mut walker.role, Role::Alone) {
        walker.drop_needless_stores(&writes);
    }
    Ok(Allocation { slots: walker.draft.code.slots.clone(), ..walker.out })
}

struct Walker<'a, 'p> {
    draft: &'a mut Draft<'p>,
    lives: &'a Lives<Temp>,
    role: Role<'a>,
    preferences: Preferences<'a>,
    bundles: Bundles,
    survivors: Survivors<'p>,
    board: Board<'p>,
    /// What is in registers now. Anything else that is live is parked.
    held: Vec<Held>,
    /// The same, for each entry and exit that has been walked.
    at_boundary: SecondaryMap<Stop, Option<Reg>>,
    is_walked: SecondaryMap<Block, bool>,
    out: Allocation,
}

impl Walker<'_, '_> {
    fn block(&mut self, block: Block, strategy: &mut dyn Strategy) -> AllocResult<()> {
        let timeline = &self.lives.timeline;
        self.enter(block, strategy);
        self.record(self.lives.entries(block));
        if let Role::Leading(trace) = &mut self.role {
            trace.enter(self.draft, &self.survivors, block, &self.held);
        }
        // Where a bundle fixes the places, the moves that an edge would have can go in the block.
        let mut is_loose = self.bundles.around(block)[0].is_some();
        let mut out = Vec::with_capacity(self.draft.code.blocks[block].len() + 2);
        let fixed = self.fixed_live(block);
        for (moment, fixed) in timeline.moments_of(block).zip(fixed.windows(2)) {
            let is_bound = moment == timeline.exit(block) && self.bind_exit(block);
            if !is_bound && self.is_inert(moment) {
                let steps = timeline.steps(&self.draft.code, moment);
                out.extend(steps.iter().map(|step| self.with_registers(step)));
                continue;
            }
            self.lay_out(moment, [fixed[0], fixed[1]], is_bound);
            self.solve(moment, strategy)?;
            self.trace(moment, is_bound || std::mem::take(&mut is_loose));
            self.emit(moment, fixed[0], &mut out);
            if let Role::Spilling(writes) = &mut self.role {
                let written = self.board.pieces.iter().filter(|piece| piece.is_written);
                writes[block]
                    .extend(written.map(|piece| Write { after: out.len(), temp: piece.temp }));
            }
        }
        if let Role::Leading(trace) = &mut self.role {
            trace.leave(block);
        }
        self.record(self.lives.exits(block));
        self.out.blocks[block] = out;
        self.is_walked[block] = true;
        Ok(())
    }

    fn trace(&mut self, moment: Moment, may_move: bool) {
        let Role::Leading(trace) = &mut self.role else { return };
        let frequency = self.lives.timeline.moments[moment].frequency;
        let is_constrained = !(self.board.fixed[1] - self.board.fixed[0]).is_empty();
        trace.board(&self.board, frequency, may_move || (trace.splits_freely && is_constrained));
        if let [step] = self.lives.timeline.steps(&self.draft.code, moment) {
            trace.copy(self.draft, step, moment, frequency);
        }
    }

    fn guide(&self) -> Option<&Trace> {
        if let Role::Following(trace) = self.role { Some(trace) } else { None }
    }

    /// Whether `moment` names no temporary and disturbs none, so that its board is the last one.
    fn is_inert(&self, moment: Moment) -> bool {
        let machine = self.board.machine;
        self.lives.mentions(moment).is_empty()
            && self.insts(moment).all(|data| !data.destroys_registers(machine))
    }

    /// The live fixed units before each moment of `block`, and after the last.
    fn fixed_live(&self, block: Block) -> Vec<UnitSet> {
        let (timeline, draft) = (&self.lives.timeline, &*self.draft);
        let mut live = draft.fixed.live_out(Site::Block(block));
        let mut all = vec![live];
        for moment in timeline.moments_of(block).rev() {
            for step in timeline.steps(&draft.code, moment).iter().rev() {
                draft.fixed.step_back(step, &mut live);
            }
            all.push(live);
        }
        all.reverse();
        all
    }

    fn register_of(&self, temp: Temp) -> Option<Reg> {
        self.held.iter().find(|held| held.temp == temp).map(|held| held.reg)
    }

    fn record(&mut self, boundary: &[Stop]) {
        for &stop in boundary {
            self.at_boundary[stop] = self.register_of(self.lives.stops[stop].name);
        }
    }

    fn solve(&mut self, moment: Moment, strategy: &mut dyn Strategy) -> AllocResult<()> {
        while !(matches!(self.role, Role::Following(trace) if trace.replay(&mut self.board))
            || strategy.solve(&mut self.board, &mut self.preferences))
        {
            self.board.clear_places();
            let crowded = self.board.crowded_units();
            let pieces = &self.board.pieces;
            let parkable = (0..pieces.len()).filter(|&index| pieces[index].is_parkable);
            let rank = |index: usize| {
                let piece = &pieces[index];
                let helps = self.board.machine.class_units(piece.class).overlaps(crowded);
                let priority = strategy.dispensability(self.lives, piece.temp, moment);
                (piece.allowed.is_empty(), helps, priority)
            };
            let ranked = parkable.map(|index| (rank(index), index));
            let victim =
                ranked.reduce(|a, b| if b.0 >= a.0 { b } else { a }).map(|(_, index)| index);
            let steps = self.lives.timeline.steps(&self.draft.code, moment);
            self.board.park(victim.ok_or(OutOfRegisters(steps.iter().find_map(Step::inst)))?);
        }
        Ok(())
    }

    /// Lets the moment's one step read a parked value from memory, if it can and no later one
    /// wants it in a register. Returns that step.
    fn fold_a_read(&mut self, moment: Moment) -> Option<Step<Temp>> {
        let (Role::Spilling(_), [step]) =
            (&self.role, self.lives.timeline.steps(&self.draft.code, moment))
        else {
            return None;
        };
        let pieces = &self.board.pieces;
        let is_passing = |piece: &Piece| {
            piece.span == Span::Before
                && piece.previous.is_none()
                && pieces.iter().filter(|other| other.temp == piece.temp).count() == 1
        };
        let mut passing = pieces.iter().enumerate().filter(|(_, piece)| is_passing(piece));
        let (index, folded) = passing.find_map(|(index, piece)| {
            let (mut step, home) = (step.clone(), self.draft.known_home(piece.temp)?);
            fold::apply(self.draft.problem, &mut step, piece.temp, home).then_some((index, step))
        })?;
        self.board.pieces.remove(index);
        Some(folded)
    }

    /// Writes the moves that lead to the solved board, then the moment's steps.
    fn emit(&mut self, moment: Moment, fixed: UnitSet, out: &mut Vec<Step>) {
        let folded = self.fold_a_read(moment);
        let has_moved = |piece: &Piece| piece.arrives && piece.placed != piece.previous;
        if !self.board.parked.is_empty() || self.board.pieces.iter().any(has_moved) {
            let mut transfers = Vec::new();
            let mut add = |temp, to, from| transfers.push(transfer(self.draft, temp, to, from));
            let arriving = self.board.pieces.iter().filter(|piece| piece.arrives);
            arriving.for_each(|piece| add(piece.temp, piece.placed, piece.previous));
            self.board.parked.iter().for_each(|held| add(held.temp, None, Some(held.reg)));
            self.sequence(&transfers, fixed, out);
        }
        let steps = self.lives.timeline.steps(&self.draft.code, moment);
        let steps = folded.as_ref().map_or(steps, std::slice::from_ref);
        out.extend(steps.iter().map(|step| self.with_registers(step)));
        self.held.clear();
        for piece in &self.board.pieces {
            let reg = piece.placed.expect("a solved board has every piece placed");
            if piece.placed != piece.previous {
                self.preferences.note(piece.temp, reg);
            }
            self.held.extend(piece.leaves.then_some(Held { temp: piece.temp, reg }));
        }
    }

    fn with_registers(&self, step: &Step<Temp>) -> Step {
        let problem = self.draft.problem;
        let serving = |temp: Temp, writes: bool| {
            let serves = |piece: &&Piece| if writes { piece.is_written } else { piece.is_read };
            self.board.pieces.iter().filter(serves).find(|piece| piece.temp == temp)?.placed
        };
        let mut registers: SmallVec<[Reg; 4]> = SmallVec::new();
        let mut index = 0;
        step.for_each_location(problem, |location, access| {
            if let Location::Register(temp) = location {
                let operand =
                    || &problem.insts[step.inst().expect("only they are undef")].operands[index];
                registers.extend(match access {
                    Access::Undef if operand().tied_to.is_some() => serving(temp, true),
                    Access::Undef => (operand().allowed.iter().next())
                        .map(|position| problem.machine.member(self.draft.class(temp), position)),
                    // A terminator may read what an earlier one has written.
                    _ => serving(temp, access.writes()).or_else(|| serving(temp, true)),
                });
            }
            index += 1;
        });
        let mut registers = registers.into_iter();
        step.map_registers(|_| registers.next().expect("each operand has a piece"))
    }

    fn sequence(&mut self, transfers: &[Transfer], fixed: UnitSet, out: &mut Vec<Step>) {
        let problem = self.draft.problem;
        let surroundings = Surroundings { live: fixed, costly: problem.callee_saved_units() };
        let new_slot = |class| self.draft.code.add_slot(problem, class);
        parallel_move::sequence(&problem.machine, transfers, surroundings, new_slot, out);
    }
}

/// An end with no register is the home of `temp`.
fn transfer(draft: &mut Draft, temp: Temp, to: Option<Reg>, from: Option<Reg>) -> Transfer {
    let [to, from] = [to, from].map(|reg| reg.map_or_else(|| draft.home(temp), Location::Register));
    Transfer { class: draft.class(temp), to, from }
}
