//! The rules that solve every solvable board of type-1 areas, in terms of shapes alone.

/// Some of an area's four squares.
pub type Squares = u8;

pub const TOP: Squares = 0b0011;
pub const BOTTOM: Squares = 0b1100;
pub const LOW: Squares = 0b0101;
pub const HIGH: Squares = 0b1010;

/// X is the top row, Z the bottom and Y both; `n` is narrow and `w` wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Xn,
    Xw,
    Yn,
    Yw,
    Zn,
    Zw,
}

use Shape::{Xn, Xw, Yn, Yw, Zn, Zw};

/// How many pieces there are of each shape.
pub type Counts = [u32; 6];

impl Shape {
    pub const ALL: [Self; 6] = [Xn, Xw, Yn, Yw, Zn, Zw];

    /// Each way in which it can lie in an area.
    pub fn positions(self) -> &'static [Squares] {
        match self {
            Xn => &[TOP & LOW, TOP & HIGH],
            Xw => &[TOP],
            Yn => &[LOW, HIGH],
            Yw => &[TOP | BOTTOM],
            Zn => &[BOTTOM & LOW, BOTTOM & HIGH],
            Zw => &[BOTTOM],
        }
    }
}

/// When an area with these squares free is filled, and the ways to fill it, best first. The areas
/// with the fewest choices go first, and each uses up the most awkward pieces that it can.
fn rule(free: Squares) -> (u8, &'static [&'static [Shape]]) {
    match ((free & TOP).count_ones(), (free & BOTTOM).count_ones()) {
        (0, 0) => (0, &[&[]]),
        (1, 0) => (1, &[&[Xn]]),
        (0, 1) => (1, &[&[Zn]]),
        (1, 1) if free != LOW && free != HIGH => (1, &[&[Xn, Zn]]),
        (2, 0) => (2, &[&[Xw], &[Xn, Xn]]),
        (0, 2) => (2, &[&[Zw], &[Zn, Zn]]),
        (1, 1) => (3, &[&[Yn], &[Xn, Zn]]),
        (2, 1) => (4, &[&[Xw, Zn], &[Yn, Xn], &[Xn, Xn, Zn]]),
        (1, 2) => (5, &[&[Zw, Xn], &[Yn, Zn], &[Xn, Zn, Zn]]),
        _ => (
            6,
            &[
                &[Yw],
                &[Yn, Yn],
                &[Yn, Xn, Zn],
                &[Xw, Zw],
                &[Xw, Zn, Zn],
                &[Xn, Xn, Zw],
                &[Xn, Xn, Zn, Zn],
            ],
        ),
    }
}

/// A shape in some squares of the area with this index.
pub struct Spot {
    pub shape: Shape,
    pub area: usize,
    pub squares: Squares,
}

/// Covers all the `free` squares, with the given pieces and with narrow ones as padding.
pub fn solve(free: &[Squares], mut counts: Counts) -> Option<Vec<Spot>> {
    for (row, padding) in [(TOP, Xn), (BOTTOM, Zn)] {
        let size = |shape: Shape| (shape.positions()[0] & row).count_ones();
        let needed: u32 = Shape::ALL.iter().map(|&s| counts[s as usize] * size(s)).sum();
        let available: u32 = free.iter().map(|squares| (squares & row).count_ones()).sum();
        counts[padding as usize] += available.checked_sub(needed)?;
    }
    let mut areas: Vec<usize> = (0..free.len()).collect();
    areas.sort_by_key(|&area| rule(free[area]).0);
    let mut spots = Vec::new();
    for area in areas {
        let is_in_stock = |shapes: &&&[Shape]| {
            let wanted = |shape| shapes.iter().filter(|&&other| other == shape).count() as u32;
            shapes.iter().all(|&shape| wanted(shape) <= counts[shape as usize])
        };
        let mut left = free[area];
        for &shape in *rule(left).1.iter().find(is_in_stock)? {
            let squares = *shape.positions().iter().find(|&&squares| squares & !left == 0)?;
            left &= !squares;
            counts[shape as usize] -= 1;
            spots.push(Spot { shape, area, squares });
        }
    }
    Some(spots)
}
