//! Refuses MIR that would otherwise be miscompiled without a word.
//!
//! llc's verifier accepts much that no longer means what it meant before it was printed, because
//! the text omits state that later passes rely on. `docs/limits.md` lists every refusal;
//! [`super::repair`] handles the losses that can be made good.

mod losses;
#[cfg(test)]
mod oracle;
mod stage;
mod target;
#[cfg(test)]
mod tests;
mod version;

use super::Result;
use super::syntax::{Function, Module};
use crate::frontend::target::Architecture;

pub use losses::USE_PLUGIN;
pub use stage::{check_ready, check_unallocated};
pub use version::LLVM_MAJOR;

/// Checks that the module is for a target that Regatta knows.
pub fn check_module(module: &Module) -> Result<Architecture> {
    target::check(&module.ir)
}

/// Checks that the llc of `release` can resume from this function's text, whichever allocator takes
/// it. Newer releases lose what 19 does.
pub fn check_round_trip(
    module: &Module,
    architecture: Architecture,
    function: &Function,
    release: u32,
) -> Result<()> {
    version::check(module, function, release)?;
    stage::check_ready(function)?;
    losses::check(architecture, function)
}

/// The release and the architecture of a module that an LLVM after 19 has printed.
pub fn origin_of_newer(text: &str) -> Option<(u32, Architecture)> {
    let module = Module::split(text).ok()?;
    let function = module.parse(*module.documents.first()?).ok()?;
    Some((version::newer_release(&function)?, check_module(&module).ok()?))
}
