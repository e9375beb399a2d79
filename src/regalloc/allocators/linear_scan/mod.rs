//! Poletto and Sarkar's linear scan.
//!
//! Each temporary is one [interval](intervals) over the blocks laid end to end, holes and all. One
//! pass takes them by their starts. If no register is free, whichever ends last is spilled for its
//! whole life.
//!
//! The paper sets registers aside for spill code. Here that code gets intervals of its own, which
//! cannot be spilled, and the pass is made again with them.

mod intervals;

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::regalloc::analysis::dominators::BlockOrder;
use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::cost::Cost;
use crate::regalloc::passes::assign::graph::{Colours, Findings, Graph, coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::spill::spill_everywhere;
use crate::regalloc::passes::{AllocResult, OutOfRegisters, PassOptions, VCode};
use crate::regalloc::problem::{Machine, Reg, RegMask, Temp};
use intervals::Interval;

pub fn assign(mut vcode: VCode, _: &PassOptions, dump: &mut Dump) -> AllocResult {
    let order = BlockOrder::of(vcode.problem);
    let mut liveness = Liveness::of_registers(vcode.problem, &vcode.code);
    // Only for what each temporary may have and would like: it has no edges.
    let mut graph = Graph::with(&vcode, &liveness, Findings::empty());
    loop {
        let intervals = intervals::of(&vcode, &order, &liveness);
        let mut allowed = graph.nodes.values().map(|node| node.allowed).collect();
        let Scan { colours, spills, .. } = loop {
            let mut scan = Scan::new(&vcode.problem.machine, &graph, &mut allowed);
            for &interval in &intervals {
                let failure = || OutOfRegisters(vcode.first_inst(interval.temp));
                scan.admit(interval).ok_or_else(failure)?;
            }
            if !scan.must_repeat || !scan.spills.is_empty() {
                break scan;
            }
        };
        if spills.is_empty() {
            return Ok(coloured(&vcode, &graph, &colours));
        }
        let changed = spill_everywhere(&mut vcode, &spills);
        let is_kept = |temp: Temp| colours[temp].is_some();
        liveness.retain(is_kept);
        graph.affinities.retain(|copy| copy.ends.into_iter().all(is_kept));
        graph.visit(&vcode, &liveness, Findings::empty(), &changed);
        dump.add("spilled.txt", || vcode.listing());
    }
}

struct Scan<'a> {
    machine: &'a Machine,
    graph: &'a Graph,
    allowed: &'a mut PrimaryMap<Temp, RegMask>,
    active: Vec<(Interval, Reg)>,
    colours: Colours,
    spills: Vec<Vec<Temp>>,
    /// The other end of each temporary's most frequent copy.
    partners: SecondaryMap<Temp, Option<(Cost, Temp)>>,
    /// Spill code has taken the only registers that other spill code can use, and now may not.
    must_repeat: bool,
}

impl<'a> Scan<'a> {
    fn new(
        machine: &'a Machine,
        graph: &'a Graph,
        allowed: &'a mut PrimaryMap<Temp, RegMask>,
    ) -> Self {
        let mut partners: SecondaryMap<Temp, Option<(Cost, Temp)>> = SecondaryMap::new();
        for affinity in &graph.affinities {
            let [to, from] = affinity.ends;
            partners[to] = partners[to].max(Some((affinity.saving, from)));
        }
        let (active, colours, spills) = Default::default();
        Self { machine, graph, allowed, active, colours, spills, partners, must_repeat: false }
    }

    /// Returns `None` if `new` can have neither a register nor a slot.
    fn admit(&mut self, new: Interval) -> Option<()> {
        self.active.retain(|(old, _)| old.end > new.start);
        let node = &self.graph.nodes[new.temp];
        let (machine, class, allowed) = (self.machine, node.class, self.allowed[new.temp]);
        let taken = self.active.iter().map(|&(_, reg)| machine.aliases(class, reg));
        let free = taken.fold(allowed, |free, taken| free - taken);
        let free = if new.is_empty() { allowed } else { free };
        let reg = match self.choose(new.temp, free) {
            Some(position) => machine.member(class, position),
            None => match self.last_to_end(new) {
                Some(reg) => reg,
                None if node.is_spillable() => {
                    self.spills.push(vec![new.temp]);
                    return Some(());
                }
                None => self.claim(new)?,
            },
        };
        if free.is_empty() {
            for (old, _) in self.active.extract_if(.., |(_, held)| machine.alias(*held, reg)) {
                if self.graph.nodes[old.temp].is_spillable() {
                    self.colours[old.temp] = None;
                    self.spills.push(vec![old.temp]);
                }
            }
        }
        self.colours[new.temp] = Some(reg);
        self.active.push((new, reg));
        Some(())
    }

    /// A free register that makes a copy vanish, or else the first.
    fn choose(&self, temp: Temp, free: RegMask) -> Option<usize> {
        let node = &self.graph.nodes[temp];
        let partner =
            self.partners[temp].and_then(|(gain, from)| Some((self.colours[from]?, gain)));
        let hints = node.preferences.iter().copied().chain(partner);
        let possible = hints.filter_map(|(reg, gain)| {
            Some((gain, (self.machine.aliases(node.class, reg) & free).iter().next()?))
        });
        possible.max().map(|(_, position)| position).or(free.iter().next())
    }

    /// The register whose holders end last, if they can be spilled and `new` should not be instead.
    fn last_to_end(&self, new: Interval) -> Option<Reg> {
        let own_end = if self.graph.nodes[new.temp].is_spillable() { new.end } else { 0 };
        let end = |old: Interval| self.graph.nodes[old.temp].is_spillable().then_some(old.end);
        let ends =
            self.choices(new).filter_map(|reg| Some((self.holders(reg).map(end).min()??, reg)));
        ends.filter(|&(end, _)| end > own_end)
            .min_by_key(|&(end, _)| Reverse(end))
            .map(|(_, reg)| reg)
    }

    /// Takes a register from unspillable holders that have other choices, for the next pass.
    fn claim(&mut self, new: Interval) -> Option<Reg> {
        let left = |old: Interval, reg| {
            self.allowed[old.temp] - self.machine.aliases(self.graph.nodes[old.temp].class, reg)
        };
        let is_unspillable = |old: &Interval| !self.graph.nodes[old.temp].is_spillable();
        let choices_left =
            |reg| self.holders(reg).filter(is_unspillable).map(|old| left(old, reg).len()).min();
        let reg = self.choices(new).max_by_key(|&reg| choices_left(reg));
        let reg = reg.filter(|&reg| choices_left(reg) > Some(0))?;
        let holders = self.holders(reg).filter(is_unspillable);
        for (temp, allowed) in Vec::from_iter(holders.map(|old| (old.temp, left(old, reg)))) {
            self.allowed[temp] = allowed;
        }
        self.must_repeat = true;
        Some(reg)
    }

    fn choices(&self, interval: Interval) -> impl Iterator<Item = Reg> {
        let class = self.graph.nodes[interval.temp].class;
        self.machine.members(class, self.allowed[interval.temp])
    }

    fn holders(&self, reg: Reg) -> impl Iterator<Item = Interval> {
        let holding = self.active.iter().filter(move |(_, held)| self.machine.alias(*held, reg));
        holding.map(|(old, _)| *old)
    }
}
