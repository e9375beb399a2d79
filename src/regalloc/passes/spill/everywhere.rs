//! Takes temporaries out of registers for their whole lives.
//!
//! Each mention becomes a memory operand where the instruction has one, and otherwise an
//! unspillable temporary that is loaded just before the instruction or stored just after it.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::fold;
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{InstKind, Location, Problem, Site, Step, Temp};

/// Spills each group. The members of a group are never live together with different values, and
/// share a slot so that moves between them vanish. Returns the sites that have changed.
pub fn spill_everywhere(vcode: &mut VCode, groups: &[impl AsRef<[Temp]>]) -> Vec<Site> {
    let mut memory = SecondaryMap::new();
    for group in groups {
        let mut slot = None;
        for &temp in group.as_ref() {
            let class = vcode.class(temp);
            memory[temp] = vcode.known_spill_location(temp).or_else(|| {
                let slot = slot.get_or_insert_with(|| vcode.code.add_slot(vcode.problem, class));
                Some(Location::Slot(*slot))
            });
        }
    }
    let mut sites = vcode.code.sites();
    let is_touched =
        |step: &Step<Temp>| step.names_register(vcode.problem, |t| memory[t].is_some());
    sites.retain(|&site| vcode.code[site].iter().any(is_touched));
    for &site in &sites {
        let steps = std::mem::take(&mut vcode.code[site]);
        let mut rewriter =
            Rewriter { vcode, memory: &memory, out: Vec::with_capacity(steps.len()) };
        let problem = rewriter.vcode.problem;
        for run in steps.chunk_by(|first, second| first.is_joined_to(second, problem)) {
            rewriter.run(run);
        }
        vcode.code[site] = rewriter.out;
    }
    sites
}

/// Reports, for each temporary that `step` names, what spilling it would add each time it runs.
pub fn spill_prices(vcode: &VCode, step: &Step<Temp>, mut report: impl FnMut(Temp, Cost)) {
    for Mention { temp, reads, writes } in mentions(vcode.problem, std::slice::from_ref(step)) {
        let memory = vcode.known_spill_location(temp);
        // A load from its own slot, or a store to it, would vanish.
        if let Some((_, to, from)) = step.as_transfer(vcode.problem)
            && [Some(to), Some(from)].contains(&memory)
        {
            continue;
        }
        let store = if vcode.constant(temp).is_some() { 0 } else { Overhead::Spill.price() };
        let apart = fold::load_price(vcode, temp) * u64::from(reads) + store * u64::from(writes);
        let folded = fold::price(vcode, step, temp).filter(|_| step.inst().is_some());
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
    vcode: &'a mut VCode<'p>,
    memory: &'a SecondaryMap<Temp, Option<Location<Temp>>>,
    out: Vec<Step<Temp>>,
}

impl Rewriter<'_, '_> {
    /// Rewrites steps that must stay together.
    fn run(&mut self, run: &[Step<Temp>]) {
        let problem = self.vcode.problem;
        let mut mentions = mentions(problem, run);
        mentions.retain(|mention| self.memory[mention.temp].is_some());
        let Some(&Mention { temp: first_spilled, .. }) = mentions.first() else {
            return self.out.extend_from_slice(run);
        };
        let mut run: SmallVec<[Step<Temp>; 2]> = run.iter().cloned().collect();
        match &mut run[..] {
            [Step::Inst { inst, .. }]
                if matches!(problem.insts[*inst].kind, InstKind::Constant(_))
                    && self.vcode.constant(first_spilled).is_some() =>
            {
                return;
            }
            [step @ Step::Inst { .. }] => {
                let folded = mentions.iter().position(|&Mention { temp, .. }| {
                    fold::apply(problem, step, temp, self.spill_location(Location::Register(temp)))
                });
                folded.map(|index| mentions.remove(index));
            }
            [step] => {
                if let Some((class, to, from)) = step.as_transfer(problem) {
                    let (to, from) = (self.spill_location(to), self.spill_location(from));
                    if to == from || matches!(to, Location::Constant(_)) {
                        return;
                    }
                    if let Some(direct) = Step::transfer(class, to, from) {
                        return self.out.push(direct);
                    }
                    let carrier = Location::Register(self.vcode.spill_temp(first_spilled));
                    self.out.extend(Step::transfer(class, carrier, from));
                    return self.out.extend(Step::transfer(class, to, carrier));
                }
            }
            _ => {}
        }

        let mut stores: SmallVec<[Step<Temp>; 2]> = SmallVec::new();
        for Mention { temp, reads, writes } in mentions {
            let (class, memory) =
                (self.vcode.class(temp), self.spill_location(Location::Register(temp)));
            let spill_temp = self.vcode.spill_temp(temp);
            let register = Location::Register(spill_temp);
            self.out.extend(Step::transfer(class, register, memory).filter(|_| reads));
            stores.extend(Step::transfer(class, memory, register).filter(|_| writes));
            for step in &mut run {
                *step = step.map_registers(|other| if other == temp { spill_temp } else { other });
            }
        }
        self.out.extend(run.into_iter().chain(stores));
    }

    fn spill_location(&self, location: Location<Temp>) -> Location<Temp> {
        location.register().and_then(|temp| self.memory[temp]).unwrap_or(location)
    }
}
