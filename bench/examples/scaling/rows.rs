//! Which shapes are measured, at which sizes and with which flags.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use regatta_bench::FrontEnd;

use crate::shapes::Shape;

const GROWTH: usize = 10;
const MAX_SIZE: u64 = 10_000_000;
const USUAL_FLAGS: [&str; 2] = ["-O2", "-O0 -g"];
/// Debug information follows a variable from register to register only in optimised code.
const OPTIMISED_WITH_DEBUG: [&str; 4] = ["variables", "diamonds", "rounds", "functions"];

/// Shapes with the size and flags at which they are hardest on Regatta. These are large already, so
/// growth is measured up to them.
const CLIFFS: [(&str, usize, &str); 4] = [
    ("checks", 250, "-O0 -g -fsanitize=address,undefined"),
    ("table", 3000, "-O0"),
    ("wide", 1500, "-O2"),
    ("cases", 600, "-O2 --target=aarch64-linux-gnu"),
];

#[derive(Args)]
pub struct Selection {
    /// The kinds of function [default: all]
    #[arg(value_name = "SHAPE")]
    shapes: Vec<Shape>,
    /// Only the shapes for this front end: MIR for text, C and C++ for the plugin
    #[arg(long, value_name = "FRONT_END")]
    via: Option<FrontEnd>,
    /// Clang's flags, as one word; may be repeated [default: '-O2', '-O0 -g', and a few shapes' own]
    #[arg(long, allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Only the rows with a size and flags of their own, which are the hardest
    #[arg(long, conflicts_with = "flags")]
    cliffs: bool,
    /// The base size, which is compared with ten times it [default: each shape's own]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SIZE))]
    size: Option<usize>,
}

pub struct Row<'a> {
    pub shape: Shape,
    /// For clang, so none for MIR.
    pub flags: &'a str,
    /// Growth is measured from the first to the second.
    pub sizes: [usize; 2],
}

impl Selection {
    pub fn rows(&self) -> Vec<Row<'_>> {
        let shapes = if self.shapes.is_empty() { Shape::value_variants() } else { &self.shapes };
        let is_wanted = |shape: &&Shape| self.via.is_none_or(|via| via == shape.front_end());
        shapes.iter().filter(is_wanted).flat_map(|&shape| self.rows_of(shape)).collect()
    }

    fn rows_of(&self, shape: Shape) -> Vec<Row<'_>> {
        let mut rows = self.usual_rows(shape);
        if let Some(cliff) = self.cliff(shape) {
            rows.retain(|row| (row.flags, row.sizes) != (cliff.flags, cliff.sizes));
            rows.push(cliff);
        }
        rows
    }

    fn usual_rows(&self, shape: Shape) -> Vec<Row<'_>> {
        let flags = match shape.front_end() {
            _ if self.cliffs => Vec::new(),
            FrontEnd::Text => vec![""],
            FrontEnd::Plugin if self.flags.is_empty() => {
                let more = OPTIMISED_WITH_DEBUG.contains(&shape.name).then_some("-O2 -g");
                USUAL_FLAGS.into_iter().chain(more).collect()
            }
            FrontEnd::Plugin => self.flags.iter().map(String::as_str).collect(),
        };
        let size = self.size.unwrap_or(shape.size);
        flags.into_iter().map(|flags| Row::growing_from(size, shape, flags)).collect()
    }

    fn cliff(&self, shape: Shape) -> Option<Row<'_>> {
        let &(_, size, flags) = CLIFFS.iter().find(|&&(name, ..)| name == shape.name)?;
        let size = self.size.unwrap_or(size / GROWTH);
        self.flags.is_empty().then(|| Row::growing_from(size, shape, flags))
    }
}

impl<'a> Row<'a> {
    fn growing_from(size: usize, shape: Shape, flags: &'a str) -> Self {
        Self { shape, flags, sizes: [size, GROWTH * size] }
    }

    /// Writes a file for each size.
    pub fn write(&self, directory: &Path) -> Result<[PathBuf; 2]> {
        let [small, large] = self.sizes.map(|size| self.shape.write(size, directory));
        Ok([small?, large?])
    }
}
