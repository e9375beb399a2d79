//! Braun and Hack's spilling: Belady's rule in each block, with next uses that see through loops.
//!
//! It decides who has a register where, and leaves the loads and stores to [`super::place`].

use cranelift_entity::{EntityRef, SecondaryMap};

use super::fold;
use super::pressure::{Claim, Pressure};
use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::live_intervals::{LiveIntervals, UseKind, UsePos};
use crate::regalloc::analysis::next_use::NextUses;
use crate::regalloc::analysis::slot_indexes::{ProgramPoint, SlotIndex};
use crate::regalloc::cost::Overhead;
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Block, Temp};

/// What eviction needs to know of the code, however many registers there are.
pub struct Foresight {
    order: BlockOrder,
    next_uses: NextUses,
}

impl Foresight {
    pub fn of(vcode: &VCode, intervals: &LiveIntervals) -> Self {
        let order = BlockOrder::of(vcode.problem);
        Self { next_uses: NextUses::of(vcode.problem, intervals, &order), order }
    }
}

/// Cuts the claims of `contended` down to what fits, and returns those that lost any.
pub fn evict(
    vcode: &VCode,
    intervals: &LiveIntervals,
    foresight: &Foresight,
    pressure: &mut Pressure,
    contended: &[Temp],
) -> Vec<Temp> {
    pressure.release_all(contended);
    let mut bank_of = SecondaryMap::new();
    let mut banks = Vec::new();
    for &temp in contended {
        bank_of[temp] = Some(vcode.footprint(temp).bank);
        banks.extend(bank_of[temp].filter(|bank| !banks.contains(bank)));
    }
    let Foresight { order, next_uses } = foresight;
    let mut claims = SecondaryMap::with_default(Claim::Nothing);
    claims.resize(intervals.uses.len());
    let mut evictor = Evictor {
        vcode,
        intervals,
        next_uses,
        order,
        pressure,
        bank_of,
        bank: 0,
        residents: Vec::new(),
        claims,
        votes: SecondaryMap::new(),
    };
    for bank in banks {
        evictor.bank = bank;
        order.blocks.iter().for_each(|&block| evictor.block(block));
    }
    order.blocks.iter().for_each(|&block| evictor.match_successor(block));

    let Evictor { claims, .. } = evictor;
    let mut evicted = Vec::new();
    for &temp in contended {
        intervals.uses_of(temp).for_each(|pos| pressure.claim(pos, claims[pos]));
        if intervals.uses_of(temp).any(|pos| claims[pos] != Claim::Segment) {
            evicted.push(temp);
        }
    }
    evicted
}

struct Resident {
    temp: Temp,
    /// Its latest use.
    pos: UsePos,
    areas: i32,
}

struct Evictor<'a, 'r> {
    vcode: &'a VCode<'a>,
    intervals: &'a LiveIntervals,
    next_uses: &'a NextUses,
    order: &'a BlockOrder,
    /// What the uncontended temporaries leave.
    pressure: &'a mut Pressure<'r>,
    /// `None` for a temporary that is not contended.
    bank_of: SecondaryMap<Temp, Option<usize>>,
    /// Banks do not affect one another, and are done one at a time.
    bank: usize,
    residents: Vec<Resident>,
    claims: SecondaryMap<UsePos, Claim>,
    /// How often a temporary comes to the block at hand in a register.
    votes: SecondaryMap<Temp, u64>,
}

