//! Gives a scalar that LLVM holds in a vector's class the class of its own size, and so a smaller slot.
//!
//! `fabs` and negation are operations on vectors, and the coalescer takes the wider class for all that
//! it joins to them.

use cranelift_entity::SecondaryMap;

use super::survey::Survey;
use crate::regalloc::problem::{Access, Class, InstKind, Lanes, Machine, Revisable, Revision, Var};

pub fn propose(function: &Revisable, survey: &Survey) -> Option<Revision> {
    let (problem, machine) = (&*function.problem, &*function.problem.machine);
    if !function.behaviours.values().any(|behaviour| matches!(behaviour.lanes, Lanes::First(_))) {
        return None;
    }
    let demanded = demanded_bytes(function, survey);
    let narrower = |var: Var| {
        let bytes = Some(demanded[var]).filter(|&bytes| bytes > 0)?;
        Some((var, smallest_class(machine, problem.vars[var].class, bytes)?))
    };
    let narrowed: Vec<_> = problem.vars.keys().filter_map(narrower).collect();
    (!narrowed.is_empty()).then_some(Revision::Narrow(narrowed))
}

/// The smallest class with the registers of `class` that holds `bytes`, if that is another.
fn smallest_class(machine: &Machine, class: Class, bytes: u32) -> Option<Class> {
    let own = &machine.classes[class];
    let classes = machine.classes.iter().filter(|_| bytes < own.size);
    let fitting = classes
        .filter(|(_, other)| (bytes..own.size).contains(&other.size) && other.order == own.order);
    fitting.min_by_key(|(_, other)| other.size).map(|(class, _)| class)
}

/// By variable: how many of its bytes anything depends on.
fn demanded_bytes(function: &Revisable, survey: &Survey) -> SecondaryMap<Var, u32> {
    let (problem, machine) = (&*function.problem, &*function.problem.machine);
    let mut pending: Vec<(Var, u32)> = Vec::new();
    for (inst, data) in &problem.insts {
        let has_part = data.operands.iter().any(|operand| operand.sub.is_some());
        for operand in &data.operands {
            let bytes = match (operand.access, function.behaviours[inst].lanes) {
                _ if has_part || matches!(data.kind, InstKind::Constant(_)) => u32::MAX,
                // A result that nothing reads keeps its class, and so demands all of its inputs.
                (Access::Write, _) if survey.readers[operand.var].is_empty() => u32::MAX,
                (Access::Write, _) => continue,
                (Access::Undef, _) => 1,
                (Access::Read, Lanes::First(bytes)) => bytes,
                (Access::Read, Lanes::Parallel) if data.fixed.is_empty() => 1,
                _ => u32::MAX,
            };
            pending.push((operand.var, bytes));
        }
    }
    let mut demanded: SecondaryMap<Var, u32> = SecondaryMap::with_capacity(problem.vars.len());
    while let Some((var, bytes)) = pending.pop() {
        if bytes <= demanded[var] {
            continue;
        }
        let class = problem.vars[var].class;
        demanded[var] =
            machine.classes[smallest_class(machine, class, bytes).unwrap_or(class)].size.max(bytes);
        let size = demanded[var].min(machine.classes[class].size);
        for &write in survey.writers[var]
            .iter()
            .filter(|&&write| function.behaviours[write].lanes == Lanes::Parallel)
        {
            let inputs =
                problem.insts[write].operands.iter().filter(|operand| operand.access.reads());
            pending.extend(inputs.map(|input| (input.var, size)));
        }
    }
    demanded
}
