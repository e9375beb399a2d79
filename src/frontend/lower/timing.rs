//! From the scheduling model's view of a function to a problem's [`Timing`].

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Lowered;
use crate::frontend::machine_function;
use crate::regalloc::problem::{Class, Effects, Operation, OperationData, Timing, Transfers};

impl Lowered<'_> {
    /// The classes whose spills and reloads must be timed.
    pub fn classes(&self) -> Vec<Class> {
        let mut classes: Vec<Class> = self.problem.vars.values().map(|var| var.class).collect();
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    pub fn add_timing(&mut self, described: &machine_function::Timing) {
        let mut operations: IndexSet<&OperationData, FxBuildHasher> = IndexSet::default();
        let mut intern = |data| Operation::new(operations.insert_full(data).0);
        // What the problem has as fixed registers is ordered and timed through those.
        let fixed = self.problem.machine.registers.keys().filter(|&reg| self.subtarget.tracks(reg));
        let fixed: FxHashSet<usize> = fixed
            .flat_map(|reg| &self.subtarget.info.registers[reg.index()].units)
            .copied()
            .collect();
        let effects = described.instructions.iter().map(|own| {
            let &machine_function::Effects { is_barrier, loads, stores, apart, .. } = own;
            let state = own
                .state
                .iter()
                .filter(|access| !fixed.contains(&(access.0 as usize)))
                .copied()
                .collect();
            Effects { operation: intern(&own.operation), is_barrier, loads, stores, apart, state }
        });
        let effects = effects.collect();
        let transfers = (self.classes().into_iter().zip(&described.transfers))
            .map(|(class, [spill, reload])| Transfers {
                class,
                spill: intern(spill),
                reload: intern(reload),
            })
            .collect();
        self.problem.timing = Some(Timing {
            issue_width: described.issue_width.max(1),
            is_out_of_order: described.is_out_of_order,
            // The first kind of resource is a placeholder with no units.
            resources: described.resources.iter().map(|&units| units.max(1)).collect(),
            operations: operations.into_iter().cloned().collect(),
            effects,
            transfers,
        });
    }
}
