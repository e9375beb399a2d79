//! Removes moves from a finished colouring, or shifts them to where they run less.
//!
//! The colouring is a set of *stays*, each one value's time in one register within a block, and of
//! *links* between stays, which cost a move if their registers differ. A step takes two registers
//! and exchanges them wherever that pays. Stays in the two that overlap form a *chain*, which must
//! be exchanged whole, so no step can make the colouring invalid. Which chains to exchange is a
//! minimum cut.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{AreaSet, Class, Machine, Reg, RegMask, index};

index!(
    /// One value's time in one register.
    Stay, "stay"
);

pub struct StayData {
    pub class: Class,
    pub reg: Reg,
    pub allowed: RegMask,
    /// Two stays conflict if these overlap.
    pub time: Range<u32>,
    pub links: SmallVec<[Link; 2]>,
}

/// `cost` is paid unless the two ends share a register.
#[derive(Clone, Copy)]
pub struct Link {
    pub partner: Partner,
    pub cost: Cost,
}

#[derive(Clone, Copy)]
pub enum Partner {
    Stay(Stay),
    Fixed(Reg),
}

/// In the order of their starts.
pub type Stays = PrimaryMap<Stay, StayData>;

/// The price of a link that no move can serve.
pub const RIGID: Cost = 1 << 44;

/// Successive sweeps try different ends of each move, so one that gains nothing is not the last.
const MAX_IDLE_SWEEPS: u32 = 2;

/// Tries each pair of `usable` areas up to `sweeps` times.
pub fn recolour(machine: &Machine, stays: &mut Stays, usable: AreaSet, sweeps: u32) {
    let mut search = Search::new(machine, stays);
    let mut idle = 0;
    for sweep in 0..sweeps {
        let mut gain = 0;
        for bank in machine.areas.banks.iter().map(|&bank| bank & usable) {
            let troubled = search.troubled(bank);
            for (a, b) in bank.iter().flat_map(|a| bank.iter().map(move |b| (a, b))) {
                if a < b && troubled.overlaps(AreaSet::only(a) | AreaSet::only(b)) {
                    gain += search.exchange([a, b], sweep);
                }
            }
        }
        idle = if gain == 0 { idle + 1 } else { 0 };
        if idle == MAX_IDLE_SWEEPS {
            break;
        }
    }
}

struct Search<'a> {
    machine: &'a Machine,
    stays: &'a mut Stays,
    /// By area: its stays, in order.
    tenants: Vec<Vec<Stay>>,
    network: Network,
    /// These describe the step at hand: the stays in either area, and the chain of each.
    members: Vec<Stay>,
    chain_of: SecondaryMap<Stay, u32>,
    /// By chain: whether all its stays are allowed in the other area.
    is_free: Vec<bool>,
    terms: Vec<Term>,
}

/// How one link's cost depends on which chains are exchanged.
#[derive(Clone, Copy)]
enum Term {
    /// The cost changes by this much if the chain is.
    Alone(u32, i64),
    /// It is paid if only one of them is.
    Joined([u32; 2], Cost),
    /// It is saved if only one of them is.
    Parted([u32; 2], Cost),
}

impl<'a> Search<'a> {
    fn new(machine: &'a Machine, stays: &'a mut Stays) -> Self {
        let mut tenants = vec![Vec::new(); machine.areas.units.len()];
        for (stay, data) in stays.iter() {
            machine.areas.of_register[data.reg].iter().for_each(|area| tenants[area].push(stay));
        }
        Self {
            machine,
            chain_of: SecondaryMap::with_capacity(stays.len()),
            stays,
            tenants,
            network: Network::default(),
            members: Vec::new(),
            is_free: Vec::new(),
            terms: Vec::new(),
        }
    }

    fn areas(&self, partner: Partner) -> AreaSet {
        self.machine.areas.of_register[match partner {
            Partner::Stay(stay) => self.stays[stay].reg,
            Partner::Fixed(reg) => reg,
        }]
    }

    /// The areas of `bank` at either end of a move.
    fn troubled(&self, bank: AreaSet) -> AreaSet {
        let mut troubled = AreaSet::EMPTY;
        for &stay in bank.iter().flat_map(|area| &self.tenants[area]) {
            let own = self.areas(Partner::Stay(stay));
            for other in self.stays[stay].links.iter().map(|link| self.areas(link.partner)) {
                if !own.overlaps(other) {
                    troubled |= own | other;
                }
            }
        }
        troubled
    }

    /// Returns what it saved.
    fn exchange(&mut self, pair: [usize; 2], sweep: u32) -> Cost {
        self.find_chains(pair);
        self.find_terms(pair);
        let (is_exchanged, gain) = self.decide(sweep);
        if !is_exchanged.contains(&true) {
            return 0;
        }
        pair.iter().for_each(|&area| self.tenants[area].clear());
        for &stay in &self.members {
            if is_exchanged[self.chain_of[stay] as usize] {
                let reg = self.counterpart(stay, pair);
                self.stays[stay].reg = reg.expect("only a free chain is exchanged");
            }
            let own = self.areas(Partner::Stay(stay));
            for area in pair.into_iter().filter(|&area| own.overlaps(AreaSet::only(area))) {
                self.tenants[area].push(stay);
            }
        }
        gain
    }

