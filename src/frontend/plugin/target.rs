//! From LLVM's registers and its many classes to a [`Machine`], which has only the widest.
//!
//! Those are the *homes*: the classes of the target's types, and of whatever else a function uses.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::architecture::Architecture;
use super::lower::Refusal;
use super::request::{self, Body};
use crate::regalloc::problem::{
    Class, Machine, MachineData, Reg, RegMask, Register, RegisterClass, SubIndex, SubRegisterIndex,
    UnitSet,
};

/// LLVM's number for a class.
pub type ClassId = usize;

pub struct Target {
    pub described: request::Machine,
    pub architecture: &'static Architecture,
    /// By class. `None` if it has no free register.
    homes: Vec<Option<ClassId>>,
    usual_homes: BTreeSet<ClassId>,
    subtargets: RefCell<FxHashMap<BTreeSet<ClassId>, Rc<Subtarget>>>,
}

/// The machine for one set of homes. Its registers and sub-register indices have LLVM's numbers.
pub struct Subtarget {
    pub machine: Arc<Machine>,
    pub class_ids: PrimaryMap<Class, ClassId>,
    pub callee_saved: Vec<Reg>,
    pub flags: UnitSet,
    masks: RefCell<FxHashMap<MaskKey, RegMask>>,
}

type MaskKey = (Class, Option<SubIndex>, Option<ClassId>);

impl Target {
    pub fn new(described: request::Machine) -> Result<Self, Refusal> {
        let triple = &described.triple;
        let architecture = Architecture::of(triple)
            .ok_or_else(|| Refusal::new(format!("the target `{triple}` is not supported")))?;
        let (homes, usual_homes, subtargets) = Default::default();
        let mut this = Self { described, architecture, homes, usual_homes, subtargets };
        let classes = &this.described.classes;
        this.homes = (0..classes.len()).map(|class| this.find_home(class)).collect();
        this.usual_homes = (classes.iter().zip(&this.homes))
            .filter(|(class, _)| class.holds_a_type)
            .filter(|(class, _)| architecture.reason_for_greedy(&class.name).is_none())
            .filter_map(|(_, &home)| home)
            .collect();
        Ok(this)
    }

    fn find_home(&self, class: ClassId) -> Option<ClassId> {
        let classes = &self.described.classes;
        let holds = |&home: &ClassId| {
            classes[home].size == classes[class].size
                && self.order(class).all(|reg| classes[home].order.contains(&reg))
        };
        let named = self.architecture.homes.iter();
        let mut named = named.filter_map(|name| classes.iter().position(|c| c.name == *name));
        let mut widest = named.find(holds).unwrap_or(classes[class].widest);
        if let Some(name) = self.architecture.widening(&classes[widest].name) {
            widest = classes.iter().find(|class| class.name == name)?.widest;
        }
        // The wide class's order may leave the narrow one out, as x86's does `AH`.
        [widest, class].into_iter().find(|&home| {
            classes[home].size == classes[class].size
                && self.order(home).any(|reg| classes[class].order.contains(&reg))
        })
    }

    fn order(&self, class: ClassId) -> impl Iterator<Item = Reg> {
        self.described.classes[class].order.iter().copied().filter(|&reg| self.is_free(reg))
    }

    fn is_free(&self, reg: Reg) -> bool {
        let register = &self.described.registers[reg.index()];
        !register.is_reserved && Some(&*register.name) != self.architecture.jump_scratch
    }

    pub fn subtarget(&self, body: &Body) -> Result<Rc<Subtarget>, Refusal> {
        let mut is_declared = vec![false; self.homes.len()];
        for (_, register) in body.instructions().flat_map(|instruction| instruction.variables()) {
            is_declared[register.declared as usize] = true;
        }
        let mut homes = self.usual_homes.clone();
        for class in (0..self.homes.len()).filter(|&class| is_declared[class]) {
            let name = &self.described.classes[class].name;
            if let Some(reason) = self.architecture.reason_for_greedy(name) {
                return Err(Refusal::new(reason));
            }
            let empty = || Refusal::new(format!("the class `{name}` has no free register"));
            homes.insert(self.homes[class].ok_or_else(empty)?);
        }
        let mut built = self.subtargets.borrow_mut();
        if let Some(subtarget) = built.get(&homes) {
            return Ok(Rc::clone(subtarget));
        }
        let subtarget = Rc::new(self.build(&homes)?);
        built.insert(homes, Rc::clone(&subtarget));
        Ok(subtarget)
    }

