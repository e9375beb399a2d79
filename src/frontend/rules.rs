//! What LLVM's operands, copies and branches mean, however they were read.

use crate::regalloc::problem::{Access, FixedOperand, Frequency, InstData, Problem, SubIndex};

/// What LLVM's `def` and `undef` flags mean on an operand that names all of a register, or a part.
pub fn access(is_def: bool, is_undef: bool, is_part: bool) -> Access {
    match (is_def, is_undef) {
        (false, false) => Access::Read,
        (false, true) => Access::Undef,
        (true, false) if is_part => Access::Update,
        (true, _) => Access::Write,
    }
}

/// Whether the opcode takes any register, so that the declared class need not bind its operands.
pub fn takes_any_register(opcode: &str) -> bool {
    matches!(opcode, "COPY" | "IMPLICIT_DEF" | "SUBREG_TO_REG")
}

/// Whether the operands must stay within their declared classes, though the opcode allows more. The
/// prologue sets up `PLEA`'s result, and the epilogue destroys it.
pub fn keeps_declared_class(opcode: &str) -> bool {
    opcode.starts_with("PLEA")
}

/// Whether it sets the pointer through which arguments or slots are reached, so that it must come
/// first, wherever the scheduler has put it.
pub fn belongs_to_prologue(opcode: &str) -> bool {
    opcode.starts_with("PLEA") || opcode == "PS_aligna"
}

/// Whether control may come back to just after it, as it does to `__builtin_setjmp`.
pub fn is_builtin_setjmp(opcode: &str) -> bool {
    opcode == "EH_SjLj_Setup" || opcode.contains("eh_sjlj_setjmp")
}

/// An aborted transaction has its status in `eax` from the moment that it leaves `xbegin`, and
/// this instruction only marks that.
pub fn note_abort_status(opcode: &str, data: &mut InstData) {
    if let ("XABORT_DEF", Some(&status)) = (opcode, data.fixed.first()) {
        data.fixed.push(FixedOperand { access: Access::Read, ..status });
    }
}

/// An epilogue comes before `data`, and gives the callee-saved registers their old values back.
pub fn follow_epilogue(problem: &Problem, data: &mut InstData) {
    for operand in &mut data.operands {
        let class = problem.vars[operand.var].class;
        operand.allowed -= problem.machine.touching(class, problem.callee_saved_units());
    }
}

/// Makes the result of a `SUBREG_TO_REG` a write through `sub`, if it names no part already. It is
/// then a copy, which vanishes when its result contains its input.
pub fn narrow_result(problem: &Problem, data: &mut InstData, sub: SubIndex) -> bool {
    let (machine, result) = (&problem.machine, &mut data.operands[0]);
    let is_whole = result.sub.is_none();
    if is_whole {
        let has_part = |reg| machine.part(reg, Some(sub)).is_some();
        result.sub = Some(sub);
        result.allowed &= machine.select(problem.vars[result.var].class, has_part);
    }
    is_whole
}

/// Whether `data` has a result and then two reads that would fit in each other's places.
pub fn has_like_reads(problem: &Problem, data: &InstData) -> bool {
    let [_, a, b] = data.operands[..] else { return false };
    [a, b].iter().all(|operand| operand.access == Access::Read && operand.sub.is_none())
        && problem.vars[a.var].class == problem.vars[b.var].class
        && a.allowed == b.allowed
}

/// Whether a copy of a register to itself must stay, to tell LLVM what is live now: it widens its
/// value, or makes one up.
pub fn changes_liveness(copy: &InstData) -> bool {
    copy.fixed.iter().any(|fixed| fixed.access == Access::Undef)
        || (copy.operands.iter())
            .any(|o| o.access == Access::Undef || (o.access.writes() && o.sub.is_some()))
}

/// From runs for each call. Never zero, so that even code that should not run has a price.
pub fn frequency(runs: f64) -> Frequency {
    ((runs * Problem::ENTRY_FREQUENCY as f64).round() as Frequency).clamp(1, Problem::MAX_FREQUENCY)
}

/// Whether a list such as `+m,-c` leaves `feature` on.
pub fn has_feature(features: &str, feature: &str) -> bool {
    let last = features.rsplit(',').find(|each| each.get(1..) == Some(feature));
    last.is_some_and(|last| last.starts_with('+'))
}
