//! What Regatta knows about each architecture: descriptions imported from TableGen, and the
//! conventions that exist only in LLVM's C++.

mod aarch64;
mod architecture;
pub mod conventions;
pub mod description;
mod features;
mod file;
pub mod import;
mod riscv;
pub mod subtarget;
pub mod table;
#[cfg(test)]
mod tests;
mod validate;
pub mod x86;

pub use architecture::{Architecture, PluginOnly};
pub use file::embedded;
