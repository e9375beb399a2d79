//! The callee-saved registers: which are saved, and how often the prologue that saves them runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Builder, ENTRY, Shared};
use crate::regalloc::cost::Overhead;
use crate::regalloc::frame;
use crate::regalloc::problem::{Block, Problem, Reg};
use crate::regalloc::solvers::constraints::{Hint, Lit, Term};

/// The literals that would each take a callee-saved register, or need the frame in a block.
#[derive(Default)]
pub struct Users {
    saving: BTreeMap<Reg, BTreeSet<Lit>>,
    framing: BTreeMap<Block, BTreeSet<Lit>>,
}

impl Users {
    pub fn note(&mut self, block: Block, builder: &Builder) {
        let (problem, framing) = (builder.problem, self.framing.entry(block).or_default());
        for (temp, data) in &builder.temps {
            // A value that is never written may be said to be in its slot from the start.
            let is_stored = data.range.writer != ENTRY || block != problem.entry();
            framing.extend(data.slot.filter(|_| is_stored).map(|_| data.active));
            let members = problem.machine.classes[builder.class_of(temp)].order.iter();
            for (&reg, &lit) in members.zip(&data.registers).filter(|(_, lit)| **lit != Lit::FALSE)
            {
                for saved in frame::saves_for(problem, reg) {
                    self.saving.entry(saved).or_default().insert(lit);
                    framing.insert(lit);
                }
            }
        }
    }

    pub fn charge(self, shared: &mut Shared) {
        let (problem, measure) = (shared.context.problem, &shared.context.measure);
        let (model, written) = (&mut shared.model, problem.fixed_writes());
        let mut saves: Vec<(Lit, Option<Vec<bool>>)> = Vec::new();
        for &reg in &problem.frame.callee_saved {
            let users = self.saving.get(&reg).into_iter().flatten();
            let is_saved = match problem.machine.units(reg).overlaps(written) {
                true => Lit::TRUE,
                false if users.clone().next().is_none() => continue,
                false => model.bool(Hint::Avoid),
            };
            users.for_each(|&lit| model.clause([!lit, is_saved]));
            // Registers that nothing tells apart are taken in order.
            let role = role(problem, reg);
            if let Some((earlier, _)) =
                saves.iter().rfind(|other| role.is_some() && other.1 == role)
            {
                model.clause([!is_saved, *earlier]);
            }
            saves.push((is_saved, role));
        }

        let weight = |block| measure.weight(problem.blocks[block].frequency);
        let mut wraps = vec![(weight(problem.entry()), Lit::TRUE)];
        for region in frame::possible_regions(problem) {
            if weight(region.head) < wraps[0].0 {
                let is_wrapped = model.bool(Hint::Prefer);
                let outside = self.framing.iter().filter(|&(&block, _)| !region.contains[block]);
                outside
                    .flat_map(|(_, lits)| lits)
                    .for_each(|&lit| model.clause([!is_wrapped, !lit]));
                wraps.push((weight(region.head), is_wrapped));
            }
        }
        wraps.sort_unstable();
        let saves_any = model.any(saves.iter().map(|save| save.0));
        for (count, &(weight, _)) in wraps.iter().enumerate() {
            let rise = weight - wraps[..count].last().map_or(0, |lighter| lighter.0);
            let is_lighter = model.any(wraps[..count].iter().map(|wrap| wrap.1));
            for &(is_saved, _) in &saves {
                let is_paid = model.all([is_saved, !is_lighter]);
                model.charge(rise * measure.price(Overhead::CalleeSave), Term::Lit(is_paid));
            }
            let is_paid = model.all([saves_any, !is_lighter]);
            model.charge(rise * measure.frame_price(), Term::Lit(is_paid));
        }
    }
}

/// All that the function says of `reg`, unless it names it or might put a tuple there.
fn role(problem: &Problem, reg: Reg) -> Option<Vec<bool>> {
    let machine = &*problem.machine;
    let mut fixed = problem.insts.values().flat_map(|data| &data.fixed);
    let operands = problem.insts.values().flat_map(|data| &data.operands);
    let masks = (operands.map(|operand| (problem.vars[operand.var].class, operand.allowed)))
        .chain(problem.remats.values().map(|remat| (remat.class, remat.allowed)));
    let mut role = Vec::new();
    for (class, allowed) in masks {
        let own = machine.aliases(class, reg);
        if machine.areas.of_class[class].areas > 1 && !own.is_empty() {
            return None;
        }
        for position in own.iter() {
            let member = machine.member(class, position);
            role.extend([true, allowed.contains(position)]);
            role.extend(problem.clobber_sets.values().map(|set| set.contains(member)));
        }
        role.push(false);
    }
    (!fixed.any(|fixed| machine.alias(fixed.reg, reg))).then_some(role)
}
