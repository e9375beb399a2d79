//! Takes registers away from a problem, for experiments and to force pressure in tests.
//!
//! Only the allocator's choices narrow. Where the input names a register itself, as for an
//! argument, it still does. So an allocation of the narrower problem is one of the original too.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{
    AreaSet, Class, Constraints, FixedLive, Invalid, Machine, MachineData, Problem, RegMask,
    UnitSet,
};

#[derive(Debug, Default)]
pub struct Restriction {
    /// Registers by name, each with all that aliases it.
    pub reserved: Vec<String>,
    /// The most registers to use from each bank.
    pub max_registers: Option<usize>,
    /// Most functions share a machine, and making one takes a while.
    made: Mutex<Vec<Narrowed>>,
}

#[derive(Debug)]
struct Narrowed {
    from: Arc<Machine>,
    without: UnitSet,
    to: Arc<Machine>,
}

impl Restriction {
    pub fn new(reserved: Vec<String>, max_registers: Option<usize>) -> Self {
        Self { reserved, max_registers, made: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.reserved.is_empty() && self.max_registers.is_none()
    }

    pub fn apply<'p>(&self, problem: &'p Problem) -> Result<Cow<'p, Problem>, Invalid> {
        if self.is_empty() {
            return Ok(Cow::Borrowed(problem));
        }
        problem.validate()?;
        let old = &problem.machine;
        let new = self.narrow(old, self.withheld(problem)?)?;
        let translate = |class: Class, mask: &mut RegMask| {
            *mask =
                mask.iter().filter_map(|at| new.position(class, old.member(class, at))).collect();
        };
        let mut narrowed = Problem { machine: Arc::clone(&new), ..problem.clone() };
        for operand in narrowed.insts.values_mut().flat_map(|inst| &mut inst.operands) {
            translate(problem.vars[operand.var].class, &mut operand.allowed);
        }
        for remat in narrowed.remats.values_mut() {
            translate(remat.class, &mut remat.allowed);
        }
        Ok(Cow::Owned(narrowed))
    }

    fn withheld(&self, problem: &Problem) -> Result<UnitSet, Invalid> {
        let machine = &problem.machine;
        let mut withheld = UnitSet::EMPTY;
        for name in &self.reserved {
            let bare = name.trim_start_matches(['$', '%']);
            let mut registers = machine.registers.values();
            let register = registers.find(|register| register.name.eq_ignore_ascii_case(bare));
            let reason = || format!("the target has no register `{name}` to reserve");
            withheld |= register.ok_or_else(|| Invalid { inst: None, reason: reason() })?.units;
        }
        let Some(most) = self.max_registers else { return Ok(withheld) };
        let usual = beyond(problem, most, withheld, UnitSet::EMPTY);
        let constraints = constraints(problem);
        if constraints.iter().all(|each| each.fit(problem, usual, UnitSet::EMPTY).is_some()) {
            return Ok(usual);
        }
        // Some operand takes only other registers, or a tuple that the usual choice breaks up.
        let needed = constraints.iter().fold(UnitSet::EMPTY, |needed, each| {
            needed | machine.units_of(&each.fit(problem, withheld, needed).unwrap_or_default())
        });
        Ok(beyond(problem, most, withheld, needed))
    }

    fn narrow(&self, from: &Arc<Machine>, without: UnitSet) -> Result<Arc<Machine>, Invalid> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) =
            made.iter().find(|n| Arc::ptr_eq(&n.from, from) && n.without == without)
        {
            return Ok(Arc::clone(&known.to));
        }
        let mut data = MachineData::clone(from);
        for class in data.classes.values_mut() {
            class.order.retain(|&reg| !from.units(reg).overlaps(without));
        }
        let to = Arc::new(Machine::try_from(data)?);
        made.push(Narrowed { from: Arc::clone(from), without, to: Arc::clone(&to) });
        Ok(to)
    }
}

/// `withheld`, and whatever else must go for `most` to be left in each bank. The `needed` units
/// stay if they can.
fn beyond(problem: &Problem, most: usize, mut withheld: UnitSet, needed: UnitSet) -> UnitSet {
    let areas = &problem.machine.areas;
    let [saved, gone, needed] =
        [problem.callee_saved_units(), withheld, needed].map(|units| areas.of_units(units));
    for bank in areas.banks.iter().map(|&bank| bank - gone).filter(|bank| bank.len() > most) {
        // Areas are numbered in allocation order. The callee-saved ones keep their share.
        let share = (bank & saved).len() * most / bank.len();
        let mut kept = AreaSet::EMPTY;
        let order = (bank & needed).iter().chain((bank & saved).iter().take(share));
        for area in order.chain((bank - saved).iter()).chain(bank.iter()) {
            if kept.len() < most {
                kept |= AreaSet::only(area);
            }
        }
        (bank - kept).iter().for_each(|area| withheld |= areas.units[area]);
    }
    withheld
}

/// Those of each instruction once, with the most constrained first.
fn constraints(problem: &Problem) -> Vec<Constraints> {
    let machine = &*problem.machine;
    let mut all = IndexSet::<_, FxBuildHasher>::default();
    for block in problem.blocks.values() {
        let mut after = UnitSet::EMPTY;
        for data in block.insts().rev().map(|inst| &problem.insts[inst]) {
            let before = (after - data.fixed_writes(machine)) | data.fixed_reads(machine);
            all.insert(Constraints::of(problem, data, FixedLive { before, after }));
            after = before;
        }
    }
    let mut all = Vec::from_iter(all);
    all.sort_by_key(Constraints::least_choice);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::regalloc::testing::Builder;

    fn left(reserved: &[&str], most: Option<usize>) -> Result<String, String> {
        let f = Builder::new(6);
        let restriction =
            Restriction::new(reserved.iter().map(|&name| name.into()).collect(), most);
        let problem = restriction.apply(&f.problem).map_err(|invalid| invalid.reason)?;
        let order = &problem.machine.classes[f.class("wide")].order;
        Ok(order.iter().map(|&reg| problem.reg_name(reg)).collect())
    }

    #[test]
    fn a_reserved_register_takes_its_aliases_with_it() {
        assert_eq!(left(&["h0", "$R4"], None).unwrap(), "$r1$r2$r3$r5");
        assert!(left(&["r9"], None).unwrap_err().contains("no register `r9`"));
    }

    #[test]
    fn a_limit_keeps_the_share_of_callee_saved_registers() {
        assert_eq!(left(&[], Some(4)).unwrap(), "$r0$r1$r3$r4");
    }
}
