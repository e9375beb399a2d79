//! Columns of text: names on the left, and numbers set to the right.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::HEADING;
use super::text::{fit, padded};
use crate::diagnostic::printable;

const GAP: usize = 2;

#[derive(Default)]
pub struct Table {
    /// An empty row is a blank line.
    rows: Vec<Vec<Cell>>,
}

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: printable(text.as_ref()), style }
    }
}

impl Table {
    /// Starts a section.
    pub fn heading<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        if !self.rows.is_empty() {
            self.rows.push(Vec::new());
        }
        self.row(cells.map(|text| Cell::styled(text, HEADING)));
    }

    pub fn row(&mut self, cells: impl Iterator<Item = Cell>) {
        self.rows.push(cells.collect());
    }

    pub fn width(&self) -> usize {
        self.widths().iter().map(|width| width + GAP).sum::<usize>() - GAP
    }

    /// Names are cut short if the table would be wider than `limit`.
    pub fn render(&self, limit: usize) -> String {
        let mut widths = self.widths();
        widths[0] = widths[0].saturating_sub(self.width().saturating_sub(limit));
        let mut out = String::new();
        for row in &self.rows {
            for (column, (Cell { text, style }, &width)) in row.iter().zip(&widths).enumerate() {
                let text = match column {
                    0 => padded(&fit(text, width), width),
                    _ => format!("{text:>0$}", width + GAP),
                };
                out += &format!("{style}{text}{style:#}");
            }
            out.push('\n');
        }
        out
    }

    fn widths(&self) -> Vec<usize> {
        let width = |column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell: &Cell| cell.text.width()).max()
        };
        (0..).map_while(width).collect()
    }
}
