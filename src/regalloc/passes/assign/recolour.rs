//! Removes moves from a finished colouring, or shifts them to where they run less.
//!
//! The colouring is a set of live segments, each one value's time in one register within a block,
//! and of *links* between segments, which cost a move if their registers differ. A step takes two
//! registers and exchanges them wherever that pays. Segments in the two that overlap form a Kempe
//! chain, which must be exchanged whole, so no step can make the colouring invalid. Which chains to
//! exchange is a minimum cut.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::regalloc::analysis::min_cut::{Choice, Network};
use crate::regalloc::analysis::union_find::UnionFind;
use crate::regalloc::cost::Cost;
use crate::regalloc::problem::{AreaSet, Class, Machine, Reg, RegMask, index};

index!(
    /// One value's time in one register.
    Segment, "segment"
);

pub struct SegmentData {
    pub class: Class,
    pub reg: Reg,
    pub allowed: RegMask,
    /// Two segments conflict if these overlap.
    pub time: Range<u32>,
    pub links: SmallVec<[Link; 2]>,
}

impl SegmentData {
    /// The register that it would have in another area. A tuple has none.
    fn counterpart(&self, machine: &Machine, to: usize) -> Option<Reg> {
        let other = machine.in_other_area(self.class, self.reg, to);
        other.filter(|&reg| machine.is_among(self.class, self.allowed, reg))
    }
}

/// `cost` is paid unless the two ends share a register.
#[derive(Clone, Copy)]
pub struct Link {
    pub partner: Partner,
    pub cost: Cost,
}

#[derive(Clone, Copy)]
pub enum Partner {
    Segment(Segment),
    Fixed(Reg),
}

#[cfg(feature = "ilp")]
impl Partner {
    pub fn segment(self) -> Option<Segment> {
        if let Self::Segment(segment) = self { Some(segment) } else { None }
    }

    pub fn register(self, segments: &Segments) -> Reg {
        match self {
            Self::Segment(segment) => segments[segment].reg,
            Self::Fixed(reg) => reg,
        }
    }
}

/// In the order of their starts.
pub type Segments = PrimaryMap<Segment, SegmentData>;

/// The price of a link that no move can serve.
pub const INFINITE: Cost = 1 << 44;

/// Successive sweeps try different ends of each move, so one that gains nothing is not the last.
const MAX_IDLE_SWEEPS: u32 = 2;

/// How long to go on.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How often each pair of areas may be tried.
    pub sweeps: u32,
    /// How many segments may be looked at in all.
    pub work: usize,
}

#[cfg(any(test, feature = "ilp"))]
impl Limits {
    pub fn sweeps(sweeps: u32) -> Self {
        Self { sweeps, work: usize::MAX }
    }
}

/// Tries pairs of `usable` areas, those with the dearest moves first. Returns what it saved.
pub fn recolour(
    machine: &Machine,
    segments: &mut Segments,
    usable: AreaSet,
    limits: Limits,
) -> Cost {
    let mut search = Search::new(machine, segments);
    let (mut total, mut idle, mut work) = (0, 0, 0);
    for sweep in 0..limits.sweeps {
        let mut gain = 0;
        for pair in search.pairs_with_moves(usable) {
            if work > limits.work {
                return total + gain;
            }
            gain += search.exchange(pair, sweep);
            work += search.members.len();
        }
        total += gain;
        idle = if gain == 0 { idle + 1 } else { 0 };
        if idle == MAX_IDLE_SWEEPS {
            break;
        }
    }
    total
}

struct Search<'a> {
    machine: &'a Machine,
    segments: &'a mut Segments,
    /// What every step reads of each segment and its links, kept close together.
    briefs: PrimaryMap<Segment, Brief>,
    links: Vec<(Segment, Cost)>,
    /// By area: its segments, in order.
    by_area: Vec<Vec<Segment>>,
    network: Network,
    /// These describe the step at hand, first with the segments in either area.
    members: Vec<Segment>,
    /// By chain: whether all its segments are allowed in the other area.
    is_free: Vec<bool>,
    terms: Vec<Term>,
}

/// A segment, or after those a fixed register that some link leads to.
#[derive(Clone)]
struct Brief {
    areas: AreaSet,
    /// Those to which an exchange could take it.
    reach: AreaSet,
    time: Range<u32>,
    links: Range<u32>,
    /// In the step at hand, if it takes part.
    chain: u32,
}

