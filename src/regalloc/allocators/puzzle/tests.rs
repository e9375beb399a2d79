use std::collections::BTreeSet;

use fastrand::Rng;

use super::geometry::Geometry;
use super::rules::{self, Counts, Shape, Squares};
use crate::regalloc::passes::assign::walk::{LocalProblem, LocalRange, Preferences, Span};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{PassOptions, VCode};
use crate::regalloc::problem::Reg;
use crate::regalloc::testing::Builder;

/// Every set of pieces that fits in `areas`.
fn fits(areas: &[Squares]) -> BTreeSet<Counts> {
    fn fillings(free: Squares, counts: Counts, all: &mut Vec<Counts>) {
        all.extend(Some(counts).filter(|counts| !all.contains(counts)));
        for shape in Shape::ALL {
            for squares in shape.positions().iter().filter(|&&squares| squares & !free == 0) {
                let mut more = counts;
                more[shape as usize] += 1;
                fillings(free & !squares, more, all);
            }
        }
    }
    let mut sums = BTreeSet::from([Counts::default()]);
    for &free in areas {
        let mut own = Vec::new();
        fillings(free, Counts::default(), &mut own);
        let add = |sum: Counts| own.iter().map(move |own| std::array::from_fn(|i| sum[i] + own[i]));
        sums = sums.into_iter().flat_map(add).collect();
    }
    sums
}

#[test]
fn the_rules_agree_with_exhaustive_search_on_all_boards_of_four_areas() {
    let boards = (0..1u32 << 16).map(|bits| [0, 4, 8, 12].map(|at| (bits >> at & 15) as Squares));
    let mut solved = 0;
    for free in boards.filter(|free| free.is_sorted()) {
        let solvable = fits(&free);
        for &counts in &solvable {
            let spots =
                rules::solve(&free, counts).unwrap_or_else(|| panic!("{free:?} {counts:?}"));
            let mut left = free;
            for &rules::Spot { shape, area, squares } in &spots {
                assert!(shape.positions().contains(&squares) && squares & !left[area] == 0);
                left[area] &= !squares;
            }
            solved += 1;
            // Every unsolvable board contains a solvable one with a piece too many.
            for shape in Shape::ALL {
                assert!(
                    spots.iter().filter(|s| s.shape == shape).count()
                        >= counts[shape as usize] as usize
                );
                let mut more = counts;
                more[shape as usize] += 1;
                assert!(solvable.contains(&more) || rules::solve(&free, more).is_none());
            }
        }
    }
    assert!(solved > 500_000, "only {solved} boards");
}

fn is_solvable(board: &LocalProblem, placed: &mut Vec<Reg>) -> bool {
    let Some(piece) = board.ranges.get(placed.len()) else { return true };
    piece.allowed.iter().any(|position| {
        let reg = board.machine.member(piece.class, position);
        let mut others = board.ranges.iter().zip(&*placed);
        if others
            .any(|(other, &held)| other.span.meets(piece.span) && board.machine.alias(held, reg))
        {
            return false;
        }
        placed.push(reg);
        let found = is_solvable(board, placed);
        placed.pop();
        found
    })
}

/// Solves random boards of `classes`, with or without the search, and holds that to brute force.
fn agrees_with_brute_force(integers: usize, classes: &[&str], may_search: bool) {
    let mut rng = Rng::with_seed(7);
    let mut verdicts = [0; 2];
    for _ in 0..3000 {
        let mut f = Builder::new(integers);
        for _ in 0..rng.usize(1..8) {
            f.var(rng.choice(classes).unwrap());
        }
        let (machine, vcode) = (&*f.problem.machine, VCode::new(&f.problem));
        let intervals = vcode.intervals();
        let mut board = LocalProblem::new(machine);
        for row in 0..2 {
            let class = &machine.classes[f.class(rng.choice(classes).unwrap())];
            let reg = rng.choice(&class.order).filter(|_| rng.bool());
            board.fixed[row] = reg.map(|&reg| machine.units(reg)).unwrap_or_default();
        }
        for temp in vcode.temps.keys() {
            let (class, [top, bottom]) = (vcode.class(temp), board.fixed);
            let spans = [(Span::Before, top), (Span::After, bottom), (Span::Both, top | bottom)];
            let (span, filled) = rng.choice(spans).unwrap();
            let allowed = machine.avoiding(class, filled);
            board.ranges.push(LocalRange::new(temp, class, span, allowed));
        }
        let expected = is_solvable(&board, &mut Vec::new());
        let solve = if may_search { super::solve_guided } else { super::solve };
        let found =
            solve(&Geometry::of(machine), &mut board, &mut Preferences::new(&vcode, &intervals));
        assert_eq!(found, expected, "{:?}", board.ranges);
        for index in (0..board.ranges.len()).filter(|_| found) {
            let LocalRange { class, placed, .. } = board.ranges[index];
            assert!(
                board.free_for(index).contains(machine.position(class, placed.unwrap()).unwrap())
            );
        }
        verdicts[usize::from(found)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 300), "{verdicts:?}");
}

#[test]
fn the_rules_alone_solve_boards_of_type_0() {
    agrees_with_brute_force(4, &["wide", "narrow"], false);
}

#[test]
fn the_rules_alone_solve_boards_of_type_1() {
    agrees_with_brute_force(2, &["wide", "byte", "byte"], false);
}

#[test]
fn boards_of_both_types_are_solved() {
    agrees_with_brute_force(3, &["wide", "byte"], true);
}

#[test]
fn a_dump_draws_each_board() {
    let mut f = Builder::new(3);
    let [a, b] = ["byte", "wide"].map(|class| f.var(class));
    f.op(&[a], &[]);
    f.op(&[b], &[a]);
    let mut dump = Dump::enabled();
    let options = PassOptions::default();
    super::assign(VCode::new(&f.problem), &options, &mut dump).unwrap();
    let (_, boards) = dump.into_files().into_iter().find(|file| file.0 == "boards.txt").unwrap();
    let second = "\
moment2: t0:Xn t1:Zw
|l0    :h0    |l1    :h1    |r2    |
|t0    :      |      :      |      |
|t1    :t1    |      :      |      |
";
    assert!(boards.contains(second), "{boards}");
}
