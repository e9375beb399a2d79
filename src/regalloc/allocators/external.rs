//! Allocators from other crates. Give them to [`main_with`](crate::main_with).
//!
//! Such an allocator colours live ranges. Regatta does the rest: it reads and writes LLVM's code,
//! runs the shared passes, spills what got no register, asks again, and proves the result.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::regalloc::passes::assign::graph::{Graph, Node, select, until_coloured};
use crate::regalloc::passes::dump::Dump;
use crate::regalloc::passes::{AllocResult, VCode};
use crate::regalloc::problem::{Machine, Reg, Temp};

/// Returns a register, or none, for each range. It must give the same answer for the same ranges.
///
/// A range with no register is spilled. If it cannot be, Regatta finds it one, and may spill its
/// neighbours for that.
pub type Colouring = fn(&Ranges) -> Vec<Option<Register>>;

/// An entry for `regatta list` and `--allocator`.
#[derive(Clone, Copy, Debug)]
pub struct Allocator {
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) colour: Colouring,
}

impl Allocator {
    /// `name` must be one word, and no other allocator's.
    pub const fn new(name: &'static str, summary: &'static str, colour: Colouring) -> Self {
        Self { name, summary, colour }
    }
}

/// A physical register. Two different ones may [overlap](Ranges::alias).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(Reg);

/// The live ranges of one function, numbered from 0. A method panics on any other number.
///
/// Costs are integers, weighted by how often the code runs, and mean something only to each other.
pub struct Ranges<'a> {
    machine: &'a Machine,
    graph: &'a Graph,
    temps: Vec<Temp>,
    numbers: SecondaryMap<Temp, usize>,
}

impl Ranges<'_> {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.temps.len()
    }

    /// What operand classes, fixed registers and calls leave to `range`, in the target's order.
    pub fn allowed(&self, range: usize) -> impl Iterator<Item = Register> {
        let node = self.node(range);
        node.allowed.iter().map(|position| Register(self.machine.member(node.class, position)))
    }

    /// The ranges whose registers must not overlap that of `range`.
    pub fn neighbours(&self, range: usize) -> impl Iterator<Item = usize> {
        self.node(range).neighbours.iter().map(|&temp| self.numbers[temp])
    }

    /// Whether the two registers overlap.
    pub fn alias(&self, a: Register, b: Register) -> bool {
        self.machine.alias(a.0, b.0)
    }

    /// What it would cost to keep `range` in memory, or `None` if it cannot be spilled.
    pub fn spill_cost(&self, range: usize) -> Option<u64> {
        let node = self.node(range);
        node.is_spillable().then_some(node.spill_cost)
    }

    /// The fixed registers that `range` is copied to or from, each with what overlapping it saves.
    pub fn preferences(&self, range: usize) -> impl Iterator<Item = (Register, u64)> {
        self.node(range).preferences.iter().map(|&(reg, saving)| (Register(reg), saving))
    }

    /// Each copy between two ranges, with what it saves if their registers overlap.
    pub fn copies(&self) -> impl Iterator<Item = ([usize; 2], u64)> {
        let copies = self.graph.affinities.iter();
        copies.map(|copy| (copy.ends.map(|temp| self.numbers[temp]), copy.saving))
    }

    fn node(&self, range: usize) -> &Node {
        &self.graph.nodes[self.temps[range]]
    }
}

pub(super) fn assign(vcode: VCode, dump: &mut Dump, colour: Colouring) -> AllocResult {
    until_coloured(vcode, dump, |vcode, graph, colours| {
        let temps: Vec<Temp> = graph.used().collect();
        let mut numbers = SecondaryMap::with_capacity(temps.last().map_or(0, |t| t.index() + 1));
        temps.iter().enumerate().for_each(|(number, &temp)| numbers[temp] = number);
        let ranges = Ranges { machine: &vcode.problem.machine, graph, temps, numbers };
        let registers = colour(&ranges);
        assert_eq!(registers.len(), ranges.count(), "a colouring has an entry for each range");
        for (&temp, register) in ranges.temps.iter().zip(registers) {
            colours[temp] = register.map(|register| register.0);
        }
        let uncoloured = graph.used().filter(|&temp| colours[temp].is_none());
        let (spills, unspillable): (Vec<_>, _) =
            uncoloured.partition(|&t| graph.nodes[t].is_spillable());
        match spills.is_empty() {
            true => select(vcode, graph, unspillable, colours),
            false => Ok(spills.into_iter().map(|temp| vec![temp]).collect()),
        }
    })
}
