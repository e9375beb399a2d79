//! Finds and runs LLVM's programs: everything between a source file and a running executable.
//!
//! Programs are always started with argument lists, never through a shell.

mod bitcode;
pub mod build_id;
pub mod callgrind;
pub mod clang_jobs;
pub mod clang_plan;
pub mod clang_run;
mod clang_setup;
pub mod execute;
pub mod files;
pub mod installation;
pub mod interrupt;
pub mod llc;
pub mod llc_arguments;
pub mod llvm;
pub mod packet_count;
pub mod pass_times;
pub mod pipes;
mod plain_compile;
pub mod platform;
pub mod plugin;
pub mod processor;
pub mod response_files;
pub mod rustc;
pub mod user_cache;
mod workspace;

pub use installation::Llvm;
pub use llvm::ToolFailure;
pub use workspace::Workspace;