    fn build(&self, homes: &BTreeSet<ClassId>) -> Result<Subtarget, Refusal> {
        let described = &self.described;
        let mut homes = Vec::from_iter(homes.iter().copied());
        homes.sort_by_key(|&home| Reverse(described.classes[home].size));
        let is_flags = |reg: &request::Register| Some(&*reg.name) == self.architecture.flags;
        let flags = described.registers.iter().position(is_flags).map(Reg::new);

        let mut data = MachineData::default();
        let tracked = homes.iter().flat_map(|&home| self.order(home)).chain(flags);
        data.registers = self.registers(tracked)?;
        for (name, lanes) in &described.sub_indices {
            data.sub_indices.push(SubRegisterIndex { name: name.clone(), lanes: *lanes });
        }
        for &home in &homes {
            let request::Class { ref name, size, alignment, .. } = described.classes[home];
            let unspillable = |_| Refusal::new(format!("the class `{name}` cannot be spilled"));
            let alignment = u32::try_from(alignment).map_err(unspillable)?;
            let (order, swappable) = (self.order(home), self.architecture.swap(name).is_some());
            let (name, order) = (name.clone(), order.collect());
            data.classes.push(RegisterClass { name, order, size, alignment, swappable });
        }
        let machine = Machine::try_from(data).map_err(|invalid| Refusal::new(invalid.reason))?;
        let saved = described.callee_saved.iter().copied();
        Ok(Subtarget {
            callee_saved: saved.filter(|&reg| !machine.units(reg).is_empty()).collect(),
            flags: flags.map_or(UnitSet::EMPTY, |reg| machine.units(reg)),
            machine: Arc::new(machine),
            class_ids: homes.into_iter().collect(),
            masks: RefCell::default(),
        })
    }

    /// Every register, but only the units of the `tracked` ones: some targets have more than fit.
    fn registers(
        &self,
        tracked: impl Iterator<Item = Reg>,
    ) -> Result<PrimaryMap<Reg, Register>, Refusal> {
        let registers = &self.described.registers;
        let units = BTreeSet::from_iter(tracked.flat_map(|reg| &registers[reg.index()].units));
        let (units, limit) = (Vec::from_iter(units), UnitSet::CAPACITY);
        if units.len() > limit {
            return Err(Refusal::new(format!("the target has more than {limit} register units")));
        }
        let convert = |register: &request::Register| Register {
            name: register.name.clone(),
            units: register.units.iter().filter_map(|u| units.binary_search(&u).ok()).collect(),
            parts: (register.parts.iter().filter(|&&(_, part)| self.is_free(part)))
                .filter_map(|&(sub, part)| Some((sub_index(sub)?, part)))
                .collect(),
        };
        Ok(registers.iter().map(convert).collect())
    }

    /// The class of `subtarget` for a variable declared in `class`, which its function must use.
    pub fn home(&self, subtarget: &Subtarget, class: ClassId) -> Class {
        let home = subtarget.class_ids.iter().find(|(_, id)| Some(**id) == self.homes[class]);
        home.expect("a subtarget has a home for each class that its function uses").0
    }

    /// The registers of `home` that have the part `sub`, and have it in `class` if one is given.
    pub fn within(&self, subtarget: &Subtarget, key: MaskKey) -> RegMask {
        let ((home, sub, class), machine) = (key, &subtarget.machine);
        let fits = |part| class.is_none_or(|id| self.described.classes[id].members.contains(&part));
        let select = || machine.select(home, |reg| machine.part(reg, sub).is_some_and(fits));
        *subtarget.masks.borrow_mut().entry(key).or_insert_with(select)
    }
}

pub fn sub_index(number: u32) -> Option<SubIndex> {
    (number != 0).then(|| SubIndex::from_u32(number))
}
