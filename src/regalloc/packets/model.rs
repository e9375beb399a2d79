//! One constraint model of a region's packets and registers.
//!
//! A value has its register from the packet that writes it until the last that reads it, which may
//! already write another there. Stalls are left out.

use super::graph::{Gap, Graph, Holder, Segment, Solution};
use crate::regalloc::problem::UnitSet;
use crate::regalloc::problem::packets::Demands;
use crate::regalloc::solvers::Budget;
use crate::regalloc::solvers::constraints::{Hint, Int, Lit, Model, Task, Term, descend};

/// Past this many, the pairs of webs take too long to load.
pub const MAX_WEBS: usize = 96;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registers {
    /// Each web has one to itself. The optimum is then a bound, and is far quicker to prove.
    Unlimited,
    Chosen,
}

struct Builder<'a> {
    graph: &'a Graph<'a>,
    model: Model,
    /// Of any solution that is wanted.
    most: i64,
    length: Int,
    packets: Vec<Int>,
}

/// A segment's packets, and the bounds that they are known to lie within.
struct Interval {
    start: Int,
    end: Int,
    window: [i64; 2],
}

/// Returns the shortest solution found with fewer packets than `cutoff`, and whether none is
/// shorter. None has fewer than `least`.
pub fn solve(
    graph: &Graph,
    registers: Registers,
    [least, cutoff]: [u32; 2],
    budget: &Budget,
) -> (Option<Solution>, bool) {
    let (mut model, most) = (Model::default(), i64::from(cutoff) - 1);
    let length = model.int(least.into()..=most);
    model.charge(1, Term::Int(length));
    let mut builder = Builder { graph, model, most, length, packets: Vec::new() };
    builder.schedule();
    let choices = if registers == Registers::Chosen { builder.allocate() } else { Vec::new() };
    let (found, is_complete) = descend(builder.model, cutoff.into(), budget);
    let solution = found.map(|found| {
        let chosen = choices.iter().zip(&graph.webs).filter_map(|(lits, web)| {
            Some(web.candidates[lits.iter().position(|&lit| found.holds(lit))?])
        });
        let packets = builder.packets.iter().map(|&packet| found.value(packet) as u32);
        Solution { packets: packets.collect(), registers: chosen.collect() }
    });
    (solution, is_complete)
}

impl Builder<'_> {
    fn window(&self, operation: usize) -> [i64; 2] {
        let node = &self.graph.nodes[operation];
        [node.head.into(), self.most - 1 - i64::from(node.tail)]
    }

    fn schedule(&mut self) {
        let mut users: Vec<(Lit, Int, Demands)> = Vec::new();
        let mut is_fed: Vec<Lit> = Vec::new();
        for (operation, node) in self.graph.nodes.iter().enumerate() {
            let ([first, last], model) = (self.window(operation), &mut self.model);
            let packet = match node.is_joined {
                true => self.packets[operation - 1],
                false => model.int(first..=last),
            };
            let may_be_fed = node.arcs.iter().any(|arc| arc.gap == Gap::Forwarded);
            let own = if may_be_fed { model.bool(Hint::Auxiliary) } else { Lit::FALSE };
            for arc in node.arcs.iter().filter(|_| !node.is_joined) {
                let is_later = match arc.gap {
                    Gap::NotBefore => Lit::FALSE,
                    Gap::Forwarded => !own,
                    Gap::AfterStore => is_fed[arc.from],
                    Gap::Later => Lit::TRUE,
                };
                model.apart(!is_later, self.packets[arc.from], 0, packet);
                model.apart(is_later, self.packets[arc.from], 1, packet);
            }
            model.apart(Lit::TRUE, packet, i64::from(node.tail) + 1, self.length);
            let more = self.graph.region.operations[operation].forwarding_demands;
            users.extend([(Lit::TRUE, packet, node.demands), (own, packet, more)]);
            self.packets.push(packet);
            is_fed.push(own);
        }
        for (resource, &capacity) in self.graph.processor.capacities.iter().enumerate() {
            let task = |&(present, start, demands): &(Lit, Int, Demands)| {
                let amount = i64::from(demands[resource]);
                (amount > 0 && present != Lit::FALSE).then_some(Task {
                    present,
                    start,
                    duration: 1,
                    amount,
                })
            };
            self.model.resource(users.iter().filter_map(task).collect(), capacity.into());
        }
    }

    /// Returns each web's choice among its candidates.
    fn allocate(&mut self) -> Vec<Vec<Lit>> {
        let (graph, mut choices) = (self.graph, Vec::new());
        // The webs come first. With each interval goes whether it is in each unit.
        let mut placed: Vec<(Interval, Vec<(usize, Lit)>)> = Vec::new();
        for (&holder, segments) in &graph.segments {
            let units = match holder {
                Holder::Unit(unit) => vec![(unit, Lit::TRUE)],
                Holder::Web(web) => {
                    let candidates = &graph.webs[web].candidates;
                    let lits = self.model.choice(Lit::TRUE, candidates.len());
                    let each = candidates.iter().zip(&lits).flat_map(|(&reg, &lit)| {
                        graph.processor.units[reg].iter().map(move |unit| (unit, lit))
                    });
                    let units = each.collect();
                    choices.push(lits);
                    units
                }
            };
            for segment in segments {
                let interval = self.interval(segment);
                for (other, others) in &placed {
                    self.keep_apart([&interval, other], [&units, others]);
                }
                if let Holder::Web(_) = holder {
                    placed.push((interval, units.clone()));
                }
            }
        }
        choices
    }

    fn interval(&mut self, segment: &Segment) -> Interval {
        let reads = segment.readers.iter().map(|&reader| (reader, 0));
        let touches = Vec::from_iter(reads.chain(segment.writers.iter().map(|&it| (it, 1))));
        let latest = touches.iter().map(|&(it, delay)| self.window(it)[1] + delay).max();
        let latest = latest.filter(|_| !segment.is_live_out).unwrap_or(self.most);
        let end = self.model.int(if segment.is_live_out { latest } else { 0 }..=latest);
        for (operation, delay) in touches {
            self.model.apart(Lit::TRUE, self.packets[operation], delay, end);
        }
        match segment.start {
            Some(it) => {
                Interval { start: self.packets[it], end, window: [self.window(it)[0], latest] }
            }
            None => Interval { start: self.model.int(-1..=-1), end, window: [-1, latest] },
        }
    }

    fn keep_apart(&mut self, [a, b]: [&Interval; 2], units: [&[(usize, Lit)]; 2]) {
        let [ours, theirs] = units.map(|all| UnitSet::from_iter(all.iter().map(|it| it.0)));
        if a.window[1] <= b.window[0] || b.window[1] <= a.window[0] || !ours.overlaps(theirs) {
            return;
        }
        let in_turn = [(a, b), (b, a)].map(|(first, second)| {
            let is_first = self.model.bool(Hint::Auxiliary);
            self.model.apart(is_first, first.end, 0, second.start);
            is_first
        });
        for &(unit, own) in units[0] {
            for &(_, other) in units[1].iter().filter(|other| other.0 == unit) {
                self.model.clause([!own, !other, in_turn[0], in_turn[1]]);
            }
        }
    }
}
