//! Takes registers away from a problem, for experiments and to force pressure in tests.
//!
//! Only the allocator's choices narrow. Where the input names a register itself, as for an argument,
//! it still does. So an allocation of the narrower problem is one of the original too.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use super::{AreaSet, Class, Invalid, Machine, MachineData, Problem, RegMask, UnitSet};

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
        for recipe in narrowed.recipes.values_mut() {
            translate(recipe.class, &mut recipe.allowed);
        }
        Ok(Cow::Owned(narrowed))
    }

    fn withheld(&self, problem: &Problem) -> Result<UnitSet, Invalid> {
        let (machine, areas) = (&problem.machine, &problem.machine.areas);
        let mut withheld = UnitSet::EMPTY;
        for name in &self.reserved {
            let bare = name.trim_start_matches(['$', '%']);
            let mut registers = machine.registers.values();
            let register = registers.find(|register| register.name.eq_ignore_ascii_case(bare));
            let reason = || format!("the target has no register `{name}` to reserve");
            withheld |= register.ok_or_else(|| Invalid { inst: None, reason: reason() })?.units;
        }
        let Some(most) = self.max_registers else { return Ok(withheld) };
        // Areas are numbered in allocation order. The callee-saved ones keep their share.
        let (saved, gone) =
            (areas.of_units(problem.callee_saved_units()), areas.of_units(withheld));
        for bank in areas.banks.iter().map(|&bank| bank - gone).filter(|bank| bank.len() > most) {
            let kept_saved = (bank & saved).len() * most / bank.len();
            let excess = |set: AreaSet, kept| set.iter().skip(kept);
            for area in
                excess(bank & saved, kept_saved).chain(excess(bank - saved, most - kept_saved))
            {
                withheld |= areas.units[area];
            }
        }
        Ok(withheld)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Builder;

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
