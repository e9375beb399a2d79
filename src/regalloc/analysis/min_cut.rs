//! Yes-or-no choices with prices on pairs of them, made optimally by a minimum cut.
//!
//! Each price has the form "pay if `a` is chosen and `b` is not". Such a price is an arc from `b`
//! to `a`, and the choices taken are those that can still reach the sink once no more flow gets
//! there. Flow is pushed in waves: measure every node's distance to the sink, then move all excess
//! downhill. The flow stays valid when a choice is repriced, so solving again starts from it.

use std::hint::select_unpredictable;
use std::mem::take;

type Cost = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice(u32);

impl Choice {
    pub const NO: Self = Self(u32::MAX);
    pub const YES: Self = Self(u32::MAX - 1);

    /// Its place in its network, unless it is made already.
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
/// Keeps the time linear. A cut found by stopping early is valid, but may not be the cheapest.
const MAX_WAVES: usize = 64;
const ENDLESS: i64 = i64::MAX / 4;

/// Reusable, so that many small problems allocate once.
#[derive(Default)]
pub struct Network {
    /// By node: what choosing it costs, less what refusing it costs. Negative at a sink.
    excess: Vec<i64>,
    /// The arcs as they were given: from, to and capacity.
    given: Vec<(u32, u32, i64)>,
    /// By node: where its arcs start. Each given arc is there twice, once in reverse.
    first_arc: Vec<u32>,
    /// By arc. Measuring takes most of the time, and reads only the heads.
    heads: Vec<Head>,
    arcs: Vec<Arc>,
    distance: Vec<u32>,
    /// The nodes that can reach a sink, nearest first.
    reached: Vec<u32>,
    /// What is left to do: a node has become a sink, or has excess that can reach one.
    has_new_sink: bool,
    has_new_excess: bool,
}

/// Where an arc leads, and whether flow can come back from there.
#[derive(Clone, Copy, Default)]
struct Head(u32);

impl Head {
    fn new(node: u32, can_return: bool) -> Self {
        Self(node << 1 | u32::from(can_return))
    }

    fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    fn can_return(self) -> bool {
        self.0 & 1 != 0
    }
}

#[derive(Clone, Copy, Default)]
struct Arc {
    capacity: i64,
    reverse: u32,
}

impl Network {
    pub fn clear(&mut self) {
        self.excess.clear();
        self.given.clear();
    }

    pub fn choice(&mut self) -> Choice {
        self.excess.push(0);
        Choice(self.excess.len() as u32 - 1)
    }

