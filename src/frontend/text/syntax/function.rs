//! One function's document: its header, its body, and the check that the two agree.

use rustc_hash::FxHashSet;

use super::block::parse_body;
use super::registers::RegisterTable;
use super::scan::take_number;
use super::yaml::{self, Node};
use super::{Block, Document, Instruction, IrFunction, IrModule, OperandKind, VirtualRegister};
use crate::frontend::text::{Error, Result};

/// Every block, stack object, constant and jump table that it refers to exists.
#[derive(Debug)]
pub struct Function<'a> {
    pub name: String,
    pub document: Document<'a>,
    /// Every field as written, for those that have no typed form below.
    pub header: Node<'a>,
    pub ir: IrFunction<'a>,
    pub registers: Vec<VirtualRegister<'a>>,
    /// The physical registers of the header's `liveins`, without the `$`.
    pub live_ins: Vec<&'a str>,
    pub stack: Vec<StackObject<'a>>,
    pub fixed_stack: Vec<StackObject<'a>>,
    pub jump_tables: Vec<JumpTable>,
    /// In layout order.
    pub blocks: Vec<Block<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct StackObject<'a> {
    pub id: u32,
    pub line: u32,
    /// `default`, `spill-slot` or `variable-sized`.
    pub kind: &'a str,
    pub size: u64,
    pub alignment: u64,
    /// Whether this is an incoming argument that nothing overwrites.
    pub is_immutable: bool,
}

#[derive(Clone, Debug)]
pub struct JumpTable {
    pub id: u32,
    pub line: u32,
    pub blocks: Vec<u32>,
}

impl<'a> Function<'a> {
    pub(super) fn parse(document: Document<'a>, ir: &IrModule<'a>) -> Result<Self> {
        let name = document.name()?;
        let ir = ir.function(&name).cloned().unwrap_or_default();
        Self::parse_named(document, &name, ir).map_err(|error| error.in_function(&name))
    }

    fn parse_named(document: Document<'a>, name: &str, ir: IrFunction<'a>) -> Result<Self> {
        let header = yaml::parse(document.text, document.line)?;
        let mut table = RegisterTable::default();
        for entry in header.list("registers")? {
            let (id, class) = (entry.require("id")?.word()?, entry.require("class")?.word()?);
            table.declare(id, class, entry.line)?;
        }
        let body = header.require("body")?;
        let blocks = parse_body(body.literal()?, body.line + 1, &mut table)?;
        if blocks.is_empty() {
            return Err(Error::malformed(body.line, "the body has no blocks"));
        }
        let function = Self {
            name: name.to_owned(),
            document,
            ir,
            registers: table.finish()?,
            live_ins: each(header.list("liveins")?, live_in)?,
            stack: each(header.list("stack")?, StackObject::parse)?,
            fixed_stack: each(header.list("fixedStack")?, StackObject::parse)?,
            jump_tables: each(jump_table_entries(&header)?, JumpTable::parse)?,
            blocks,
            header,
        };
        function.check_references()?;
        Ok(function)
    }

    pub fn line(&self) -> u32 {
        self.header.line
    }

