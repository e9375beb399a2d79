//! A list of records that can also be searched by name, since MIR names everything.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use rustc_hash::FxHashMap;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

/// A record with a name that is unique in its [`Table`].
pub trait Named {
    fn name(&self) -> &str;
}

/// Two records of one table share a name.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is defined twice")]
pub struct DuplicateName(String);

/// Records in a fixed order. Dereferences to a slice of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<T> {
    records: Vec<T>,
    positions: FxHashMap<Box<str>, usize>,
}

impl<T: Named> Table<T> {
    pub fn new(records: impl IntoIterator<Item = T>) -> Result<Self, DuplicateName> {
        let mut table = Self::default();
        records.into_iter().try_for_each(|record| table.push(record))?;
        Ok(table)
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.position(name).map(|position| &self.records[position])
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    fn push(&mut self, record: T) -> Result<(), DuplicateName> {
        if self.positions.insert(record.name().into(), self.records.len()).is_some() {
            return Err(DuplicateName(record.name().to_owned()));
        }
        self.records.push(record);
        Ok(())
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
        deserializer.deserialize_seq(TableVisitor(PhantomData))
    }
}

/// Adds records as they are read, so that a duplicate is reported at its own line.
struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + Named> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of named records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<Table<T>, A::Error> {
        let mut table = Table::default();
        while let Some(record) = records.next_element()? {
            table.push(record).map_err(de::Error::custom)?;
        }
        Ok(table)
    }
}
