//! Lazy access to a TableGen dump. Most of its hundred-odd megabytes are selection patterns and
//! scheduling models, so a record or field stays unparsed text until something asks for it.

use std::cmp::Ordering;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use crate::json::cause_of;

pub struct Dump<'a> {
    records: FxHashMap<String, &'a RawValue>,
    /// For each class, the records that derive from it, in TableGen's order.
    instances: FxHashMap<String, Vec<String>>,
}

pub struct Record<'a> {
    pub name: &'a str,
    fields: FxHashMap<&'a str, &'a RawValue>,
}

/// A reference to a record.
#[derive(Debug, Deserialize)]
pub struct Def {
    pub def: String,
}

/// `(operator value:$name, ...)`
#[derive(Debug, Deserialize)]
pub struct Dag {
    pub operator: Def,
    pub args: Vec<(Value, Option<String>)>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Integer(i64),
    Text(String),
    List(Vec<Value>),
    Def(Def),
    Dag(Dag),
    /// `?`, or an expression that TableGen could not resolve.
    Other(IgnoredAny),
}

impl<'a> Dump<'a> {
    pub fn parse(json: &'a [u8], path: &Path) -> Result<Self> {
        let file = path.display();
        let records: FxHashMap<String, &RawValue> =
            serde_json::from_slice(json).map_err(|error| {
                anyhow!(
                    "{file}:{}:{}: not a whole TableGen dump: {}",
                    error.line(),
                    error.column(),
                    cause_of(&error)
                )
            })?;
        match records.get("!tablegen_json_version").map(|version| version.get()) {
            Some("1") => {}
            Some(version) => {
                bail!("{file}: the dump has version {version}, but only version 1 is understood")
            }
            None => bail!("{file}: this is not the output of `llvm-tblgen --dump-json`"),
        }
        let mut instances: FxHashMap<String, Vec<String>> = records
            .get("!instanceof")
            .and_then(|table| serde_json::from_str(table.get()).ok())
            .with_context(|| format!("{file}: the dump has no valid `!instanceof` table"))?;
        for names in instances.values_mut() {
            names.sort_by(|a, b| compare_naturally(a, b));
        }
        Ok(Self { records, instances })
    }

    pub fn record(&self, name: &str) -> Result<Record<'_>> {
        let (name, text) = self
            .records
            .get_key_value(name)
            .with_context(|| format!("no record is named `{name}`"))?;
        let fields = serde_json::from_str(text.get())
            .map_err(|error| anyhow!("`{name}` is not a record: {}", cause_of(&error)))?;
        Ok(Record { name, fields })
    }

    pub fn names_of(&self, class: &str) -> &[String] {
        self.instances.get(class).map_or(&[], Vec::as_slice)
    }

    pub fn is_a(&self, name: &str, class: &str) -> bool {
        self.names_of(class).binary_search_by(|other| compare_naturally(other, name)).is_ok()
    }

    /// Applies `read` to the record `name`; an error says where the `.td` files define it.
    pub fn read<T>(&self, name: &str, read: impl FnOnce(&Record) -> Result<T>) -> Result<T> {
        let record = self.record(name)?;
        read(&record).with_context(|| match record.field::<Vec<String>>("!locs").as_deref() {
            Ok([.., location]) => format!("`{name}` at {location}"),
            _ => format!("`{name}`"),
        })
    }

    /// Applies `read` to each record that derives from `class`.
    pub fn read_all<T>(
        &self,
        class: &str,
        mut read: impl FnMut(&Record) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.names_of(class).iter().map(|name| self.read(name, &mut read)).collect()
    }
}

impl Record<'_> {
    /// Ask for an `Option` if the field may be `?`.
    pub fn field<T: DeserializeOwned>(&self, field: &str) -> Result<T> {
        let text = self.fields.get(field).with_context(|| format!("field `{field}` is missing"))?;
        serde_json::from_str(text.get())
            .map_err(|error| anyhow!("field `{field}`: {}", cause_of(&error)))
    }

    pub fn bit(&self, field: &str) -> Result<bool> {
        Ok(self.field::<u8>(field)? != 0)
    }

    pub fn def(&self, field: &str) -> Result<String> {
        Ok(self.field::<Def>(field)?.def)
    }

    pub fn defs(&self, field: &str) -> Result<Vec<String>> {
        Ok(self.field::<Vec<Def>>(field)?.into_iter().map(|reference| reference.def).collect())
    }
}

/// Splits a name into its alternating runs of digits and of other characters.
pub fn runs(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
}

/// TableGen's order of records: by character, except that `R9` precedes `R10`.
fn compare_naturally(a: &str, b: &str) -> Ordering {
    /// Every number sorts where `0` does among characters, then by length and digits.
    fn keys(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|token| {
            (if token[0].is_ascii_digit() { b'0' } else { token[0] }, token.len(), token)
        })
    }
    keys(a).cmp(keys(b))
}
