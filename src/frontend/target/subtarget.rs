//! From LLVM's registers and its many classes to a [`Machine`], which has only the widest classes.

use std::collections::BTreeSet;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::registers::{ClassDesc, ClassId, RegisterDesc, RegisterInfo};
use super::vliw::Vliw;
use super::{Architecture, Traits};
use crate::regalloc::problem::{
    Class, Machine, MachineData, Reg, RegMask, Register, RegisterClass, SubIndex, UnitSet,
};

/// The registers that a function may use. They and their parts keep the numbers of `info`.
pub struct Subtarget {
    pub architecture: Architecture,
    pub info: Arc<RegisterInfo>,
    pub machine: Arc<Machine>,
    pub class_ids: PrimaryMap<Class, ClassId>,
    pub callee_saved: Vec<Reg>,
    pub flags: UnitSet,
    traits: &'static Traits,
    /// By [`ClassId`].
    widest: Vec<Option<Class>>,
    /// The registers that have units.
    by_name: FxHashMap<String, Reg>,
}

impl Subtarget {
    /// The machine gets `class_ids`, in that order. `widest` has for each class of `info` the one
    /// that holds its variables, if any does.
    pub fn new(
        architecture: Architecture,
        info: Arc<RegisterInfo>,
        class_ids: PrimaryMap<Class, ClassId>,
        widest: &[Option<ClassId>],
    ) -> Result<Self, String> {
        let traits = architecture.traits_with(&info.features);
        let is_flags = |register: &RegisterDesc| Some(&*register.name) == traits.flags;
        let flags = info.registers.iter().position(is_flags).map(Reg::new);
        let tracked = class_ids.values().flat_map(|&id| info.order(id)).chain(flags);
        let class = |&id: &ClassId| {
            let ClassDesc { ref name, size, alignment, .. } = info.classes[id];
            let unspillable = |_| format!("the class `{name}` cannot be spilled");
            let alignment = u32::try_from(alignment).map_err(unspillable)?;
            let (order, swappable) = (info.order(id).collect(), traits.swap(name).is_some());
            let has_short_transfers = (traits.encodings.has_short_transfers)(name);
            let named =
                |name| class_ids.keys().find(|&class| info.classes[class_ids[class]].name == name);
            let refuge = traits
                .refuges
                .iter()
                .find(|entry| entry.0 == name)
                .and_then(|entry| named(entry.1));
            Ok(RegisterClass {
                name: name.clone(),
                order,
                size,
                alignment,
                is_scalable: traits.is_scalable(name),
                swappable,
                has_short_transfers,
                refuge,
            })
        };
        let data = MachineData {
            registers: registers(&info, tracked, traits.encodings.is_short)?,
            classes: class_ids.values().map(class).collect::<Result<_, String>>()?,
            sub_indices: info.sub_indices.iter().cloned().collect(),
            sizes: (traits.encodings.sizes)(&info.features),
        };
        let machine = Machine::try_from(data).map_err(|invalid| invalid.reason)?;
        let mut callee_saved =
            if traits.saves_pairs { info.callee_saved_pairs() } else { info.callee_saved.clone() };
        callee_saved.retain(|&reg| !machine.units(reg).is_empty());
        let class_of = |&id| class_ids.keys().find(|&class| Some(class_ids[class]) == id);
        let tracked = machine.registers.iter().filter(|(_, data)| !data.units.is_empty());
        Ok(Self {
            by_name: tracked.map(|(reg, data)| (data.name.clone(), reg)).collect(),
            callee_saved,
            flags: flags.map_or(UnitSet::EMPTY, |reg| machine.units(reg)),
            widest: widest.iter().map(class_of).collect(),
            machine: Arc::new(machine),
            architecture,
            traits,
            info,
            class_ids,
        })
    }

    pub fn traits(&self) -> &'static Traits {
        self.traits
    }

    /// The rules for its packets, if it has any that are modelled.
    pub fn vliw(&self) -> Option<&'static Vliw> {
        self.traits.vliw.as_ref().filter(|vliw| (vliw.is_modelled)(&self.info.features))
    }

    /// Whether the machine has all the units of `reg`, so that the problem shows what happens to it.
    pub fn tracks(&self, reg: Reg) -> bool {
        self.machine.units(reg).iter().count() == self.info.registers[reg.index()].units.len()
    }

    /// Those of `names` that the allocator could use, sorted.
    pub fn named(&self, names: &[&str]) -> Vec<Reg> {
        let found = names.iter().filter_map(|&name| self.by_name.get(name).copied());
        BTreeSet::from_iter(found).into_iter().collect()
    }

    /// The machine's class for a variable that is declared in `class`, if Regatta can allocate one.
    pub fn widest(&self, class: ClassId) -> Option<Class> {
        self.widest[class]
    }

    /// The registers of `class` that have the part `sub`, and have it in `demanded` if that is given.
    pub fn within(
        &self,
        class: Class,
        sub: Option<SubIndex>,
        demanded: Option<ClassId>,
    ) -> RegMask {
        let fits = |part| demanded.is_none_or(|id| self.info.classes[id].members.contains(&part));
        self.machine.select(class, |reg| self.machine.part(reg, sub).is_some_and(fits))
    }
}

/// Every register, but only the units of the `tracked` ones: some targets have more than fit.
fn registers(
    info: &RegisterInfo,
    tracked: impl Iterator<Item = Reg>,
    is_short: fn(&str) -> bool,
) -> Result<PrimaryMap<Reg, Register>, String> {
    let units = BTreeSet::from_iter(tracked.flat_map(|reg| &info.registers[reg.index()].units));
    let (units, limit) = (Vec::from_iter(units), UnitSet::CAPACITY);
    if units.len() > limit {
        return Err(format!("the target has more than {limit} register units"));
    }
    let convert = |register: &RegisterDesc| Register {
        name: register.name.clone(),
        is_short: is_short(&register.name),
        units: register.units.iter().filter_map(|unit| units.binary_search(&unit).ok()).collect(),
        parts: register.parts.iter().copied().filter(|&(_, part)| info.is_free(part)).collect(),
    };
    Ok(info.registers.iter().map(convert).collect())
}
