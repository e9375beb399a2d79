//! Sets two versions of a function side by side.
//!
//! Nearly every line differs in its registers, so lines are matched by their shape. What is left
//! over is then what the allocators added.

use std::ops::Range;

use serde::{Serialize, Serializer};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Version;
use crate::compare::listing::Role;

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
#[derive(Debug, PartialEq, Eq)]
pub struct Hunk {
    pub left: usize,
    pub right: usize,
    pub matches: bool,
}

/// As an array, since a page has very many.
impl Serialize for Hunk {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.left, self.right, self.matches).serialize(serializer)
    }
}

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

/// Labels and work are matched first, so that a run of spills cannot pull two blocks apart. The
/// rest is then matched within the gaps.
pub fn align(left: &[Line], right: &[Line]) -> Vec<Hunk> {
    let anchors = |lines: &[Line]| -> (Vec<usize>, Vec<Option<u64>>) {
        let numbered = lines.iter().enumerate();
        numbered.filter(|(_, line)| line.is_anchor()).map(|(at, line)| (at, line.shape)).unzip()
    };
    let ((on_left, left_shapes), (on_right, right_shapes)) = (anchors(left), anchors(right));
    let matched = diff(&left_shapes, &right_shapes).filter(|(tag, ..)| *tag == DiffTag::Equal);
    let pairs = matched.flat_map(|(_, a, b)| a.zip(b)).map(|(a, b)| (on_left[a], on_right[b]));

    let shapes = |lines: &[Line]| lines.iter().map(|line| line.shape).collect::<Vec<_>>();
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut add = |left, right, matches| match hunks.last_mut() {
        Some(last) if last.matches == matches => {
            (last.left, last.right) = (last.left + left, last.right + right)
        }
        _ => hunks.push(Hunk { left, right, matches }),
    };
    let mut done = (0, 0);
    for (a, b) in pairs.chain([(left.len(), right.len())]) {
        for (tag, a, b) in diff(&shapes(&left[done.0..a]), &shapes(&right[done.1..b])) {
            add(a.len(), b.len(), tag == DiffTag::Equal);
        }
        if a < left.len() {
            add(1, 1, true);
        }
        done = (a + 1, b + 1);
    }
    hunks
}

fn diff(
    left: &[Option<u64>],
    right: &[Option<u64>],
) -> impl Iterator<Item = (DiffTag, Range<usize>, Range<usize>)> + use<> {
    let operations = capture_diff_slices(Algorithm::Myers, left, right);
    operations.into_iter().map(|operation| operation.as_tag_tuple())
}

impl Line<'_> {
    fn is_anchor(&self) -> bool {
        matches!(self.kind, LineKind::Label(_) | LineKind::Instruction(Role::Work))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `:` is a label, `s` a spill, and any other letter some work.
    fn lines(code: &str) -> Vec<Line<'_>> {
        let line = |byte| match byte {
            b':' => (LineKind::Label(1.0), None),
            b's' => (LineKind::Instruction(Role::Spill), Some(0)),
            _ => (LineKind::Instruction(Role::Work), Some(byte.into())),
        };
        code.bytes().map(line).map(|(kind, shape)| Line { text: "", kind, shape }).collect()
    }

    #[test]
    fn spills_that_leave_a_loop_do_not_part_its_labels() {
        let expected = [(1, 1, true), (0, 2, false), (1, 1, true), (2, 0, false), (2, 2, true)];
        let expected = expected.map(|(left, right, matches)| Hunk { left, right, matches });
        assert_eq!(align(&lines("a:ssbs"), &lines("ass:bs")), expected);
        assert_eq!(align(&[], &lines(":a")), [Hunk { left: 0, right: 2, matches: false }]);
    }
}
