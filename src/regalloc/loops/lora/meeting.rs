//! The meeting graph: a node for each lifetime, and an arc to each that starts as it ends.
//!
//! Idle stretches are added until the same number are live in every cycle. As many nodes then start
//! at each point as end there, so the graph falls into *circuits*. A circuit that goes `w` times
//! round the loop has weight `w`: it fills `w` registers, and repeats after `w` iterations.

use super::{Error, Loop};

const MAX_WIDTH: u64 = 1024;
const MAX_NODES: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Node {
    /// Its place in the loop, unless it is an idle stretch.
    pub lifetime: Option<usize>,
    pub start: u64,
    pub length: u64,
    /// The places in [`MeetingGraph::points`] at which it starts and ends.
    pub from: usize,
    pub to: usize,
}

/// Nodes of which each starts as the one before ends, and the first as the last does.
pub type Circuit = Vec<usize>;

#[derive(Clone)]
pub struct MeetingGraph {
    pub ii: u64,
    /// The cycles of the interval in which something starts or ends.
    pub points: Vec<u64>,
    pub nodes: Vec<Node>,
    /// MaxLive.
    pub width: u64,
}

impl MeetingGraph {
    /// Of the lifetimes at the places `members`.
    pub fn of(body: &Loop, members: &[usize]) -> Result<Self, Error> {
        let (mut graph, live) = Self::without_idle_stretches(body, members);
        let idle = live.iter().map(|live| graph.width - live);
        let count = idle.fold(members.len() as u64, u64::saturating_add);
        let cause = if graph.width > MAX_WIDTH {
            format!("{} values are live at once, and the limit is {MAX_WIDTH}", graph.width)
        } else if count > MAX_NODES {
            format!("the meeting graph would have {count} nodes, and the limit is {MAX_NODES}")
        } else {
            for (point, live) in live.into_iter().enumerate() {
                (live..graph.width).for_each(|_| graph.add_idle_stretch(point));
            }
            return Ok(graph);
        };
        let longest = members.iter().copied().max_by_key(|&index| body.lifetimes[index].length());
        Err(Error::Invalid { lifetime: longest, cause })
    }

    pub fn max_live(body: &Loop, members: &[usize]) -> u64 {
        Self::without_idle_stretches(body, members).0.width
    }

    /// Also returns how many are live from each point to the next.
    fn without_idle_stretches(body: &Loop, members: &[usize]) -> (Self, Vec<u64>) {
        let ii = u64::from(body.ii);
        let ends = |&index: &usize| {
            [body.lifetimes[index].start, body.lifetimes[index].end].map(u64::from)
        };
        let mut points: Vec<u64> = members.iter().flat_map(ends).map(|cycle| cycle % ii).collect();
        points.sort_unstable();
        points.dedup();
        let (mut nodes, mut changes, mut at_origin) = (Vec::new(), vec![0; points.len()], 0);
        for index in members {
            let [start, end] = ends(index);
            let [from, to] = [start, end].map(|cycle| points.partition_point(|&p| p < cycle % ii));
            nodes.push(Node { lifetime: Some(*index), start, length: end - start, from, to });
            at_origin += end / ii - start / ii;
            changes[from] += 1;
            changes[to] -= 1;
        }
        let live = changes.into_iter().scan(at_origin, |live, change| {
            *live = live.wrapping_add_signed(change);
            Some(*live)
        });
        let live: Vec<u64> = live.collect();
        (Self { ii, points, nodes, width: live.iter().copied().max().unwrap_or(0) }, live)
    }

    fn add_idle_stretch(&mut self, from: usize) {
        let to = (from + 1) % self.points.len();
        let (start, end) = (self.points[from], self.points[to] + if to == 0 { self.ii } else { 0 });
        self.nodes.push(Node { lifetime: None, start, length: end - start, from, to });
    }

    /// With one more register, which is idle throughout and so joins all the components.
    pub fn widened(&self) -> Self {
        let mut wider = Self { width: self.width + 1, ..self.clone() };
        (0..self.points.len()).for_each(|point| wider.add_idle_stretch(point));
        wider
    }

    pub fn weight(&self, circuit: &[usize]) -> u64 {
        circuit.iter().map(|&node| self.nodes[node].length).sum::<u64>() / self.ii
    }

    /// The nodes at each point, by the end that `end` gives.
    pub fn by_point(&self, end: fn(&Node) -> usize) -> Vec<Vec<usize>> {
        let mut lists = vec![Vec::new(); self.points.len()];
        self.nodes.iter().enumerate().for_each(|(index, node)| lists[end(node)].push(index));
        lists
    }

    /// One circuit through all the nodes of each connected component, by Hierholzer's method.
    pub fn components(&self) -> Vec<Circuit> {
        let mut unused = self.by_point(|node| node.from);
        let mut circuits = Vec::new();
        for point in 0..self.points.len() {
            let (mut trail, mut circuit): (Circuit, Circuit) = Default::default();
            loop {
                let here = trail.last().map_or(point, |&node| self.nodes[node].to);
                match unused[here].pop() {
                    Some(node) => trail.push(node),
                    None if trail.is_empty() => break,
                    None => circuit.extend(trail.pop()),
                }
            }
            circuit.reverse();
            circuits.extend(Some(circuit).filter(|circuit| !circuit.is_empty()));
        }
        circuits
    }
}
