//! Solves the flow equations of one strongly connected component.
//!
//! A node is eliminated by joining each of its predecessors to each of its successors. Control
//! flow graphs are so nearly trees that, taking the cheapest node first, this stays linear. What
//! resists, such as a threaded interpreter whose handlers all jump to one another, is so well
//! connected that iteration settles it quickly.
//!
//! Nothing is subtracted: the chance of leaving a node is the sum of its ways out, not 1 minus its
//! chance of looping (Grassmann, Taksar and Heyman's device). So a rare exit loses no precision.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::magnitude::Magnitude;

/// The most edges that eliminating one node may create.
const MAX_ELIMINATION_COST: usize = 1024;
const MAX_SWEEPS: usize = 100;
/// Iteration ends once no frequency changes by more than this fraction.
const TOLERANCE: f64 = 1e-10;

pub struct Network {
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    /// How often control arrives from outside the component.
    inflow: Magnitude,
    /// The probability of leaving the component.
    exit: Magnitude,
    /// The probability of going to each other node. The remainder is that of looping.
    successors: BTreeMap<usize, Magnitude>,
    predecessors: BTreeSet<usize>,
    eliminated: bool,
}

/// `frequency[node] * departure = inflow + Σ frequency[predecessor] * probability`
struct Equation {
    node: usize,
    departure: Magnitude,
    inflow: Magnitude,
    incoming: Vec<(usize, Magnitude)>,
}

impl Network {
    pub fn new(inflows: impl Iterator<Item = Magnitude>) -> Self {
        Self { nodes: inflows.map(|inflow| Node { inflow, ..Node::default() }).collect() }
    }

    pub fn add_exit(&mut self, from: usize, probability: Magnitude) {
        self.nodes[from].exit += probability;
    }

    pub fn add_edge(&mut self, from: usize, to: usize, probability: Magnitude) {
        if from != to {
            *self.nodes[from].successors.entry(to).or_default() += probability;
            self.nodes[to].predecessors.insert(from);
        }
    }

    /// The frequency of each node. Some node must have an inflow, and some node an exit.
    pub fn solve(mut self) -> Vec<Magnitude> {
        let eliminated = self.eliminate_cheap_nodes();
        let mut frequencies = vec![Magnitude::ONE; self.nodes.len()];
        if eliminated.len() < self.nodes.len() {
            self.iterate(&mut frequencies);
        }
        for equation in eliminated.iter().rev() {
            frequencies[equation.node] = equation.evaluate(&frequencies);
        }
        frequencies
    }

    /// Each equation returned mentions only nodes that were eliminated later, or not at all.
    fn eliminate_cheap_nodes(&mut self) -> Vec<Equation> {
        let mut equations = Vec::with_capacity(self.nodes.len());
        let mut queue: BinaryHeap<_> =
            (0..self.nodes.len()).map(|node| Reverse((self.cost(node), node))).collect();
        while let Some(Reverse((cost @ ..=MAX_ELIMINATION_COST, node))) = queue.pop() {
            let is_stale = self.nodes[node].eliminated || cost != self.cost(node);
            if !is_stale {
                let equation = self.equation(node);
                let removed = self.eliminate(&equation);
                let neighbours =
                    removed.predecessors.into_iter().chain(removed.successors.into_keys());
                queue
                    .extend(neighbours.map(|neighbour| Reverse((self.cost(neighbour), neighbour))));
                equations.push(equation);
            }
        }
        equations
    }

    fn cost(&self, node: usize) -> usize {
        self.nodes[node].predecessors.len().saturating_mul(self.nodes[node].successors.len())
    }

    fn equation(&self, node: usize) -> Equation {
        let Node { inflow, exit, successors, predecessors, .. } = &self.nodes[node];
        Equation {
            node,
            departure: *exit + successors.values().copied().sum(),
            inflow: *inflow,
            incoming: predecessors
                .iter()
                .map(|&from| (from, self.nodes[from].successors[&node]))
                .collect(),
        }
    }

    /// Routes all flow around the node of `equation`, and returns that node as it was.
    fn eliminate(&mut self, equation: &Equation) -> Node {
        let eliminated = Node { eliminated: true, ..Node::default() };
        let removed = std::mem::replace(&mut self.nodes[equation.node], eliminated);
        for &(from, arrival) in &equation.incoming {
            self.nodes[from].successors.remove(&equation.node);
            self.add_exit(from, arrival * removed.exit / equation.departure);
        }
        for (&to, &probability) in &removed.successors {
            let share = probability / equation.departure;
            self.nodes[to].predecessors.remove(&equation.node);
            self.nodes[to].inflow += removed.inflow * share;
            for &(from, arrival) in &equation.incoming {
                self.add_edge(from, to, arrival * share);
            }
        }
        removed
    }

    /// Gauss-Seidel over the remaining nodes. Left alone it would need a sweep for each trip round
    /// the loop, so every sweep is scaled until as much flows out as flows in.
    fn iterate(&self, frequencies: &mut [Magnitude]) {
        let remaining: Vec<_> =
            (0..self.nodes.len()).filter(|&node| !self.nodes[node].eliminated).collect();
        let equations: Vec<_> = remaining.iter().map(|&node| self.equation(node)).collect();
        let inflow: Magnitude = equations.iter().map(|equation| equation.inflow).sum();
        for _ in 0..MAX_SWEEPS {
            let before: Vec<_> = remaining.iter().map(|&node| frequencies[node]).collect();
            for equation in &equations {
                frequencies[equation.node] = equation.evaluate(frequencies);
            }
            let scale = inflow
                / remaining.iter().map(|&node| frequencies[node] * self.nodes[node].exit).sum();
            let mut settled = true;
            for (&node, before) in remaining.iter().zip(before) {
                frequencies[node] = frequencies[node] * scale;
                settled &= ((frequencies[node] / before).saturate() - 1.0).abs() < TOLERANCE;
            }
            if settled {
                break;
            }
        }
    }
}

impl Equation {
    fn evaluate(&self, frequencies: &[Magnitude]) -> Magnitude {
        let from_inside =
            self.incoming.iter().map(|&(from, probability)| frequencies[from] * probability).sum();
        (self.inflow + from_inside) / self.departure
    }
}
