//! Subtarget features and processors, under the names that function attributes give them.

use anyhow::Result;

use super::dump::{Dump, Record};
use crate::frontend::target::description::{Feature, Processor};

pub fn features(dump: &Dump) -> Result<Vec<Feature>> {
    let mut features = dump.read_all("SubtargetFeature", |record| {
        Ok(Feature {
            name: record.field("Name")?,
            implies: feature_names(dump, record, "Implies")?,
        })
    })?;
    features.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(features)
}

/// Tuning features are left out: they follow `"tune-cpu"`, and add no register or instruction.
pub fn processors(dump: &Dump) -> Result<Vec<Processor>> {
    let mut processors = dump.read_all("Processor", |record| {
        Ok(Processor {
            name: record.field("Name")?,
            features: feature_names(dump, record, "Features")?,
        })
    })?;
    processors.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(processors)
}

fn feature_names(dump: &Dump, record: &Record, field: &str) -> Result<Vec<String>> {
    record
        .defs(field)?
        .iter()
        .map(|feature| dump.read(feature, |feature| feature.field("Name")))
        .collect()
}
