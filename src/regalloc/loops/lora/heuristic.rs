//! The paper's nine heuristics.

use std::fmt;
use std::str::FromStr;

use super::meeting::{Circuit, MeetingGraph};
use super::rotation::{Rotation, unrolling};
use super::{chords, ejl, hendren};

/// A `Minr` heuristic uses exactly as many registers as are live at once, `r`. A `Minu` one unrolls
/// less by using up to the file's limit, but never more than `2r - 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Heuristic {
    /// Cuts the meeting graph into as many circuits as it can.
    MtgMinr,
    /// The same, with spare registers.
    MtgMinu,
    /// Allocates one iteration, and unrolls by the order of the permutation that is left.
    EjlMinr,
    /// The same, with spare registers.
    EjlMinu,
    /// Unrolls just enough for the longest lifetime, and colours by fat covers.
    LamHendren,
    /// [`Self::EjlMinr`], or the meeting graph's whole components if those unroll less.
    MtgejlMinr,
    /// The same, with spare registers.
    MtgejlMinu,
    /// Cuts the meeting graph along one pair of dual chords at a time.
    DualMinr,
    /// The same, with spare registers.
    DualMinu,
}

use Heuristic::*;

impl Heuristic {
    /// In the paper's order.
    pub const ALL: &[Self] = &[
        MtgMinr, MtgMinu, EjlMinr, EjlMinu, LamHendren, MtgejlMinr, MtgejlMinu, DualMinr, DualMinu,
    ];

    /// The paper's, in lower case: `mtg-minr`.
    pub fn name(self) -> &'static str {
        match self {
            MtgMinr => "mtg-minr",
            MtgMinu => "mtg-minu",
            EjlMinr => "ejl-minr",
            EjlMinu => "ejl-minu",
            LamHendren => "lam-hendren",
            MtgejlMinr => "mtgejl-minr",
            MtgejlMinu => "mtgejl-minu",
            DualMinr => "dual-minr",
            DualMinu => "dual-minu",
        }
    }

    /// The result may pass `limit`. `lam` is Lam's unrolling for the whole loop.
    pub(super) fn solve(self, graph: &MeetingGraph, limit: Option<u32>, lam: u64) -> Rotation {
        let decompose: fn(&MeetingGraph) -> Vec<Circuit> = match self {
            MtgMinr | MtgMinu => |graph| bounded(graph, chords::by_most_chords(graph)),
            EjlMinr | EjlMinu => ejl::circuits,
            MtgejlMinr | MtgejlMinu => |graph| bounded(graph, ejl::circuits(graph)),
            DualMinr | DualMinu => |graph| bounded(graph, chords::by_dual_chords(graph)),
            LamHendren => return hendren::colour(graph, lam),
        };
        let most = limit.map_or(u64::MAX, u64::from).min((2 * graph.width).saturating_sub(1));
        if matches!(self, MtgMinr | EjlMinr | MtgejlMinr | DualMinr) || most <= graph.width {
            return Rotation::tight(graph, &decompose(graph));
        }
        let [narrow, wide] = [graph, &graph.widened()]
            .map(|graph| Rotation::least_unrolled(graph, &decompose(graph), most));
        std::cmp::min_by_key(narrow, wide, |rotation| (rotation.unroll(), rotation.registers))
    }
}

/// The graph's components are circuits too, and bound the unrolling from above.
fn bounded(graph: &MeetingGraph, circuits: Vec<Circuit>) -> Vec<Circuit> {
    std::cmp::min_by_key(circuits, graph.components(), |circuits| unrolling(graph, circuits))
}

impl fmt::Display for Heuristic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Heuristic {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().copied().find(|heuristic| heuristic.name() == name);
        found.ok_or_else(|| format!("there is no heuristic `{name}`"))
    }
}
