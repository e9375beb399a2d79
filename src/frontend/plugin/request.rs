//! What the pass sends, in `postcard`'s encoding. `plugin/Describe*.cpp` writes these fields in
//! this order. Registers, sub-register indices and classes have LLVM's numbers, in which register 0
//! and index 0 mean none.

use serde::Deserialize;
use smallvec::SmallVec;

use crate::frontend::lower::reschedule::Scheduled;
use crate::frontend::machine_function::{MachineFunction, Timing, sub_index};
use crate::frontend::packets::finished::{Finished, Formed};
use crate::frontend::target::Features;
use crate::frontend::target::registers::{ClassDesc, ClassId, RegisterDesc};
use crate::regalloc::cost::finished::LineKind;
use crate::regalloc::problem::{Inst, Reg, SubIndex, SubRegisterIndex};

#[derive(Deserialize)]
pub enum Request<'a> {
    /// Comes first.
    Options(Vec<&'a [u8]>),
    Machine(Machine),
    /// Asks only whether a function is Regatta's, before it has machine code.
    #[serde(borrow)]
    Select(Identity<'a>),
    Function(Box<Function<'a>>),
    /// The function that was allocated last, if the server wants it. Without blocks if LLVM has
    /// been told to skip a pass that this relies on.
    Finished(Finished<'a>),
    /// The same, on a processor without packets.
    Scheduled(Scheduled<'a>),
    /// For each proposal of packets.
    Formed(Vec<Vec<Formed<'a>>>),
}

/// The registers that some functions may use.
#[derive(Deserialize)]
pub struct Machine {
    pub triple: String,
    pub features: Features,
    pub registers: Vec<RegisterDesc>,
    pub sub_indices: Vec<SubRegisterIndex>,
    pub classes: Vec<Class>,
    pub callee_saved: Vec<Reg>,
}

#[derive(Deserialize)]
pub struct Class {
    pub desc: ClassDesc,
    /// The largest class to which the target lets a variable of this one be widened.
    pub widest: ClassId,
    /// Whether instruction selection puts some type in it.
    pub holds_a_type: bool,
}

#[derive(Deserialize)]
pub struct Identity<'a> {
    /// Names are bytes to LLVM.
    pub module: &'a [u8],
    pub name: &'a [u8],
    pub annotations: Vec<&'a [u8]>,
    /// Whether it is compiled at `-O0`, or is `optnone`.
    pub is_unoptimised: bool,
}

#[derive(Deserialize)]
pub struct Function<'a> {
    #[serde(borrow)]
    pub identity: Identity<'a>,
    /// Machines are numbered as they arrive.
    pub machine: usize,
    /// Whether greedy can be given a trial.
    pub has_greedy: bool,
    /// Whether it can be sent again once it is finished.
    pub can_finish: bool,
    /// That of an unoptimised function is brief, unless it has an annotation or the server has asked
    /// for detail: its blocks are equally frequent, nothing folds or commutes, and only the stack
    /// guard can be recomputed.
    pub body: MachineFunction<'a>,
    /// Only once the server has asked for it.
    pub trial: Option<Trial>,
    /// Only once the server has asked for it.
    pub timing: Option<Timing<'a>>,
}

/// What greedy made of a copy of the body.
#[derive(Deserialize)]
pub struct Trial {
    pub slot_sizes: Vec<u64>,
    /// A slot, and the number of the virtual register whose values it holds.
    pub spilled: Vec<(usize, u32)>,
    pub blocks: Vec<Vec<TrialLine>>,
}

#[derive(Deserialize)]
pub struct TrialLine {
    /// The body's instruction that it is, unless greedy made it.
    pub origin: Option<Inst>,
    pub kind: LineKind,
    pub accesses: u32,
    pub slot: Option<usize>,
    /// Virtual registers, and explicit physical ones.
    pub operands: SmallVec<[TrialOperand; 3]>,
}

#[derive(Deserialize)]
pub struct TrialOperand {
    /// The body's virtual register that it is a piece of.
    pub variable: Option<u32>,
    pub is_def: bool,
    #[serde(deserialize_with = "sub_index")]
    pub sub: Option<SubIndex>,
    pub reg: Reg,
}
