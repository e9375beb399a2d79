//! Which subtarget features a function has. They decide which registers exist and which opcodes
//! move them, and MIR gives only the function's `"target-cpu"` and `"target-features"`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::description::Description;

/// The features that are on, with all that they and the processor imply.
#[derive(Default, Deserialize)]
pub struct Features(BTreeSet<String>);

impl Features {
    pub fn has(&self, feature: &str) -> bool {
        self.0.contains(feature)
    }
}

impl From<&BTreeSet<&str>> for Features {
    fn from(names: &BTreeSet<&str>) -> Self {
        Self(names.iter().map(|&name| name.to_owned()).collect())
    }
}

impl Description {
    /// The features that are on, resolved as LLVM does: the processor's, then each `+name` or
    /// `-name` in turn. Enabling a feature enables what it implies; disabling one disables what
    /// implies it. Like LLVM, this ignores a processor or feature that it does not know.
    pub fn features(&self, cpu: &str, feature_string: &str) -> BTreeSet<&str> {
        let mut enabled = BTreeSet::new();
        for name in self.processors.named(cpu).iter().flat_map(|processor| &processor.features) {
            self.enable(name, &mut enabled);
        }
        for request in feature_string.split(',') {
            match request.strip_prefix('+') {
                Some(name) => self.enable(name, &mut enabled),
                None => self.disable(request.strip_prefix('-').unwrap_or(request), &mut enabled),
            }
        }
        enabled
    }

    fn enable<'a>(&'a self, name: &str, enabled: &mut BTreeSet<&'a str>) {
        let mut pending = Vec::from_iter(self.features.named(name));
        while let Some(feature) = pending.pop() {
            if enabled.insert(&feature.name) {
                pending.extend(feature.implies.iter().filter_map(|name| self.features.named(name)));
            }
        }
    }

    fn disable(&self, name: &str, enabled: &mut BTreeSet<&str>) {
        let mut pending = Vec::from_iter(self.features.named(name));
        while let Some(feature) = pending.pop() {
            if enabled.remove(feature.name.as_str()) {
                pending.extend(
                    self.features.iter().filter(|other| other.implies.contains(&feature.name)),
                );
            }
        }
    }
}

/// Whether a list such as `+m,-c` leaves `feature` on.
pub fn has_feature(features: &str, feature: &str) -> bool {
    let last = features.rsplit(',').find(|each| each.get(1..) == Some(feature));
    last.is_some_and(|last| last.starts_with('+'))
}
