//! Block boundaries that must agree on where values are, because the edges between them take no
//! code.

use cranelift_entity::EntityRef;

use super::union_find::UnionFind;
use crate::regalloc::problem::{Block, EdgeData, Problem, index};

index!(
    /// Some block entries and exits that are joined by edges.
    EdgeBundle, "bundle"
);

pub struct EdgeBundles {
    /// By block: the bundle of its entry, then of its exit.
    of_boundary: Vec<EdgeBundle>,
}

impl EdgeBundles {
    /// Joins the two ends of each edge that passes `joins`.
    pub fn of(problem: &Problem, joins: impl Fn(&EdgeData) -> bool) -> Self {
        let count = 2 * problem.blocks.len();
        let mut sets = UnionFind::new(count);
        for edge in problem.edges.values().filter(|edge| joins(edge)) {
            sets.unite(2 * edge.from.index() + 1, 2 * edge.to.index());
        }
        Self { of_boundary: (0..count).map(|end| EdgeBundle::new(sets.find(end))).collect() }
    }

    pub fn entry(&self, block: Block) -> EdgeBundle {
        self.of_boundary[2 * block.index()]
    }

    pub fn exit(&self, block: Block) -> EdgeBundle {
        self.of_boundary[2 * block.index() + 1]
    }
}
