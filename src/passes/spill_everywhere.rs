//! Takes temporaries out of registers for their whole lives.
//!
//! Each mention becomes a memory operand where the instruction has one, and otherwise a short
//! temporary that is loaded just before the instruction or stored just after it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::draft::{Draft, Temp, TempData};
use crate::cost::{self, Cost, Overhead};
use crate::problem::{Inst, InstKind, Location, Locations, OperandSet, Problem, Step};

/// Spills each group. The members of a group are never live together with different values, and
/// share a slot so that moves between them vanish.
pub fn spill(draft: &mut Draft, groups: &[Vec<Temp>]) {
    let mut homes = SecondaryMap::new();
    for group in groups {
        let mut slot = None;
        for &temp in group {
            let class = draft.class(temp);
            homes[temp] = Some(match draft.constant(temp) {
                Some(recipe) => Location::Constant(recipe),
                None => Location::Slot(
                    *slot.get_or_insert_with(|| draft.code.add_slot(draft.problem, class)),
                ),
            });
        }
    }
    for site in draft.code.sites() {
        let steps = std::mem::take(&mut draft.code[site]);
        let mut rewriter = Rewriter { draft, homes: &homes, out: Vec::with_capacity(steps.len()) };
        let problem = rewriter.draft.problem;
        for run in steps.chunk_by(|first, second| is_joined(problem, first, second)) {
            rewriter.run(run);
        }
        draft.code[site] = rewriter.out;
    }
}

/// Reports, for each temporary that `step` names, what spilling it would add each time it runs.
pub fn prices(draft: &Draft, step: &Step<Temp>, mut report: impl FnMut(Temp, Cost)) {
    let problem = draft.problem;
    let mut mentions: SmallVec<[(Temp, bool, bool); 4]> = SmallVec::new();
    note_mentions(problem, step, &mut mentions);
    for (temp, reads, writes) in mentions {
        let recipe = draft.constant(temp);
        let load =
            recipe.map_or(Overhead::Reload.price(), |r| cost::recomputation_price(problem, r));
        let store = if recipe.is_some() { 0 } else { Overhead::Spill.price() };
        let home_folds = recipe.is_none_or(|recipe| problem.recipes[recipe].foldable);
        let price = match step {
            Step::Inst { inst, locations, .. }
                if home_folds && fold(problem, *inst, locations, temp).is_some() =>
            {
                Overhead::FoldedAccess.price() * (u64::from(reads) + u64::from(writes))
            }
            _ => load * u64::from(reads) + store * u64::from(writes),
        };
        report(temp, price);
    }
}

/// Adds each temporary of `step` to `mentions`, with whether its earlier value is read and whether
/// it is written.
fn note_mentions(
    problem: &Problem,
    step: &Step<Temp>,
    mentions: &mut SmallVec<[(Temp, bool, bool); 4]>,
) {
    let earlier = mentions.clone();
    step.for_each_location(problem, |location, access| {
        let Location::Register(temp) = location else { return };
        let reads = access.reads() && !earlier.iter().any(|&(t, _, written)| t == temp && written);
        match mentions.iter_mut().find(|mention| mention.0 == temp) {
            Some(mention) => *mention = (temp, mention.1 || reads, mention.2 || access.writes()),
            None => mentions.push((temp, reads, access.writes())),
        }
    });
}

/// Whether `temp` can be a memory operand of `inst`, and if so whether that takes commuting.
fn fold(problem: &Problem, inst: Inst, locations: &[Location<Temp>], temp: Temp) -> Option<bool> {
    let data = &problem.insts[inst];
    if data.folds.is_empty()
        || locations.len() > OperandSet::BITS as usize
        || locations.iter().any(|location| location.register().is_none())
    {
        return None;
    }
    [false, true].into_iter().find(|&commuted| {
        let mentions = (0..locations.len()).filter(|&i| locations[i] == Location::Register(temp));
        let places = mentions.fold(0, |set, index| set | 1 << data.operand_at(index, commuted));
        data.folds.contains(&places)
            && data.ties(commuted).all(|(write, read)| locations[write] == locations[read])
    })
}

/// Whether no code may be put between two steps.
fn is_joined(problem: &Problem, first: &Step<Temp>, second: &Step<Temp>) -> bool {
    first.inst().is_some_and(|inst| problem.insts[inst].terminator)
        || second.inst().is_some_and(|inst| problem.insts[inst].sealed)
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
        let mut mentions = SmallVec::new();
        for step in run {
            note_mentions(problem, step, &mut mentions);
        }
        mentions.retain(|&mut (temp, ..)| self.homes[temp].is_some());
        let Some(&(first_spilled, ..)) = mentions.first() else {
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
            [Step::Inst { inst, locations, commuted }] => {
                let folded = mentions
                    .iter()
                    .position(|&(temp, ..)| self.fold(*inst, locations, commuted, temp));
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
                    let ferry = Location::Register(self.short_temp(first_spilled));
                    self.out.extend(Step::transfer(class, ferry, from));
                    return self.out.extend(Step::transfer(class, to, ferry));
                }
            }
            _ => {}
        }

        let mut stores: SmallVec<[Step<Temp>; 2]> = SmallVec::new();
        for (temp, reads, writes) in mentions {
            let (class, home) = (self.draft.class(temp), self.home(Location::Register(temp)));
            let short = self.short_temp(temp);
            let register = Location::Register(short);
            self.out.extend(Step::transfer(class, register, home).filter(|_| reads));
            stores.extend(Step::transfer(class, home, register).filter(|_| writes));
            for step in &mut run {
                *step = step.map_registers(|other| if other == temp { short } else { other });
            }
        }
        self.out.extend(run.into_iter().chain(stores));
    }

    /// Makes `temp` a memory operand, if it can be one.
    fn fold(
        &self,
        inst: Inst,
        locations: &mut Locations<Temp>,
        commuted: &mut bool,
        temp: Temp,
    ) -> bool {
        let problem = self.draft.problem;
        let home = self.home(Location::Register(temp));
        if matches!(home, Location::Constant(recipe) if !problem.recipes[recipe].foldable) {
            return false;
        }
        let Some(commute) = fold(problem, inst, locations, temp) else { return false };
        *commuted = commute;
        for location in locations.iter_mut().filter(|l| **l == Location::Register(temp)) {
            *location = home;
        }
        true
    }

    fn home(&self, location: Location<Temp>) -> Location<Temp> {
        location.register().and_then(|temp| self.homes[temp]).unwrap_or(location)
    }

    fn short_temp(&mut self, temp: Temp) -> Temp {
        let var = self.draft.temps[temp].var;
        self.draft.temps.push(TempData { var, is_short: true })
    }
}
