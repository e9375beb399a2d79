//! The `regatta` command as a user meets it, against the real llc and clang.

mod alloc;
mod compare;
mod llc;
mod page;
mod replay;
mod run;
mod sandbox;