    /// A field of `frameInfo`, such as `maxAlignment`.
    pub fn frame_field(&self, key: &str) -> Option<&Node<'a>> {
        self.header.get("frameInfo")?.get(key)
    }

    /// Whether a field of `frameInfo`, such as `hasCalls`, is true.
    pub fn frame_flag(&self, key: &str) -> bool {
        self.header.get("frameInfo").is_some_and(|frame| frame.flag(key))
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The lowest id above those of all of [`Self::stack`].
    pub fn next_stack_id(&self) -> u32 {
        self.stack.iter().map(|object| object.id.saturating_add(1)).max().unwrap_or(0)
    }

    fn check_references(&self) -> Result<()> {
        let constants = each(self.header.list("constants")?, |entry| {
            Ok((entry.require("id")?.to_number()?, entry.line))
        })?;
        let constants = Ids::new("%const", constants)?;
        let blocks = Ids::new("%bb", self.blocks.iter().map(|b| (b.number, b.line)))?;
        let stack = Ids::new("%stack", self.stack.iter().map(|o| (o.id, o.line)))?;
        let fixed = Ids::new("%fixed-stack", self.fixed_stack.iter().map(|o| (o.id, o.line)))?;
        let tables = Ids::new("%jump-table", self.jump_tables.iter().map(|t| (t.id, t.line)))?;

        for table in &self.jump_tables {
            table.blocks.iter().try_for_each(|&block| blocks.check(block, table.line))?;
        }
        for block in &self.blocks {
            let mut successors = block.successors.iter().flatten();
            successors.try_for_each(|successor| blocks.check(successor.block, block.line))?;
            for Instruction { operands, line, .. } in &block.instructions {
                for operand in operands {
                    let (ids, id) = match operand.kind {
                        OperandKind::Block(id) => (&blocks, id),
                        OperandKind::StackObject(id) => (&stack, id),
                        OperandKind::FixedStackObject(id) => (&fixed, id),
                        OperandKind::Constant(id) => (&constants, id),
                        OperandKind::JumpTable(id) => (&tables, id),
                        _ => continue,
                    };
                    ids.check(id, *line).map_err(|error| error.at(operand.text))?;
                }
            }
        }
        Ok(())
    }
}

impl<'a> StackObject<'a> {
    fn parse(entry: &Node<'a>) -> Result<Self> {
        // Only llc uses this, but its complaint would be about our output, not the user's file.
        entry.number::<i64>("offset")?;
        Ok(Self {
            id: entry.require("id")?.to_number()?,
            line: entry.line,
            kind: entry.get("type").map_or(Ok("default"), Node::word)?,
            size: entry.number("size")?.unwrap_or(0),
            alignment: entry.number("alignment")?.unwrap_or(1),
            is_immutable: entry.flag("isImmutable"),
        })
    }
}

impl JumpTable {
    fn parse(entry: &Node) -> Result<Self> {
        let blocks = each(entry.list("blocks")?, |target| {
            let number = target.word()?.strip_prefix("%bb.").and_then(take_number);
            number.map(|(number, _)| number).ok_or_else(|| target.expected("a block"))
        })?;
        Ok(Self { id: entry.require("id")?.to_number()?, line: entry.line, blocks })
    }
}

fn jump_table_entries<'h, 'a>(header: &'h Node<'a>) -> Result<&'h [Node<'a>]> {
    header.get("jumpTable").map_or(Ok(&[]), |tables| tables.list("entries"))
}

fn live_in<'a>(entry: &Node<'a>) -> Result<&'a str> {
    let register = entry.require("reg")?;
    register.word()?.strip_prefix('$').ok_or_else(|| register.expected("a physical register"))
}

fn each<'a, T>(items: &[Node<'a>], parse: impl Fn(&Node<'a>) -> Result<T>) -> Result<Vec<T>> {
    items.iter().map(parse).collect()
}

/// The ids that are defined for one kind of numbered object.
struct Ids {
    prefix: &'static str,
    defined: FxHashSet<u32>,
}

impl Ids {
    fn new(prefix: &'static str, ids: impl IntoIterator<Item = (u32, u32)>) -> Result<Self> {
        let mut defined = FxHashSet::default();
        match ids.into_iter().find(|&(id, _)| !defined.insert(id)) {
            Some((id, line)) => {
                Err(Error::malformed(line, format!("`{prefix}.{id}` is defined twice")))
            }
            None => Ok(Self { prefix, defined }),
        }
    }

    fn check(&self, id: u32, line: u32) -> Result<()> {
        if self.defined.contains(&id) {
            return Ok(());
        }
        Err(Error::malformed(line, format!("`{}.{id}` does not exist", self.prefix)))
    }
}
