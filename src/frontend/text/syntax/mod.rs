//! Reads MIR text without copying it and without knowing any target.
//!
//! A file is a stream of YAML documents: an optional IR module, then one document per function.
//! [`Module::split`] only finds their bounds, so that each can be parsed on its own thread by
//! [`Module::parse`] and dropped when done. Every piece of syntax keeps the slice it was read from,
//! which is how [`super::print`] leaves alone whatever it is not asked to change.

mod block;
mod encoding;
mod function;
mod instruction;
mod ir;
mod module;
mod operand;
mod registers;
pub mod scan;
#[cfg(test)]
mod tests;
pub mod yaml;

pub use block::Block;
pub use encoding::decode;
pub use function::Function;
pub use instruction::{Bundling, Instruction};
pub use ir::{IrFunction, IrModule};
pub use module::{Document, Module};
pub use operand::{Operand, OperandKind, Register, RegisterOperand};
pub use registers::VirtualRegister;
