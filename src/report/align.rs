//! Sets two versions of a function side by side.
//!
//! Nearly every line differs in its registers, so lines are matched by their shape. What is left
//! over is then what the allocators added.

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Version;
use crate::listing::Role;

/// A block's label or an instruction.
pub struct Line<'a> {
    pub text: &'a str,
    pub kind: LineKind,
    shape: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum LineKind {
    /// With how often the block ran, or else with how often it is expected to per call.
    Label(f64),
    Instruction(Role),
}

/// Some lines of each side, and whether they match one to one.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Stretch(pub usize, pub usize, pub bool);

pub fn lines(version: Option<&Version>) -> Vec<Line<'_>> {
    let Some(Version { code, executions, .. }) = version else { return Vec::new() };
    let mut lines = Vec::new();
    let mut first = 0;
    for block in &code.blocks {
        let runs = executions.as_ref().map_or(block.frequency, |executions| {
            executions.get(first).map_or(0.0, |&times| times as f64)
        });
        first += block.instructions.len();
        lines.push(Line { text: &block.label, kind: LineKind::Label(runs), shape: None });
        lines.extend(block.instructions.iter().map(|instruction| Line {
            text: &instruction.text,
            kind: LineKind::Instruction(instruction.role),
            shape: Some(instruction.shape),
        }));
    }
    lines
}

pub fn align(left: &[Line], right: &[Line]) -> Vec<Stretch> {
    let shapes = |lines: &[Line]| lines.iter().map(|line| line.shape).collect::<Vec<_>>();
    let operations = capture_diff_slices(Algorithm::Myers, &shapes(left), &shapes(right));
    let stretch = |operation: &similar::DiffOp| {
        let (tag, left, right) = operation.as_tag_tuple();
        Stretch(left.len(), right.len(), tag == DiffTag::Equal)
    };
    operations.iter().map(stretch).collect()
}
