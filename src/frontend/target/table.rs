//! A list of records that can also be searched by name, since MIR names everything.

use std::ops::Deref;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A record with a name that is unique in its [`Table`].
pub trait Named {
    fn name(&self) -> &str;
}

/// Records in a fixed order. Dereferences to a slice of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<T> {
    records: Vec<T>,
    positions: FxHashMap<Box<str>, usize>,
}

impl<T: Named> Table<T> {
    /// Of records that share a name, only the first can be found. Validation reports the others.
    pub fn new(records: impl IntoIterator<Item = T>) -> Self {
        let records: Vec<T> = records.into_iter().collect();
        let names = records.iter().enumerate().rev();
        let positions = names.map(|(position, record)| (record.name().into(), position)).collect();
        Self { records, positions }
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.position(name).map(|position| &self.records[position])
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { records: Vec::new(), positions: FxHashMap::default() }
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.records
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.records.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de> + Named> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::new)
    }
}
