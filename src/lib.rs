//! Regatta: a checked register allocation stage for stock LLVM.

mod cli;
mod compare;
mod diagnostic;
mod driver;
mod frontend;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod json;
mod regalloc;
mod symbol;
mod toolchain;

pub use cli::{main, main_with};
pub use regalloc::allocators::external;
pub use regalloc::loops::lora;
/// For the project's own tests.
#[doc(hidden)]
pub use toolchain::{execute::Emulator, platform::Platform};
