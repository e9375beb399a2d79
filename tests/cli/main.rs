//! The `regatta` command as a user meets it, against the real llc and clang.

mod alloc;
mod allocators;
mod best;
mod compare;
mod debug;
mod frames;
mod interrupts;
mod llc;
mod loops;
mod page;
mod paths;
mod plugin;
mod replay;
mod run;
mod sandbox;
mod solvers;
