//! The file form of a [`Description`]: JSON with one record per line, so that it diffs.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::Architecture;
use super::description::Description;
use super::validate::{Flaw, validate};
use crate::json::{Step, cause_of, line_at, without_byte_order_mark};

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
    pub fn read(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&bytes, &path.display().to_string())
    }

    /// Parses and validates `json`. Errors begin with `file` and the line at fault.
    pub fn parse(json: &[u8], file: &str) -> Result<Self> {
        let json = without_byte_order_mark(json);
        let description: Self = match serde_json::from_slice(json) {
            Ok(description @ Self { version: VERSION, .. }) => description,
            Ok(Self { version, .. }) => bail!(unsupported_version(json, file, version)),
            // A file of another kind or version fails in some detail, which is not the cause.
            Err(error) => match serde_json::from_slice(json) {
                Ok(Identity { dump_version: Some(_), .. }) => {
                    bail!(
                        "{file}:1: this is TableGen's own dump; make a description of it with `regatta import`"
                    )
                }
                Ok(Identity { version: Some(version), .. }) if version != VERSION => {
                    bail!(unsupported_version(json, file, version))
                }
                _ => bail!("{file}:{}: {}", error.line(), cause_of(&error)),
            },
        };
        validate(&description)
            .map_err(|flaw| anyhow!("{file}:{}: {flaw}", line_of_flaw(json, &flaw)))?;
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

fn unsupported_version(json: &[u8], file: &str, version: u32) -> String {
    let line = line_at(json, [Step::Field("version")]);
    format!(
        "{file}:{line}: the description has format version {version}, but this Regatta reads version {VERSION}; \
         make it again with `regatta import`"
    )
}

fn line_of_flaw(json: &[u8], flaw: &Flaw) -> usize {
    line_at(json, [Step::Field(flaw.table), Step::Item(flaw.position)])
}

fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map in a description has string keys")
}

fn one_per_line(records: &[impl Serialize]) -> String {
    let lines: Vec<_> = records.iter().map(|record| format!("\n{}", compact(record))).collect();
    format!("[{}\n]", lines.join(","))
}
