//! The records of a problem file. A field may be added only with a default that keeps the meaning
//! of older files; any other change needs a new [`VERSION`], and a reader for the old one.

use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "regatta-problems";
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a problem file")]
pub struct File {
    pub format: String,
    pub version: u32,
    pub machines: Vec<Machine>,
    pub functions: Vec<Function>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a machine")]
pub struct Machine {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sub_indices: Vec<SubIndex>,
    pub registers: Vec<Register>,
    pub classes: Vec<Class>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<RegisterSet>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes: Option<Sizes>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a machine's sizes")]
pub struct Sizes {
    pub copy: u8,
    pub transfer: u8,
    pub folded: u8,
    pub constant: u8,
    pub jump: u8,
    pub save: u8,
    pub lists_saves: bool,
    pub long: u8,
    pub moves_are_short: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a sub-register index")]
pub struct SubIndex {
    pub name: String,
    pub lanes: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a register")]
pub struct Register {
    pub name: String,
    pub units: Vec<usize>,
    /// The names of a sub-register index and of the register that it selects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub short: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a class")]
pub struct Class {
    pub name: String,
    pub size: u32,
    pub alignment: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub swappable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scalable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub short_transfers: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refuge: Option<String>,
    pub order: Vec<String>,
}

/// Few different sets occur, so each is written once and named by its place in [`Machine::sets`].
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a set of registers")]
pub struct RegisterSet {
    pub registers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a function")]
pub struct Function {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub callee_saved: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub frame_scratch: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub outliner_links: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub returns_twice: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_size: bool,
    /// The label and the class of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<(u32, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipes: Vec<Recipe>,
    pub blocks: Vec<Block>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<Edge>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a timing")]
pub struct Timing {
    pub issue_width: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub out_of_order: bool,
    pub resources: Vec<u32>,
    pub operations: Vec<Operation>,
    /// A class, and the operations that spill and reload it.
    pub transfers: Vec<(String, usize, usize)>,
    /// One for each instruction.
    pub effects: Vec<Effects>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<usize>,
}

/// A latency and a path.
pub type Output = (u32, u32);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an operation")]
pub struct Operation {
    pub slots: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub occupies: Vec<(usize, u32)>,
    pub output: Output,
    /// Each operand's output and bypasses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<(Output, Vec<(u32, u32)>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_write_back: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an instruction's effects")]
pub struct Effects {
    pub operation: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub barrier: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub loads: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stores: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub apart: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spoils: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a recipe")]
pub struct Recipe {
    pub class: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clobbered_units: Vec<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub loads: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub foldable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub undefined: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bytes: Option<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a block")]
pub struct Block {
    pub label: u32,
    pub frequency: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<Instruction>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an edge")]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub frequency: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsplittable: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub clobbers: Option<usize>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an instruction")]
pub struct Instruction {
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Operand>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<FixedOperand>,
    #[serde(skip_serializing_if = "is_default")]
    pub clobbers: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Vec<u32>>,
    #[serde(skip_serializing_if = "is_default")]
    pub commutes: Option<(u8, u8)>,
    #[serde(skip_serializing_if = "is_default")]
    pub terminator: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sealed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub needs_frame: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub short_form: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub in_place: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub short_in_place: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub either_input: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub merges: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Plain,
    Copy,
    Constant(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an operand")]
pub struct Operand {
    pub var: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sub: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub early: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tied_to: Option<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a fixed operand")]
pub struct FixedOperand {
    pub reg: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Access,
    #[serde(default, skip_serializing_if = "is_default")]
    pub early: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Read,
    Undef,
    Write,
    Update,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
