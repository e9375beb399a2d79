//! A record of one walk, as the stays and links that [`recolour`](crate::regalloc::passes::assign::recolour) works
//! on. A second walk then follows the new colours as far as its boards allow, so recolouring need
//! know nothing of parallel moves, parking or bundles.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::boundaries::Bundles;
use super::preferences::move_price;
use super::{Board, Held, Piece, Span};
use crate::regalloc::analysis::junctions::Junction;
use crate::regalloc::analysis::survivors::Survivors;
use crate::regalloc::analysis::timeline::Moment;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::recolour::{Link, Partner, RIGID, Stay, StayData, Stays};
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::{
    Block, Class, End, Frequency, Location, Reg, RegMask, Step, UnitSet,
};

/// The stay that holds a value, and which part of a moment that is for.
#[derive(Clone, Copy)]
struct Record {
    temp: Temp,
    span: Span,
    stay: Stay,
}

type Boundary = Vec<Record>;

#[derive(Default)]
pub struct Trace {
    pub stays: Stays,
    /// Whether values may move wherever a fixed register is taken, even if they need not.
    pub splits_freely: bool,
    /// Two ticks to a board: before and after.
    clock: u32,
    /// The stays that are under way.
    open: Boundary,
    entries: SecondaryMap<Block, Boundary>,
    exits: SecondaryMap<Block, Boundary>,
    pieces: Vec<Record>,
    boards: SecondaryMap<Moment, Range<u32>>,
}

impl Trace {
    pub fn enter(&mut self, draft: &Draft, survivors: &Survivors, block: Block, held: &[Held]) {
        let (machine, taken) = (&draft.problem.machine, draft.fixed.live_in(block));
        self.open.clear();
        for &Held { temp, reg } in held {
            let class = draft.class(temp);
            let mut allowed = machine.avoiding(class, taken);
            for &edge in &draft.problem.blocks[block].predecessors {
                allowed &= survivors.of_clobbers(draft.problem.edges[edge].clobbers, class);
            }
            let stay = self.start(class, reg, allowed, self.clock..self.clock + 2);
            self.open.push(Record { temp, span: Span::Both, stay });
        }
        self.entries[block].clone_from(&self.open);
        self.clock += 2;
    }

    pub fn leave(&mut self, block: Block) {
        self.exits[block].clone_from(&self.open);
    }

    /// Notes a solved board. With `may_move`, even values that stayed put get new stays.
    pub fn board(&mut self, board: &Board, frequency: Frequency, may_move: bool) {
        let first = self.pieces.len();
        let mut open = Boundary::with_capacity(board.pieces.len());
        // Stays are kept in the order of their starts.
        let is_late = |piece: &&Piece| piece.span == Span::After;
        for piece in
            board.pieces.iter().filter(|p| !is_late(p)).chain(board.pieces.iter().filter(is_late))
        {
            let reg = piece.placed.expect("a solved board has every piece placed");
            let start = self.clock + u32::from(piece.span == Span::After);
            let end = self.clock + 1 + u32::from(piece.span != Span::Before);
            let last = find(&self.open, piece.temp).filter(|_| piece.arrives);
            let stay = match last {
                Some(stay) if piece.previous == Some(reg) && !may_move => {
                    self.stays[stay].time.end = end;
                    self.stays[stay].allowed &= piece.allowed;
                    stay
                }
                _ => {
                    let stay = self.start(piece.class, reg, piece.allowed, start..end);
                    last.inspect(|&last| {
                        self.link(stay, Partner::Stay(last), move_price(frequency))
                    });
                    stay
                }
            };
            let record = Record { temp: piece.temp, span: piece.span, stay };
            self.pieces.push(record);
            open.extend(piece.leaves.then_some(record));
        }
        self.boards[board.moment] = first as u32..self.pieces.len() as u32;
        self.open = open;
        self.clock += 2;
    }

    /// Links the two ends of `step`, if it is a copy on the board just noted.
    pub fn copy(&mut self, draft: &Draft, step: &Step<Temp>, moment: Moment, frequency: Frequency) {
        let stay = |temp: Temp, absent: Span| {
            let mut pieces = self.pieces_at(moment).iter();
            pieces.rfind(|r| r.temp == temp && r.span != absent).map(|r| Partner::Stay(r.stay))
        };
        let (to, from) = match step {
            Step::Move { to, from, .. } => (stay(*to, Span::Before), stay(*from, Span::After)),
            Step::Inst { inst, locations, .. } => {
                let Some((to, from)) = draft.problem.insts[*inst].copy_ends() else { return };
                let end = |end, absent| match end {
                    End::Fixed(reg) => Some(Partner::Fixed(reg)),
                    End::Operand(index) => stay(locations[index].register()?, absent),
                };
                (end(to, Span::Before), end(from, Span::After))
            }
            _ => return,
        };
        if let (Some(Partner::Stay(stay)), Some(other)) | (Some(other), Some(Partner::Stay(stay))) =
            (to, from)
        {
            self.link(stay, other, move_price(frequency));
        }
    }

