//! The file form of a [`Description`]: JSON with one record per line, so that it diffs.

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Architecture;
use super::description::Description;
use super::validate::validate;
use crate::json::{Source, Step};

/// The version of the format that this build reads and writes.
pub const VERSION: u32 = 1;

/// The description that is built into the binary. It is parsed when first asked for.
pub fn embedded(architecture: Architecture) -> &'static Description {
    macro_rules! parsed_once {
        ($file:literal) => {{
            static PARSED: LazyLock<Description> = LazyLock::new(|| {
                Description::parse(include_bytes!(concat!("../../../", $file)), $file)
                    .expect("the embedded description is valid")
            });
            &PARSED
        }};
    }
    match architecture {
        Architecture::X86_64 | Architecture::I686 => parsed_once!("tablegen/X86.json"),
        Architecture::AArch64 => parsed_once!("tablegen/AArch64.json"),
        Architecture::RiscV64 => parsed_once!("tablegen/RISCV.json"),
        _ => unreachable!("only the plugin takes {architecture:?}"),
    }
}

impl Description {
    /// Parses and validates `json`. Errors begin with `file` and the line at fault.
    pub fn parse(json: &[u8], file: &str) -> Result<Self> {
        let source = Source::new(file, json);
        let description: Self = match source.parse() {
            Ok(description @ Self { version: VERSION, .. }) => Ok(description),
            Ok(Self { version, .. }) => Err(unsupported_version(source, version)),
            // A file of another kind or version fails in some detail, which is not the cause.
            Err(error) => Err(match source.parse() {
                Ok(Identity { dump_version: Some(_), .. }) => source.error_at(
                    [],
                    "this is TableGen's own dump; make a description of it with `regatta import`",
                ),
                Ok(Identity { version: Some(version), .. }) if version != VERSION => {
                    unsupported_version(source, version)
                }
                _ => source.parse_error(&error),
            }),
        }?;
        validate(&description).map_err(|flaw| {
            source.error_at([Step::Field(flaw.table), Step::Item(flaw.position)], &flaw)
        })?;
        Ok(description)
    }

    pub fn to_json(&self) -> String {
        let fields = [
            ("version", compact(&self.version)),
            ("target", compact(&self.target)),
            ("hardware_modes", one_per_line(&self.hardware_modes)),
            ("sub_register_indices", one_per_line(&self.sub_register_indices)),
            ("registers", one_per_line(&self.registers)),
            ("classes", one_per_line(&self.classes)),
            ("callee_saved_sets", one_per_line(&self.callee_saved_sets)),
            ("instructions", one_per_line(&self.instructions)),
            ("features", one_per_line(&self.features)),
            ("processors", one_per_line(&self.processors)),
        ];
        format!(
            "{{\n{}\n}}\n",
            fields.map(|(name, value)| format!("\"{name}\":{value}")).join(",\n")
        )
    }
}

/// The fields that say what kind of file this is.
#[derive(Deserialize)]
struct Identity {
    version: Option<u32>,
    #[serde(rename = "!tablegen_json_version")]
    dump_version: Option<u32>,
}

fn unsupported_version(source: Source, version: u32) -> anyhow::Error {
    let cause = format!(
        "the description has format version {version}, but this Regatta reads version {VERSION}; \
         make it again with `regatta import`"
    );
    source.error_at([Step::Field("version")], cause)
}

fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map in a description has string keys")
}

fn one_per_line(records: &[impl Serialize]) -> String {
    let lines: Vec<_> = records.iter().map(|record| format!("\n{}", compact(record))).collect();
    format!("[{}\n]", lines.join(","))
}
