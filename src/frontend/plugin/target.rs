//! Finds the widest of the running LLVM's classes: those of the target's types, and of whatever else
//! a function uses.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::request;
use crate::frontend::machine_function::MachineFunction;
use crate::frontend::target::registers::{ClassId, MAX_SCALE, RegisterInfo};
use crate::frontend::target::{Architecture, Subtarget, Traits};

pub struct Target {
    architecture: Architecture,
    info: Arc<RegisterInfo>,
    /// By class. `None` if it has no free register, or only greedy can allocate it.
    widest: Vec<Option<ClassId>>,
    /// The widest classes that every function's machine has.
    usual: BTreeSet<ClassId>,
    subtargets: FxHashMap<BTreeSet<ClassId>, Arc<Subtarget>>,
}

impl Target {
    pub fn new(described: request::Machine) -> Result<Self, String> {
        let request::Machine {
            triple,
            features,
            mut registers,
            sub_indices,
            classes,
            callee_saved,
        } = described;
        let architecture = Architecture::of_triple(&triple)
            .ok_or_else(|| format!("the target `{triple}` is not supported"))?;
        let traits = architecture.traits_with(&features);
        let is_filler = Vec::from_iter(registers.iter().map(|each| (traits.is_filler)(&each.name)));
        let fillers = registers.iter().zip(&is_filler).filter(|(_, is_filler)| **is_filler);
        let filler_units: BTreeSet<usize> =
            fillers.flat_map(|(each, _)| each.units.clone()).collect();
        for register in &mut registers {
            register.units.retain(|unit| !filler_units.contains(unit));
            register.is_reserved |= Some(&*register.name) == traits.jump_scratch;
            // To LLVM, index 0 is none.
            register
                .parts
                .retain(|(sub, part)| sub.as_u32() != 0 && !is_filler[part.as_u32() as usize]);
        }
        let largest_legal: Vec<ClassId> = classes.iter().map(|class| class.widest).collect();
        let with_types: Vec<ClassId> =
            (0..classes.len()).filter(|&id| classes[id].holds_a_type).collect();
        let mut classes: Vec<_> = classes.into_iter().map(|class| class.desc).collect();
        for class in classes.iter_mut().filter(|class| traits.is_scalable(&class.name)) {
            class.size = class.size.saturating_mul(MAX_SCALE);
        }
        let info = RegisterInfo { triple, features, registers, sub_indices, classes, callee_saved };
        let widest: Vec<_> = (0..info.classes.len())
            .map(|class| widen(&info, traits, &largest_legal, class))
            .collect();
        let usual = with_types.into_iter().filter_map(|class| widest[class]).collect();
        Ok(Self {
            architecture,
            info: Arc::new(info),
            widest,
            usual,
            subtargets: FxHashMap::default(),
        })
    }

    pub fn subtarget(&mut self, function: &MachineFunction) -> Result<Arc<Subtarget>, String> {
        let mut is_declared = vec![false; self.widest.len()];
        for (_, register) in function.instructions().flat_map(|each| each.variables()) {
            is_declared[register.declared] = true;
        }
        let mut classes = self.usual.clone();
        classes.extend(
            self.widest.iter().zip(is_declared).filter_map(|(id, is_used)| id.filter(|_| is_used)),
        );
        let entry = match self.subtargets.entry(classes) {
            Entry::Occupied(built) => return Ok(Arc::clone(built.get())),
            Entry::Vacant(entry) => entry,
        };
        let mut ids = Vec::from_iter(entry.key().iter().copied());
        ids.sort_by_key(|&id| Reverse(self.info.classes[id].size));
        let (info, ids) = (Arc::clone(&self.info), ids.into_iter().collect());
        let subtarget = Subtarget::new(self.architecture, info, ids, &self.widest)?;
        Ok(Arc::clone(entry.insert(Arc::new(subtarget))))
    }
}

fn widen(
    info: &RegisterInfo,
    traits: &Traits,
    largest_legal: &[ClassId],
    class: ClassId,
) -> Option<ClassId> {
    let classes = &info.classes;
    if traits.reason_for_greedy(&classes[class].name).is_some() {
        return None;
    }
    let named = |name: &str| classes.iter().position(|class| class.name == name);
    let holds = |&wide: &ClassId| {
        classes[wide].size == classes[class].size
            && info.order(class).all(|reg| classes[wide].order.contains(&reg))
    };
    let mut listed = traits.widest_classes.iter().filter_map(|name| named(name));
    let mut widest = listed.find(holds).unwrap_or(largest_legal[class]);
    if let Some(name) = traits.widening(&classes[widest].name) {
        widest = largest_legal[named(name)?];
    }
    // The wide class's order may leave the narrow one out, as x86's does `AH`.
    [widest, class].into_iter().find(|&wide| {
        classes[wide].size == classes[class].size
            && info.order(wide).any(|reg| classes[class].order.contains(&reg))
    })
}
