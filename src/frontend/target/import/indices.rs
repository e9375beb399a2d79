//! Sub-register indices: the declared ones, those invented to name a part of a part or a run of
//! parts, and the lane masks that follow from how they compose.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::dump::{Dump, Record};
use super::mir_name;
use super::modes::{ByMode, Modes};
use crate::frontend::target::description::{BitRange, SubRegisterIndex};

/// Declared indices come first, then invented ones as they are needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexId(u32);
entity_impl!(IndexId);

const UNKNOWN_BITS: BitRange = BitRange { offset: None, size: None };

struct Index {
    name: String,
    bits: ByMode<BitRange>,
    /// Taking this index and then the key is the same as taking the value.
    compositions: BTreeMap<IndexId, IndexId>,
    /// The indices that together make up this one, if they are known.
    parts: Vec<IndexId>,
}

#[derive(Default)]
pub struct Indices {
    indices: PrimaryMap<IndexId, Index>,
    declared: FxHashMap<String, IndexId>,
    by_parts: FxHashMap<Vec<IndexId>, IndexId>,
}

impl Indices {
    pub fn read(dump: &Dump, modes: &Modes) -> Result<Self> {
        let mut this = Self::default();
        dump.read_all("SubRegIndex", |record| {
            let bits =
                modes.select(dump, (record, "SubRegRanges"), read_bits, || read_bits(record))?;
            let index = this.add(record.name.to_owned(), bits);
            this.declared.insert(record.name.to_owned(), index);
            Ok(())
        })?;
        dump.read_all("SubRegIndex", |record| {
            let index = this.declared[record.name];
            match this.listed_in(record, "ComposedOf")?[..] {
                [] => {}
                [outer, inner] => this.record_composition(outer, inner, index),
                _ => bail!("`ComposedOf` must have two entries"),
            }
            this.offer_parts(index, this.listed_in(record, "CoveringSubRegIndices")?);
            Ok(())
        })?;
        Ok(this)
    }

