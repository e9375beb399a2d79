//! One instruction's flags, register operands and masks.

use cranelift_entity::EntityRef;

use super::{Describer, Source};
use crate::frontend::machine_function::{
    Instruction, InstructionFlags, Operand, OperandFlags, Register, VirtualRegister,
};
use crate::frontend::target::Architecture;
use crate::frontend::target::description::{self, OperandClass};
use crate::frontend::target::registers::ClassId;
use crate::frontend::text::syntax::scan::split_list;
use crate::frontend::text::syntax::{self, Bundling, OperandKind, RegisterOperand};
use crate::frontend::text::{Error, Result};

impl<'f> Describer<'f> {
    pub(super) fn description(
        &self,
        text: &syntax::Instruction,
    ) -> Result<&'f description::Instruction> {
        use description::InstructionFlags as Flags;
        let syntax::Instruction { opcode, line, .. } = *text;
        let description = self.out.target.description.instructions.named(opcode);
        let description = description.ok_or_else(|| {
            Error::malformed(line, format!("unknown opcode `{opcode}`")).at(opcode)
        })?;
        let explicit = text.operands.iter().filter(|operand| match operand.kind {
            OperandKind::Register(register) => !register.flags.implicit,
            OperandKind::RegisterMask(_) | OperandKind::CustomRegisterMask(_) => false,
            _ => true,
        });
        let (found, wanted) = (explicit.count(), description.operands.len());
        let open_ended = description.flags.intersects(Flags::VARIADIC | Flags::META);
        if text.bundling == Bundling::Alone && found != wanted && !(open_ended && found > wanted) {
            return Err(Error::malformed(
                line,
                format!("`{opcode}` takes {wanted} operands, not {found}"),
            ));
        }
        Ok(description)
    }

    pub(super) fn instruction(&mut self, source: Source<'f>) -> Result<Instruction<'f>> {
        let text = source.text;
        let mut instruction =
            Instruction { opcode: text.opcode, flags: flags(source), ..Instruction::default() };
        for (position, operand) in text.operands.iter().enumerate() {
            match operand.kind {
                OperandKind::Register(written) => {
                    instruction.operands.extend(self.operand(source, position, written)?)
                }
                OperandKind::RegisterMask(_) | OperandKind::CustomRegisterMask(_) => {
                    instruction.masks.push(self.mask(operand, text.line)?);
                }
                OperandKind::StackObject(_) | OperandKind::FixedStackObject(_) => {
                    instruction.flags |= InstructionFlags::NAMES_STACK_OBJECT;
                }
                OperandKind::Immediate(value) => _ = instruction.immediate.get_or_insert(value),
                OperandKind::SubRegisterIndex(name) if text.opcode == "SUBREG_TO_REG" => {
                    instruction.inserted_as = self.out.target.sub_index(name);
                }
                _ => {}
            }
        }
        self.add_forms(source, &mut instruction);
        Ok(instruction)
    }

    fn operand(
        &self,
        source: Source,
        position: usize,
        written: RegisterOperand,
    ) -> Result<Option<Operand>> {
        let described =
            source.description.operands.get(position).filter(|_| !written.flags.implicit);
        let register = match written.register {
            syntax::Register::None => return Ok(None),
            syntax::Register::Physical(name) => {
                Register::Physical(self.register(name, source.text.line)?)
            }
            syntax::Register::Virtual(index) => {
                let sub = written.sub_register.map(|name| {
                    let cause = || format!("unknown sub-register index `{name}`");
                    self.out
                        .target
                        .sub_index(name)
                        .ok_or_else(|| Error::malformed(source.text.line, cause()).at(name))
                });
                let tie = written
                    .tied_def
                    .map(|def| def as usize)
                    .or(described.and_then(|each| each.tied_to));
                let first = tie.filter(|&def| def < position).unwrap_or(position);
                Register::Virtual(VirtualRegister {
                    number: self.out.numbers[index as usize],
                    declared: self.declared(index)?,
                    sub: sub.transpose()?,
                    demanded: self.demanded(source, described, first),
                    tied_to: tie.map(|def| def as u32),
                })
            }
        };
        let mut flags = OperandFlags::empty();
        flags.set(OperandFlags::DEF, written.flags.def);
        flags.set(OperandFlags::UNDEF, written.flags.undef);
        flags.set(OperandFlags::DEAD, written.flags.dead);
        flags.set(OperandFlags::KILLED, written.flags.killed);
        let is_early =
            written.flags.early_clobber || described.is_some_and(|each| each.early_clobber);
        flags.set(OperandFlags::EARLY_CLOBBER, is_early);
        Ok(Some(Operand { position: position as u32, flags, register }))
    }

    fn declared(&self, index: u32) -> Result<ClassId> {
        let syntax::VirtualRegister { class, line, .. } = self.out.syntax.registers[index as usize];
        let unknown =
            || Error::malformed(line, format!("unknown register class `{class}`")).at(class);
        self.out.target.description.classes.position(class).ok_or_else(unknown)
    }

    /// The class that the opcode asks of an operand. Inline assembly's is in the flag word before the
    /// operand at `position`, which llc spells out as `/* reguse:GR32 */`.
    fn demanded(
        &self,
        source: Source,
        described: Option<&description::Operand>,
        position: usize,
    ) -> Option<ClassId> {
        let target = &self.out.target;
        let classes = &target.description.classes;
        if source.text.opcode.starts_with("INLINEASM") {
            source.text.operands[position].register().filter(|written| !written.flags.implicit)?;
            let word = source.text.operands[..position].iter().rfind(|o| o.text.ends_with("*/"))?;
            if word.text.contains("/* mem:") && target.subtarget.architecture == Architecture::I686
            {
                return classes.position(target.conventions.pointer_classes[0]);
            }
            let (_, name) = word.text.split_once("/* reg")?.1.split_once(':')?;
            return classes.position(&name.split(' ').next()?.to_ascii_lowercase());
        }
        classes.position(match &described?.class {
            OperandClass::Class(name) => name,
            OperandClass::Pointer(kind) => {
                target.conventions.pointer_classes.get(usize::from(*kind))?
            }
            OperandClass::None => return None,
        })
    }

    /// Returns its index in the function's masks.
    fn mask(&mut self, operand: &syntax::Operand<'f>, line: u32) -> Result<usize> {
        if let Some(&known) = self.masks_by_text.get(operand.text) {
            return Ok(known);
        }
        let description = self.out.target.description;
        let preserved: Vec<&str> = match operand.kind {
            OperandKind::CustomRegisterMask(list) => {
                split_list(list).map(|name| name.trim_start_matches('$')).collect()
            }
            _ => {
                let unknown = || {
                    Error::malformed(line, format!("unknown register mask `{}`", operand.text))
                        .at(operand.text)
                };
                let set = description.callee_saved_sets.named(operand.text).ok_or_else(unknown)?;
                set.preserved.iter().map(String::as_str).collect()
            }
        };
        let mut mask = vec![0; description.registers.len().div_ceil(32)];
        for name in preserved {
            let index = self.register(name, line)?.index();
            mask[index / 32] |= 1 << (index % 32);
        }
        let masks = &mut self.out.function.masks;
        masks.push(mask);
        Ok(*self.masks_by_text.entry(operand.text).or_insert(masks.len() - 1))
    }
}

fn flags(Source { text, description, .. }: Source) -> InstructionFlags {
    use description::InstructionFlags as Flags;
    let has = |flag| description.flags.contains(flag);
    let defines_label = text.opcode.starts_with("INLINEASM")
        || text.opcode.ends_with("_LABEL")
        || text.text.contains("<mcsymbol");
    let facts = [
        (InstructionFlags::TERMINATOR, has(Flags::TERMINATOR)),
        (InstructionFlags::CALL, has(Flags::CALL)),
        (InstructionFlags::RETURN, has(Flags::RETURN)),
        (InstructionFlags::INDIRECT_BRANCH, has(Flags::INDIRECT_BRANCH)),
        (InstructionFlags::BUNDLED, text.bundling != Bundling::Alone),
        (InstructionFlags::UNIQUE, defines_label),
        (InstructionFlags::FRAME_SETUP, text.flags.contains("frame-setup")),
        (InstructionFlags::CHECKS_TYPE, text.attribute("cfi-type").is_some()),
    ];
    facts.into_iter().filter_map(|(flag, holds)| holds.then_some(flag)).collect()
}