    /// The register that `stay` would have in the other area. A tuple has none.
    fn counterpart(&self, stay: Stay, [a, b]: [usize; 2]) -> Option<Reg> {
        let (machine, StayData { class, reg, allowed, .. }) = (self.machine, &self.stays[stay]);
        let (from, to) = match machine.areas.of_register[*reg] {
            own if own == AreaSet::only(a) => (a, b),
            own if own == AreaSet::only(b) => (b, a),
            _ => return None,
        };
        // A high byte stays a high byte, so that two halves of an area remain apart.
        let mut places =
            machine.in_area(*class, from).iter().zip(machine.in_area(*class, to).iter());
        let (_, position) = places.find(|&(own, _)| machine.member(*class, own) == *reg)?;
        allowed.contains(position).then(|| machine.member(*class, position))
    }

    fn find_chains(&mut self, pair: [usize; 2]) {
        self.members.clear();
        pair.iter().for_each(|&area| self.members.extend(&self.tenants[area]));
        // Two sorted runs, which a stable sort merges.
        self.members.sort();
        self.members.dedup();
        self.is_free.clear();
        let mut end = 0;
        for &stay in &self.members {
            let time = &self.stays[stay].time;
            if time.start >= end {
                self.is_free.push(true);
            }
            end = end.max(time.end);
            let chain = self.is_free.len() - 1;
            self.chain_of[stay] = chain as u32;
            self.is_free[chain] = self.is_free[chain] && self.counterpart(stay, pair).is_some();
        }
    }

    fn find_terms(&mut self, [a, b]: [usize; 2]) {
        let both = AreaSet::only(a) | AreaSet::only(b);
        self.terms.clear();
        for &stay in &self.members {
            let (chain, own) = (self.chain_of[stay], self.areas(Partner::Stay(stay)));
            if !self.is_free[chain as usize] {
                continue;
            }
            for &Link { partner, cost } in &self.stays[stay].links {
                let theirs = self.areas(partner);
                if !theirs.overlaps(both) {
                    continue;
                }
                let other = match partner {
                    Partner::Stay(other) => Some(self.chain_of[other]),
                    Partner::Fixed(_) => None,
                };
                let is_met = own.overlaps(theirs);
                self.terms.push(match other.filter(|&other| self.is_free[other as usize]) {
                    // A link is listed at both ends.
                    Some(other) if other <= chain => continue,
                    Some(other) if is_met => Term::Joined([chain, other], cost),
                    Some(other) => Term::Parted([chain, other], cost),
                    None => Term::Alone(chain, if is_met { cost as i64 } else { -(cost as i64) }),
                });
            }
        }
    }

    /// By chain, whether to exchange it; and what that saves.
    fn decide(&mut self, sweep: u32) -> (Vec<bool>, Cost) {
        let count = self.is_free.len();
        // A cut cannot reward two choices for differing. It can reward one and fine the other,
        // which never understates the cost.
        let mut bias = vec![0i64; count];
        let mut clusters = UnionFind::new(count);
        for (index, &term) in self.terms.iter().enumerate() {
            match term {
                Term::Alone(chain, change) => bias[chain as usize] += change,
                Term::Joined([a, b], _) => clusters.unite(a as usize, b as usize),
                Term::Parted(ends, cost) => {
                    let rewarded =
                        (sweep as usize + (index & sweep as usize >> 1).count_ones() as usize) % 2;
                    bias[ends[rewarded] as usize] -= cost as i64;
                    bias[ends[1 - rewarded] as usize] += cost as i64;
                }
            }
        }
        let cluster_of: Vec<usize> = (0..count).map(|chain| clusters.find(chain)).collect();
        let (mut may_gain, mut may_lose) = (vec![false; count], vec![false; count]);
        for (&cluster, &bias) in cluster_of.iter().zip(&bias) {
            may_gain[cluster] |= bias < 0;
            may_lose[cluster] |= bias > 0;
        }

        self.network.clear();
        let mut choices: Vec<Choice> = Vec::with_capacity(count);
        for (chain, &cluster) in cluster_of.iter().enumerate() {
            choices.push(match (may_gain[cluster], may_lose[cluster]) {
                _ if !self.is_free[chain] => Choice::NO,
                (true, true) => self.network.choice(),
                (true, false) => Choice::YES,
                (false, _) => Choice::NO,
            });
            match (choices[chain], bias[chain]) {
                (choice, gain @ ..0) => {
                    self.network.charge(Choice::YES, choice, gain.unsigned_abs())
                }
                (choice, loss) => self.network.charge(choice, Choice::NO, loss.unsigned_abs()),
            }
        }
        for &term in &self.terms {
            if let Term::Joined(ends, cost) = term {
                let [a, b] = ends.map(|chain| choices[chain as usize]);
                self.network.charge(a, b, cost);
                self.network.charge(b, a, cost);
            }
        }
        self.network.solve();
        let is_exchanged: Vec<bool> = choices.iter().map(|&c| self.network.is_taken(c)).collect();
        // A cut that ran out of time may be worse than none.
        match Cost::try_from(-self.change(&is_exchanged)) {
            Ok(gain) => (is_exchanged, gain),
            Err(_) => (Vec::new(), 0),
        }
    }

    fn change(&self, is_exchanged: &[bool]) -> i64 {
        let is = |chain: u32| is_exchanged[chain as usize];
        let change = |&term: &Term| match term {
            Term::Alone(chain, change) if is(chain) => change,
            Term::Joined([a, b], cost) if is(a) != is(b) => cost as i64,
            Term::Parted([a, b], cost) if is(a) != is(b) => -(cost as i64),
            _ => 0,
        };
        self.terms.iter().map(change).sum()
    }
}
