//! Runs a function, revised or not. An instruction's result is a hash of all that it may depend on.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use fastrand::Rng;
use rustc_hash::FxBuildHasher;

use super::Function;
use crate::regalloc::problem::{
    Access, Behaviour, Effect, InstKind, Lanes, Operand, Reg, Revisable, UpperHalf, Var,
};

/// The lower half of an integer register, and the scalar in a vector register.
const LOW: u64 = u32::MAX as u64;

fn mix(parts: impl Hash) -> u64 {
    FxBuildHasher.hash_one(parts)
}

pub fn behaves_alike(function: &Revisable, original: &Function) -> bool {
    (0..8).all(|path| run(function, original, path) == run(&original.revisable(), original, path))
}

/// Runs the function along one path, and sums up what it has done to memory.
fn run(function: &Revisable, original: &Function, seed: u64) -> u64 {
    let (problem, halves, f) = (&*function.problem, function.halves.unwrap(), &original.f);
    // The bytes of a wide register stand for the registers of a tuple.
    let shift = |operand: &Operand| {
        [("low8", 0), ("high8", 8)]
            .into_iter()
            .find(|&(name, _)| operand.sub == Some(f.sub(name)))
            .map(|(_, shift)| shift)
    };
    let is_in = |operand: &Operand, class| problem.vars[operand.var].class == f.class(class);
    let (mut rng, mut block, mut memory) = (Rng::with_seed(seed), problem.entry(), 0);
    let (mut registers, mut fixed) = (BTreeMap::<Var, u64>::new(), BTreeMap::<Reg, u64>::new());
    for _ in 0..20 {
        for inst in problem.blocks[block].insts() {
            let (data, origin) = (&problem.insts[inst], function.origins[inst]);
            let source = &f.problem.insts[origin.inst];
            let Behaviour { effect, upper, lanes, commutes_with_fixed, .. } =
                function.behaviours[inst];
            let reads = data.operands.iter().enumerate().filter(|(_, o)| o.access == Access::Read);
            let mut inputs = Vec::from_iter(reads.map(|(index, operand)| {
                // A copy may vanish, and then the upper half stays.
                let is_low = data.kind == InstKind::Plain
                    && halves.is_low(&f.problem, &source.operands[index]);
                let value = registers.get(&operand.var).copied().unwrap_or(0);
                match shift(operand) {
                    Some(shift) => value >> shift & 0xff,
                    None if is_low || matches!(lanes, Lanes::First(_)) => value & LOW,
                    None => value,
                }
            }));
            inputs.extend(data.fixed.iter().filter(|o| o.access.reads()).map(|o| fixed[&o.reg]));
            if commutes_with_fixed {
                inputs.sort_unstable();
            }
            let value = match (data.kind, effect, upper) {
                (InstKind::Copy, ..) | (_, _, UpperHalf::Extension) => inputs[0],
                (InstKind::Constant(remat), ..) => mix(remat),
                (_, _, UpperHalf::Zeroed) => mix((origin.inst, inputs)) & LOW,
                _ if lanes == Lanes::Parallel => {
                    inputs.iter().fold(mix(origin.inst), |all, one| all ^ one)
                }
                (_, Effect::Repeatable | Effect::Computes, _) => mix((origin.inst, inputs)),
                _ => mix((origin.inst, inputs, memory)),
            };
            if let Effect::Stores | Effect::Barrier = effect {
                memory = value;
            }
            fixed.extend(data.fixed.iter().filter(|o| o.access.writes()).map(|o| (o.reg, value)));
            for operand in data.operands.iter().filter(|operand| operand.access.writes()) {
                let register = registers.entry(operand.var).or_default();
                *register = match shift(operand) {
                    Some(shift) => *register & !(0xff << shift) | (value & 0xff) << shift,
                    None if is_in(operand, "byte") => value & 0xff,
                    // Any spill may lose the rest.
                    None if is_in(operand, "scalar") => value & LOW,
                    None => value,
                };
            }
        }
        let Some(&edge) = rng.choice(&problem.blocks[block].successors) else { break };
        block = problem.edges[edge].to;
    }
    memory
}
