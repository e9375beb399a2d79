//! What a function's prologue and epilogue will destroy. Text gets no check of the finished frame,
//! so what cannot be made safe here is left to the plugin.

use super::Lowered;
use crate::frontend::frame_code::{self, FrameCode, FrameFacts};
use crate::frontend::target::Architecture;
use crate::frontend::text::guard::USE_PLUGIN;
use crate::frontend::text::syntax::Operand;
use crate::frontend::text::{Error, Result};
use crate::regalloc::problem::UnitSet;

pub fn describe(lowered: &mut Lowered) -> Result<()> {
    let (function, target) = (lowered.function, lowered.target);
    let objects = function.stack.iter().map(|object| object.size.saturating_add(object.alignment));
    let calls = function.instructions().filter(|each| each.opcode.starts_with("ADJCALLSTACKDOWN"));
    let arguments = calls.filter_map(|call| call.operands.first().and_then(Operand::immediate));
    let forced = function.ir.attribute("alignstack").and_then(|bytes| bytes.parse().ok());
    let facts = FrameFacts {
        triple: "",
        attribute: &|key| function.ir.attribute(key),
        is_position_independent: true,
        bytes: objects.fold(arguments.max().unwrap_or(0).unsigned_abs(), u64::saturating_add),
        alignment: function.stack.iter().map(|o| o.alignment).chain(forced).max().unwrap_or(1),
    };
    let rules = match target.architecture {
        Architecture::X86_64 => frame_code::x86_64,
        Architecture::I686 => frame_code::i686,
        Architecture::AArch64 => frame_code::aarch64,
        Architecture::RiscV64 => frame_code::riscv,
    };
    lowered.frame_code = FrameCode::of(&lowered.problem, rules, facts);
    let problem = &mut lowered.problem;
    lowered.frame_code.describe(problem);

    let mut sources = lowered.sources.iter();
    if let Some((_, call)) = sources.find(|(inst, source)| {
        source.text.attribute("cfi-type").is_some()
            && !lowered.frame_code.lost_to_call_check(problem, *inst).is_empty()
    }) {
        let cause = "the type check destroys a register that this call's convention preserves";
        return Err(Error::lost_in_text(call.text.line, cause).with_remedy(USE_PLUGIN));
    }
    let arguments = function.blocks[0].live_ins.iter().filter_map(|name| target.register(name));
    let arguments = arguments.fold(UnitSet::EMPTY, |all, reg| all | target.machine.units(reg));
    match problem.frame.scratch.iter().find(|&&reg| target.machine.units(reg).overlaps(arguments)) {
        None => Ok(()),
        Some(&reg) => {
            let name = problem.reg_name(reg);
            let cause = format!("the prologue may destroy the argument in {name}");
            Err(Error::lost_in_text(function.line(), cause).with_remedy(USE_PLUGIN))
        }
    }
}
