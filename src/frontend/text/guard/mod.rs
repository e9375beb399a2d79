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

use super::syntax::{Function, Module};
use super::{Error, Result};
use crate::frontend::target::Architecture;

pub use losses::USE_PLUGIN;
pub use stage::check_unallocated;
pub use version::LLVM_MAJOR;

/// Checks that the module is for a target that Regatta knows.
pub fn check_module(module: &Module) -> Result<Architecture> {
    target::check(&module.ir)
}

/// Checks that llc can resume from this function's text, whichever allocator takes it.
pub fn check_round_trip(
    module: &Module,
    architecture: Architecture,
    function: &Function,
) -> Result<()> {
    version::check(module, function)?;
    stage::check_ready(function)?;
    losses::check(architecture, function)
}

/// The release and the architecture of a module that an LLVM after 19 has printed.
pub fn origin_of_newer(text: &str) -> Option<(u32, Architecture)> {
    let module = Module::split(text).ok()?;
    let function = module.parse(*module.documents.first()?).ok()?;
    Some((version::newer_release(&function)?, check_module(&module).ok()?))
}

/// Checks that the llc of `major`, a release after 19, can resume from this module. They lose what 19 does.
pub fn check_newer(module: &Module, major: u32) -> Result<Architecture> {
    let architecture = check_module(module)?;
    for &document in &module.documents {
        let function = module.parse(document)?;
        if version::newer_release(&function).is_none() && module.ir.is_from_llc() {
            let cause = format!("this MIR comes from an LLVM older than {major}");
            let remedy = format!("give `--llvm {LLVM_MAJOR}`, or make it with llc {major}");
            return Err(Error::malformed(function.line(), cause).with_remedy(remedy));
        }
        let checked = stage::check_ready(&function).and(losses::check(architecture, &function));
        checked.map_err(|error| error.in_function(&function.name))?;
    }
    Ok(architecture)
}
