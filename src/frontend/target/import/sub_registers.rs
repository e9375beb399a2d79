//! Finds every sub-register of every register, and an index to name it by.
//!
//! A declaration lists only direct parts. With `Q0 = {D0, D1}` and `Q0_Q1 = {Q0, Q1}`, three more
//! kinds of sub-register of `Q0_Q1` follow:
//!
//! - `D0` keeps the index that it has in `Q0`, since that index is still free;
//! - `D2` finds its index taken, and gets the composition of `Q1`'s index with its own;
//! - `D1_D2`, if such a tuple exists, straddles two parts and gets a concatenated index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Result, bail, ensure};
use cranelift_entity::{EntitySet, SecondaryMap};

use super::indices::{IndexId, Indices};
use super::registers::{RegisterId, Registers};

type SubRegisters = BTreeMap<IndexId, RegisterId>;

/// Real registers nest a few deep. This stops a cycle before the stack does.
const MAX_NESTING: usize = 64;

pub struct Hierarchy<'a> {
    registers: &'a Registers,
    sub_registers: SecondaryMap<RegisterId, SubRegisters>,
    /// The indices that select a real register from a real one. Only they give rise to classes.
    real_indices: EntitySet<IndexId>,
}

impl<'a> Hierarchy<'a> {
    pub fn derive(registers: &'a Registers, indices: &mut Indices) -> Result<Self> {
        let mut this =
            Self { registers, sub_registers: SecondaryMap::new(), real_indices: EntitySet::new() };
        for register in registers.ids() {
            this.add_nested(register, indices, 0)?;
        }
        indices.settle_parts()?;

        let mut tuples_led_by = SecondaryMap::<_, Vec<_>>::new();
        let covered = || registers.ids().filter(|&register| registers[register].covered_by_parts);
        for register in covered() {
            if let [(_, first), _, ..] = registers[register].parts[..] {
                tuples_led_by[first].push(register);
            }
        }
        for register in covered() {
            for (index, tuple) in this.add_straddling(register, &tuples_led_by, indices) {
                this.record_compositions(register, index, tuple, indices)?;
            }
        }

        for register in registers.ids() {
            for (index, part) in this.sub_registers[register].clone() {
                this.record_compositions(register, index, part, indices)?;
                let is_declared = registers[register].parts.contains(&(index, part));
                if !registers[part].artificial && (is_declared || !registers[register].artificial) {
                    this.real_indices.insert(index);
                }
            }
        }
        Ok(this)
    }

    pub fn sub_registers(&self, register: RegisterId) -> &SubRegisters {
        &self.sub_registers[register]
    }

    pub fn is_real(&self, index: IndexId) -> bool {
        self.real_indices.contains(index)
    }

    /// Adds the declared parts of `register`, and their parts in turn.
    fn add_nested(
        &mut self,
        register: RegisterId,
        indices: &mut Indices,
        nesting: usize,
    ) -> Result<()> {
        let declaration = &self.registers[register];
        if !self.sub_registers[register].is_empty() {
            return Ok(());
        }
        ensure!(nesting < MAX_NESTING, "register `{}` contains itself", declaration.name);
        let mut found = SubRegisters::from_iter(declaration.parts.iter().copied());
        ensure!(
            found.len() == declaration.parts.len(),
            "register `{}` uses an index twice",
            declaration.name
        );

        let mut unnamed = BTreeSet::new();
        for &(_, part) in &declaration.parts {
            self.add_nested(part, indices, nesting + 1)?;
            for (&index, &nested) in &self.sub_registers[part] {
                if *found.entry(index).or_insert(nested) != nested {
                    unnamed.insert(nested);
                }
            }
        }

        // Prefer the compositions that are known already, and follow them as deep as they go.
        let mut routes: Vec<IndexId> = declaration.parts.iter().map(|&(index, _)| index).collect();
        let mut next = 0;
        while let Some(&outer) = routes.get(next) {
            next += 1;
            let inside = &self.sub_registers[found[&outer]];
            for (inner, &composed) in indices.compositions(outer) {
                if let Some(&nested) = inside.get(inner)
                    && !found.contains_key(&composed)
                    && unnamed.remove(&nested)
                {
                    found.insert(composed, nested);
                    routes.push(composed);
                }
            }
        }
        // Invent the rest from the smallest enclosing part, which most registers can share.
        for &outer in routes.iter().rev() {
            for (&inner, &nested) in &self.sub_registers[found[&outer]] {
                if unnamed.remove(&nested) {
                    found.insert(indices.compose(outer, inner), nested);
                }
            }
        }
        self.sub_registers[register] = found;
        self.offer_parts(register, indices)
    }

    /// Notes what each declared index of `register` is made of, lest a second name be invented.
    fn offer_parts(&self, register: RegisterId, indices: &mut Indices) -> Result<()> {
        for &(index, part) in &self.registers[register].parts {
            let part = &self.registers[part];
            if part.covered_by_parts && part.parts.len() > 1 && !part.artificial {
                let pieces =
                    part.parts.iter().filter(|&&(_, piece)| !self.registers[piece].artificial);
                let pieces = pieces.map(|&(_, piece)| self.required_index(register, piece));
                indices.offer_parts(index, pieces.collect::<Result<_>>()?);
            }
        }
        Ok(())
    }

    /// Adds, and returns, the tuples whose parts all lie in `register` though no part holds them.
    fn add_straddling(
        &mut self,
        register: RegisterId,
        tuples_led_by: &SecondaryMap<RegisterId, Vec<RegisterId>>,
        indices: &mut Indices,
    ) -> Vec<(IndexId, RegisterId)> {
        let mut added = Vec::new();
        let mut leaders: VecDeque<_> = self.sub_registers[register].values().copied().collect();
        while let Some(leader) = leaders.pop_front() {
            for &tuple in &tuples_led_by[leader] {
                if tuple == register || self.index_of(register, tuple).is_some() {
                    continue;
                }
                let parts = self.registers[tuple]
                    .parts
                    .iter()
                    .map(|&(_, part)| self.index_of(register, part));
                let Some(parts) = parts.collect::<Option<Vec<_>>>() else { continue };
                let index = indices.concatenate(&parts);
                if *self.sub_registers[register].entry(index).or_insert(tuple) == tuple {
                    added.push((index, tuple));
                    leaders.push_back(tuple);
                }
            }
        }
        added
    }

    /// Records how `outer`, which selects `part` from `register`, composes with `part`'s indices.
    fn record_compositions(
        &self,
        register: RegisterId,
        outer: IndexId,
        part: RegisterId,
        indices: &mut Indices,
    ) -> Result<()> {
        for (&inner, &nested) in &self.sub_registers[part] {
            indices.record_composition(outer, inner, self.required_index(register, nested)?);
        }
        Ok(())
    }

    fn index_of(&self, register: RegisterId, part: RegisterId) -> Option<IndexId> {
        self.sub_registers[register]
            .iter()
            .find(|&(_, &other)| other == part)
            .map(|(&index, _)| index)
    }

    fn required_index(&self, register: RegisterId, part: RegisterId) -> Result<IndexId> {
        let Some(index) = self.index_of(register, part) else {
            bail!(
                "no index selects `{}` from `{}`",
                self.registers[part].name,
                self.registers[register].name
            );
        };
        Ok(index)
    }
}