    /// Links the ends of every edge, once all blocks are walked.
    pub fn join(&mut self, draft: &Draft, bundles: &Bundles) {
        let problem = draft.problem;
        // A bundle may have thousands of edges. Each boundary is linked to the first instead.
        let mut firsts: FxHashMap<(Junction, Temp), Stay> = FxHashMap::default();
        for block in problem.blocks.keys() {
            let ends = [self.entries[block].clone(), self.exits[block].clone()];
            for (bundle, boundary) in bundles.around(block).into_iter().zip(ends) {
                for Record { temp, stay, .. } in boundary {
                    if let Some(first) = bundle.map(|at| *firsts.entry((at, temp)).or_insert(stay))
                    {
                        self.link(stay, Partner::Stay(first), RIGID);
                    }
                }
            }
        }
        for (edge, data) in &problem.edges {
            if !data.splittable && bundles.around(data.to)[0].is_some() {
                continue;
            }
            let steps = &draft.code.edges[edge];
            let needs_jump = steps.is_empty()
                && problem.blocks[data.from].successors.len() > 1
                && problem.blocks[data.to].predecessors.len() > 1;
            let price = match data.splittable {
                true => move_price(data.frequency) * (1 + Cost::from(needs_jump)),
                false => RIGID,
            };
            let is_loaded = |temp| {
                let mut transfers = steps.iter().filter_map(|step| step.as_transfer(problem));
                transfers.any(|(_, to, _)| to == Location::Register(temp))
            };
            for index in 0..self.entries[data.to].len() {
                let Record { temp, stay, .. } = self.entries[data.to][index];
                if let Some(last) = find(&self.exits[data.from], temp).filter(|_| !is_loaded(temp))
                {
                    self.link(stay, Partner::Stay(last), price);
                }
            }
        }
    }

    /// The register that `temp` has as `block` starts.
    pub fn on_entry(&self, block: Block, temp: Temp) -> Option<Reg> {
        find(&self.entries[block], temp).map(|stay| self.stays[stay].reg)
    }

    /// The register from which `moment` reads `temp`, if that is then given up.
    pub fn dying_at(&self, moment: Moment, temp: Temp) -> Option<Reg> {
        self.register_at(moment, temp, Span::Before)
    }

    fn register_at(&self, moment: Moment, temp: Temp, span: Span) -> Option<Reg> {
        let found = self.pieces_at(moment).iter().find(|r| r.temp == temp && r.span == span);
        found.map(|record| self.stays[record.stay].reg)
    }

    /// Places the pieces as recorded. Returns false, with none placed, if that does not solve it.
    pub fn replay(&self, board: &mut Board) -> bool {
        let (machine, moment) = (board.machine, board.moment);
        let mut taken = [UnitSet::EMPTY; 2];
        let is_solved = board.pieces.iter_mut().all(|piece| {
            let Some(reg) = self.register_at(moment, piece.temp, piece.span) else { return false };
            piece.placed = Some(reg);
            let rows = [Span::Before, Span::After].into_iter().zip(&mut taken);
            machine.is_among(piece.class, piece.allowed, reg)
                && rows.filter(|(row, _)| piece.span.meets(*row)).all(|(_, taken)| {
                    let is_clear = !taken.overlaps(machine.units(reg));
                    *taken |= machine.units(reg);
                    is_clear
                })
        });
        if !is_solved {
            board.clear_places();
        }
        is_solved
    }

    fn pieces_at(&self, moment: Moment) -> &[Record] {
        let Range { start, end } = self.boards[moment];
        &self.pieces[start as usize..end as usize]
    }

    fn start(&mut self, class: Class, reg: Reg, allowed: RegMask, time: Range<u32>) -> Stay {
        self.stays.push(StayData { class, reg, allowed, time, links: SmallVec::new() })
    }

    fn link(&mut self, stay: Stay, partner: Partner, cost: Cost) {
        self.stays[stay].links.push(Link { partner, cost });
        if let Partner::Stay(other) = partner {
            self.stays[other].links.push(Link { partner: Partner::Stay(stay), cost });
        }
    }
}

fn find(boundary: &Boundary, temp: Temp) -> Option<Stay> {
    boundary.iter().find(|held| held.temp == temp).map(|held| held.stay)
}
