//! Regatta: a checked register allocation stage for stock LLVM.

mod target;

mod mir;
