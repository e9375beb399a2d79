//! Finds out from a description and its conventions what the plugin asks of the running LLVM.

use std::sync::{Arc, Mutex, PoisonError};

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::describe::attributes;
use super::syntax::{Function, Module};
use super::{Error, Result};
use crate::frontend::target::conventions::{
    Conventions, FunctionAttributes, RegisterRules, SpillClass,
};
use crate::frontend::target::description::{self, Description};
use crate::frontend::target::registers::{ClassDesc, ClassId, RegisterDesc, RegisterInfo};
use crate::frontend::target::{self, Architecture, Features, Subtarget};
use crate::regalloc::problem::{Reg, RegisterClass, SubIndex, SubRegisterIndex};

/// The targets of one module's functions, most of which share one.
pub struct Targets<'d> {
    architecture: Architecture,
    description: &'d Description,
    built: Mutex<FxHashMap<FunctionAttributes, Arc<Target<'d>>>>,
}

impl<'d> Targets<'d> {
    /// Without a `description`, the embedded one applies.
    pub fn new(architecture: Architecture, description: Option<&'d Description>) -> Self {
        let description = description.unwrap_or_else(|| target::embedded(architecture));
        Self { architecture, description, built: Mutex::default() }
    }

    pub fn of(&self, module: &Module, function: &Function) -> Result<Arc<Target<'d>>> {
        let attributes = attributes(module, self.architecture, function)?;
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(target) = built.get(&attributes) {
            return Ok(Arc::clone(target));
        }
        let target = Target::new(self.description, &attributes);
        let target = Arc::new(target.map_err(|cause| Error::unsupported(function.line(), cause))?);
        built.insert(attributes, Arc::clone(&target));
        Ok(target)
    }
}

/// Registers, classes and sub-register indices have the numbers of their places in the description.
pub struct Target<'d> {
    pub description: &'d Description,
    pub conventions: &'static Conventions,
    pub subtarget: Subtarget,
    /// For each class of the subtarget's machine.
    pub spill_classes: FxHashMap<ClassId, SpillClass>,
}

/// Fails with what the description lacks.
type Lacking<T> = std::result::Result<T, String>;

impl<'d> Target<'d> {
    fn new(description: &'d Description, attributes: &FunctionAttributes) -> Lacking<Self> {
        let (architecture, target) = (attributes.architecture, &description.target);
        let wanted = architecture.conventions().tablegen_name;
        if target != wanted {
            return Err(format!(
                "the description is of `{target}`, but the module is for `{wanted}`"
            ));
        }
        let features = description.features(&attributes.cpu, &attributes.features);
        let conventions = architecture.conventions();
        let rules = (conventions.registers)(&features, attributes);
        let id = |spill: &SpillClass| {
            description
                .classes
                .position(spill.class)
                .ok_or_else(|| missing(description, spill.class))
        };
        let ids: Vec<ClassId> = rules.spill_classes.iter().map(id).collect::<Lacking<_>>()?;
        let info = register_info(description, Features::from(&features), &rules)?;
        let widen = |class: &ClassDesc| {
            let shares_a_register = |id| info.order(id).any(|reg| class.members.contains(&reg));
            ids.iter()
                .copied()
                .find(|&id| info.classes[id].size == class.size && shares_a_register(id))
        };
        let widest: Vec<_> = info.classes.iter().map(widen).collect();
        let subtarget =
            Subtarget::new(architecture, Arc::new(info), ids.iter().copied().collect(), &widest)?;
        let spill_classes = ids.into_iter().zip(rules.spill_classes).collect();
        Ok(Self { description, conventions, subtarget, spill_classes })
    }

    pub fn register(&self, name: &str) -> Option<Reg> {
        self.description.registers.position(name).map(Reg::new)
    }

    pub fn name(&self, reg: Reg) -> &'d str {
        &self.description.registers[reg.index()].name
    }

    pub fn sub_index(&self, name: &str) -> Option<SubIndex> {
        self.description.sub_register_indices.position(name).map(SubIndex::new)
    }

    /// The class whose slots hold a variable that is declared in `class`.
    pub fn slot_class(&self, class: ClassId) -> Option<&RegisterClass> {
        Some(&self.subtarget.machine.classes[self.subtarget.widest(class)?])
    }
}

fn missing(description: &Description, name: &str) -> String {
    format!("the description of `{}` has no `{name}`", description.target)
}

fn register_info(
    description: &Description,
    features: Features,
    rules: &RegisterRules,
) -> Lacking<RegisterInfo> {
    let register = |name: &str| description.registers.position(name).map(Reg::new);
    let registers = |names: &[String]| names.iter().filter_map(|name| register(name)).collect();
    let units = |register: &description::Register| {
        Vec::from_iter(register.units.iter().map(|&unit| usize::from(unit)))
    };
    let reserved = description.registers.iter().filter(|each| rules.reserved.contains(&each.name));
    let reserved: FixedBitSet = reserved.flat_map(units).collect();
    let describe_register = |each: &description::Register| RegisterDesc {
        name: each.name.clone(),
        is_reserved: rules.nameless.contains(&&*each.name)
            || each.units.iter().any(|&unit| reserved[unit.into()]),
        units: units(each),
        parts: Vec::from_iter(each.sub_registers.iter().filter_map(|(index, part)| {
            description.sub_register_indices.position(index).map(SubIndex::new).zip(register(part))
        })),
    };
    let describe_class = |class: &description::Class| {
        let in_mode = rules.hardware_mode.and_then(|mode| class.spill_by_mode.get(mode));
        let slot = in_mode.unwrap_or(&class.spill);
        let spill = rules.spill_classes.iter().find(|spill| spill.class == class.name);
        let order = spill.and_then(|spill| class.alternative_orders.get(spill.alternative_order?));
        ClassDesc {
            name: class.name.clone(),
            members: registers(&class.members),
            order: registers(order.unwrap_or(&class.members)),
            size: slot.size,
            alignment: slot.alignment.min(rules.slot_alignment).into(),
        }
    };
    let set = rules.callee_saved_set;
    let set = description.callee_saved_sets.named(set).ok_or_else(|| missing(description, set))?;
    let sub_indices = description.sub_register_indices.iter();
    Ok(RegisterInfo {
        triple: String::new(),
        features,
        registers: description.registers.iter().map(describe_register).collect(),
        sub_indices: sub_indices
            .map(|each| SubRegisterIndex { name: each.name.clone(), lanes: each.lanes })
            .collect(),
        classes: description.classes.iter().map(describe_class).collect(),
        callee_saved: registers(&set.saved),
    })
}
