//! List scheduling for register pressure.
//!
//! A value is live from the first node that names it to the last, in whichever direction the nodes are
//! taken. So one scheduler serves top-down and bottom-up.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::regalloc::cost::Overhead;
use crate::regalloc::problem::{Effect, Footprint, Inst, InstKind, Problem, Revisable, Var};

/// By bank: how many more registers are in use than exist.
#[derive(Clone)]
pub struct Pressure(SmallVec<[i32; 8]>);

impl Pressure {
    pub fn none(problem: &Problem) -> Self {
        Self(problem.machine.areas.banks.iter().map(|bank| -(bank.len() as i32)).collect())
    }

    pub fn add(&mut self, problem: &Problem, var: Var, times: i32) {
        let Footprint { bank, areas, .. } = footprint(problem, var);
        self.0[bank] += areas * times;
    }

    pub fn excess(&self) -> i32 {
        self.0.iter().map(|&over| over.max(0)).sum()
    }
}

fn footprint(problem: &Problem, var: Var) -> Footprint {
    problem.machine.areas.of_class[problem.vars[var].class]
}

/// The end of the region from which scheduling starts.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Top,
    Bottom,
}

/// Which of the nodes that are equally good comes next.
#[derive(Clone, Copy)]
enum Tie {
    AsInInput,
    /// The one that became ready last, which finishes one expression before it starts another.
    DepthFirst,
}

struct Value {
    footprint: Footprint,
    /// How many nodes name it.
    mentions: u32,
    /// By [`End`].
    is_live_at: [bool; 2],
}

#[derive(Default)]
struct Node {
    values: SmallVec<[usize; 4]>,
    /// By [`End`]: the nodes that must be nearer to it.
    nearer: [SmallVec<[usize; 4]>; 2],
    /// If it is a copy. That vanishes if it is the value's last reader.
    copied: Option<usize>,
}

/// The dependences of a region.
pub struct Graph {
    nodes: Vec<Node>,
    values: Vec<Value>,
    /// By [`End`].
    pressure: [Pressure; 2],
}

/// The last write of a variable or of memory, and the reads since.
#[derive(Default)]
struct History {
    write: Option<usize>,
    reads: SmallVec<[usize; 4]>,
    value: Option<usize>,
}

impl Graph {
    /// Each of `nodes` is a run of instructions. Fixed registers are not live between them.
    pub fn of(
        function: &Revisable,
        nodes: impl Iterator<Item = Range<u32>>,
        is_live_out: impl Fn(Var) -> bool,
        pressure: [Pressure; 2],
    ) -> Self {
        let problem = &*function.problem;
        let mut this = Self { nodes: Vec::new(), values: Vec::new(), pressure };
        let (mut vars, mut memory) = (FxHashMap::<Var, History>::default(), History::default());
        for (node, insts) in nodes.enumerate() {
            this.nodes.push(Node::default());
            for inst in insts.map(Inst::from_u32) {
                let data = &problem.insts[inst];
                for operand in data.operands.iter().filter(|operand| operand.access.reads()) {
                    let history = vars.entry(operand.var).or_default();
                    let value = *history
                        .value
                        .get_or_insert_with(|| this.add_value(problem, operand.var, true));
                    this.mention(node, value);
                    this.access(node, history, false);
                    if data.kind == InstKind::Copy {
                        this.nodes[node].copied = Some(value);
                    }
                }
                for operand in data.operands.iter().filter(|operand| operand.access.writes()) {
                    let history = vars.entry(operand.var).or_default();
                    let value = *history.value.insert(this.add_value(problem, operand.var, false));
                    this.mention(node, value);
                    this.access(node, history, true);
                }
                if let effect @ (Effect::Loads | Effect::Stores) = function.behaviours[inst].effect
                {
                    this.access(node, &mut memory, effect == Effect::Stores);
                }
            }
        }
        for (&var, history) in &vars {
            history
                .value
                .into_iter()
                .for_each(|value| this.values[value].is_live_at[1] = is_live_out(var));
        }
        this
    }

    fn add_value(&mut self, problem: &Problem, var: Var, is_live_in: bool) -> usize {
        let footprint = footprint(problem, var);
        self.values.push(Value { footprint, mentions: 0, is_live_at: [is_live_in, false] });
        self.values.len() - 1
    }

    fn mention(&mut self, node: usize, value: usize) {
        if !self.nodes[node].values.contains(&value) {
            self.nodes[node].values.push(value);
            self.values[value].mentions += 1;
        }
    }

    fn access(&mut self, node: usize, history: &mut History, writes: bool) {
        let reads = if writes { std::mem::take(&mut history.reads) } else { SmallVec::new() };
        for earlier in history.write.into_iter().chain(reads).filter(|&earlier| earlier != node) {
            self.nodes[node].nearer[End::Top as usize].push(earlier);
            self.nodes[earlier].nearer[End::Bottom as usize].push(node);
        }
        match writes {
            true => history.write = Some(node),
            false => history.reads.push(node),
        }
    }

