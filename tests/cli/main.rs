//! The `regatta` command as a user meets it, against the real llc and clang.

mod alloc;
mod llc;
mod run;
mod sandbox;
