//! Between LLVM's machine code and the core.
//!
//! A front end only translates. It yields a [`machine_function::MachineFunction`] and its
//! [`target::Subtarget`], and carries out [`edits`]. What those mean is all in [`lower`].

pub mod edits;
pub mod lower;
pub mod machine_function;
pub mod packets;
pub mod plugin;
pub mod target;
pub mod text;
pub mod validation;