/// That of a fixed register, which is never free.
const FIXED_CHAIN: u32 = 0;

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
    fn new(machine: &'a Machine, segments: &'a mut Segments) -> Self {
        let (mut briefs, mut links) = (PrimaryMap::with_capacity(segments.len()), Vec::new());
        let mut by_area = vec![Vec::new(); machine.areas.units.len()];
        let (mut reaches, mut fixed) = (FxHashMap::default(), IndexSet::with_hasher(FxBuildHasher));
        for (segment, data) in segments.iter() {
            let (areas, first) = (machine.areas.of_register[data.reg], links.len() as u32);
            areas.iter().for_each(|area| by_area[area].push(segment));
            links.extend(data.links.iter().map(|&Link { partner, cost }| match partner {
                Partner::Segment(other) => (other, cost),
                Partner::Fixed(reg) => {
                    (Segment::new(segments.len() + fixed.insert_full(reg).0), cost)
                }
            }));
            let reach = *reaches.entry((data.class, data.reg, data.allowed)).or_insert_with(|| {
                let bank = machine.areas.banks[machine.areas.of_class[data.class].bank];
                bank.iter().filter(|&area| data.counterpart(machine, area).is_some()).collect()
            });
            let (time, links) = (data.time.clone(), first..links.len() as u32);
            briefs.push(Brief { areas, reach, time, links, chain: FIXED_CHAIN });
        }
        for reg in fixed {
            let (areas, reach) = (machine.areas.of_register[reg], AreaSet::EMPTY);
            briefs.push(Brief { areas, reach, time: 0..0, links: 0..0, chain: FIXED_CHAIN });
        }
        let (network, members, is_free, terms) = Default::default();
        Self { machine, segments, briefs, links, by_area, network, members, is_free, terms }
    }

    /// Each pair of `usable` areas in one bank that has moves between them, dearest first. An
    /// exchange can save no others.
    fn pairs_with_moves(&self, usable: AreaSet) -> Vec<[usize; 2]> {
        let areas = &self.machine.areas;
        let mut costs: BTreeMap<[usize; 2], Cost> = BTreeMap::new();
        for (segment, own) in &self.briefs {
            for &(other, cost) in &self.links[own.links.start as usize..own.links.end as usize] {
                let theirs = self.briefs[other].areas;
                // A link between segments is listed at both ends.
                if own.areas.overlaps(theirs) || other < segment {
                    continue;
                }
                let bank = areas.banks[areas.of_class[self.segments[segment].class].bank];
                for a in (own.areas & usable).iter() {
                    for b in (theirs & usable & bank).iter() {
                        *costs.entry([a.min(b), a.max(b)]).or_default() += cost;
                    }
                }
            }
        }
        let mut pairs = Vec::from_iter(costs);
        pairs.sort_by_key(|&(_, cost)| Reverse(cost));
        pairs.into_iter().map(|(pair, _)| pair).collect()
    }

    /// Returns what it saved.
    fn exchange(&mut self, pair @ [a, b]: [usize; 2], sweep: u32) -> Cost {
        let both = AreaSet::only(a) | AreaSet::only(b);
        self.find_chains(pair, both);
        if !self.find_terms(both) {
            return 0;
        }
        let (is_exchanged, gain) = self.decide(sweep);
        if !is_exchanged.contains(&true) {
            return 0;
        }
        pair.iter().for_each(|&area| self.by_area[area].clear());
        for &segment in &self.members {
            let brief = &mut self.briefs[segment];
            if is_exchanged[brief.chain as usize] {
                brief.areas = both - brief.areas;
                let (data, to) = (&mut self.segments[segment], brief.areas.iter().next());
                let reg = to.and_then(|to| data.counterpart(self.machine, to));
                data.reg = reg.expect("only a free chain is exchanged");
            }
            (brief.areas & both).iter().for_each(|area| self.by_area[area].push(segment));
        }
        gain
    }

    fn find_chains(&mut self, [a, b]: [usize; 2], both: AreaSet) {
        self.members.clear();
        self.members.extend(self.by_area[a].iter().merge(&self.by_area[b]).dedup());
        self.is_free.clear();
        self.is_free.push(false);
        let mut end = 0;
        for &segment in &self.members {
            let brief = &mut self.briefs[segment];
            if brief.time.start >= end {
                self.is_free.push(true);
            }
            end = end.max(brief.time.end);
            let chain = self.is_free.len() - 1;
            brief.chain = chain as u32;
            self.is_free[chain] &= brief.reach.overlaps(both - brief.areas);
        }
    }

    /// Returns whether any exchange would save a move.
    fn find_terms(&mut self, both: AreaSet) -> bool {
        self.terms.clear();
        let mut may_gain = false;
        for own in self.members.iter().map(|&segment| &self.briefs[segment]) {
            let chain = own.chain;
            if !self.is_free[chain as usize] {
                continue;
            }
            for &(other, cost) in &self.links[own.links.start as usize..own.links.end as usize] {
                let Brief { areas: theirs, chain: other, .. } = self.briefs[other];
                if !theirs.overlaps(both) {
                    continue;
                }
                let is_met = own.areas.overlaps(theirs);
                self.terms.push(match self.is_free[other as usize] {
                    // A link is listed at both ends.
                    true if other <= chain => continue,
                    true if is_met => Term::Joined([chain, other], cost),
                    true => Term::Parted([chain, other], cost),
                    false => Term::Alone(chain, if is_met { cost as i64 } else { -(cost as i64) }),
                });
                may_gain |= !is_met;
            }
        }
        may_gain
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::Builder;

    /// Two overlapping segments in `r0` and `r1`. The first would gain 3 in `r1`, and the second
    /// would lose `loss` in `r0`, if it is `allowed` there. Returns the first's register.
    fn first_register(loss: Cost, allowed: RegMask) -> String {
        let f = Builder::new(2);
        let (machine, class) = (&*f.problem.machine, f.class("wide"));
        let segment = |name, allowed, cost| {
            let links = [Link { partner: Partner::Fixed(f.reg("r1")), cost }].into_iter().collect();
            SegmentData { class, reg: f.reg(name), allowed, time: 0..2, links }
        };
        let mut segments = Segments::from_iter([
            segment("r0", machine.all(class), 3),
            segment("r1", allowed, loss),
        ]);
        recolour(machine, &mut segments, machine.areas.banks[0], Limits::sweeps(1));
        let [first, second] = [0, 1].map(|index| segments[Segment::from_u32(index)].reg);
        assert_ne!(first, second);
        f.problem.reg_name(first)
    }

    #[test]
    fn overlapping_segments_trade_registers_only_if_that_pays_overall() {
        assert_eq!(first_register(2, RegMask::first_n(2)), "$r1");
        assert_eq!(first_register(4, RegMask::first_n(2)), "$r0");
    }

    #[test]
    fn a_segment_that_cannot_move_holds_its_whole_chain() {
        assert_eq!(first_register(0, RegMask::only(1)), "$r0");
    }
}
