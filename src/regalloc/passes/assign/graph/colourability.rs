//! Smith, Ramsey and Holloway's test of whether a node is sure to get a register.
//!
//! With aliased classes, counting neighbours is not enough: one wide neighbour can take two narrow
//! registers, and any number of neighbours from a small class take no more than that class covers.
//! So the test bounds the registers that a node's neighbours can deny it, class by class.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use super::Graph;
use crate::regalloc::problem::{Class, Machine, RegMask};

/// How many neighbours a node has in each of the function's classes.
pub type Degrees = SmallVec<[u32; 8]>;

pub struct Colourability {
    /// The classes that the function uses, numbered densely.
    index: SecondaryMap<Class, usize>,
    /// By a node's class, then by its neighbour's.
    worst_cases: Vec<Vec<WorstCase>>,
}

#[derive(Clone, Copy)]
struct WorstCase {
    /// The most registers that one neighbour can take.
    worst: u32,
    /// The registers that any neighbour could take.
    reach: RegMask,
}

impl Colourability {
    pub fn new(machine: &Machine, graph: &Graph) -> Self {
        let mut classes: Vec<Class> = graph.nodes.values().map(|node| node.class).collect();
        classes.sort_unstable();
        classes.dedup();
        let mut index = SecondaryMap::with_capacity(classes.last().map_or(0, |c| c.index() + 1));
        for (position, &class) in classes.iter().enumerate() {
            index[class] = position;
        }
        let worst_case = |victim: Class, neighbour: Class| {
            let taken =
                machine.classes[neighbour].order.iter().map(|&r| machine.aliases(victim, r));
            WorstCase {
                worst: taken.map(|mask| mask.len() as u32).max().unwrap_or(0),
                reach: machine.touching(victim, machine.class_units(neighbour)),
            }
        };
        let row =
            |&victim| classes.iter().map(|&neighbour| worst_case(victim, neighbour)).collect();
        Self { worst_cases: classes.iter().map(row).collect(), index }
    }

    pub fn no_neighbours(&self) -> Degrees {
        smallvec![0; self.worst_cases.len()]
    }

    /// The count in `degrees` of neighbours of `class`.
    pub fn count<'d>(&self, degrees: &'d mut Degrees, class: Class) -> &'d mut u32 {
        &mut degrees[self.index[class]]
    }

    /// Whether some register in `allowed` stays free, however the neighbours are coloured.
    pub fn is_colourable(&self, class: Class, allowed: RegMask, degrees: &Degrees) -> bool {
        let (mut denied, mut reach) = (0, RegMask::EMPTY);
        for (worst_case, &degree) in self.worst_cases[self.index[class]].iter().zip(degrees) {
            if degree > 0 {
                denied +=
                    ((degree * worst_case.worst) as usize).min((worst_case.reach & allowed).len());
                reach |= worst_case.reach;
            }
        }
        denied.min((reach & allowed).len()) < allowed.len()
    }
}