    pub fn listed_in(&self, record: &Record, field: &str) -> Result<Vec<IndexId>> {
        let find = |name| {
            self.declared
                .get(name)
                .copied()
                .with_context(|| format!("`{name}` is not a `SubRegIndex`"))
        };
        record.defs(field)?.iter().map(find).collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = IndexId> + use<> {
        self.indices.keys()
    }

    pub fn name(&self, index: IndexId) -> &str {
        &self.indices[index].name
    }

    pub fn compositions(&self, outer: IndexId) -> &BTreeMap<IndexId, IndexId> {
        &self.indices[outer].compositions
    }

    /// The index of the `inner` part of the `outer` part, invented if there is none.
    pub fn compose(&mut self, outer: IndexId, inner: IndexId) -> IndexId {
        if let Some(&composed) = self.compositions(outer).get(&inner) {
            return composed;
        }
        let name = format!("{}_then_{}", self.name(outer), self.name(inner));
        let composed = self.add(name, vec![UNKNOWN_BITS; self.indices[outer].bits.len()]);
        self.record_composition(outer, inner, composed);
        composed
    }

    /// The first composition recorded for a pair stands. Any may tell where `composed` lies.
    pub fn record_composition(&mut self, outer: IndexId, inner: IndexId, composed: IndexId) {
        self.indices[outer].compositions.entry(inner).or_insert(composed);
        for mode in 0..self.indices[outer].bits.len() {
            let [outer, inner] = [outer, inner].map(|index| self.indices[index].bits[mode]);
            let bits = &mut self.indices[composed].bits[mode];
            if let (None, Some(base), Some(offset)) = (bits.offset, outer.offset, inner.offset) {
                *bits = BitRange { offset: base.checked_add(offset), size: inner.size };
            }
        }
    }

    /// Says what `index` is made of, unless that is known already.
    pub fn offer_parts(&mut self, index: IndexId, parts: Vec<IndexId>) {
        if self.indices[index].parts.is_empty() {
            self.indices[index].parts = parts;
        }
    }

    /// Breaks every list of parts down to indivisible ones, so that [`Self::concatenate`] finds
    /// an existing index however its parts are grouped. Call it once all parts are offered.
    pub fn settle_parts(&mut self) -> Result<()> {
        for index in self.ids() {
            let mut pending: Vec<_> = self.indices[index].parts.iter().rev().copied().collect();
            let mut atoms = Vec::new();
            // Parts do not overlap, so none is met twice.
            for _ in 0..self.indices.len() {
                let Some(part) = pending.pop() else { break };
                match &self.indices[part].parts[..] {
                    [] => atoms.push(part),
                    parts => pending.extend(parts.iter().rev()),
                }
            }
            ensure!(
                pending.is_empty(),
                "the sub-register index `{}` is made of itself",
                self.name(index)
            );
            if !atoms.is_empty() {
                self.by_parts.entry(atoms.clone()).or_insert(index);
                self.indices[index].parts = atoms;
            }
        }
        Ok(())
    }

    /// The index that covers exactly `parts`, invented if there is none.
    pub fn concatenate(&mut self, parts: &[IndexId]) -> IndexId {
        let atoms_of = |part| match &self.indices[part].parts[..] {
            [] => vec![part],
            atoms => atoms.to_vec(),
        };
        let atoms: Vec<_> = parts.iter().copied().flat_map(atoms_of).collect();
        if let Some(&index) = self.by_parts.get(&atoms) {
            return index;
        }
        let name = atoms.iter().map(|&atom| self.name(atom)).collect::<Vec<_>>().join("_");
        let bits = (0..self.indices[atoms[0]].bits.len())
            .map(|mode| {
                span(&atoms.iter().map(|&atom| self.indices[atom].bits[mode]).collect::<Vec<_>>())
            })
            .collect();
        let index = self.add(name, bits);
        self.indices[index].parts = atoms.clone();
        self.by_parts.insert(atoms, index);
        index
    }

    pub fn describe(&self, modes: &Modes) -> Result<Vec<SubRegisterIndex>> {
        let lanes = self.lane_masks()?;
        let describe = |(id, index): (IndexId, &Index)| {
            let (bits, bits_by_mode) = modes.summarise(&index.bits);
            SubRegisterIndex { name: mir_name(&index.name), bits, bits_by_mode, lanes: lanes[id] }
        };
        Ok(self.indices.iter().map(describe).collect())
    }

    /// An index with nothing inside it is a lane. Any other has the lanes of what is inside it.
    fn lane_masks(&self) -> Result<SecondaryMap<IndexId, u64>> {
        let mut masks = SecondaryMap::new();
        for (lane, leaf) in
            self.ids().filter(|&index| self.compositions(index).is_empty()).enumerate()
        {
            masks[leaf] =
                1u64.checked_shl(lane as u32).context("the target has more than 64 lanes")?;
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in self.ids() {
                let mask = self
                    .compositions(index)
                    .values()
                    .fold(masks[index], |mask, &inner| mask | masks[inner]);
                changed |= std::mem::replace(&mut masks[index], mask) != mask;
            }
        }
        Ok(masks)
    }

    fn add(&mut self, name: String, bits: ByMode<BitRange>) -> IndexId {
        self.indices.push(Index { name, bits, compositions: BTreeMap::new(), parts: Vec::new() })
    }
}

/// TableGen writes -1 for what it does not know.
fn read_bits(record: &Record) -> Result<BitRange> {
    let known = |field| record.field::<i32>(field).map(|value| u32::try_from(value).ok());
    Ok(BitRange { offset: known("Offset")?, size: known("Size")? })
}

fn span(parts: &[BitRange]) -> BitRange {
    let end = |part: &BitRange| part.offset?.checked_add(part.size?);
    let adjacent =
        parts.windows(2).all(|pair| end(&pair[0]).is_some_and(|end| pair[1].offset == Some(end)));
    BitRange {
        offset: parts[0].offset.filter(|_| adjacent),
        size: parts.iter().try_fold(0u32, |size, part| size.checked_add(part.size?)),
    }
}
