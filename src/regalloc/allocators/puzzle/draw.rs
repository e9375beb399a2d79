//! A board as text: a column for each square, `####` where a fixed register fills it.

use super::geometry::Geometry;
use crate::regalloc::passes::assign::walk::{LocalProblem, Span};
use crate::regalloc::problem::UnitSet;

pub fn draw(geometry: &Geometry, board: &LocalProblem, is_solved: bool) -> String {
    let machine = board.machine;
    let ranges =
        board.ranges.iter().map(|piece| format!(" {}:{:?}", piece.temp, geometry.shape(piece)));
    let verdict = if is_solved { "" } else { ", unsolvable" };
    let heading = format!("{}{verdict}:{}", board.at, ranges.collect::<String>());

    let is_in_play = |bank: usize| {
        board.ranges.iter().any(|piece| machine.areas.of_class[piece.class].bank == bank)
    };
    let mut lines = [String::new(), String::new(), String::new()];
    for bank in (0..machine.areas.banks.len()).filter(|&bank| is_in_play(bank)) {
        for area in machine.areas.banks[bank].iter().map(|area| machine.areas.units[area]) {
            let pair = geometry.pairs.iter().find(|pair| pair[0].overlaps(area));
            for (half, &units) in pair.map_or(&[area][..], |pair| pair).iter().enumerate() {
                let cells = [name(board, units), cell(board, units, 0), cell(board, units, 1)];
                for (line, cell) in lines.iter_mut().zip(cells) {
                    *line += &format!("{}{cell:<6}", if half == 0 { '|' } else { ':' });
                }
            }
        }
    }
    format!("{heading}\n{}|\n\n", lines.join("|\n"))
}

/// The first allocatable register that covers just these units.
fn name(board: &LocalProblem, units: UnitSet) -> String {
    let members = board.machine.classes.values().flat_map(|class| &class.order);
    let mut registers = members.map(|&reg| &board.machine.registers[reg]);
    registers.find(|reg| reg.units == units).map_or(String::new(), |reg| reg.name.clone())
}

fn cell(board: &LocalProblem, units: UnitSet, row: usize) -> String {
    let mut ranges = board.ranges.iter().filter(|p| p.span.meets([Span::Before, Span::After][row]));
    match ranges.find(|p| p.placed.is_some_and(|reg| board.machine.units(reg).overlaps(units))) {
        Some(piece) => piece.temp.to_string(),
        None if board.fixed[row].overlaps(units) => "####".to_owned(),
        None => String::new(),
    }
}
