//! A description and its conventions, applied to one function's circumstances to give a machine.

use std::sync::{Arc, Mutex, PoisonError};

use cranelift_entity::{EntityRef, PrimaryMap};
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::Architecture;
use super::conventions::{Circumstances, Conventions, Home};
use super::description::{self, Description, SpillSlot};
use crate::regalloc::problem::{
    Class, Machine, MachineData, Reg, RegMask, Register, RegisterClass, SubIndex, SubRegisterIndex,
    UnitSet,
};

/// The subtargets of one description. Most functions of a module share one.
pub struct Subtargets<'d> {
    description: &'d Description,
    built: Mutex<FxHashMap<Circumstances, Arc<Subtarget<'d>>>>,
}

impl<'d> Subtargets<'d> {
    pub fn new(description: &'d Description) -> Self {
        Self { description, built: Mutex::default() }
    }

    /// Fails with what the description lacks.
    pub fn get(&self, circumstances: Circumstances) -> Result<Arc<Subtarget<'d>>, String> {
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(subtarget) = built.get(&circumstances) {
            return Ok(Arc::clone(subtarget));
        }
        let subtarget = Arc::new(Subtarget::new(self.description, &circumstances)?);
        built.insert(circumstances, Arc::clone(&subtarget));
        Ok(subtarget)
    }
}

/// Registers and sub-register indices have the numbers of their places in the description.
pub struct Subtarget<'d> {
    pub architecture: Architecture,
    pub description: &'d Description,
    pub conventions: Box<dyn Conventions>,
    pub machine: Arc<Machine>,
    pub homes: PrimaryMap<Class, Home>,
    pub callee_saved: Vec<Reg>,
    pub flags: UnitSet,
    /// By class of the description: its members.
    members: Vec<FixedBitSet>,
}

impl<'d> Subtarget<'d> {
    fn new(description: &'d Description, circumstances: &Circumstances) -> Result<Self, String> {
        let target = &description.target;
        let wanted = circumstances.architecture.target();
        if target != wanted {
            return Err(format!(
                "the description is of `{target}`, but the module is for `{wanted}`"
            ));
        }
        let conventions = circumstances.architecture.conventions(description, circumstances);
        let missing = |name: &str| format!("the description of `{target}` has no `{name}`");
        let register = |name: &str| {
            description.registers.position(name).map(Reg::new).ok_or_else(|| missing(name))
        };

        let mut data = register_file(description, &*conventions)?;
        let reserved = (data.registers.values())
            .filter(|register| conventions.is_reserved(&register.name))
            .fold(UnitSet::EMPTY, |units, register| units | register.units);
        let is_free = |data: &MachineData, reg: Reg| !data.registers[reg].units.overlaps(reserved);
        let homes: PrimaryMap<Class, Home> = conventions.homes().into_iter().collect();
        for home in homes.values() {
            let class = description.classes.named(home.class).ok_or_else(|| missing(home.class))?;
            let names =
                home.alternative_order.and_then(|index| class.alternative_orders.get(index));
            let order = names.unwrap_or(&class.members).iter().map(|name| register(name));
            let mut order = order.collect::<Result<Vec<_>, _>>()?;
            order.retain(|&reg| {
                is_free(&data, reg) && conventions.exists(&data.registers[reg].name)
            });
            let spill = spill_slot(class, &*conventions);
            data.classes.push(RegisterClass {
                name: class.name.clone(),
                order,
                size: spill.size,
                alignment: spill.alignment.min(conventions.slot_alignment()),
                swappable: home.swap.is_some(),
            });
        }

        let set = conventions.callee_saved_set();
        let set = description.callee_saved_sets.named(set).ok_or_else(|| missing(set))?;
        let mut callee_saved =
            set.saved.iter().map(|name| register(name)).collect::<Result<Vec<_>, _>>()?;
        callee_saved.retain(|&reg| is_free(&data, reg));
        let flags = conventions.flags().map(register).transpose()?;
        let flags = flags.map_or(UnitSet::EMPTY, |reg| data.registers[reg].units);
        let members = (description.classes.iter())
            .map(|class| {
                class
                    .members
                    .iter()
                    .filter_map(|name| description.registers.position(name))
                    .collect()
            })
            .collect();
        let machine = Arc::new(Machine::try_from(data).map_err(|invalid| invalid.reason)?);
        let architecture = circumstances.architecture;
        Ok(Self {
            architecture,
            description,
            conventions,
            machine,
            homes,
            callee_saved,
            flags,
            members,
        })
    }

    pub fn register(&self, name: &str) -> Option<Reg> {
        self.description.registers.position(name).map(Reg::new)
    }

    pub fn sub_index(&self, name: &str) -> Option<SubIndex> {
        self.description.sub_register_indices.position(name).map(SubIndex::new)
    }

    /// The widest class for a value of the description's class number `declared`.
    pub fn home(&self, declared: usize) -> Option<Class> {
        let size = spill_slot(&self.description.classes[declared], &*self.conventions).size;
        self.machine.classes.keys().find(|&home| {
            self.machine.classes[home].size == size && !self.within(home, None, declared).is_empty()
        })
    }

    /// The registers of `home` whose part `sub` is in the description's class number `class`.
    pub fn within(&self, home: Class, sub: Option<SubIndex>, class: usize) -> RegMask {
        let is_member = |part: Reg| self.members[class].contains(part.index());
        self.machine.select(home, |reg| self.machine.part(reg, sub).is_some_and(is_member))
    }
}

fn spill_slot(class: &description::Class, conventions: &dyn Conventions) -> SpillSlot {
    *conventions
        .hardware_mode()
        .and_then(|mode| class.spill_by_mode.get(mode))
        .unwrap_or(&class.spill)
}

/// Every register and sub-register index, and no class yet.
fn register_file(
    description: &Description,
    conventions: &dyn Conventions,
) -> Result<MachineData, String> {
    let mut data = MachineData::default();
    for index in description.sub_register_indices.iter() {
        data.sub_indices.push(SubRegisterIndex { name: index.name.clone(), lanes: index.lanes });
    }
    for register in description.registers.iter() {
        let units = register.units.iter().map(|&unit| usize::from(unit));
        if units.clone().any(|unit| unit >= UnitSet::CAPACITY) {
            return Err(format!("the target has more than {} register units", UnitSet::CAPACITY));
        }
        let parts =
            register.sub_registers.iter().filter(|(_, part)| conventions.exists(part)).filter_map(
                |(index, part)| {
                    let index = description.sub_register_indices.position(index)?;
                    Some((SubIndex::new(index), Reg::new(description.registers.position(part)?)))
                },
            );
        let name = register.name.clone();
        data.registers.push(Register { name, units: units.collect(), parts: parts.collect() });
    }
    Ok(data)
}
