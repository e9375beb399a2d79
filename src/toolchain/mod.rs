//! Finds and runs LLVM's programs: everything between a source file and a running executable.
//!
//! Programs are always started with argument lists, never through a shell.

pub mod bisect;
mod bitcode;
pub mod build_id;
pub mod callgrind;
mod clang_jobs;
pub mod clang_plan;
pub mod clang_run;
pub mod codegen;
pub mod execute;
pub mod interrupt;
pub mod llc_arguments;
pub mod llvm;
pub mod pass_times;
pub mod pipes;
pub mod platform;
pub mod plugin;
mod plugin_run;
pub mod profile;
pub mod program;
pub mod response_files;
mod workspace;

pub use llvm::{Llvm, ToolFailure};
pub use workspace::Workspace;
