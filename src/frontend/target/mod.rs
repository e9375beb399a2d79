//! What Regatta knows about each architecture, and about the registers that one function may use.
//!
//! The plugin asks the running LLVM, and needs only an architecture's [`Traits`]. Text needs a
//! description imported from TableGen too, and the conventions that exist only in LLVM's C++.

mod aarch64;
mod architecture;
mod arm;
pub mod conventions;
pub mod description;
pub mod encodings;
mod features;
mod file;
pub mod frame_code;
mod hexagon;
pub mod import;
mod mips;
pub mod registers;
mod riscv;
mod subtarget;
pub mod table;
#[cfg(test)]
mod tests;
mod thumb;
mod validate;
pub mod values;
pub mod vliw;
mod x86;

pub use architecture::{Architecture, Traits};
pub use features::{Features, has_feature};
pub use file::embedded;
pub use subtarget::Subtarget;
