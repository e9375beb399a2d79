//! Reads the tables in which x86 pairs register and memory forms of its instructions. They are in
//! no record: `llvm-tblgen -gen-x86-fold-tables` works them out from the encodings, as C++.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::dump::{Dag, Dump, Record};
use super::instructions::operand_type;
use crate::frontend::target::description::{Fold, FoldAccess};

/// Keyed by the opcode of the register form.
pub type FoldsByOpcode = FxHashMap<String, Vec<Fold>>;

#[derive(Clone, Copy)]
enum FoldTable {
    TwoAddress,
    Operand(usize),
    /// These load one element into every lane, which no reload does.
    Broadcast,
}

pub fn read(path: &Path, dump: &Dump) -> Result<FoldsByOpcode> {
    let file = path.display();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {file}"))?;
    let mut reader = Reader { dump, table: None, folds: FoldsByOpcode::default() };
    let mut number = 0;
    for line in text.trim_start_matches('\u{feff}').lines() {
        number += 1;
        reader.read_line(line.trim()).with_context(|| format!("{file}:{number}"))?;
    }
    ensure!(reader.table.is_none(), "{file}:{number}: the file ends inside a table");
    ensure!(
        !reader.folds.is_empty(),
        "{file}: this is not the output of `llvm-tblgen -gen-x86-fold-tables`"
    );
    Ok(reader.folds)
}

struct Reader<'a> {
    dump: &'a Dump<'a>,
    /// The table that is open.
    table: Option<FoldTable>,
    folds: FoldsByOpcode,
}

impl Reader<'_> {
    fn read_line(&mut self, line: &str) -> Result<()> {
        match self.table {
            None => {
                let name = between(line, "static const X86FoldTableEntry ", "[] = {");
                self.table = name.map(table_named).transpose()?;
            }
            Some(_) if line == "};" => self.table = None,
            Some(table) => self.read_entry(table, line)?,
        }
        Ok(())
    }

    fn read_entry(&mut self, table: FoldTable, line: &str) -> Result<()> {
        let fields: Vec<_> = between(line, "{", "},").unwrap_or_default().split(", ").collect();
        let [register_form, memory_form, flags] = fields[..] else {
            bail!("expected `{{X86::REGISTER_FORM, X86::MEMORY_FORM, FLAGS}},`");
        };
        let (register_form, memory_form) = (self.opcode(register_form)?, self.opcode(memory_form)?);
        let has = |flag| flags.split('|').any(|other| other == flag);
        if has("TB_NO_FORWARD") {
            return Ok(());
        }
        let (operand, access) = match table {
            FoldTable::Broadcast => return Ok(()),
            FoldTable::TwoAddress => (0, FoldAccess::Update),
            FoldTable::Operand(0) => match (has("TB_FOLDED_LOAD"), has("TB_FOLDED_STORE")) {
                (true, false) => (0, FoldAccess::Load),
                (false, true) => (0, FoldAccess::Store),
                _ => bail!("a fold of operand 0 must either load or store"),
            },
            FoldTable::Operand(operand) => (operand, FoldAccess::Load),
        };
        let alignment = match flags.split('|').find_map(|flag| flag.strip_prefix("TB_ALIGN_")) {
            Some(bytes) => {
                bytes.parse().with_context(|| format!("`{bytes}` is not an alignment"))?
            }
            None => 1,
        };
        let width = self.dump.read(memory_form, |instruction| self.memory_width(instruction))?;
        let fold = Fold { operand, opcode: memory_form.to_owned(), access, width, alignment };
        self.folds.entry(register_form.to_owned()).or_default().push(fold);
        Ok(())
    }

    fn opcode<'t>(&self, qualified: &'t str) -> Result<&'t str> {
        let opcode =
            qualified.strip_prefix("X86::").filter(|opcode| self.dump.is_a(opcode, "Instruction"));
        opcode.with_context(|| format!("the dump has no instruction `{qualified}`"))
    }

    /// The size in bytes of the instruction's memory operand.
    fn memory_width(&self, instruction: &Record) -> Result<Option<u32>> {
        for list in ["OutOperandList", "InOperandList"] {
            for (operand, _) in instruction.field::<Dag>(list)?.args {
                let kind = operand_type(&operand)?;
                if self.dump.is_a(kind, "X86MemOperand") {
                    return Ok(self
                        .dump
                        .read(kind, |kind| self.bits_of(kind))?
                        .map(|bits| bits.div_ceil(8)));
                }
            }
        }
        Ok(None)
    }

    /// `ssmem` and its kin state no size, but the assembler's name for them does: `Mem32`.
    fn bits_of(&self, memory_type: &Record) -> Result<Option<u32>> {
        if let bits @ 1.. = memory_type.field::<u32>("Size")? {
            return Ok(Some(bits));
        }
        let name: String =
            self.dump.read(&memory_type.def("ParserMatchClass")?, |class| class.field("Name"))?;
        Ok(name.strip_prefix("Mem").and_then(|bits| bits.parse().ok()))
    }
}

fn table_named(name: &str) -> Result<FoldTable> {
    Ok(match name.strip_prefix("Table") {
        Some("2Addr") => FoldTable::TwoAddress,
        None if name.starts_with("BroadcastTable") => FoldTable::Broadcast,
        operand => FoldTable::Operand(
            operand
                .and_then(|operand| operand.parse().ok())
                .with_context(|| format!("unknown table `{name}`"))?,
        ),
    })
}

fn between<'t>(text: &'t str, prefix: &str, suffix: &str) -> Option<&'t str> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)
}
