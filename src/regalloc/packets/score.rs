//! How good a region's packets are.

use super::graph::Graph;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// The fewest packets that take no longer than the region's own.
    NoMoreCycles,
    /// A packet saved may cost a cycle more, since other threads fill some of the stalls.
    Trade,
}

/// Less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    /// The cycles beyond those that the [`Aim`] allows.
    pub excess: u32,
    pub length: u32,
    /// A packet issues once all its members have their inputs.
    pub cycles: u32,
}

pub struct Judge {
    /// The arcs that can stall, as reader, writer and latency.
    slow_arcs: Vec<(usize, usize, u32)>,
    aim: Aim,
    /// The region's own.
    given: Option<Score>,
    /// The same by packets, for the schedule at hand.
    waits: Vec<(u32, u32, u32)>,
    /// The cycle after each packet's, or 0 if it is empty.
    ends: Vec<u32>,
}

impl Judge {
    pub fn new(graph: &Graph, aim: Aim) -> Self {
        let slow_arcs = graph.nodes.iter().enumerate().flat_map(|(to, node)| {
            let slow = node.arcs.iter().filter(|arc| arc.latency > 1);
            slow.map(move |arc| (to, arc.from, arc.latency))
        });
        let (slow_arcs, waits, ends) = (slow_arcs.collect(), Vec::new(), Vec::new());
        let mut this = Self { slow_arcs, aim, given: None, waits, ends };
        this.given = Some(this.score(&graph.region.given));
        this
    }

    /// `packets` is by operation. One that is empty is left out of the code.
    pub fn score(&mut self, packets: &[u32]) -> Score {
        self.ends.clear();
        self.ends.resize(packets.iter().max().map_or(0, |&last| last as usize + 1), 0);
        packets.iter().for_each(|&packet| self.ends[packet as usize] = 1);
        let waits = self.slow_arcs.iter().map(|&(to, from, it)| (packets[to], packets[from], it));
        self.waits.clear();
        self.waits.extend(waits.filter(|wait| wait.1 < wait.0));
        self.waits.sort_unstable();
        let (mut waits, mut length, mut cycles) = (self.waits.iter().peekable(), 0, 0);
        for packet in 0..self.ends.len() {
            if self.ends[packet] > 0 {
                (length, cycles) = (length + 1, cycles + 1);
                while let Some(wait) = waits.next_if(|wait| wait.0 as usize == packet) {
                    cycles = cycles.max(self.ends[wait.1 as usize] + wait.2);
                }
                self.ends[packet] = cycles;
            }
        }
        let allowed = self.given.map_or(cycles, |given| match self.aim {
            Aim::NoMoreCycles => given.cycles,
            Aim::Trade => given.cycles + given.length.saturating_sub(length),
        });
        Score { excess: cycles.saturating_sub(allowed), length, cycles }
    }
}