impl<'a> Evictor<'a, '_> {
    fn own(&self, uses: &[UsePos]) -> smallvec::SmallVec<[UsePos; 8]> {
        let is_own = |pos: &UsePos| self.bank_of[self.intervals[*pos].temp] == Some(self.bank);
        uses.iter().copied().filter(is_own).collect()
    }

    fn resident(&self, pos: UsePos) -> Resident {
        let temp = self.intervals[pos].temp;
        Resident { temp, pos, areas: self.vcode.footprint(temp).areas }
    }

    fn block(&mut self, block: Block) {
        let intervals = self.intervals;
        self.enter(block);
        for at in intervals.indexes.of_block(block).skip(1) {
            let uses = self.own(intervals.mentions(at));
            // Most instructions name nothing contended, and have registers for all that is
            // resident.
            if uses.is_empty() && self.pressure.has_free(self.bank, at, self.taken()) {
                continue;
            }
            let of_kind = |test: fn(UseKind) -> bool| {
                uses.iter().copied().filter(move |&pos| test(intervals[pos].kind))
            };
            of_kind(|kind| kind != UseKind::Write).for_each(|pos| self.admit(pos));
            self.limit(at, at.before());
            self.residents.retain(|resident| {
                let pos = &intervals[resident.pos];
                let is_barred = || self.pressure.is_barred(resident.temp, at.across()..at.after());
                (pos.continues || pos.kind != UseKind::Read) && !is_barred()
            });
            self.limit(at, at.across());
            of_kind(|kind| kind == UseKind::Write).for_each(|pos| self.admit(pos));
            self.limit(at, at.after());
            self.residents.retain(|resident| intervals[resident.pos].continues);
        }
        for resident in self.residents.drain(..) {
            self.claims[resident.pos.next()] = Claim::Segment;
        }
    }

    /// A loop starts with whatever it reads soonest. Any other block starts with what its
    /// predecessors have in registers two times in three.
    fn enter(&mut self, block: Block) {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        let edges = problem.blocks[block].predecessors.iter().map(|&edge| &problem.edges[edge]);
        let is_header = edges.clone().any(|e| self.order.rank(e.from) >= self.order.rank(block));
        let mut entries = self.own(intervals.entries(block));
        if !is_header {
            entries.iter().for_each(|&pos| self.votes[intervals[pos].temp] = 0);
            let mut total = 0;
            for edge in edges {
                total += edge.frequency;
                for &exit in intervals.exits(edge.from) {
                    if self.claims[exit] == Claim::Segment {
                        self.votes[intervals[exit].temp] += edge.frequency;
                    }
                }
            }
            entries.retain(|pos| 3 * self.votes[intervals[*pos].temp] >= 2 * total);
        }
        let entry = intervals.indexes.entry(block);
        let mut residents = std::mem::take(&mut self.residents);
        residents.extend(entries.iter().map(|&pos| self.resident(pos)));
        residents.retain(|resident| {
            !self.pressure.is_barred(resident.temp, entry.across()..entry.after())
        });
        let mut free = self.pressure.free(self.bank, entry.across());
        if residents.iter().map(|resident| resident.areas).sum::<i32>() > free {
            // Positive floats sort as their bits do.
            residents
                .sort_by_cached_key(|resident| self.eviction_priority(resident, entry).to_bits());
            residents.retain(|resident| {
                free -= resident.areas;
                free >= 0
            });
        }
        residents.iter().for_each(|resident| self.claims[resident.pos] = Claim::Segment);
        self.residents = residents;
    }

    /// Gives the temporary of `pos` a register there, unless it is better read from memory.
    fn admit(&mut self, pos: UsePos) {
        let data = self.intervals[pos];
        let resident = self.resident(pos);
        if let Some(known) = self.residents.iter_mut().find(|known| known.temp == data.temp) {
            *known = resident;
            self.claims[pos] = Claim::Segment;
        } else if data.kind.arrives() && self.is_better_folded(&resident, data.at) {
            self.pressure.folded[data.at] = Some(data.temp);
        } else {
            self.claims[pos] = if data.kind.arrives() { Claim::AtUse } else { Claim::Segment };
            self.residents.push(resident);
        }
    }

    /// Loading it would evict something that is read sooner.
    fn is_better_folded(&self, newcomer: &Resident, at: SlotIndex) -> bool {
        let is_full = self.taken() >= self.pressure.free(self.bank, at.before());
        let own = self.eviction_priority(newcomer, at);
        is_full
            && self.pressure.folded[at].is_none()
            && self.residents.iter().all(|other| self.eviction_priority(other, at) <= own)
            && super::place::fold_price(self.vcode, self.intervals, newcomer.pos).is_some()
    }

    fn taken(&self) -> i32 {
        self.residents.iter().map(|resident| resident.areas).sum()
    }

    /// Evicts until the residents fit at `point`, or only the instruction's own operands are left.
    fn limit(&mut self, at: SlotIndex, point: ProgramPoint) {
        while self.taken() > self.pressure.free(self.bank, point) {
            let is_operand = |resident: &Resident| {
                !self.intervals[resident.pos].kind.is_boundary()
                    && self.intervals.points(resident.pos).contains(&point)
            };
            let candidates = self.residents.iter().enumerate().filter(|(_, r)| !is_operand(r));
            let ranked = candidates.map(|(index, r)| (index, self.eviction_priority(r, at)));
            let Some((index, _)) = ranked.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
            self.residents.remove(index);
        }
    }

    /// The distance to the next read, for each unit that eviction would cost. A store counts half,
    /// since there may be one already.
    fn eviction_priority(&self, resident: &Resident, now: SlotIndex) -> f32 {
        let elapsed = now.index() - self.intervals[resident.pos].at.index();
        let distance = self.next_uses.after(resident.pos) - elapsed as f32;
        let price = match self.vcode.constant(resident.temp) {
            Some(_) => fold::load_price(self.vcode, resident.temp),
            None => Overhead::Reload.price() + Overhead::Spill.price() / 2,
        };
        (distance + 1.0) / price as f32
    }

    /// Makes a block end with what its usual successor starts with, so that loads between the two
    /// find registers.
    fn match_successor(&mut self, block: Block) {
        let (problem, intervals) = (self.vcode.problem, self.intervals);
        let edges = problem.blocks[block].successors.iter().map(|&edge| &problem.edges[edge]);
        let Some(usual) = edges.clone().max_by_key(|edge| edge.frequency) else { return };
        let is_back_edge = self.order.rank(usual.to) <= self.order.rank(block);
        if edges.len() > 1 && usual.splittable && !is_back_edge {
            return;
        }
        for &exit in intervals.exits(block) {
            if let Some(entry) = intervals.find(intervals.entries(usual.to), intervals[exit].temp) {
                self.claims[exit] = match self.claims[entry] {
                    Claim::Nothing => Claim::Nothing,
                    _ => self.claims[exit].max(Claim::AtUse),
                };
            }
        }
    }
}
