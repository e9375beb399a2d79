//! Hardware modes, by which one set of records describes both RV32 and RV64.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::dump::{Def, Dump, Record};
use crate::frontend::target::description::HardwareMode;

const DEFAULT: &str = "DefaultMode";

/// The modes other than the default.
pub struct Modes(Vec<HardwareMode>);

/// A value for the default mode, then one for each of [`Modes`].
pub type ByMode<T> = Vec<T>;

impl Modes {
    pub fn read(dump: &Dump) -> Result<Self> {
        let mut modes = dump.read_all("HwMode", |mode| {
            Ok(HardwareMode { name: mode.name.to_owned(), features: mode.field("Features")? })
        })?;
        modes.retain(|mode| mode.name != DEFAULT);
        Ok(Self(modes))
    }

    /// Reads the `HwModeSelect` in `field` of `owner`, if any. A mode that it omits gets the
    /// default mode's value, which is `fallback` if that is omitted too.
    pub fn select<T: Copy>(
        &self,
        dump: &Dump,
        (owner, field): (&Record, &str),
        read: impl Fn(&Record) -> Result<T>,
        fallback: impl FnOnce() -> Result<T>,
    ) -> Result<ByMode<T>> {
        let mut given = BTreeMap::new();
        if let Some(selection) = owner.field::<Option<Def>>(field)? {
            let (modes, objects) = dump.read(&selection.def, |record| {
                Ok((record.defs("Modes")?, record.defs("Objects")?))
            })?;
            ensure!(modes.len() == objects.len(), "`{field}` must have one value per mode");
            for (mode, object) in modes.into_iter().zip(objects) {
                given.insert(
                    mode,
                    dump.read(&object, &read).with_context(|| format!("field `{field}`"))?,
                );
            }
        }
        let default = given.get(DEFAULT).copied().map_or_else(fallback, Ok)?;
        let others = self.0.iter().map(|mode| given.get(&mode.name).copied().unwrap_or(default));
        Ok(std::iter::once(default).chain(others).collect())
    }

    /// The default value, and by name the modes that depart from it.
    pub fn summarise<T: PartialEq + Copy>(&self, values: &[T]) -> (T, BTreeMap<String, T>) {
        let departures = self.0.iter().zip(&values[1..]).filter(|(_, value)| **value != values[0]);
        (values[0], departures.map(|(mode, value)| (mode.name.clone(), *value)).collect())
    }

    pub fn describe(self) -> Vec<HardwareMode> {
        self.0
    }
}
