//! Braun and Hack's spilling: Belady's rule in each block, with next uses that see through loops.
//!
//! It decides who has a register where, and leaves the loads and stores to [`super::place`].

use cranelift_entity::{EntityRef, SecondaryMap};

use super::fold;
use super::room::{Claim, Room};
use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::lives::{Lives, Stop, StopKind};
use crate::regalloc::analysis::next_use::NextUses;
use crate::regalloc::analysis::timeline::{Moment, Point};
use crate::regalloc::cost::Overhead;
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::Block;

/// Cuts the claims of `contended` down to what fits, and returns those that lost any.
pub fn evict(draft: &Draft, lives: &Lives<Temp>, room: &mut Room, contended: &[Temp]) -> Vec<Temp> {
    room.release_all(contended);
    let mut bank_of = SecondaryMap::new();
    let mut banks = Vec::new();
    for &temp in contended {
        bank_of[temp] = Some(draft.footprint(temp).bank);
        banks.extend(bank_of[temp].filter(|bank| !banks.contains(bank)));
    }
    let order = BlockOrder::of(draft.problem);
    let mut evictor = Evictor {
        draft,
        lives,
        next_uses: NextUses::of(draft.problem, lives, &order, contended),
        order: &order,
        room,
        bank_of,
        bank: 0,
        residents: Vec::new(),
        claims: SecondaryMap::with_default(Claim::Nothing),
        votes: SecondaryMap::new(),
    };
    for bank in banks {
        evictor.bank = bank;
        order.blocks.iter().for_each(|&block| evictor.block(block));
    }
    order.blocks.iter().for_each(|&block| evictor.conform(block));

    let Evictor { claims, .. } = evictor;
    let mut evicted = Vec::new();
    for &temp in contended {
        lives.stops_of(temp).for_each(|stop| room.claim(stop, claims[stop]));
        if lives.stops_of(temp).any(|stop| claims[stop] != Claim::Reach) {
            evicted.push(temp);
        }
    }
    evicted
}

struct Resident {
    temp: Temp,
    /// Its latest stop.
    stop: Stop,
    areas: i32,
}

struct Evictor<'a, 'r> {
    draft: &'a Draft<'a>,
    lives: &'a Lives<Temp>,
    next_uses: NextUses,
    order: &'a BlockOrder,
    /// What the uncontended temporaries leave.
    room: &'a mut Room<'r>,
    /// `None` for a temporary that is not contended.
    bank_of: SecondaryMap<Temp, Option<usize>>,
    /// Banks do not affect one another, and are done one at a time.
    bank: usize,
    residents: Vec<Resident>,
    claims: SecondaryMap<Stop, Claim>,
    /// How often a temporary comes to the block at hand in a register.
    votes: SecondaryMap<Temp, u64>,
}

