//! From the scheduling model's view of a function to a problem's [`Timing`].

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Lowered;
use crate::frontend::machine_function::{self, Timed};
use crate::frontend::target::Subtarget;
use crate::frontend::target::vliw::{Encoding, Issue, Vliw};
use crate::regalloc::problem::{
    Class, Effects, Operation, OperationData, Output, Port, Timing, Transfers,
};

impl Lowered<'_> {
    /// The classes whose spills and reloads must be timed.
    pub fn classes(&self) -> Vec<Class> {
        let mut classes: Vec<Class> = self.problem.vars.values().map(|var| var.class).collect();
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    pub fn add_timing(&mut self, described: &machine_function::Timing) {
        // What the problem has as fixed registers is ordered and timed through those.
        let fixed = self.problem.machine.registers.keys().filter(|&reg| self.subtarget.tracks(reg));
        let fixed: FxHashSet<usize> = fixed
            .flat_map(|reg| &self.subtarget.info.registers[reg.index()].units)
            .copied()
            .collect();
        let is_state = |unit| !fixed.contains(&unit);
        self.problem.timing = Some(timing(described, self.subtarget, &self.classes(), is_state));
    }
}

/// `classes` are those of the transfers. `is_state` takes one of LLVM's register units.
pub fn timing(
    described: &machine_function::Timing,
    subtarget: &Subtarget,
    classes: &[Class],
    is_state: impl Fn(usize) -> bool,
) -> Timing {
    let (vliw, features) = (subtarget.vliw(), &subtarget.info.features);
    let operation = |timed: &Timed| match vliw.zip(timed.encoding.as_ref()) {
        Some((vliw, encoding)) => {
            in_packet(vliw, &timed.operation, encoding, (vliw.issue)(encoding, features))
        }
        None => timed.operation.clone(),
    };
    let mut operations: IndexSet<OperationData, FxBuildHasher> = IndexSet::default();
    let mut intern = |timed| Operation::new(operations.insert_full(operation(timed)).0);
    let effects = described.instructions.iter().map(|own| {
        let &machine_function::Effects { is_barrier, loads, stores, apart, .. } = own;
        let state =
            own.state.iter().filter(|access| is_state(access.0 as usize)).copied().collect();
        Effects { operation: intern(&own.timed), is_barrier, loads, stores, apart, state }
    });
    let effects = effects.collect();
    let transfers = (classes.iter().copied().zip(&described.transfers))
        .map(|(class, [spill, reload])| Transfers {
            class,
            spill: intern(spill),
            reload: intern(reload),
        })
        .collect();
    let copy = described.copy.as_ref().map(operation).map(|copy| {
        let ports = operations.iter().flat_map(|operation| &operation.ports);
        let bypasses = if vliw.is_some() { Vec::new() } else { best_bypasses(ports) };
        let ports = vec![Port { output: copy.output, bypasses }; 2];
        Operation::new(operations.insert_full(OperationData { ports, ..copy }).0)
    });
    let packet = vliw.map(|vliw| Vec::from_iter(vliw.capacities.map(u32::from)));
    Timing {
        issue_width: described.issue_width.max(1),
        is_out_of_order: described.is_out_of_order,
        // The first kind of resource is a placeholder with no units.
        resources: packet
            .as_ref()
            .unwrap_or(&described.resources)
            .iter()
            .map(|&units| units.max(1))
            .collect(),
        operations: operations.into_iter().collect(),
        effects,
        transfers,
        copy,
    }
}

/// A copy has no opcode yet, and becomes the simplest that there is.
fn best_bypasses<'a>(ports: impl Iterator<Item = &'a Port>) -> Vec<(u32, u32)> {
    let mut best = BTreeMap::new();
    for &(path, cycles) in ports.flat_map(|port| &port.bypasses) {
        best.entry(path).and_modify(|most| *most = cycles.max(*most)).or_insert(cycles);
    }
    best.into_iter().collect()
}

/// A cycle is a packet. Each result is there for the next, and one that is forwarded for its own.
fn in_packet(
    vliw: &Vliw,
    plain: &OperationData,
    encoding: &Encoding,
    issue: Option<Issue>,
) -> OperationData {
    let (issue, is_free) = (issue.unwrap_or_default(), plain.slots == 0);
    let unforwarded = Output { latency: (!is_free).into(), path: 0 };
    let variables = encoding.registers().filter(|(_, operand)| operand.register.index() == 0);
    let ports = variables.map(|(position, operand)| {
        let path = Some(1 + u32::from(operand.is_predicate));
        let path = path.filter(|_| issue.forwardable.contains(&position));
        let output = Output { path: path.unwrap_or(0), ..unforwarded };
        Port { output, bypasses: Vec::from_iter(path.map(|path| (path, 1))) }
    });
    let held = issue.demands.iter().enumerate().filter(|&(_, &demand)| demand > 0);
    OperationData {
        slots: if issue.demands == [0; _] {
            plain.slots.min(1)
        } else {
            issue.demands[vliw.all_slots].into()
        },
        occupies: held.map(|(resource, _)| (resource, 1)).collect(),
        output: unforwarded,
        ports: ports.collect(),
        first_write_back: None,
    }
}
