//! Which registers of each class come through each set of clobbers.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, PrimaryMap};

use crate::regalloc::problem::{Class, Clobbers, End, InstData, Problem, RegMask};

pub struct PreservedRegs<'a> {
    problem: &'a Problem,
    /// A function uses few of the classes.
    by_class: PrimaryMap<Clobbers, Vec<OnceCell<RegMask>>>,
}

impl<'a> PreservedRegs<'a> {
    pub fn of(problem: &'a Problem) -> Self {
        let unknown = |_| vec![OnceCell::new(); problem.machine.classes.len()];
        let by_class = problem.clobber_sets.keys().map(unknown);
        Self { problem, by_class: by_class.collect() }
    }

    pub fn of_clobbers(&self, clobbers: Option<Clobbers>, class: Class) -> RegMask {
        match clobbers {
            Some(clobbers) => *self.by_class[clobbers][class.index()].get_or_init(|| {
                let set = &self.problem.clobber_sets[clobbers];
                self.problem.machine.select(class, |reg| !set.contains(reg))
            }),
            None => self.problem.machine.all(class),
        }
    }

    /// Like [`Self::of_inst`]. If `inst` is a copy to a fixed register and the value `is_source`,
    /// that register will do too.
    pub fn of_operand(&self, inst: &InstData, class: Class, is_source: bool) -> RegMask {
        let (machine, safe) = (&self.problem.machine, self.of_inst(inst, class));
        let Some((End::Fixed(to), End::Operand(from))) = inst.copy_ends().filter(|_| is_source)
        else {
            return safe;
        };
        let is_same = |&position: &usize| {
            machine.part(machine.member(class, position), inst.operands[from].sub) == Some(to)
        };
        safe | machine.aliases(class, to).iter().filter(is_same).collect()
    }

    /// The registers in which a value of `class` can live through `inst`.
    pub fn of_inst(&self, inst: &InstData, class: Class) -> RegMask {
        let machine = &self.problem.machine;
        let written = inst.fixed.iter().filter(|fixed| fixed.access.writes());
        written.fold(self.of_clobbers(inst.clobbers, class), |left, fixed| {
            left - machine.aliases(class, fixed.reg)
        })
    }
}
