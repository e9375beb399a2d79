//! Takes stores out of the windows between exclusive loads and their stores.
//!
//! Any store there may end the reservation, and the loop that retries would then never end. So for
//! the length of a window, a free register stands in for each slot that it stores to.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use crate::regalloc::analysis::fixed_liveness::FixedLiveness;
use crate::regalloc::analysis::registers::{self, LiveUnits};
use crate::regalloc::passes::{AllocResult, OutOfRegisters};
use crate::regalloc::problem::{
    Allocation, Class, Inst, Problem, Reg, Site, SiteMap, Slot, Step, UnitSet,
};

/// The place before the step with this index, or the end of the site.
#[derive(Clone, Copy)]
struct Point {
    site: Site,
    index: usize,
}

/// The points that one or more exclusive loads cover together.
#[derive(Default)]
struct Window {
    runs: Vec<(Site, RangeInclusive<usize>)>,
    entries: Vec<Point>,
    exits: Vec<Point>,
}

pub fn defer_stores(
    problem: &Problem,
    allocation: &mut Allocation,
    fixed: &FixedLiveness,
) -> AllocResult<()> {
    let stores = exclusive_stores(problem, allocation);
    if stores.is_empty() {
        return Ok(());
    }
    let live = LiveUnits::of(problem, allocation);
    let mut insertions: SiteMap<Vec<(usize, Step)>> = SiteMap::default();
    for store in stores {
        if !matches!(allocation[store.site][store.index], Step::Spill { .. }) {
            continue;
        }
        let window = Window::around(problem, allocation, store);
        let failure = OutOfRegisters(window.first_inst(allocation));
        let takes_code = |point: &Point| match point.site {
            Site::Edge(edge) => problem.edges[edge].splittable,
            Site::Block(_) => true,
        };
        if !window.entries.iter().chain(&window.exits).all(takes_code) {
            return Err(failure);
        }
        let mut busy = window.busy_units(problem, allocation, &live, fixed);
        for (class, slot) in window.stored_slots(allocation) {
            let mut members = problem.machine.classes[class].order.iter().copied();
            let free = members.find(|&reg| !problem.machine.units(reg).overlaps(busy));
            let reg = free.ok_or(failure)?;
            busy |= problem.machine.units(reg);
            window.substitute(allocation, slot, reg);
            for &Point { site, index } in &window.entries {
                insertions[site].push((index, Step::Reload { class, to: reg, from: slot }));
            }
            for &Point { site, index } in &window.exits {
                insertions[site].push((index, Step::Spill { class, to: slot, from: reg }));
            }
        }
    }
    for site in problem.sites() {
        // Where one window ends and the next begins, the stores come first.
        insertions[site].sort_by_key(|(index, step)| (*index, matches!(step, Step::Reload { .. })));
        for (index, step) in insertions[site].drain(..).rev() {
            allocation[site].insert(index, step);
        }
    }
    Ok(())
}

fn exclusive_stores(problem: &Problem, allocation: &Allocation) -> Vec<Point> {
    if !problem.insts.values().any(|data| data.exclusive) {
        return Vec::new();
    }
    let points = allocation.sites().into_iter().flat_map(|site| {
        let steps = allocation[site].iter().enumerate();
        steps
            .filter(|(_, step)| matches!(step, Step::Spill { .. }))
            .map(move |(index, _)| Point { site, index })
    });
    points.filter(|&point| is_exclusive(problem, allocation, point)).collect()
}

fn is_exclusive(problem: &Problem, allocation: &Allocation, Point { site, index }: Point) -> bool {
    let next = allocation[site][index..].iter().find_map(Step::inst);
    next.map_or_else(|| problem.ends_exclusive(site), |inst| problem.insts[inst].exclusive)
}

