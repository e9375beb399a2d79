//! Joins the temporaries that hold one constant into a single one that is live from the entry.
//!
//! LLVM leaves a cheap constant in its loop, and repeats it from block to block, in case registers
//! run short. Once joined, it is placed like any spilled value: out of loops where a register is
//! free.

use cranelift_entity::SecondaryMap;

use crate::regalloc::passes::VCode;
use crate::regalloc::problem::{Access, Location, Remat, Step, Temp};

/// Returns the joined temporaries, each of which must then be placed.
pub fn share_constants(vcode: &mut VCode, remats: &[Remat]) -> Vec<Temp> {
    if remats.is_empty() {
        return Vec::new();
    }
    let problem = vcode.problem;
    let mut shared: SecondaryMap<Remat, Option<Temp>> = SecondaryMap::new();
    let mut joined_to: SecondaryMap<Temp, Option<Temp>> = SecondaryMap::new();
    for temp in vcode.temps.keys().filter(|&temp| !vcode.temps[temp].is_unspillable) {
        if let Some(remat) = vcode.constant(temp).filter(|remat| remats.contains(remat)) {
            joined_to[temp] = Some(*shared[remat].get_or_insert(temp));
        }
    }
    let defines = |location: Location<Temp>, access: Access| {
        access.writes() && location.register().is_some_and(|temp| joined_to[temp].is_some())
    };
    for steps in vcode.code.blocks.values_mut() {
        steps.retain(|step| !step.names(problem, defines));
        for step in steps {
            *step = step.map_registers(|temp| joined_to[temp].unwrap_or(temp));
        }
    }
    let shared = || remats.iter().filter_map(|&remat| Some((remat, shared[remat]?)));
    let definitions = shared().map(|(remat, to)| Step::Recompute { remat, to, quiet: false });
    let start = problem.block_prologue_len(problem.entry());
    vcode.code.blocks[problem.entry()].splice(start..start, definitions);
    shared().map(|(_, temp)| temp).collect()
}
