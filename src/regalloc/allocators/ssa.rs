//! Allocation on SSA form, after Hack and Goos.
//!
//! An SSA program needs no more registers than it has values live at once, and finds them if each
//! definition is coloured after those that dominate it. So spilling ends before colouring starts,
//! and colouring needs no graph: each new value takes the free register that it prefers. Only an
//! instruction that constrains its operands makes live values move.

use crate::regalloc::passes::assign::walk::{ByPreference, walk};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, PassOptions, VCode};

pub fn assign(vcode: VCode, options: &PassOptions, _: &mut Dump) -> AllocResult {
    walk(vcode, options, &mut ByPreference)
}