    /// The nodes in an order that is cheaper than the input's, if one is found.
    pub fn better_order(&self) -> Option<Vec<usize>> {
        let (input_price, peaks) = self.price(0..self.nodes.len());
        let ways = [End::Bottom, End::Top]
            .map(|end| [Tie::AsInInput, Tie::DepthFirst].map(|tie| (end, tie)));
        let orders = ways.into_iter().flatten().map(|(end, tie)| self.schedule(end, tie, &peaks));
        let priced = orders.map(|order| (self.price(order.iter().copied()), order));
        let lower = priced
            .filter(|((price, new), _)| *price < input_price && new.excess() < peaks.excess());
        // With less live still, fewer registers may have to be saved.
        lower
            .min_by_key(|((price, peaks), _)| (*price, peaks.0.iter().sum::<i32>()))
            .map(|(_, order)| order)
    }

    /// A guess at the spills and moves that `order` needs, and each bank's peak.
    fn price(&self, order: impl Iterator<Item = usize>) -> (u64, Pressure) {
        let mut walk = Walk::from(self, End::Top);
        let (mut peaks, mut moves) = (walk.pressure.clone(), 0);
        for node in order {
            walk.take(node);
            let outlives = |&value: &usize| walk.is_live(value, walk.left[value]);
            moves += u64::from(self.nodes[node].copied.as_ref().is_some_and(outlives));
            peaks
                .0
                .iter_mut()
                .zip(&walk.pressure.0)
                .for_each(|(peak, &now)| *peak = now.max(*peak));
        }
        let spill = Overhead::Spill.price() + Overhead::Reload.price();
        (peaks.excess() as u64 * spill + moves * Overhead::Move.price(), peaks)
    }

    /// Always takes the node that leaves least live in the banks whose `peaks` are too high.
    fn schedule(&self, end: End, tie: Tie, peaks: &Pressure) -> Vec<usize> {
        let (mut walk, count) = (Walk::from(self, end), self.nodes.len());
        let mut waiting: Vec<usize> =
            self.nodes.iter().map(|node| node.nearer[end as usize].len()).collect();
        // Each with how many nodes were yet to come when it became ready.
        let mut ready: Vec<(usize, usize)> =
            (0..count).filter(|&node| waiting[node] == 0).map(|node| (node, count)).collect();
        let mut order = Vec::with_capacity(count);
        while let Some(best) = (0..ready.len()).min_by_key(|&place| {
            let (node, age) = ready[place];
            let changes = walk.changes(node).filter(|&(bank, _)| peaks.0[bank] > 0);
            let age = if let Tie::DepthFirst = tie { age } else { 0 };
            (
                changes.map(|(_, change)| change).sum::<i32>(),
                age,
                if end == End::Top { node } else { count - node },
            )
        }) {
            let (node, _) = ready.swap_remove(best);
            walk.take(node);
            order.push(node);
            for &next in &self.nodes[node].nearer[1 - end as usize] {
                waiting[next] -= 1;
                ready.extend((waiting[next] == 0).then_some((next, count - order.len())));
            }
        }
        if end == End::Bottom {
            order.reverse();
        }
        order
    }
}

/// What is live once some nodes have been taken.
struct Walk<'a> {
    graph: &'a Graph,
    end: End,
    /// By value: how many of the nodes that name it are yet to come.
    left: Vec<u32>,
    pressure: Pressure,
}

impl<'a> Walk<'a> {
    fn from(graph: &'a Graph, end: End) -> Self {
        let left = graph.values.iter().map(|value| value.mentions).collect();
        Self { graph, end, left, pressure: graph.pressure[end as usize].clone() }
    }

    fn is_live(&self, value: usize, left: u32) -> bool {
        let Value { mentions, is_live_at, .. } = self.graph.values[value];
        (left < mentions || is_live_at[self.end as usize])
            && (left > 0 || is_live_at[1 - self.end as usize])
    }

    /// What taking `node` would add to each bank, in parts.
    fn changes(&self, node: usize) -> impl Iterator<Item = (usize, i32)> {
        self.graph.nodes[node].values.iter().map(|&value| {
            let Footprint { bank, areas, .. } = self.graph.values[value].footprint;
            let [before, after] =
                [0, 1].map(|taken| i32::from(self.is_live(value, self.left[value] - taken)));
            (bank, areas * (after - before))
        })
    }

    fn take(&mut self, node: usize) {
        let changes: SmallVec<[_; 4]> = self.changes(node).collect();
        changes.into_iter().for_each(|(bank, change)| self.pressure.0[bank] += change);
        self.graph.nodes[node].values.iter().for_each(|&value| self.left[value] -= 1);
    }
}
