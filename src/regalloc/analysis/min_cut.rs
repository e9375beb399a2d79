//! Yes-or-no choices with prices on pairs of them, made optimally by a minimum cut.
//!
//! Each price has the form "pay if `a` is chosen and `b` is not". Such a price is an arc from `b`
//! to `a`, and the choices taken are those that can still reach the sink once no more flow gets
//! there. Flow is pushed in waves: measure every node's distance to the sink, then move all excess
//! downhill.

type Cost = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice(u32);

impl Choice {
    pub const NO: Self = Self(u32::MAX);
    pub const YES: Self = Self(u32::MAX - 1);

    /// Its place in its network, unless it is made already.
    #[cfg(feature = "ilp")]
    pub fn index(self) -> Option<usize> {
        (self != Self::NO && self != Self::YES).then_some(self.0 as usize)
    }
}

/// The price of taking one choice without another, unless that is not allowed.
#[cfg(feature = "ilp")]
pub struct Charge {
    pub taken: usize,
    pub refused: usize,
    pub price: Option<i64>,
}

const UNREACHED: u32 = u32::MAX;
const NO_ARC: u32 = u32::MAX;
/// Keeps the time linear. A cut found by stopping early is valid, but may not be the cheapest.
const MAX_WAVES: usize = 64;
const ENDLESS: i64 = i64::MAX / 4;

/// Reusable, so that many small problems allocate once.
#[derive(Default)]
pub struct Network {
    nodes: Vec<Node>,
    /// An arc and its reverse are neighbours, so each is the other's index xor 1.
    arcs: Vec<Arc>,
    by_distance: Vec<u32>,
}

struct Node {
    /// What choosing it costs, less what refusing it costs. Negative on the way to the sink.
    excess: i64,
    distance: u32,
    first_arc: u32,
}

struct Arc {
    to: u32,
    next: u32,
    capacity: i64,
}

impl Network {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.arcs.clear();
    }

    pub fn choice(&mut self) -> Choice {
        self.nodes.push(Node { excess: 0, distance: UNREACHED, first_arc: NO_ARC });
        Choice(self.nodes.len() as u32 - 1)
    }

    /// Charges `price` if `taken` is chosen and `refused` is not.
    pub fn charge(&mut self, taken: Choice, refused: Choice, price: Cost) {
        match (taken, refused) {
            (Choice::NO, _) | (_, Choice::YES) => {}
            (Choice::YES, Choice::NO) => {}
            (Choice::YES, Choice(node)) => self.nodes[node as usize].excess -= price as i64,
            (Choice(node), Choice::NO) => self.nodes[node as usize].excess += price as i64,
            (Choice(to), Choice(from)) => self.add_arc(from, to, price as i64),
        }
    }

    /// A new choice that can be taken only together with `condition`.
    pub fn choice_given(&mut self, condition: Choice) -> Choice {
        if condition == Choice::NO {
            return Choice::NO;
        }
        let choice = self.choice();
        self.charge(choice, condition, ENDLESS as Cost);
        choice
    }

    /// Until it is solved: what taking each choice costs by itself.
    #[cfg(feature = "ilp")]
    pub fn prices(&self) -> impl Iterator<Item = i64> {
        self.nodes.iter().map(|node| node.excess)
    }

    /// Until it is solved.
    #[cfg(feature = "ilp")]
    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        let ends = |index: usize| [index, index ^ 1].map(|arc| self.arcs[arc].to as usize);
        self.arcs.iter().enumerate().filter(|(_, arc)| arc.capacity > 0).map(move |(index, arc)| {
            let [taken, refused] = ends(index);
            Charge { taken, refused, price: Some(arc.capacity).filter(|&price| price < ENDLESS) }
        })
    }

    /// Among the cheapest answers, finds the one that takes the fewest choices.
    pub fn solve(&mut self) {
        for _ in 0..MAX_WAVES {
            self.measure();
            if !self.push() {
                return;
            }
        }
        self.measure();
    }

    pub fn is_taken(&self, choice: Choice) -> bool {
        match choice {
            Choice::NO | Choice::YES => choice == Choice::YES,
            Choice(node) => self.nodes[node as usize].distance != UNREACHED,
        }
    }

    fn add_arc(&mut self, from: u32, to: u32, capacity: i64) {
        for (from, to, capacity) in [(from, to, capacity), (to, from, 0)] {
            let index = self.arcs.len() as u32;
            let next = std::mem::replace(&mut self.nodes[from as usize].first_arc, index);
            self.arcs.push(Arc { to, next, capacity });
        }
    }

    fn measure(&mut self) {
        self.by_distance.clear();
        for (index, node) in (0..).zip(&mut self.nodes) {
            node.distance = if node.excess < 0 { 0 } else { UNREACHED };
            if node.excess < 0 {
                self.by_distance.push(index);
            }
        }
        let mut visited = 0;
        while let Some(&node) = self.by_distance.get(visited) {
            visited += 1;
            let Node { distance, first_arc: mut arc, .. } = self.nodes[node as usize];
            while arc != NO_ARC {
                let Arc { to, next, .. } = self.arcs[arc as usize];
                let other = &mut self.nodes[to as usize];
                if other.distance == UNREACHED && self.arcs[arc as usize ^ 1].capacity > 0 {
                    other.distance = distance + 1;
                    self.by_distance.push(to);
                }
                arc = next;
            }
        }
    }

    /// Returns whether any flow moved.
    fn push(&mut self) -> bool {
        let mut moved = false;
        for &node in self.by_distance.iter().rev() {
            let Node { mut excess, distance, first_arc: mut arc } = self.nodes[node as usize];
            while arc != NO_ARC && excess > 0 {
                let Arc { to, next, capacity } = self.arcs[arc as usize];
                if capacity > 0 && self.nodes[to as usize].distance < distance {
                    let flow = excess.min(capacity);
                    self.arcs[arc as usize].capacity -= flow;
                    self.arcs[arc as usize ^ 1].capacity += flow;
                    self.nodes[to as usize].excess += flow;
                    excess -= flow;
                    moved = true;
                }
                arc = next;
            }
            self.nodes[node as usize].excess = excess;
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_cheapest_answer_with_the_fewest_choices() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut network = Network::default();
            let mut choices = vec![Choice::NO, Choice::YES];
            choices.extend((0..7).map(|_| network.choice()));
            let prices: Vec<_> =
                (0..20).map(|_| (rng.usize(..9), rng.usize(..9), rng.u64(1..9))).collect();
            for &(a, b, price) in prices.iter().filter(|(a, b, _)| a != b) {
                network.charge(choices[a], choices[b], price);
            }
            network.solve();
            let rank = |taken: u32| {
                let due = prices.iter().filter(|(a, b, _)| taken >> a & !(taken >> b) & 1 != 0);
                (due.map(|price| price.2).sum::<Cost>(), taken.count_ones())
            };
            let found = (0..9).map(|i| u32::from(network.is_taken(choices[i])) << i).sum();
            assert_eq!(Some(rank(found)), (0..128).map(|free| rank(free << 2 | 0b10)).min());
        }
    }
}