    /// Charges `price` if `taken` is chosen and `refused` is not.
    pub fn charge(&mut self, taken: Choice, refused: Choice, price: Cost) {
        match (taken, refused) {
            (Choice::NO, _) | (_, Choice::YES) => {}
            (Choice::YES, Choice::NO) => {}
            (Choice::YES, Choice(node)) => self.excess[node as usize] -= price as i64,
            (Choice(node), Choice::NO) => self.excess[node as usize] += price as i64,
            (Choice(to), Choice(from)) => self.given.push((from, to, price as i64)),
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
        self.excess.iter().copied()
    }

    #[cfg(feature = "ilp")]
    pub fn charges(&self) -> impl Iterator<Item = Charge> {
        self.given.iter().filter(|arc| arc.2 > 0).map(|&(from, to, price)| {
            let price = Some(price).filter(|&price| price < ENDLESS);
            Charge { taken: to as usize, refused: from as usize, price }
        })
    }

    /// Among the cheapest answers, finds the one that takes the fewest choices.
    pub fn solve(&mut self) {
        self.lay_out();
        self.drain();
    }

    /// A copy that can be [repriced](Self::reprice), and takes no more memory than that needs.
    pub fn solved(&self) -> Self {
        let mut copy =
            Self { excess: self.excess.clone(), given: self.given.clone(), ..Self::default() };
        copy.solve();
        Self { given: Vec::new(), ..copy }
    }

    /// Adds `change` to the price of a choice, after solving.
    pub fn reprice(&mut self, Choice(node): Choice, change: i64) {
        let excess = &mut self.excess[node as usize];
        *excess += change;
        match self.distance[node as usize] {
            UNREACHED => self.has_new_sink |= *excess < 0,
            _ => self.has_new_excess |= *excess >= 0 && change > 0,
        }
    }

    /// Brings the answer up to date with the prices. Returns false if it cannot have changed.
    pub fn solve_again(&mut self) -> bool {
        let is_blocked = take(&mut self.has_new_excess) && self.push();
        let may_change = take(&mut self.has_new_sink) || is_blocked;
        if may_change {
            self.drain();
        }
        may_change
    }

    pub fn is_taken(&self, choice: Choice) -> bool {
        match choice {
            Choice::NO | Choice::YES => choice == Choice::YES,
            Choice(node) => self.distance[node as usize] != UNREACHED,
        }
    }

    /// Sorts the arcs by the node that they leave.
    fn lay_out(&mut self) {
        let (nodes, ends) = (self.excess.len(), &mut self.first_arc);
        ends.clear();
        ends.resize(nodes + 1, 0);
        for &(from, to, _) in &self.given {
            ends[from as usize] += 1;
            ends[to as usize] += 1;
        }
        (0..nodes).for_each(|node| ends[node + 1] += ends[node]);
        self.heads.resize(2 * self.given.len(), Head::default());
        self.arcs.resize(2 * self.given.len(), Arc::default());
        for &(from, to, capacity) in &self.given {
            let [forth, back] = [from, to].map(|node| {
                ends[node as usize] -= 1;
                ends[node as usize]
            });
            self.heads[forth as usize] = Head::new(to, false);
            self.heads[back as usize] = Head::new(from, capacity > 0);
            self.arcs[forth as usize] = Arc { capacity, reverse: back };
            self.arcs[back as usize] = Arc { capacity: 0, reverse: forth };
        }
        self.distance.resize(nodes, UNREACHED);
    }

    fn drain(&mut self) {
        for _ in 0..MAX_WAVES {
            self.measure();
            if !self.push() {
                return;
            }
        }
        self.measure();
    }

    /// A breadth-first search from the sinks. It has no branch on what it finds, which no processor
    /// would predict.
    fn measure(&mut self) {
        self.reached.resize(self.excess.len() + 1, 0);
        let (queue, distances) = (&mut self.reached[..], &mut self.distance[..]);
        let (mut visited, mut count) = (0, 0);
        for (node, (&excess, distance)) in (0..).zip(self.excess.iter().zip(&mut *distances)) {
            *distance = select_unpredictable(excess < 0, 0, UNREACHED);
            queue[count] = node;
            count += usize::from(excess < 0);
        }
        while visited < count {
            let node = queue[visited] as usize;
            let further = distances[node] + 1;
            for head in
                &self.heads[self.first_arc[node] as usize..self.first_arc[node + 1] as usize]
            {
                let distance = &mut distances[head.node()];
                let is_new = (*distance == UNREACHED) & head.can_return();
                *distance = select_unpredictable(is_new, further, *distance);
                queue[count] = head.node() as u32;
                count += usize::from(is_new);
            }
            visited += 1;
        }
        self.reached.truncate(count);
    }

    /// Returns whether it has filled an arc or a sink. If not, all excess that could has drained,
    /// and the distances still hold.
    fn push(&mut self) -> bool {
        let mut is_blocked = false;
        for &node in self.reached.iter().rev() {
            let (mut excess, distance) = (self.excess[node as usize], self.distance[node as usize]);
            is_blocked |= (distance == 0) & (excess >= 0);
            if excess <= 0 {
                continue;
            }
            for arc in
                self.first_arc[node as usize] as usize..self.first_arc[node as usize + 1] as usize
            {
                let (to, Arc { capacity, reverse }) = (self.heads[arc].node(), self.arcs[arc]);
                if (capacity > 0) & (self.distance[to] < distance) {
                    let flow = excess.min(capacity);
                    self.arcs[arc].capacity -= flow;
                    self.arcs[reverse as usize].capacity += flow;
                    self.heads[arc] = Head::new(to as u32, true);
                    self.heads[reverse as usize] = Head::new(node, flow < capacity);
                    self.excess[to] += flow;
                    excess -= flow;
                    is_blocked |= flow == capacity;
                    if excess == 0 {
                        break;
                    }
                }
            }
            self.excess[node as usize] = excess;
        }
        is_blocked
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
            let mut prices: Vec<_> =
                (0..20).map(|_| (rng.usize(..9), rng.usize(..9), rng.u64(1..9))).collect();
            for &(a, b, price) in prices.iter().filter(|(a, b, _)| a != b) {
                network.charge(choices[a], choices[b], price);
            }
            network.solve();
            for _ in 0..rng.usize(..4) {
                let (choice, change) = (rng.usize(2..9), rng.i64(-9..9));
                network.reprice(choices[choice], change);
                network.solve_again();
                let (a, b) = if change < 0 { (1, choice) } else { (choice, 0) };
                prices.push((a, b, change.unsigned_abs()));
            }
            let rank = |taken: u32| {
                let due = prices.iter().filter(|(a, b, _)| taken >> a & !(taken >> b) & 1 != 0);
                (due.map(|price| price.2).sum::<Cost>(), taken.count_ones())
            };
            let found = (0..9).map(|i| u32::from(network.is_taken(choices[i])) << i).sum();
            assert_eq!(Some(rank(found)), (0..128).map(|free| rank(free << 2 | 0b10)).min());
        }
    }
}
