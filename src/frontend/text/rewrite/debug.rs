//! Debug instructions that name a virtual register, which must now name where its value is.

use std::borrow::Cow;

use super::Rewriter;
use crate::frontend::text::print::Splice;
use crate::frontend::text::syntax::{Instruction, Register};
use crate::regalloc::problem::Location;

impl Rewriter<'_> {
    /// Its new text, or `None` if it has nothing left to say.
    pub(super) fn debug_instruction<'i>(
        &mut self,
        instruction: &Instruction<'i>,
    ) -> Option<Cow<'i, str>> {
        let (target, registers) = (self.described.target, &self.described.syntax.registers);
        let uses =
            instruction.operands.iter().filter_map(|operand| match operand.register()?.register {
                Register::Virtual(index) => Some((operand, &registers[index as usize])),
                _ => None,
            });
        let first = self.next_debug_use;
        self.next_debug_use += uses.clone().count();
        let mut splice = Splice::new(instruction.text);
        for ((operand, register), debug_use) in uses.zip(first..) {
            match (self.rewrite.debug_places[debug_use], instruction.opcode) {
                (Some(Location::Register(reg)), _) => {
                    splice.replace(operand.text, format!("${}", target.name(reg)))
                }
                (place, "DBG_PHI") => {
                    let is_whole = self.described.function.debug_uses[debug_use].sub.is_none();
                    let slot = self.first_slot + place?.slot().filter(|_| is_whole)?.as_u32();
                    let bits = target
                        .slot_class(target.description.classes.position(register.class)?)?
                        .size
                        * 8;
                    let number = instruction.operands.get(1)?.text;
                    return Some(format!("DBG_PHI %stack.{slot}, {number}, {bits}").into());
                }
                _ => splice.replace(operand.text, "$noreg"),
            }
        }
        Some(if splice.is_empty() { instruction.text.into() } else { splice.finish().into() })
    }
}
