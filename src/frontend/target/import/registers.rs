//! The registers as declared, with tuples spelled out and all numbered as LLVM numbers them.

use std::collections::BTreeSet;
use std::ops::Index;

use anyhow::{Context, Result, ensure};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::dump::{Dump, Record, Value, runs};
use super::indices::{IndexId, Indices};
use super::mir_name;
use super::sets::{Sets, tuple_name};
use super::sub_registers::Hierarchy;
use crate::frontend::target::description::Register;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegisterId(u32);
entity_impl!(RegisterId);

/// A register that refers to others by `R`: by name until all are numbered.
#[derive(Clone)]
pub struct Declaration<R = RegisterId> {
    pub name: String,
    /// The sub-registers that the declaration itself lists.
    pub parts: Vec<(IndexId, R)>,
    pub covered_by_parts: bool,
    pub artificial: bool,
    pub constant: bool,
    /// Registers that overlap this one without sharing a sub-register.
    aliases: Vec<R>,
    cost_per_use: Vec<u8>,
    position: i64,
}

pub struct Registers {
    declarations: PrimaryMap<RegisterId, Declaration>,
    by_name: FxHashMap<String, RegisterId>,
}

impl Registers {
    pub fn read(dump: &Dump, sets: &Sets, indices: &Indices) -> Result<Self> {
        let mut named = dump.read_all("Register", |record| read_register(record, indices))?;
        named.sort_by_cached_key(numbering_key);
        dump.read_all("RegisterTuples", |record| {
            let mut tuples = read_tuples(record, sets, indices, &named)?;
            tuples.sort_by_cached_key(numbering_key);
            named.append(&mut tuples);
            Ok(())
        })?;
        // TableGen numbers tuples last, except that it singles out x86 to have them sorted in.
        if !dump.names_of("X86Reg").is_empty() {
            named.sort_by_cached_key(numbering_key);
        }

        let by_name = named
            .iter()
            .zip(0..)
            .map(|(register, id)| (register.name.clone(), RegisterId(id)))
            .collect();
        let mut this = Self { declarations: PrimaryMap::new(), by_name };
        for register in named {
            let name = register.name.clone();
            let declaration =
                this.resolve(register).with_context(|| format!("register `{name}`"))?;
            this.declarations.push(declaration);
        }
        Ok(this)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = RegisterId> + use<> {
        self.declarations.keys()
    }

    /// The registers of a set expression, in order.
    pub fn in_set(&self, sets: &Sets, expression: &Value) -> Result<Vec<RegisterId>> {
        sets.evaluate(expression)?.iter().map(|name| self.find(name)).collect()
    }

    pub fn mir_names(&self, registers: impl IntoIterator<Item = RegisterId>) -> Vec<String> {
        registers.into_iter().map(|register| mir_name(&self[register].name)).collect()
    }

    pub fn describe(&self, hierarchy: &Hierarchy, indices: &Indices) -> Result<Vec<Register>> {
        let own_units = self.own_units()?;
        let describe = |(id, register): (RegisterId, &Declaration)| {
            let parts = hierarchy.sub_registers(id);
            let units: BTreeSet<u16> =
                parts.values().chain([&id]).flat_map(|&part| own_units[part].clone()).collect();
            let is_free = register.cost_per_use.iter().all(|&cost| cost == 0);
            Register {
                name: mir_name(&register.name),
                units: Vec::from_iter(units),
                sub_registers: parts
                    .iter()
                    .map(|(&index, &part)| {
                        (mir_name(indices.name(index)), mir_name(&self[part].name))
                    })
                    .collect(),
                cost_per_use: if is_free { Vec::new() } else { register.cost_per_use.clone() },
                covered_by_sub_registers: register.covered_by_parts,
                artificial: register.artificial,
                constant: register.constant,
            }
        };
        Ok(self.declarations.iter().map(describe).collect())
    }

    /// The units that a register has besides its parts': one shared with each declared alias, or
    /// failing that, one of its own if it has no parts.
    fn own_units(&self) -> Result<SecondaryMap<RegisterId, Vec<u16>>> {
        let mut units = SecondaryMap::<_, Vec<u16>>::new();
        let mut unused = 0..=u16::MAX;
        let mut new_unit = || unused.next().context("the target has too many register units");
        for (id, register) in &self.declarations {
            for &alias in &register.aliases {
                let unit = new_unit()?;
                units[id].push(unit);
                units[alias].push(unit);
            }
        }
        for (id, register) in &self.declarations {
            if register.parts.is_empty() && units[id].is_empty() {
                units[id].push(new_unit()?);
            }
        }
        Ok(units)
    }

    fn find(&self, name: &str) -> Result<RegisterId> {
        self.by_name.get(name).copied().with_context(|| format!("`{name}` is not a register"))
    }

    fn resolve(&self, register: Declaration<String>) -> Result<Declaration> {
        let Declaration {
            name,
            parts,
            covered_by_parts,
            artificial,
            constant,
            aliases,
            cost_per_use,
            position,
        } = register;
        let parts = parts
            .iter()
            .map(|(index, part)| Ok((*index, self.find(part)?)))
            .collect::<Result<_>>()?;
        let aliases = aliases.iter().map(|alias| self.find(alias)).collect::<Result<_>>()?;
        Ok(Declaration {
            name,
            parts,
            covered_by_parts,
            artificial,
            constant,
            aliases,
            cost_per_use,
            position,
        })
    }
}

impl Index<RegisterId> for Registers {
    type Output = Declaration;

