//! The price of an allocation: the instructions and memory accesses that it adds, each weighted
//! by how often it runs. Integers throughout, so that results repeat.

pub mod bytes;
pub mod cycles;
pub mod finished;

use crate::regalloc::frame::{Prologue, Usage};
use crate::regalloc::problem::{
    Access, Allocation, BlockData, Frequency, Goal, InstData, InstKind, Problem, Remat, Site,
    Sizes, Step,
};

/// Work per [`Problem::ENTRY_FREQUENCY`] calls of the function.
pub type Cost = u64;

/// A kind of work that a machine with endless registers would not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhead {
    Move,
    Swap,
    Spill,
    Reload,
    /// An operand read from or written to memory by the instruction that uses it.
    FoldedAccess,
    Recomputation,
    /// The jump out of a split edge.
    Jump,
    /// One register saved and restored.
    CalleeSave,
}

impl Overhead {
    const ALL: [Self; 8] = [
        Self::Move,
        Self::Swap,
        Self::Spill,
        Self::Reload,
        Self::FoldedAccess,
        Self::Recomputation,
        Self::Jump,
        Self::CalleeSave,
    ];

    /// One for each instruction, and one for each memory access.
    pub const fn price(self) -> Cost {
        match self {
            Self::Move | Self::FoldedAccess | Self::Recomputation | Self::Jump => 1,
            Self::Swap | Self::Spill | Self::Reload => 2,
            Self::CalleeSave => 4,
        }
    }

    pub fn bytes(self, sizes: &Sizes) -> Cost {
        Cost::from(match self {
            Self::Move | Self::Swap => sizes.copy,
            Self::Spill | Self::Reload => sizes.transfer,
            Self::FoldedAccess => sizes.folded,
            Self::Recomputation => sizes.constant,
            Self::Jump => sizes.jump,
            Self::CalleeSave => sizes.save,
        })
    }

    pub const fn at(self, frequency: Frequency) -> Cost {
        self.price() * frequency
    }
}

/// Overheads, counted once each and priced by frequency.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub counts: [u64; Overhead::ALL.len()],
    pub cost: Cost,
    /// How often the prologue runs, if it saves anything.
    pub prologue_frequency: Frequency,
    /// For the size goal: the bytes beyond the typical ones, as for long forms.
    pub extra_bytes: i64,
}

impl Tally {
    pub fn add(&mut self, overhead: Overhead, frequency: Frequency) {
        self.counts[overhead as usize] += 1;
        self.cost = self.cost.saturating_add(overhead.at(frequency));
    }

    /// Takes back what was added.
    pub fn remove(&mut self, overhead: Overhead, frequency: Frequency) {
        self.counts[overhead as usize] -= 1;
        self.cost = self.cost.saturating_sub(overhead.at(frequency));
    }

    pub fn add_prologue(&mut self, saves: usize, frequency: Frequency) {
        self.prologue_frequency = frequency;
        (0..saves).for_each(|_| self.add(Overhead::CalleeSave, frequency));
    }

    pub fn prologue_cost(&self) -> Cost {
        Overhead::CalleeSave.at(self.prologue_frequency) * self.count(Overhead::CalleeSave)
    }

    pub fn count(&self, overhead: Overhead) -> u64 {
        self.counts[overhead as usize]
    }

    /// An estimate of the code added.
    pub fn bytes(&self, sizes: &Sizes) -> Cost {
        let typical = Overhead::ALL.map(|overhead| self.count(overhead) * overhead.bytes(sizes));
        typical.iter().sum::<Cost>().saturating_add_signed(self.extra_bytes)
    }
}

/// What it takes to put the value of `remat` in a register.
pub fn recomputation(problem: &Problem, remat: Remat) -> &'static [Overhead] {
    match &problem.remats[remat] {
        remat if remat.undefined => &[],
        remat if remat.loads => &[Overhead::Recomputation, Overhead::FoldedAccess],
        _ => &[Overhead::Recomputation],
    }
}

/// The price of [`recomputation`], each time it runs.
pub fn recomputation_price(problem: &Problem, remat: Remat) -> Cost {
    match problem.goal {
        Goal::Speed => recomputation(problem, remat).iter().map(|overhead| overhead.price()).sum(),
        // In proportion to a reload.
        Goal::Size => (bytes::of_recomputation(problem, remat) * Overhead::Reload.price())
            .div_ceil(problem.machine.sizes.transfer.max(1).into()),
    }
}

/// What `step` adds, each time it runs.
pub fn price(problem: &Problem, step: &Step) -> Cost {
    overheads(problem, step).iter().map(|overhead| overhead.price()).sum()
}

/// What the instructions cost that no allocation can delete, and that a [`tally`] therefore leaves out.
/// Those that name no variable are left out here too.
pub fn work(problem: &Problem) -> Cost {
    let counts = |data: &InstData| data.kind == InstKind::Plain && !data.operands.is_empty();
    let count =
        |block: &BlockData| block.insts().filter(|&inst| counts(&problem.insts[inst])).count();
    problem.blocks.values().map(|block| block.frequency * count(block) as Cost).sum()
}

pub fn tally(problem: &Problem, allocation: &Allocation) -> Tally {
    let mut tally = Tally::default();
    for site in allocation.sites() {
        let frequency = site.frequency(problem);
        for step in allocation[site].iter().filter(|step| !step.is_identity(problem)) {
            for &overhead in overheads(problem, step) {
                tally.add(overhead, frequency);
            }
            if problem.goal == Goal::Size {
                tally.extra_bytes += bytes::beyond_typical(problem, step);
            }
        }
        if let Site::Edge(_) = site {
            tally.add(Overhead::Jump, frequency);
        }
    }
    let Prologue { saves, saved, frequency, .. } = Usage::of(problem, allocation).prologue();
    tally.add_prologue(saves, frequency);
    if problem.goal == Goal::Size {
        tally.extra_bytes += bytes::of_long_saves(problem, saved);
    }
    tally
}

/// For a step that is not an identity.
pub fn overheads(problem: &Problem, step: &Step) -> &'static [Overhead] {
    match *step {
        Step::Move { .. } => &[Overhead::Move],
        Step::Swap { .. } => &[Overhead::Swap],
        Step::Spill { .. } => &[Overhead::Spill],
        Step::Reload { .. } => &[Overhead::Reload],
        Step::Recompute { remat, .. } => recomputation(problem, remat),
        // The input's own copies and constants count too, since an allocator may delete them.
        Step::Inst { inst, .. } => match problem.insts[inst].kind {
            InstKind::Copy => &[Overhead::Move],
            InstKind::Constant(remat) => recomputation(problem, remat),
            InstKind::Plain => {
                let in_memory = |test: fn(Access) -> bool| {
                    step.names(problem, |location, access| {
                        location.register().is_none() && test(access)
                    })
                };
                let count =
                    usize::from(in_memory(Access::reads)) + usize::from(in_memory(Access::writes));
                &[Overhead::FoldedAccess; 2][..count]
            }
        },
    }
}
