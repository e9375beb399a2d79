//! Instructions, with their operands laid out as MIR lists them. TableGen counts an address as
//! one operand and writes ties as a string of names; MIR has five operands and no names.

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use super::dump::{Dag, Dump, Record, Value};
use super::folds::FoldsByOpcode;
use super::mir_name;
use crate::frontend::target::description::{
    Instruction, InstructionFlags as Flags, Operand, OperandClass,
};

/// Each field, with the flags that it means when set and when clear. `?` means neither.
const FLAG_FIELDS: [(&str, Flags, Flags); 16] = [
    ("isTerminator", Flags::TERMINATOR, Flags::empty()),
    ("isBranch", Flags::BRANCH, Flags::empty()),
    ("isIndirectBranch", Flags::INDIRECT_BRANCH, Flags::empty()),
    ("isBarrier", Flags::BARRIER, Flags::empty()),
    ("isCall", Flags::CALL, Flags::empty()),
    ("isReturn", Flags::RETURN, Flags::empty()),
    ("isReMaterializable", Flags::REMATERIALIZABLE, Flags::empty()),
    ("isCommutable", Flags::COMMUTABLE, Flags::empty()),
    ("isAsCheapAsAMove", Flags::CHEAP_AS_MOVE, Flags::empty()),
    ("isMoveImm", Flags::MOVE_IMMEDIATE, Flags::empty()),
    ("isMoveReg", Flags::MOVE_REGISTER, Flags::empty()),
    ("canFoldAsLoad", Flags::FOLDABLE_AS_LOAD, Flags::empty()),
    ("isMeta", Flags::META, Flags::empty()),
    ("mayLoad", Flags::MAY_LOAD, Flags::NO_LOAD),
    ("mayStore", Flags::MAY_STORE, Flags::NO_STORE),
    ("hasSideEffects", Flags::MAY_HAVE_SIDE_EFFECTS, Flags::NO_SIDE_EFFECTS),
];

pub fn describe(dump: &Dump, mut folds: FoldsByOpcode) -> Result<Vec<Instruction>> {
    dump.read_all("Instruction", |record| {
        let mut list = OperandList::default();
        list.extend(dump, &record.field("OutOperandList")?)?;
        let defs = list.operands.len();
        list.extend(dump, &record.field("InOperandList")?)?;
        for constraint in record.field::<String>("Constraints")?.split(',') {
            list.constrain(constraint)
                .with_context(|| format!("constraint `{}`", constraint.trim()))?;
        }
        let mut flags = read_flags(record)?;
        flags.set(Flags::VARIADIC, list.variadic);
        let registers = |field| {
            record.defs(field).map(|names| names.iter().map(|name| mir_name(name)).collect())
        };
        Ok(Instruction {
            name: record.name.to_owned(),
            defs,
            operands: list.operands,
            implicit_uses: registers("Uses")?,
            implicit_defs: registers("Defs")?,
            flags,
            folds: folds.remove(record.name).unwrap_or_default(),
        })
    })
}

fn read_flags(record: &Record) -> Result<Flags> {
    let read = |(field, set, clear)| {
        Ok(match record.field::<Option<u8>>(field)? {
            None => Flags::empty(),
            Some(0) => clear,
            Some(_) => set,
        })
    };
    FLAG_FIELDS.into_iter().map(read).collect()
}

#[derive(Default)]
struct OperandList {
    operands: Vec<Operand>,
    /// Keyed as constraints refer to operands: `dst`, or `address.base` within a compound one.
    positions: FxHashMap<String, usize>,
    variadic: bool,
}

impl OperandList {
    fn extend(&mut self, dump: &Dump, declared: &Dag) -> Result<()> {
        for (value, name) in &declared.args {
            let kind = operand_type(value)?;
            if kind == "variable_ops" {
                self.variadic = true;
                continue;
            }
            let first = self.operands.len();
            let name = name.as_deref().unwrap_or_default();
            self.positions.insert(name.to_owned(), first);
            // `(address $base, $offset):$name` gives the pieces names of their own.
            if let Value::Dag(pieces) = value {
                let names = pieces.args.iter().map(|(_, name)| name.clone().unwrap_or_default());
                self.positions.extend(names.zip(first..));
            }

            let pieces = if dump.is_a(kind, "Operand") {
                dump.read(kind, |record| record.field::<Dag>("MIOperandInfo"))?.args
            } else {
                Vec::new()
            };
            if pieces.is_empty() {
                self.push(dump, kind)?;
            }
            for (piece, piece_name) in &pieces {
                if let Some(piece_name) = piece_name {
                    self.positions.insert(format!("{name}.{piece_name}"), self.operands.len());
                }
                self.push(dump, operand_type(piece)?)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, dump: &Dump, kind: &str) -> Result<()> {
        let class = if dump.is_a(kind, "RegisterClass") {
            OperandClass::Class(mir_name(kind))
        } else if dump.is_a(kind, "RegisterOperand") {
            OperandClass::Class(mir_name(&dump.read(kind, |record| record.def("RegClass"))?))
        } else if dump.is_a(kind, "PointerLikeRegClass") {
            OperandClass::Pointer(dump.read(kind, |record| record.field("RegClassKind"))?)
        } else {
            OperandClass::None
        };
        self.operands.push(Operand { class, ..Operand::default() });
        Ok(())
    }

    fn constrain(&mut self, constraint: &str) -> Result<()> {
        match constraint.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["@earlyclobber", name] => {
                let position = self.position(name)?;
                self.operands[position].early_clobber = true;
            }
            [a, "=", b] => {
                let (a, b) = (self.position(a)?, self.position(b)?);
                self.operands[a.max(b)].tied_to = Some(a.min(b));
            }
            _ => bail!("expected `$a = $b` or `@earlyclobber $a`"),
        }
        Ok(())
    }

    fn position(&self, reference: &str) -> Result<usize> {
        let position = reference.strip_prefix('$').and_then(|name| self.positions.get(name));
        position
            .copied()
            .filter(|&position| position < self.operands.len())
            .with_context(|| format!("no operand is named `{reference}`"))
    }
}

/// The record that gives an operand's type.
pub fn operand_type(operand: &Value) -> Result<&str> {
    match operand {
        Value::Def(kind) | Value::Dag(Dag { operator: kind, .. }) => Ok(&kind.def),
        _ => bail!("an operand's type must be a record"),
    }
}
