//! The board's areas, as the machine's aliasing gives them, and real pieces as shapes on it.
//!
//! An area is of type 1 if some class has exactly two members in it, as bytes have `AL` and `AH`.
//! Any other area holds one value in each row, and is of type 0.

use cranelift_entity::SecondaryMap;

use super::rules::{self, BOTTOM, Counts, HIGH, LOW, Shape, Squares, TOP};
use crate::regalloc::passes::assign::walk::{LocalProblem, LocalRange, Preferences, Span};
use crate::regalloc::problem::{Class, Machine, RegMask, UnitSet};

pub struct Geometry {
    /// The two halves of each type-1 area.
    pub pairs: Vec<[UnitSet; 2]>,
    is_narrow: SecondaryMap<Class, bool>,
}

impl Geometry {
    pub fn of(machine: &Machine) -> Self {
        let mut this = Self { pairs: Vec::new(), is_narrow: SecondaryMap::new() };
        let parts = machine.classes.keys().filter(|&class| machine.areas.of_class[class].is_part);
        for class in parts {
            for &area in &machine.areas.units {
                let members = machine.touching(class, area);
                let halves: Vec<UnitSet> =
                    members.iter().map(|at| machine.units(machine.member(class, at))).collect();
                if let [low, high] = halves[..] {
                    this.is_narrow[class] = true;
                    this.pairs.extend(Some([low, high]).filter(|pair| !this.pairs.contains(pair)));
                }
            }
        }
        this
    }

    pub fn is_narrow(&self, class: Class) -> bool {
        self.is_narrow[class]
    }

    pub fn shape(&self, piece: &LocalRange) -> Shape {
        match (piece.span, self.is_narrow[piece.class]) {
            (Span::Before, true) => Shape::Xn,
            (Span::Before, false) => Shape::Xw,
            (Span::Both, true) => Shape::Yn,
            (Span::Both, false) => Shape::Yw,
            (Span::After, true) => Shape::Zn,
            (Span::After, false) => Shape::Zw,
        }
    }

    /// Fills type-0 areas first, taking `loose` in order, and gives the rest to the type-1 rules.
    pub fn solve_pairs(
        &self,
        board: &mut LocalProblem,
        loose: &[usize],
        preferences: &mut Preferences,
    ) -> bool {
        let machine = board.machine;
        let paired = self.pairs.iter().flatten().copied().sum();
        let mut rest = loose.to_vec();
        rest.sort_by_key(|&index| self.is_narrow[board.ranges[index].class]);
        rest.retain(|&index| {
            let single =
                board.free_for(index) - machine.touching(board.ranges[index].class, paired);
            !board.place(index, single, preferences)
        });

        let free: Vec<Squares> = self.pairs.iter().map(|&pair| free_squares(board, pair)).collect();
        let mut counts = Counts::default();
        rest.iter().for_each(|&index| counts[self.shape(&board.ranges[index]) as usize] += 1);
        let Some(spots) = rules::solve(&free, counts) else { return false };
        // Any piece may take any spot of its shape, so each chooses as it would among registers.
        rest.iter().all(|&index| {
            let piece = &board.ranges[index];
            let own = spots.iter().filter(|spot| spot.shape == self.shape(piece));
            let registers = own.fold(RegMask::EMPTY, |mask, spot| {
                let half = self.pairs[spot.area][usize::from(spot.squares & LOW == 0)];
                mask | machine.touching(piece.class, half)
            });
            board.place(index, registers & board.free_for(index), preferences)
        })
    }
}

fn free_squares(board: &LocalProblem, [low, high]: [UnitSet; 2]) -> Squares {
    let columns = |units: UnitSet| {
        (if units.overlaps(low) { LOW } else { 0 }) | (if units.overlaps(high) { HIGH } else { 0 })
    };
    let mut filled = (columns(board.fixed[0]) & TOP) | (columns(board.fixed[1]) & BOTTOM);
    for piece in &board.ranges {
        let rows = match piece.span {
            Span::Before => TOP,
            Span::After => BOTTOM,
            Span::Both => TOP | BOTTOM,
        };
        filled |= piece.placed.map_or(0, |reg| columns(board.machine.units(reg)) & rows);
    }
    (TOP | BOTTOM) & !filled
}
