//! The registers that a function may use, and how they alias.

use std::collections::BTreeSet;
use std::ops::Deref;

use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Areas, Class, Invalid, Reg, RegMask, Sizes, SubIndex, UnitSet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Register {
    pub name: String,
    pub units: UnitSet,
    pub parts: Vec<(SubIndex, Reg)>,
    /// Whether [short forms](super::ShortForm) can name it.
    pub is_short: bool,
}

/// Registers that can all hold the same kind of value.
///
/// A value can be moved between any two registers of one class, and only between those: a target
/// that cannot move `AH` to `R8B` has no class with both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegisterClass {
    pub name: String,
    /// The allocatable members, most preferred first.
    pub order: Vec<Reg>,
    /// The width of a value in bytes, which is what a move, spill or reload carries.
    pub size: u32,
    pub alignment: u32,
    /// Whether the processor decides the width, which is then at most `size`. Such values have a
    /// part of the frame to themselves.
    pub is_scalable: bool,
    /// Whether one instruction can exchange two members.
    pub swappable: bool,
    /// Whether its moves, spills and reloads have short forms.
    pub has_short_transfers: bool,
    /// A class of other registers, to and from which a value can be moved instead of being spilled.
    pub refuge: Option<Class>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubRegisterIndex {
    pub name: String,
    pub lanes: u64,
}

/// The facts from which a [`Machine`] is built.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MachineData {
    pub registers: PrimaryMap<Reg, Register>,
    pub classes: PrimaryMap<Class, RegisterClass>,
    pub sub_indices: PrimaryMap<SubIndex, SubRegisterIndex>,
    pub sizes: Sizes,
}

/// A validated register file, with tables that answer aliasing questions in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "MachineData", into = "MachineData")]
pub struct Machine {
    data: MachineData,
    tables: PrimaryMap<Class, ClassTable>,
    allocatable: UnitSet,
    members: Vec<Reg>,
    pub areas: Areas,
}

#[derive(Clone, Debug)]
struct ClassTable {
    all: RegMask,
    units: UnitSet,
    /// By register: its place in the order.
    position: Vec<Option<u8>>,
    /// By register: the members that alias it.
    aliases: Vec<RegMask>,
    /// By unit: the members that contain it.
    containing: Vec<RegMask>,
    /// By area: the members that lie in it.
    in_area: Vec<RegMask>,
}

impl Machine {
    pub fn units(&self, reg: Reg) -> UnitSet {
        self.registers[reg].units
    }

    pub fn units_of(&self, registers: &[Reg]) -> UnitSet {
        registers.iter().map(|&reg| self.units(reg)).sum()
    }

    pub fn alias(&self, a: Reg, b: Reg) -> bool {
        self.units(a).overlaps(self.units(b))
    }

    /// The part of `reg` that `sub` names, or all of it.
    pub fn part(&self, reg: Reg, sub: Option<SubIndex>) -> Option<Reg> {
        let Some(sub) = sub else { return Some(reg) };
        self.registers[reg].parts.iter().find(|(index, _)| *index == sub).map(|&(_, part)| part)
    }

    /// What is to `other` as `reg` is to `whole`: the same part, or all of it.
    pub fn counterpart(&self, reg: Reg, whole: Reg, other: Reg) -> Option<Reg> {
        match self.registers[whole].parts.iter().find(|&&(_, part)| part == reg) {
            Some(&(sub, _)) => self.part(other, Some(sub)),
            None => (reg == whole).then_some(other),
        }
    }

    /// Every member of `class`.
    pub fn all(&self, class: Class) -> RegMask {
        self.tables[class].all
    }

    /// The units of every member of `class`.
    pub fn class_units(&self, class: Class) -> UnitSet {
        self.tables[class].units
    }

    /// The units of every class.
    pub fn allocatable_units(&self) -> UnitSet {
        self.allocatable
    }

    /// The members of every class, sorted.
    pub fn allocatable_registers(&self) -> &[Reg] {
        &self.members
    }

    pub fn member(&self, class: Class, position: usize) -> Reg {
        self.classes[class].order[position]
    }