impl<'a> Evictor<'a, '_> {
    fn own(&self, stops: &[Stop]) -> smallvec::SmallVec<[Stop; 8]> {
        let is_own = |stop: &Stop| self.bank_of[self.lives.stops[*stop].name] == Some(self.bank);
        stops.iter().copied().filter(is_own).collect()
    }

    fn resident(&self, stop: Stop) -> Resident {
        let temp = self.lives.stops[stop].name;
        Resident { temp, stop, areas: self.draft.footprint(temp).areas }
    }

    fn block(&mut self, block: Block) {
        let lives = self.lives;
        self.enter(block);
        for moment in lives.timeline.moments_of(block).skip(1) {
            let stops = self.own(lives.mentions(moment));
            // Most moments name nothing contended, and have room for all that is resident.
            if stops.is_empty() && self.room.is_roomy(self.bank, moment, self.taken()) {
                continue;
            }
            let of_kind = |test: fn(StopKind) -> bool| {
                stops.iter().copied().filter(move |&stop| test(lives.stops[stop].kind))
            };
            of_kind(|kind| kind != StopKind::Write).for_each(|stop| self.admit(stop));
            self.limit(moment, moment.before());
            self.residents.retain(|resident| {
                let stop = &lives.stops[resident.stop];
                let is_barred =
                    || self.room.is_barred(resident.temp, moment.across()..moment.after());
                (stop.continues || stop.kind != StopKind::Read) && !is_barred()
            });
            self.limit(moment, moment.across());
            of_kind(|kind| kind == StopKind::Write).for_each(|stop| self.admit(stop));
            self.limit(moment, moment.after());
            self.residents.retain(|resident| lives.stops[resident.stop].continues);
        }
        for resident in self.residents.drain(..) {
            self.claims[resident.stop.next()] = Claim::Reach;
        }
    }

    /// A loop starts with whatever it reads soonest. Any other block starts with what its
    /// predecessors have in registers two times in three.
    fn enter(&mut self, block: Block) {
        let (problem, lives) = (self.draft.problem, self.lives);
        let edges = problem.blocks[block].predecessors.iter().map(|&edge| &problem.edges[edge]);
        let is_header = edges.clone().any(|e| self.order.rank(e.from) >= self.order.rank(block));
        let mut entries = self.own(lives.entries(block));
        if !is_header {
            entries.iter().for_each(|&stop| self.votes[lives.stops[stop].name] = 0);
            let mut total = 0;
            for edge in edges {
                total += edge.frequency;
                for &exit in lives.exits(edge.from) {
                    if self.claims[exit] == Claim::Reach {
                        self.votes[lives.stops[exit].name] += edge.frequency;
                    }
                }
            }
            entries.retain(|stop| 3 * self.votes[lives.stops[*stop].name] >= 2 * total);
        }
        let entry = lives.timeline.entry(block);
        let mut residents = std::mem::take(&mut self.residents);
        residents.extend(entries.iter().map(|&stop| self.resident(stop)));
        residents
            .retain(|resident| !self.room.is_barred(resident.temp, entry.across()..entry.after()));
        let mut free = self.room.free(self.bank, entry.across());
        if residents.iter().map(|resident| resident.areas).sum::<i32>() > free {
            // Positive floats sort as their bits do.
            residents.sort_by_cached_key(|resident| self.remoteness(resident, entry).to_bits());
            residents.retain(|resident| {
                free -= resident.areas;
                free >= 0
            });
        }
        residents.iter().for_each(|resident| self.claims[resident.stop] = Claim::Reach);
        self.residents = residents;
    }

    /// Gives the temporary of `stop` a register there, unless it is better read from memory.
    fn admit(&mut self, stop: Stop) {
        let data = self.lives.stops[stop];
        let resident = self.resident(stop);
        if let Some(known) = self.residents.iter_mut().find(|known| known.temp == data.name) {
            *known = resident;
            self.claims[stop] = Claim::Reach;
        } else if data.kind.arrives() && self.is_better_folded(&resident, data.moment) {
            self.room.folder[data.moment] = Some(data.name);
        } else {
            self.claims[stop] = if data.kind.arrives() { Claim::Stop } else { Claim::Reach };
            self.residents.push(resident);
        }
    }

    /// Loading it would evict something that is read sooner.
    fn is_better_folded(&self, newcomer: &Resident, moment: Moment) -> bool {
        let is_full = self.taken() >= self.room.free(self.bank, moment.before());
        let remoteness = self.remoteness(newcomer, moment);
        is_full
            && self.room.folder[moment].is_none()
            && self.residents.iter().all(|other| self.remoteness(other, moment) <= remoteness)
            && super::place::fold_price(self.draft, self.lives, newcomer.stop).is_some()
    }

    fn taken(&self) -> i32 {
        self.residents.iter().map(|resident| resident.areas).sum()
    }

    /// Evicts until the residents fit at `point`, or only the moment's own operands are left.
    fn limit(&mut self, moment: Moment, point: Point) {
        while self.taken() > self.room.free(self.bank, point) {
            let is_operand = |resident: &Resident| {
                !self.lives.stops[resident.stop].kind.is_boundary()
                    && self.lives.points(resident.stop).contains(&point)
            };
            let candidates = self.residents.iter().enumerate().filter(|(_, r)| !is_operand(r));
            let ranked = candidates.map(|(index, r)| (index, self.remoteness(r, moment)));
            let Some((index, _)) = ranked.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
            self.residents.remove(index);
        }
    }

    /// The distance to the next read, for each unit that eviction would cost. A store counts half,
    /// since there may be one already.
    fn remoteness(&self, resident: &Resident, now: Moment) -> f32 {
        let elapsed = now.index() - self.lives.stops[resident.stop].moment.index();
        let distance = self.next_uses.after(resident.stop) - elapsed as f32;
        let price = match self.draft.constant(resident.temp) {
            Some(_) => fold::load_price(self.draft, resident.temp),
            None => Overhead::Reload.price() + Overhead::Spill.price() / 2,
        };
        (distance + 1.0) / price as f32
    }

    /// Makes a block end with what its usual successor starts with, so that loads between the two
    /// have room.
    fn conform(&mut self, block: Block) {
        let (problem, lives) = (self.draft.problem, self.lives);
        let edges = problem.blocks[block].successors.iter().map(|&edge| &problem.edges[edge]);
        let Some(usual) = edges.clone().max_by_key(|edge| edge.frequency) else { return };
        let is_back_edge = self.order.rank(usual.to) <= self.order.rank(block);
        if edges.len() > 1 && usual.splittable && !is_back_edge {
            return;
        }
        for &exit in lives.exits(block) {
            if let Some(entry) = lives.find(lives.entries(usual.to), lives.stops[exit].name) {
                self.claims[exit] = match self.claims[entry] {
                    Claim::Nothing => Claim::Nothing,
                    _ => self.claims[exit].max(Claim::Stop),
                };
            }
        }
    }
}
