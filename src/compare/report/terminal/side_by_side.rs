//! A function's assembly under two allocators, as a diff in two columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::text::{compact, fit, padded};
use super::{HEADING, WIDTH, style};
use crate::compare::listing::Role;
use crate::compare::report::align::{self, Hunk, Line, LineKind};
use crate::compare::report::verdict::Direction;
use crate::compare::report::{Comparison, Function};

/// Leaves room for a marker between spaces.
const SIDE: usize = (WIDTH - 3) / 2;
const ROLE: usize = "reload ".len();

/// The baseline is on the left, and `build` on the right.
pub fn render(comparison: &Comparison, function: &Function, build: usize) -> String {
    let [left, right] = [0, build].map(|build| align::lines(function.builds[build].as_ref()));
    let names = [0, build].map(|build| comparison.label(build));
    let mut out = format!("\n{HEADING}{}   {}{HEADING:#}\n", padded(&names[0], SIDE), names[1]);
    let hunks = align::align(&left, &right);
    let (mut left, mut right) = (&left[..], &right[..]);
    for Hunk { left: on_left, right: on_right, matches } in hunks {
        for row in 0..on_left.max(on_right) {
            let (old, new) = (left[..on_left].get(row), right[..on_right].get(row));
            let marker = match (old, new) {
                _ if matches => ' ',
                (_, None) => '<',
                (None, _) => '>',
                _ => '|',
            };
            // Overhead that only the baseline has is a gain, and the reverse a loss.
            let (old, width) = side(old, (!matches).then_some(Direction::Better));
            let (new, _) = side(new, (!matches).then_some(Direction::Worse));
            out += format!("{old}{} {marker} {new}", " ".repeat(SIDE.saturating_sub(width)))
                .trim_end();
            out.push('\n');
        }
        (left, right) = (&left[on_left..], &right[on_right..]);
    }
    out
}

/// Half a row, and its width. Only overhead takes the colour of `direction`.
fn side(line: Option<&Line>, direction: Option<Direction>) -> (String, usize) {
    let Some(line) = line else { return (String::new(), 0) };
    let (text, style) = match line.kind {
        LineKind::Label(runs) => (format!("{}: x{}", line.text, compact(runs)), HEADING),
        LineKind::Instruction(role) => {
            let style = match role {
                Role::Work => Style::new(),
                Role::Spill | Role::Reload | Role::Folded | Role::FoldedUpdate => {
                    style(direction).bold()
                }
                _ => style(direction),
            };
            (padded(role.name(), ROLE) + &fit(line.text, SIDE - ROLE), style)
        }
    };
    (format!("{style}{text}{style:#}"), text.width())
}
