//! Debug instructions that name a virtual register, which must now name where its value is.

use std::borrow::Cow;

use crate::frontend::Whereabouts;
use crate::frontend::text::lower::Lowered;
use crate::frontend::text::print::Splice;
use crate::frontend::text::syntax::{self, Instruction, Register};
use crate::regalloc::problem::Location;

/// Whether any debug instruction of `block` names a virtual register.
pub fn asks_for_places(block: &syntax::Block) -> bool {
    let debug = block.instructions.iter().filter(|instruction| instruction.is_debug());
    let mut registers = debug.flat_map(|i| &i.operands).filter_map(|operand| operand.register());
    registers.any(|operand| matches!(operand.register, Register::Virtual(_)))
}

/// The new text of a debug instruction, or `None` if it has nothing left to say.
pub fn rewrite<'a>(
    lowered: &Lowered,
    whereabouts: &Whereabouts,
    instruction: &Instruction<'a>,
    first_slot: u32,
) -> Option<Cow<'a, str>> {
    let (problem, target) = (&lowered.problem, &lowered.target);
    let mut splice = Splice::new(instruction.text);
    for operand in &instruction.operands {
        let Some(written) = operand.register() else { continue };
        let Register::Virtual(index) = written.register else { continue };
        let var = lowered.vars[index as usize];
        let sub = written.sub_register.and_then(|name| target.sub_index(name));
        match (var.and_then(|var| whereabouts.find(var, sub)), instruction.opcode) {
            (Some(Location::Register(reg)), _) => {
                splice.replace(operand.text, problem.reg_name(reg))
            }
            (place, "DBG_PHI") => {
                let slot = first_slot + place?.slot().filter(|_| sub.is_none())?.as_u32();
                let bits = problem.machine.classes[problem.vars[var?].class].size * 8;
                let number = instruction.operands.get(1)?.text;
                return Some(format!("DBG_PHI %stack.{slot}, {number}, {bits}").into());
            }
            _ => splice.replace(operand.text, "$noreg"),
        }
    }
    Some(splice.finish().into())
}
