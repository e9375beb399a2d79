//! Finished machine code, read from llc's assembly, with each instruction's part in the cost.
//!
//! Every allocator's work is judged here, after all of llc's later passes and by the same rules, so
//! it makes no difference who allocated or through which front end.

mod aarch64;
mod arm;
pub mod hexagon;
mod load_store;
pub mod markers;
mod mips;
mod numbers;
mod parse;
mod riscv;
#[cfg(test)]
mod tests;
mod x86;

use crate::frontend::target::Architecture;
use crate::regalloc::cost::Overhead;

use aarch64::AARCH64;
use arm::{ARM, THUMB};
use mips::MIPS;
pub use parse::parse;
use riscv::{RISCV32, RISCV64};
use x86::{I686, WINDOWS, X86_64};

/// `None` if the assembly of `triple` cannot be read.
pub fn dialect(triple: &str) -> Option<&'static dyn Dialect> {
    let names_system = |names: &[&str]| names.iter().any(|name| triple.contains(name));
    Some(match Architecture::of_triple(triple)? {
        Architecture::X86_64 if names_system(&["windows-gnu", "mingw"]) => &WINDOWS,
        _ if names_system(&["apple", "darwin", "windows", "mingw", "cygwin", "uefi", "x32"]) => {
            return None;
        }
        Architecture::X86_64 => &X86_64,
        Architecture::I686 => &I686,
        Architecture::AArch64 => &AARCH64,
        Architecture::RiscV64 => &RISCV64,
        Architecture::RiscV32 => &RISCV32,
        Architecture::Arm if triple.starts_with("thumb") => &THUMB,
        Architecture::Arm => &ARM,
        Architecture::Mips32 => &MIPS,
        Architecture::Hexagon => &hexagon::Hexagon,
    })
}

/// What [`llc_flags`] are to clang's compiler, given `-S`.
pub const CLANG_FLAGS: [&str; 5] = [
    "-fbasic-block-address-map",
    "-mllvm",
    "-pgo-analysis-map=bb-freq",
    "-mllvm",
    "-x86-asm-syntax=att",
];

/// Make llc write what [`parse`] reads. None of them changes the code.
pub fn llc_flags(dialect: &dyn Dialect) -> impl Iterator<Item = &'static str> + use<> {
    let for_map = ["-basic-block-address-map", "-pgo-analysis-map=bb-freq"];
    let for_map = dialect.syntax().has_address_map.then_some(for_map).into_iter().flatten();
    ["-filetype=asm", "-asm-verbose", "-x86-asm-syntax=att"].into_iter().chain(for_map)
}

/// Makes llc state the size of each frame, which [`parse`] otherwise works out.
pub const STACK_SIZES: &str = "-stack-size-section";

#[derive(Debug, Default)]
pub struct Function {
    /// As in the IR, without the byte that turns off mangling.
    pub name: String,
    /// The lines of the labels before and after its code, counted from 0.
    pub bounds: [usize; 2],
    /// In layout order.
    pub blocks: Vec<Block>,
    /// The stack that it takes below its return address, leaving out what is sized at run time.
    pub frame_bytes: u64,
}

#[derive(Debug, Default)]
pub struct Block {
    pub label: String,
    /// How often it runs per call, by LLVM's estimate.
    pub frequency: f64,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug)]
pub struct Instruction {
    /// Its own, or that at which its packet starts.
    pub line: usize,
    /// With single spaces, and without its comment.
    pub text: String,
    pub role: Role,
    /// How many registers it plays that role for: two in the spill of a pair.
    pub registers: u64,
    /// A hash that is the same for instructions that differ only in what an allocator chooses.
    pub shape: u64,
}

/// What an instruction does, as far as register allocation is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What the program would do with any number of registers.
    Work,
    Spill,
    Reload,
    /// Work that reads or writes a spill slot, or reads the constant pool.
    Folded,
    /// Work that both reads and writes a spill slot.
    FoldedUpdate,
    Move,
    Swap,
    /// Puts a constant or an address in a register. Finished code does not show whether it is a
    /// repeat, so all count, as they do in an allocation's price.
    Constant,
    /// The same, by way of memory.
    ConstantLoad,
    /// An unconditional jump within the function.
    Jump,
    /// Of a callee-saved register.
    Save,
    Restore,
}

/// How an architecture's assembly is written and assembled.
pub struct Syntax {
    /// What starts a comment.
    pub comment: &'static str,
    /// What starts the name of a block, or of any other label that stays out of the object.
    pub local_prefix: &'static str,
    pub has_delay_slots: bool,
    /// Whether braces on lines of their own enclose instructions that run at once.
    pub has_packets: bool,
    /// Only ELF has that list of blocks and their frequencies.
    pub has_address_map: bool,
    /// With these, llvm-mc makes of the assembly the code that llc would have made itself.
    pub assembler_flags: &'static [&'static str],
}

impl Syntax {
    /// What most architectures have.
    const ELF: Self = Self {
        comment: "#",
        local_prefix: ".L",
        has_delay_slots: false,
        has_packets: false,
        has_address_map: true,
        assembler_flags: &[],
    };
}

/// What must be known of an architecture to read its assembly.
pub trait Dialect: Sync {
    fn syntax(&self) -> &Syntax;

    /// The role of the instruction `text`, which the compiler wrote. `slot` is what llc's comment
    /// calls it: a spill, a reload or a folded access.
    fn role(&self, text: &str, slot: Option<Role>) -> Role;

    /// For [`Instruction::registers`].
    fn registers(&self, _text: &str, _role: Role) -> u64 {
        1
    }

    /// `text` without the registers, slots and labels that differ between allocators.
    fn shape(&self, text: &str) -> String;

    /// Finds the saves, the restores and the frame's size, which no one instruction shows.
    fn read_frame(&self, function: &mut Function);
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

impl Role {
    pub fn overheads(self) -> &'static [Overhead] {
        match self {
            // The price of a save covers its restore.
            Self::Work | Self::Restore => &[],
            Self::Spill => &[Overhead::Spill],
            Self::Reload => &[Overhead::Reload],
            Self::Folded => &[Overhead::FoldedAccess],
            Self::FoldedUpdate => &[Overhead::FoldedAccess; 2],
            Self::Move => &[Overhead::Move],
            Self::Swap => &[Overhead::Swap],
            Self::Constant => &[Overhead::Recomputation],
            Self::ConstantLoad => &[Overhead::Recomputation, Overhead::FoldedAccess],
            Self::Jump => &[Overhead::Jump],
            Self::Save => &[Overhead::CalleeSave],
        }
    }

    /// A word for people, or nothing for plain work.
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "",
            Self::Spill => "spill",
            Self::Reload => "reload",
            Self::Folded | Self::FoldedUpdate => "folded",
            Self::Move | Self::Swap => "move",
            Self::Constant | Self::ConstantLoad => "const",
            Self::Jump => "jump",
            Self::Save | Self::Restore => "save",
        }
    }
}

/// LLVM's `name` for a function, as [`Function::name`] has it.
pub fn plain_name(name: &str) -> &str {
    name.strip_prefix('\u{1}').unwrap_or(name)
}
