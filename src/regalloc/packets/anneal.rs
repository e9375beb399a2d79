//! A random walk over [`Priorities`], towards fewer packets and then fewer stalls.

use fastrand::Rng;

use super::graph::{Graph, Solution};
use super::place::{Placer, Policy, Priorities};
use super::score::{Aim, Judge, Score};

const POLICIES: [Policy; 3] = [Policy::OriginalIfReady, Policy::BestFit, Policy::Original];
/// How far in the order one step moves an operation, at most.
const REACH: usize = 24;

pub struct Annealer<'a> {
    graph: &'a Graph<'a>,
    placer: Placer<'a>,
    judge: Judge,
    rng: Rng,
    current: Priorities,
    /// `None` until the region's own packets are beaten.
    pub best: Option<Solution>,
    pub score: Score,
    /// No solution has fewer packets.
    pub least_length: u32,
}

impl<'a> Annealer<'a> {
    pub fn new(graph: &'a Graph<'a>, aim: Aim) -> Self {
        let (count, mut judge) = (graph.nodes.len(), Judge::new(graph, aim));
        let (order, is_patient) = ((0..count).collect(), vec![false; count]);
        Self {
            graph,
            placer: Placer::new(graph),
            score: judge.score(&graph.region.given),
            judge,
            rng: Rng::with_seed(0),
            current: Priorities { order, is_patient, policy: Policy::Original },
            best: None,
            least_length: graph.least_length().min(graph.region.given_length()),
        }
    }

    pub fn is_shortest(&self) -> bool {
        self.score.length <= self.least_length
    }

    pub fn is_perfect(&self) -> bool {
        self.is_shortest() && self.score.cycles == self.score.length
    }

    /// Goes on from the best of some list schedules.
    pub fn start(&mut self) {
        let (graph, mut least) = (self.graph, u32::MAX);
        // How much the region's own packet counts against the longest path.
        for [own, path] in [[1, 0], [0, 1], [1, 1], [1, 2]] {
            let key = |it: usize| {
                own * i64::from(graph.region.given[it]) - path * i64::from(graph.nodes[it].tail)
            };
            for policy in POLICIES {
                let priorities = self.sorted(key, policy);
                if let Some(energy) = self.energy(&priorities).filter(|&energy| energy < least) {
                    (self.current, least) = (priorities, energy);
                }
            }
        }
    }

    /// Goes on from packets that were found elsewhere, if it can find registers for them.
    pub fn imitate(&mut self, packets: &[u32]) {
        for policy in POLICIES {
            let priorities = self.sorted(|operation| packets[operation].into(), policy);
            if self.energy(&priorities).is_some() {
                self.current = priorities;
                return;
            }
        }
    }

    pub fn offer(&mut self, solution: Solution) {
        let score = self.judge.score(&solution.packets);
        if score < self.score {
            (self.best, self.score) = (Some(solution), score);
        }
    }

    /// A step that adds `heat` to the energy is taken half of the time, and twice that a quarter.
    pub fn walk(&mut self, steps: u64, heat: u32) {
        let mut trial = self.current.clone();
        let (mut energy, mut score) = (self.energy(&trial).unwrap_or(u32::MAX), self.score);
        for _ in 0..steps {
            if self.is_perfect() {
                return;
            }
            trial.order.copy_from_slice(&self.current.order);
            trial.is_patient.copy_from_slice(&self.current.is_patient);
            trial.policy = self.current.policy;
            self.change(&mut trial);
            let Some(new) = self.energy(&trial) else { continue };
            let tolerance = heat * self.rng.u32(..).trailing_zeros();
            if new <= energy.saturating_add(tolerance) || self.score < score {
                std::mem::swap(&mut self.current, &mut trial);
                energy = new;
            }
            score = self.score;
        }
    }

    /// `key` must not fall along any arc.
    fn sorted(&self, key: impl Fn(usize) -> i64, policy: Policy) -> Priorities {
        let count = self.graph.nodes.len();
        let mut order = Vec::from_iter(0..count);
        order.sort_by_key(|&operation| key(operation));
        Priorities { order, is_patient: vec![false; count], policy }
    }

    /// Keeps the solution if it is the best. Most changes leave the length alone, so the energy
    /// counts each operation that is too late for one packet fewer.
    fn energy(&mut self, priorities: &Priorities) -> Option<u32> {
        let solution = self.placer.place(priorities)?;
        let score = self.judge.score(&solution.packets);
        if score < self.score {
            (self.best, self.score) = (Some(solution.clone()), score);
        }
        let aim = (self.score.length - 1).max(self.least_length);
        let ends =
            solution.packets.iter().zip(&self.graph.nodes).map(|(it, node)| it + node.tail + 1);
        let lateness: u32 = ends.map(|end| end.saturating_sub(aim)).sum();
        Some(4 * lateness + 2 * score.cycles + 8 * score.excess)
    }

    fn change(&mut self, priorities: &mut Priorities) {
        let (rng, count) = (&mut self.rng, priorities.order.len());
        let (at, distance) = (rng.usize(..count), rng.usize(1..=REACH.min(count)));
        match rng.u32(..32) {
            0 => priorities.policy = POLICIES[rng.usize(..POLICIES.len())],
            1..4 => priorities.is_patient[at] ^= true,
            4..18 => self.pull(&mut priorities.order[at.saturating_sub(distance)..=at]),
            _ => self.push(&mut priorities.order[at..count.min(at + distance + 1)]),
        }
    }

    fn depends(&self, operation: usize, on: usize) -> bool {
        on < operation && self.graph.nodes[operation].arcs.iter().any(|arc| arc.from == on)
    }

    /// Brings the last to the front, with all that it depends on.
    fn pull(&self, run: &mut [usize]) {
        let mut moved: Vec<usize> = Vec::new();
        for &operation in run.iter().rev() {
            if moved.is_empty() || moved.iter().any(|&later| self.depends(later, operation)) {
                moved.push(operation);
            }
        }
        run.sort_by_key(|operation| !moved.contains(operation));
    }

    /// Takes the first to the back, with all that depends on it.
    fn push(&self, run: &mut [usize]) {
        let mut moved: Vec<usize> = Vec::new();
        for &operation in run.iter() {
            if moved.is_empty() || moved.iter().any(|&earlier| self.depends(operation, earlier)) {
                moved.push(operation);
            }
        }
        run.sort_by_key(|operation| moved.contains(operation));
    }
}