impl Window {
    fn around(problem: &Problem, allocation: &Allocation, point: Point) -> Self {
        let (mut this, mut seen) = (Self::default(), FxHashSet::default());
        let mut pending = vec![point];
        while let Some(Point { site, index }) = pending.pop() {
            let at = |index| Point { site, index };
            let is_inside = |&index: &usize| is_exclusive(problem, allocation, at(index));
            let length = allocation[site].len();
            let first = (0..=index).rev().take_while(is_inside).last().unwrap_or(index);
            let last = (index..=length).take_while(is_inside).last().unwrap_or(index);
            if !seen.insert((site, first)) {
                continue;
            }
            this.runs.push((site, first..=last));
            let start_of = |site| Point { site, index: 0 };
            let end_of = |site| Point { site, index: allocation[site].len() };
            let (before, after): (Vec<Point>, Vec<Point>) = match site {
                Site::Edge(edge) => {
                    let data = &problem.edges[edge];
                    (vec![end_of(Site::Block(data.from))], vec![start_of(Site::Block(data.to))])
                }
                Site::Block(block) => {
                    let data = &problem.blocks[block];
                    let before = data.predecessors.iter().map(|&edge| end_of(Site::Edge(edge)));
                    let after = data.successors.iter().map(|&edge| start_of(Site::Edge(edge)));
                    (before.collect(), after.collect())
                }
            };
            // Otherwise the run begins with the load, or ends with the store.
            let mut before = if first == 0 { before } else { vec![at(first - 1)] };
            let load = first.checked_sub(1).and_then(|index| allocation[site][index].inst());
            if load.is_some_and(|load| {
                problem.insts[load].clobbers.is_some() || problem.insts[load].in_block_prologue
            }) {
                // No register can be filled before such a load.
                before.clear();
                this.entries.push(at(first));
            }
            let after = if last == length { after } else { vec![at(last + 1)] };
            for (neighbours, borders) in [(before, &mut this.entries), (after, &mut this.exits)] {
                for point in neighbours {
                    let is_inside = is_exclusive(problem, allocation, point);
                    if is_inside { pending.push(point) } else { borders.push(point) }
                }
            }
        }
        this
    }

    /// With the loads and stores that bound it.
    fn steps<'a>(&self, allocation: &'a Allocation) -> impl Iterator<Item = &'a Step> {
        self.runs.iter().flat_map(|(site, run)| {
            allocation[*site].iter().take(run.end() + 1).skip(run.start().saturating_sub(1))
        })
    }

    fn first_inst(&self, allocation: &Allocation) -> Option<Inst> {
        self.steps(allocation).find_map(Step::inst)
    }

    fn stored_slots(&self, allocation: &Allocation) -> Vec<(Class, Slot)> {
        let stored = self.steps(allocation).filter_map(|step| match *step {
            Step::Spill { class, to, .. } => Some((class, to)),
            _ => None,
        });
        let mut slots: Vec<_> = stored.collect();
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Those that the window names, or that are live through it.
    fn busy_units(
        &self,
        problem: &Problem,
        allocation: &Allocation,
        live: &LiveUnits,
        fixed: &FixedLiveness,
    ) -> UnitSet {
        let machine = &*problem.machine;
        let mut busy = UnitSet::EMPTY;
        for step in self.steps(allocation) {
            busy |= step.named_units(problem);
            if let Some(inst) = step.inst() {
                busy |= problem.insts[inst].fixed_units(machine, |_| true);
            }
        }
        for &Point { site, index } in &self.exits {
            let mut fixed_live = fixed.live_out(site) | fixed.withheld(site.block(problem));
            busy |= match site {
                Site::Edge(edge) => live.along(edge),
                Site::Block(block) => {
                    let later = allocation[site][index..].iter().rev();
                    later.fold(live.at_exit(block), |after, step| {
                        fixed.step_back(step, &mut fixed_live);
                        let (reads, writes) = registers::units(problem, step);
                        (after - writes) | reads
                    })
                }
            };
            busy |= fixed_live;
        }
        busy
    }

    fn substitute(&self, allocation: &mut Allocation, slot: Slot, reg: Reg) {
        for (site, run) in &self.runs {
            for step in &mut allocation[*site][*run.start()..*run.end()] {
                match *step {
                    Step::Spill { class, to, from } if to == slot => {
                        *step = Step::Move { class, to: reg, from }
                    }
                    Step::Reload { class, to, from } if from == slot => {
                        *step = Step::Move { class, to, from: reg }
                    }
                    _ => {}
                }
            }
        }
    }
}