    pub fn position(&self, class: Class, reg: Reg) -> Option<usize> {
        self.tables[class].position.get(reg.index()).copied().flatten().map(usize::from)
    }

    /// The members of `class` that alias `reg`.
    pub fn aliases(&self, class: Class, reg: Reg) -> RegMask {
        self.tables[class].aliases[reg.index()]
    }

    /// The members of `class` that contain any of `units`.
    pub fn touching(&self, class: Class, units: UnitSet) -> RegMask {
        let table = &self.tables[class];
        (units & table.units).iter().fold(RegMask::EMPTY, |mask, u| mask | table.containing[u])
    }

    /// The members of `class` that contain none of `units`.
    pub fn avoiding(&self, class: Class, units: UnitSet) -> RegMask {
        self.all(class) - self.touching(class, units)
    }

    /// The members of `class` at the positions in `mask`.
    pub fn members(&self, class: Class, mask: RegMask) -> impl Iterator<Item = Reg> {
        mask.iter().map(move |position| self.member(class, position))
    }

    /// Whether `reg` is a member of `class` whose position is in `mask`.
    pub fn is_among(&self, class: Class, mask: RegMask, reg: Reg) -> bool {
        self.position(class, reg).is_some_and(|position| mask.contains(position))
    }

    /// The members of `class` that lie in `area`, at least in part.
    pub fn in_area(&self, class: Class, area: usize) -> RegMask {
        self.tables[class].in_area[area]
    }

    /// The member of `class` that is to `area` as `reg` is to its own. A tuple has none.
    pub fn in_other_area(&self, class: Class, reg: Reg, area: usize) -> Option<Reg> {
        let own = self.areas.of_register[reg].iter().exactly_one().ok()?;
        // A high byte stays a high byte, so that two halves of an area remain apart.
        let [from, to] = [own, area].map(|area| self.members(class, self.in_area(class, area)));
        let (_, other) = from.zip(to).find(|&(member, _)| member == reg)?;
        (self.areas.of_register[other].len() == 1).then_some(other)
    }

    /// The members of `class` that pass `test`.
    pub fn select(&self, class: Class, test: impl Fn(Reg) -> bool) -> RegMask {
        let members = self.classes[class].order.iter().enumerate();
        members.filter(|&(_, &reg)| test(reg)).map(|(position, _)| position).collect()
    }
}

impl Deref for Machine {
    type Target = MachineData;

    fn deref(&self) -> &MachineData {
        &self.data
    }
}

impl TryFrom<MachineData> for Machine {
    type Error = Invalid;

    fn try_from(data: MachineData) -> Result<Self, Invalid> {
        data.validate()?;
        let areas = Areas::of(&data)?;
        let tables: PrimaryMap<Class, ClassTable> =
            data.classes.values().map(|class| ClassTable::new(&data, &areas, class)).collect();
        let allocatable = tables.values().map(|table| table.units).sum();
        let members = BTreeSet::from_iter(data.classes.values().flat_map(|class| &class.order));
        let members = members.into_iter().copied().collect();
        Ok(Self { data, tables, allocatable, members, areas })
    }
}

impl From<Machine> for MachineData {
    fn from(machine: Machine) -> Self {
        machine.data
    }
}

impl ClassTable {
    fn new(data: &MachineData, areas: &Areas, class: &RegisterClass) -> Self {
        let mut position = vec![None; data.registers.len()];
        let mut containing = vec![RegMask::EMPTY; UnitSet::CAPACITY];
        let mut units = UnitSet::EMPTY;
        for (place, &reg) in (0..).zip(&class.order) {
            position[reg.index()] = Some(place);
            units |= data.registers[reg].units;
            for unit in data.registers[reg].units.iter() {
                containing[unit] |= RegMask::only(place.into());
            }
        }
        let touching =
            |units: UnitSet| units.iter().fold(RegMask::EMPTY, |mask, u| mask | containing[u]);
        let aliases = data.registers.values().map(|reg| touching(reg.units)).collect();
        let in_area = areas.units.iter().copied().map(touching).collect();
        let all = RegMask::first_n(class.order.len());
        Self { all, units, position, aliases, containing, in_area }
    }
}
