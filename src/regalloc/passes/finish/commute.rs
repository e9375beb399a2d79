//! Swaps the inputs of a two-address instruction whose result is then moved to the other input's
//! register: `add a, b; mov b, a` becomes `add b, a`.

use crate::regalloc::analysis::registers::{self, LiveUnits};
use crate::regalloc::problem::{Access, Allocation, Location, Problem, Reg, Step, UnitSet};

/// How many steps may stand between the instruction and the move.
const WINDOW: usize = 8;

pub fn save_moves(problem: &Problem, allocation: &mut Allocation) {
    // Registers live at a block's ends stay as they are, so one analysis serves throughout.
    let mut live = None;
    for block in problem.blocks.keys() {
        for index in 0..allocation.blocks[block].len() {
            let Some(found) = find(problem, &allocation.blocks[block][index..]) else { continue };
            let live = live.get_or_insert_with(|| LiveUnits::of(problem, allocation));
            let steps = &mut allocation.blocks[block][index..];
            let later = &steps[found.distance + 1..];
            if !is_read(problem, problem.machine.units(found.vacated), later, live.at_exit(block)) {
                (steps[0], steps[found.distance]) = (found.commuted, found.copy);
            }
        }
    }
}

/// What an instruction and the copy of its result would become.
struct Found {
    commuted: Step,
    copy: Step,
    distance: usize,
    /// No longer receives the result.
    vacated: Reg,
}

fn find(problem: &Problem, steps: &[Step]) -> Option<Found> {
    let machine = &*problem.machine;
    let Step::Inst { inst, ref locations, commuted } = steps[0] else { return None };
    let data = &problem.insts[inst];
    let (write, other) = data.commutes.and_then(|_| data.ties(!commuted).next())?;
    let (old, new) = (locations[write].register()?, locations[other].register()?);
    let result = &data.operands[write];
    let position = machine.position(problem.vars[result.var].class, new)?;
    let both = machine.units(old) | machine.units(new);
    let fixed = |step: &Step| {
        step.inst().map_or(UnitSet::EMPTY, |inst| match &problem.insts[inst] {
            data if data.clobbers.is_some() => both,
            data => data.fixed_units(machine, |_| true),
        })
    };
    let can_move = !result.early && result.allowed.contains(position);
    if old == new || !can_move || fixed(&steps[0]).overlaps(both) {
        return None;
    }
    let touches = |step: &Step| {
        let (reads, writes) = registers::units(problem, step);
        (reads | writes | fixed(step)).overlaps(both)
    };
    let distance = 1 + steps[1..].iter().take(WINDOW).position(touches)?;
    let mut copy = steps[distance].clone();
    match &mut copy {
        Step::Move { from, .. } if *from == old => *from = new,
        Step::Inst { inst, locations, .. } => {
            let mut operands = problem.insts[*inst].operands.iter().zip(locations);
            let (_, source) = operands.find(|(operand, location)| {
                (operand.access, **location) == (Access::Read, Location::Register(old))
                    && operand.allowed.contains(position)
            })?;
            *source = Location::Register(new);
        }
        _ => return None,
    }
    let mut locations = locations.clone();
    locations[write] = Location::Register(new);
    let commuted = Step::Inst { inst, locations, commuted: !commuted };
    copy.is_identity(problem).then_some(Found { commuted, copy, distance, vacated: old })
}

/// Whether any of `units` may be read by `steps`, or after them, before it is written.
fn is_read(problem: &Problem, mut units: UnitSet, steps: &[Step], at_exit: UnitSet) -> bool {
    for step in steps.iter().take(WINDOW * WINDOW) {
        let (reads, writes) = registers::units(problem, step);
        if reads.overlaps(units) {
            return true;
        }
        units -= writes;
    }
    units.overlaps(if steps.len() > WINDOW * WINDOW { units } else { at_exit })
}