    fn index(&self, register: RegisterId) -> &Declaration {
        &self.declarations[register]
    }
}

fn read_register(record: &Record, indices: &Indices) -> Result<Declaration<String>> {
    Ok(Declaration {
        name: record.name.to_owned(),
        parts: pair_up(&indices.listed_in(record, "SubRegIndices")?, record.defs("SubRegs")?)?,
        covered_by_parts: record.bit("CoveredBySubRegs")?,
        artificial: record.bit("isArtificial")?,
        constant: record.bit("isConstant")?,
        aliases: record.defs("Aliases")?,
        cost_per_use: record.field("CostPerUse")?,
        position: record.field("PositionOrder")?,
    })
}

/// A tuple takes after its first part in all that the tuple does not itself decide.
fn read_tuples(
    record: &Record,
    sets: &Sets,
    indices: &Indices,
    declared: &[Declaration<String>],
) -> Result<Vec<Declaration<String>>> {
    let indices = indices.listed_in(record, "SubRegIndices")?;
    let declare = |parts: Vec<String>| {
        let first = declared.iter().find(|register| register.name == parts[0]);
        let first = first.with_context(|| format!("`{}` is not a register", parts[0]))?.clone();
        let name = tuple_name(&parts);
        Ok(Declaration {
            name,
            parts: pair_up(&indices, parts)?,
            covered_by_parts: true,
            aliases: Vec::new(),
            ..first
        })
    };
    sets.tuples(record)?.into_iter().map(declare).collect()
}

fn pair_up(indices: &[IndexId], parts: Vec<String>) -> Result<Vec<(IndexId, String)>> {
    ensure!(indices.len() == parts.len(), "`SubRegs` and `SubRegIndices` differ in length");
    Ok(indices.iter().copied().zip(parts).collect())
}

/// Groups names of one shape (`R8`, `R9`, `R10`) ahead of the next (`R8B`, `R9B`).
fn numbering_key(register: &Declaration<String>) -> impl Ord + use<> {
    let (numbers, words): (Vec<_>, Vec<_>) =
        runs(&register.name).map(<[u8]>::to_vec).partition(|run| run[0].is_ascii_digit());
    let numbers: Vec<_> = numbers.into_iter().map(|digits| (digits.len(), digits)).collect();
    (register.position, words.len() + numbers.len(), words, numbers)
}
