//! The register file as things that can be counted.
//!
//! An *area* is a register with all that aliases it: `RAX`, `EAX`, `AX`, `AL` and `AH` are one. A
//! tuple spans several. A *bank* is the areas that some classes compete for.

use std::ops::{BitAnd, BitOr};

use cranelift_entity::PrimaryMap;

use super::{AreaSet, Class, Invalid, MachineData, Reg, RegisterClass, UnitSet};

#[derive(Clone, Debug)]
pub struct Areas {
    /// The units of each area.
    pub units: Vec<UnitSet>,
    pub banks: Vec<AreaSet>,
    pub of_register: PrimaryMap<Reg, AreaSet>,
    pub of_class: PrimaryMap<Class, Footprint>,
    of_unit: Vec<AreaSet>,
}

/// What a value of some class takes up.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// An index into [`Areas::banks`].
    pub bank: usize,
    pub areas: i32,
    /// Whether a member can share its area with another allocatable register, as `AL` can.
    pub is_part: bool,
}

impl Areas {
    pub(super) fn of(machine: &MachineData) -> Result<Self, Invalid> {
        let members = |class: &RegisterClass| -> Vec<UnitSet> {
            class.order.iter().map(|&reg| machine.registers[reg].units).collect()
        };
        let classes: Vec<Vec<UnitSet>> = machine.classes.values().map(members).collect();
        let is_tuple = |whole: UnitSet| {
            classes.iter().any(|parts| {
                let inside =
                    parts.iter().filter(|&&part| part != whole && (part - whole).is_empty());
                inside.fold(UnitSet::EMPTY, |covered, &part| covered | part) == whole
            })
        };
        let are_tuples = |members: &Vec<UnitSet>| members.iter().all(|&whole| is_tuple(whole));
        let (tuples, plain): (Vec<_>, Vec<_>) = classes.iter().cloned().partition(are_tuples);
        let tuple_units = tuples.iter().flatten().flat_map(|units| units.iter());
        let singles = tuple_units.map(|unit| UnitSet::from_iter([unit]));
        let units = merge(plain.into_iter().flatten().chain(singles));
        if units.len() > AreaSet::CAPACITY {
            let reason = format!("the machine has more than {} registers", AreaSet::CAPACITY);
            return Err(Invalid { inst: None, reason });
        }

        let mut of_unit = vec![AreaSet::EMPTY; UnitSet::CAPACITY];
        for (area, units) in units.iter().enumerate() {
            units.iter().for_each(|unit| of_unit[unit] = AreaSet::only(area));
        }
        let (of_register, of_class) = (PrimaryMap::new(), PrimaryMap::new());
        let mut this = Self { units, banks: Vec::new(), of_register, of_class, of_unit };
        this.of_register = machine.registers.values().map(|reg| this.of_units(reg.units)).collect();
        let reach = |class: &RegisterClass| this.of_registers(class.order.iter().copied());
        let banks = merge(machine.classes.values().map(reach));
        let all = || machine.classes.values().flat_map(|class| &class.order);
        let has_sibling = |&reg: &Reg| {
            all().any(|&other| {
                this.of_register[reg].overlaps(this.of_register[other])
                    && !machine.registers[reg].units.overlaps(machine.registers[other].units)
            })
        };
        let footprint = |class: &RegisterClass| Footprint {
            bank: banks.iter().position(|bank| bank.overlaps(reach(class))).unwrap_or(0),
            areas: class.order.first().map_or(0, |&reg| this.of_register[reg].len() as i32),
            is_part: class.order.iter().any(has_sibling),
        };
        this.of_class = machine.classes.values().map(footprint).collect();
        Ok(Self { banks, ..this })
    }

    pub fn of_units(&self, units: UnitSet) -> AreaSet {
        units.iter().fold(AreaSet::EMPTY, |areas, unit| areas | self.of_unit[unit])
    }

    /// The whole of every area of which `units` has a part.
    pub fn widen(&self, units: UnitSet) -> UnitSet {
        self.of_units(units).iter().map(|area| self.units[area]).sum()
    }

    pub fn of_registers(&self, registers: impl Iterator<Item = Reg>) -> AreaSet {
        registers.fold(AreaSet::EMPTY, |areas, reg| areas | self.of_register[reg])
    }
}

/// Unites the sets that overlap, keeping the order of first appearance.
fn merge<S>(sets: impl Iterator<Item = S>) -> Vec<S>
where
    S: Copy + Default + PartialEq + BitAnd<Output = S> + BitOr<Output = S>,
{
    let mut merged: Vec<S> = Vec::new();
    for set in sets {
        let meets = |other: &S| *other & set != S::default();
        let place = merged.iter().position(meets).unwrap_or(merged.len());
        let united = merged.extract_if(.., |other| meets(other)).fold(set, BitOr::bitor);
        merged.insert(place, united);
    }
    merged
}
