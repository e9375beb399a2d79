//! What is counted of a function or a whole build, and how it is priced.

use std::iter::Sum;
use std::time::Duration;

use derive_more::AddAssign;
use serde::Serialize;

use crate::compare::listing::{self, Role};
use crate::regalloc::cost::{Cost, Overhead};
use crate::regalloc::problem::Problem;
use crate::toolchain::callgrind::Counts;

#[derive(Debug, Default, Serialize)]
pub struct Figures {
    pub instructions: u64,
    #[serde(flatten)]
    pub overheads: Overheads,
    pub frame_bytes: u64,
    pub code_bytes: u64,
    /// The overheads' price for one call, by LLVM's estimate of how often each block runs.
    pub cost: f64,
    pub allocation_seconds: f64,
    pub executed: Option<Executed>,
}

#[derive(Clone, Copy, Debug, Default, AddAssign, Serialize)]
pub struct Executed {
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub overheads: Overheads,
    /// The overheads' price, by how often each really ran.
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, Default, AddAssign, Serialize)]
pub struct Overheads {
    pub spills: u64,
    pub reloads: u64,
    pub folded_accesses: u64,
    pub moves: u64,
    pub recomputations: u64,
    pub jumps: u64,
    pub callee_saves: u64,
}

impl Figures {
    pub fn of(code: &listing::Function, code_bytes: u64, allocation_time: Duration) -> Self {
        let (mut overheads, mut cost) = (Overheads::default(), 0);
        for block in &code.blocks {
            let frequency = Problem::frequency(block.frequency);
            for instruction in &block.instructions {
                overheads.add(instruction.role, instruction.registers);
                cost += price(instruction.role) * instruction.registers * frequency;
            }
        }
        Self {
            instructions: code.instructions().count() as u64,
            overheads,
            frame_bytes: code.frame_bytes,
            code_bytes,
            cost: cost as f64 / Problem::ENTRY_FREQUENCY as f64,
            allocation_seconds: allocation_time.as_secs_f64(),
            executed: None,
        }
    }
}

impl Executed {
    /// `executions` says how often each instruction of `code` ran.
    pub fn of(code: &listing::Function, executions: &[u64], counts: Counts) -> Self {
        let mut executed = Self { counts, ..Self::default() };
        for (instruction, &times) in code.instructions().zip(executions) {
            let times = times * instruction.registers;
            executed.overheads.add(instruction.role, times);
            executed.cost += price(instruction.role) * times;
        }
        executed
    }
}

fn price(role: Role) -> Cost {
    role.overheads().iter().map(|overhead| overhead.price()).sum()
}

impl Overheads {
    fn add(&mut self, role: Role, times: u64) {
        for overhead in role.overheads() {
            *match overhead {
                Overhead::Spill => &mut self.spills,
                Overhead::Reload => &mut self.reloads,
                Overhead::FoldedAccess => &mut self.folded_accesses,
                Overhead::Move | Overhead::Swap => &mut self.moves,
                Overhead::Recomputation => &mut self.recomputations,
                Overhead::Jump => &mut self.jumps,
                Overhead::CalleeSave => &mut self.callee_saves,
            } += times;
        }
    }
}

impl<'a> Sum<&'a Self> for Figures {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut total = Self::default();
        for figures in all {
            total.instructions += figures.instructions;
            total.overheads += figures.overheads;
            total.frame_bytes += figures.frame_bytes;
            total.code_bytes += figures.code_bytes;
            total.cost += figures.cost;
            total.allocation_seconds += figures.allocation_seconds;
            if let Some(executed) = figures.executed {
                *total.executed.get_or_insert_default() += executed;
            }
        }
        total
    }
}
