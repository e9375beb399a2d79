//! Takes temporaries out of registers for their whole lives.
//!
//! Each mention becomes a memory operand where the instruction has one, and otherwise a short
//! temporary that is loaded just before the instruction or stored just after it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::fold;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::{Draft, Temp};
use crate::regalloc::problem::{InstKind, Location, Problem, Site, Step};

/// Spills each group. The members of a group are never live together with different values, and
/// share a slot so that moves between them vanish. Returns the sites that have changed.
pub fn spill_everywhere(draft: &mut Draft, groups: &[Vec<Temp>]) -> Vec<Site> {
    let mut homes = SecondaryMap::new();
    for group in groups {
        let mut slot = None;
        for &temp in group {
            let class = draft.class(temp);
            homes[temp] = draft.known_home(temp).or_else(|| {
                let slot = slot.get_or_insert_with(|| draft.code.add_slot(draft.problem, class));
                Some(Location::Slot(*slot))
            });
        }
    }
    let mut sites = draft.code.sites();
    let is_touched = |step: &Step<Temp>| step.names_register(draft.problem, |t| homes[t].is_some());
    sites.retain(|&site| draft.code[site].iter().any(is_touched));
    for &site in &sites {
        let steps = std::mem::take(&mut draft.code[site]);
        let mut rewriter = Rewriter { draft, homes: &homes, out: Vec::with_capacity(steps.len()) };
        let problem = rewriter.draft.problem;
        for run in steps.chunk_by(|first, second| first.is_joined_to(second, problem)) {
            rewriter.run(run);
        }
        draft.code[site] = rewriter.out;
    }
    sites
}

/// Reports, for each temporary that `step` names, what spilling it would add each time it runs.
pub fn spill_prices(draft: &Draft, step: &Step<Temp>, mut report: impl FnMut(Temp, Cost)) {
    for Mention { temp, reads, writes } in mentions(draft.problem, std::slice::from_ref(step)) {
        let home = draft.known_home(temp);
        // A load from its own home, or a store to it, would vanish.
        if let Some((_, to, from)) = step.as_transfer(draft.problem)
            && [Some(to), Some(from)].contains(&home)
        {
            continue;
        }
        let store = if draft.constant(temp).is_some() { 0 } else { Overhead::Spill.price() };
        let apart = fold::load_price(draft, temp) * u64::from(reads) + store * u64::from(writes);
        let folded = fold::price(draft, step, temp).filter(|_| step.inst().is_some());
        report(temp, folded.unwrap_or(apart).min(apart));
    }
}

struct Mention {
    temp: Temp,
    /// Whether the value from before the steps is read.
    reads: bool,
    writes: bool,
}

/// Each temporary that `steps` name, once.
fn mentions(problem: &Problem, steps: &[Step<Temp>]) -> SmallVec<[Mention; 4]> {
    let mut all: SmallVec<[Mention; 4]> = SmallVec::new();
    for step in steps {
        let written: SmallVec<[Temp; 4]> =
            all.iter().filter(|m| m.writes).map(|m| m.temp).collect();
        step.for_each_location(problem, |location, access| {
            let Location::Register(temp) = location else { return };
            let (reads, writes) = (access.reads() && !written.contains(&temp), access.writes());
            match all.iter_mut().find(|known| known.temp == temp) {
                Some(known) => {
                    (known.reads, known.writes) = (known.reads | reads, known.writes | writes)
                }
                None => all.push(Mention { temp, reads, writes }),
            }
        });
    }
    all
}

struct Rewriter<'a, 'p> {
    draft: &'a mut Draft<'p>,
    homes: &'a SecondaryMap<Temp, Option<Location<Temp>>>,
    out: Vec<Step<Temp>>,
}

impl Rewriter<'_, '_> {
    /// Rewrites steps that must stay together.
    fn run(&mut self, run: &[Step<Temp>]) {
        let problem = self.draft.problem;
        let mut mentions = mentions(problem, run);
        mentions.retain(|mention| self.homes[mention.temp].is_some());
        let Some(&Mention { temp: first_spilled, .. }) = mentions.first() else {
            return self.out.extend_from_slice(run);
        };
        let mut run: SmallVec<[Step<Temp>; 2]> = run.iter().cloned().collect();
        match &mut run[..] {
            [Step::Inst { inst, .. }]
                if matches!(problem.insts[*inst].kind, InstKind::Constant(_))
                    && self.draft.constant(first_spilled).is_some() =>
            {
                return;
            }
            [step @ Step::Inst { .. }] => {
                let folded = mentions.iter().position(|&Mention { temp, .. }| {
                    fold::apply(problem, step, temp, self.home(Location::Register(temp)))
                });
                folded.map(|index| mentions.remove(index));
            }
            [step] => {
                if let Some((class, to, from)) = step.as_transfer(problem) {
                    let (to, from) = (self.home(to), self.home(from));
                    if to == from || matches!(to, Location::Constant(_)) {
                        return;
                    }
                    if let Some(direct) = Step::transfer(class, to, from) {
                        return self.out.push(direct);
                    }
                    let ferry = Location::Register(self.draft.short_temp(first_spilled));
                    self.out.extend(Step::transfer(class, ferry, from));
                    return self.out.extend(Step::transfer(class, to, ferry));
                }
            }
            _ => {}
        }

        let mut stores: SmallVec<[Step<Temp>; 2]> = SmallVec::new();
        for Mention { temp, reads, writes } in mentions {
            let (class, home) = (self.draft.class(temp), self.home(Location::Register(temp)));
            let short = self.draft.short_temp(temp);
            let register = Location::Register(short);
            self.out.extend(Step::transfer(class, register, home).filter(|_| reads));
            stores.extend(Step::transfer(class, home, register).filter(|_| writes));
            for step in &mut run {
                *step = step.map_registers(|other| if other == temp { short } else { other });
            }
        }
        self.out.extend(run.into_iter().chain(stores));
    }

    fn home(&self, location: Location<Temp>) -> Location<Temp> {
        location.register().and_then(|temp| self.homes[temp]).unwrap_or(location)
    }
}
