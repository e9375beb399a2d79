//! A target's registers and classes as LLVM has them, which a front end finds out.

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use serde::Deserialize;

use super::Features;
use crate::regalloc::problem::{Reg, SubIndex, SubRegisterIndex};

/// A place in [`RegisterInfo::classes`].
pub type ClassId = usize;

/// The most that the size of a scalable class, as LLVM gives it, is ever multiplied by.
pub const MAX_SCALE: u32 = 16;

pub struct RegisterInfo {
    pub triple: String,
    pub features: Features,
    pub registers: Vec<RegisterDesc>,
    pub sub_indices: Vec<SubRegisterIndex>,
    pub classes: Vec<ClassDesc>,
    pub callee_saved: Vec<Reg>,
}

#[derive(Deserialize)]
pub struct RegisterDesc {
    pub name: String,
    pub is_reserved: bool,
    pub units: Vec<usize>,
    pub parts: Vec<(SubIndex, Reg)>,
}

#[derive(Deserialize)]
pub struct ClassDesc {
    pub name: String,
    pub members: Vec<Reg>,
    /// Reserved registers included. Empty if the class is not allocatable.
    pub order: Vec<Reg>,
    pub size: u32,
    /// Absurdly large for a class that cannot be spilled.
    pub alignment: u64,
}

impl RegisterInfo {
    pub fn is_free(&self, reg: Reg) -> bool {
        !self.registers[reg.index()].is_reserved
    }

    /// [`Self::callee_saved`], with a pair in place of each two halves that are not reserved.
    pub fn callee_saved_pairs(&self) -> Vec<Reg> {
        let is_saved =
            |half: &(SubIndex, Reg)| self.callee_saved.contains(&half.1) && self.is_free(half.1);
        let pair_of = |reg: Reg| {
            let has = |it: &RegisterDesc| it.parts.iter().any(|half| half.1 == reg);
            self.registers.iter().position(|it| has(it) && it.parts.iter().all(is_saved))
        };
        let widened = self.callee_saved.iter().map(|&reg| pair_of(reg).map_or(reg, Reg::new));
        IndexSet::<Reg>::from_iter(widened).into_iter().collect()
    }

    /// Without the reserved registers.
    pub fn order(&self, class: ClassId) -> impl Iterator<Item = Reg> {
        self.classes[class].order.iter().copied().filter(|&reg| self.is_free(reg))
    }
}
