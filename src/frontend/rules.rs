//! What LLVM's operands, copies and branches mean, however they were read.

use crate::problem::{Access, Frequency, InstData, Problem, SubIndex};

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
