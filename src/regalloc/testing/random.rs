//! Seeded random problems with few registers, tangled control flow and every kind of operand.
//! No instruction needs more registers than exist, so each problem has an allocation.

use std::collections::BTreeSet;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use fastrand::Rng;

use super::Builder;
use crate::regalloc::problem::{
    Access, Effects, InstKind, MachineData, OperationData, Output, Problem, RegMask, Timing,
    Transfers, Var,
};

const CLASSES: [&str; 8] = ["wide", "wide", "wide", "narrow", "narrow", "byte", "quad", "double"];

pub fn problem(seed: u64) -> Problem {
    let mut rng = Rng::with_seed(seed);
    let mut builder = Builder::new(rng.usize(4..8));
    let vars = (0..rng.usize(2..20)).map(|_| builder.var(CLASSES[rng.usize(..8)])).collect();
    builder.problem.frame.returns_twice = rng.u8(..20) == 0;
    Generator { rng, builder, vars }.function()
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Branches,
    /// In a call that may unwind.
    Unwinds,
    /// In an instruction that writes a variable.
    Writes,
}

struct Generator {
    rng: Rng,
    builder: Builder,
    vars: Vec<Var>,
}

impl Generator {
    fn function(mut self) -> Problem {
        // A few variables are left to be read before they are written.
        for var in self.vars.clone() {
            match self.rng.u8(..12) {
                0 => {}
                1..4 => self.constant(var),
                _ => _ = self.builder.op(&[var], &[]),
            }
        }
        let count = self.rng.u32(1..10);
        let mut endings = Vec::new();
        for block in 0..count {
            if block > 0 {
                self.builder.block(1 << self.rng.u32(..8));
                if self.one_in(8) {
                    // A label, as a landing pad has.
                    self.builder.op(&[], &[]).in_block_prologue = true;
                }
            }
            for _ in 0..self.rng.usize(..10) {
                self.instruction();
            }
            endings.push(self.terminator());
        }
        for (from, ending) in (0..).zip(endings).filter(|_| count > 1) {
            self.edges(from, count, ending);
        }
        self.builder.problem
    }

    fn edges(&mut self, from: u32, count: u32, ending: Ending) {
        let mut targets: Vec<u32> = (0..self.rng.u8(..3)).map(|_| self.rng.u32(1..count)).collect();
        targets.extend((from + 1 < count && !self.one_in(8)).then_some(from + 1));
        targets.sort_unstable();
        targets.dedup();
        let is_computed = self.one_in(8);
        for to in targets {
            if ending == Ending::Writes {
                // As in LLVM, each target of an `asm goto` with results has no other predecessor.
                let pad = self.builder.block(1).as_u32();
                let edge = self.builder.edge(from, pad);
                self.builder.problem.edges[edge].splittable = false;
                self.builder.edge(pad, to);
                continue;
            }
            let edge = self.builder.edge(from, to);
            let is_landing = ending == Ending::Unwinds && to != from + 1;
            let data = &mut self.builder.problem.edges[edge];
            data.splittable = !is_computed && !is_landing;
            data.clobbers = is_landing.then_some(self.builder.call_clobbers);
        }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn any(&mut self) -> Var {
        self.vars[self.rng.usize(..self.vars.len())]
    }

    /// A variable of `class`, new if none exists.
    fn of(&mut self, name: &str) -> Var {
        let (class, vars) = (self.builder.class(name), &self.builder.problem.vars);
        let members: Vec<Var> =
            self.vars.iter().copied().filter(|&var| vars[var].class == class).collect();
        self.rng.choice(members).unwrap_or_else(|| self.builder.var(name))
    }

    fn like(&mut self, var: Var) -> Var {
        let problem = &self.builder.problem;
        self.of(&problem.machine.classes[problem.vars[var].class].name.clone())
    }

    fn instruction(&mut self) {
        let (a, b, c) = (self.any(), self.any(), self.any());
        match self.rng.u8(..15) {
            0 => self.constant(a),
            1 | 2 => {
                let from = self.like(a);
                self.builder.copy(a, from);
            }
            3 | 4 => {
                let (other, commutes) = (self.like(a), self.rng.bool());
                let data = self.builder.op_with(&[a], &[a, other], "flags", Access::Write);
                data.operands[1].tied_to = Some(0);
                data.operands[0].early = a != other && self.rng.u8(..8) == 0;
                data.commutes = commutes.then_some((1, 2));
                data.folds.extend([0b011, 0b100]);
            }
            5 if a != b && a != c => self.builder.op(&[a], &[b, c]).operands[0].early = true,
            6 => self.call(),
            7 => self.part(),
            8 => {
                // One operand takes only the first two registers of its class.
                let index = self.rng.usize(..2);
                self.builder.op(&[a], &[b]).operands[index].allowed = RegMask::first_n(2);
            }
            9 => {
                // The flags stay live while other values come and go.
                self.builder.op_with(&[], &[a], "flags", Access::Write).folds.push(0b1);
                self.builder.op_with(&[b], &[c], "flags", Access::Read);
            }
            10 if a != b => _ = self.builder.op(&[a, b], &[c]),
            11 => {
                // A division: one input and the result are in a fixed register.
                let (input, result) = (self.of("wide"), self.of("wide"));
                self.builder.op_with(&[], &[input], "r0", Access::Write).kind = InstKind::Copy;
                let fixed = ["r0", "r1"].map(|name| self.builder.fixed(name, Access::Write));
                self.builder.op_with(&[], &[a], "r0", Access::Read).fixed.extend(fixed);
                self.builder.op_with(&[result], &[], "r1", Access::Read).kind = InstKind::Copy;
            }
            12 => self.builder.op(&[a], &[b]).operands[1].access = Access::Undef,
            13 => self.assembly(),
            _ => self.builder.op(&[a], &[b, c]).folds.extend([0b001, 0b100]),
        }
    }

    fn constant(&mut self, var: Var) {
        let class = self.builder.problem.vars[var].class;
        let remats = self.builder.problem.remats.iter();
        let known =
            remats.filter(|(_, data)| data.class == class).map(|(remat, _)| remat).next_back();
        let remat = known.filter(|_| self.rng.bool()).unwrap_or_else(|| {
            let remat = self.builder.remat(class, self.rng.bool());
            let data = &mut self.builder.problem.remats[remat];
            if data.loads && self.rng.u8(..4) == 0 {
                (data.undefined, data.foldable) = (true, false);
            }
            remat
        });
        self.builder.constant(var, remat);
    }

    fn call(&mut self) {
        let arguments = &[("wide", "r0"), ("narrow", "e1")][..self.rng.usize(..3)];
        for &(class, name) in arguments {
            let var = self.of(class);
            self.builder.op_with(&[], &[var], name, Access::Write).kind = InstKind::Copy;
        }
        let reads = arguments.iter().map(|&(_, name)| self.builder.fixed(name, Access::Read));
        let fixed: Vec<_> = reads.chain([self.builder.fixed("r0", Access::Write)]).collect();
        self.builder.call().fixed.extend(fixed);
        if self.rng.bool() {
            let result = self.of("wide");
            self.builder.op_with(&[result], &[], "r0", Access::Read).kind = InstKind::Copy;
        }
    }

    /// Mixes constraints as inline assembly may, often on one variable.
    fn assembly(&mut self) {
        let [result, input, pinned] = [(); 3].map(|()| self.of("wide"));
        let (is_tied, is_early) = (self.rng.bool() || input == result, self.rng.bool());
        let pinned = if is_tied && self.rng.bool() { result } else { pinned };
        self.builder.op_with(&[], &[pinned], "r0", Access::Write).kind = InstKind::Copy;
        let mut scratch = self.builder.fixed("r1", Access::Write);
        scratch.early = self.rng.bool();
        let reads = &[result, input][usize::from(!is_tied)..];
        let data = self.builder.op_with(&[result], reads, "r0", Access::Read);
        (data.operands[0].early, data.operands[1].tied_to) = (is_early, is_tied.then_some(0));
        data.fixed.extend(self.rng.bool().then_some(scratch));
    }

    /// Reads, writes or updates part of a variable, by a copy or by a plain instruction.
    fn part(&mut self) {
        let shapes = [
            ("wide", "low32", "narrow"),
            ("narrow", "low8", "byte"),
            ("wide", "high8", "byte"),
            ("quad", "low64", "double"),
        ];
        let (whole, sub, part) = shapes[self.rng.usize(..shapes.len())];
        let (whole, sub, part) = (self.of(whole), Some(self.builder.sub(sub)), self.of(part));
        let machine = &self.builder.problem.machine;
        let class = self.builder.problem.vars[whole].class;
        let allowed = machine.select(class, |reg| machine.part(reg, sub).is_some());
        let access = [Access::Read, Access::Write, Access::Update][self.rng.usize(..3)];
        let data = match access {
            Access::Read => self.builder.op(&[part], &[whole]),
            _ => self.builder.op(&[whole], &[part]),
        };
        data.kind = if self.rng.bool() { InstKind::Copy } else { InstKind::Plain };
        let operand = &mut data.operands[usize::from(access == Access::Read)];
        (operand.access, operand.sub, operand.allowed) = (access, sub, allowed);
    }

    fn terminator(&mut self) -> Ending {
        let (kind, var) = (self.rng.u8(..8), self.any());
        match kind {
            0 => {
                self.builder.call().terminator = true;
                return Ending::Unwinds;
            }
            6 => {
                let input = self.any();
                let data = self.builder.op(&[var], &[input]);
                (data.terminator, data.operands[1].tied_to) = (true, (input == var).then_some(0));
                return Ending::Writes;
            }
            1..4 => {
                self.builder.op_with(&[], &[var], "flags", Access::Write);
                self.builder.op_with(&[], &[], "flags", Access::Read).terminator = true;
                self.builder.op(&[], &[]).terminator = true;
            }
            4 | 5 => self.builder.op(&[], &[var]).terminator = true,
            _ => {}
        }
        Ending::Branches
    }
}

/// An SSA function with no constraints and no φs, and the most values that it has live at once.
/// Each block reads some of what its dominators wrote.
pub fn unconstrained_ssa(seed: u64) -> (Problem, usize) {
    let mut rng = Rng::with_seed(seed);
    let mut f = Builder::new(40);
    f.problem.frame.callee_saved.clear();
    let mut fill = |f: &mut Builder, visible: &mut Vec<Var>| {
        for _ in 0..rng.usize(1..4) {
            let reads: Vec<Var> = (0..2).filter_map(|_| rng.choice(&*visible).copied()).collect();
            let result = f.var("wide");
            f.op(&[result], &reads);
            visible.push(result);
        }
    };
    // A chain of diamonds, every other one the body of a loop.
    let mut visible = Vec::new();
    fill(&mut f, &mut visible);
    for top in (1..).step_by(4).take(3) {
        for offset in 0..4 {
            f.block(1 + offset);
            match offset {
                1 | 2 => fill(&mut f, &mut visible.clone()),
                _ => fill(&mut f, &mut visible),
            }
        }
        let edges = [
            (top - 1, top),
            (top, top + 1),
            (top, top + 2),
            (top + 1, top + 3),
            (top + 2, top + 3),
        ];
        for (from, to) in edges.into_iter().chain((top % 8 == 1).then_some((top + 3, top))) {
            f.edge(from, to);
        }
    }
    let most = most_live(&f.problem);
    (f.problem, most)
}

fn most_live(problem: &Problem) -> usize {
    let mut live_in = vec![BTreeSet::<Var>::new(); problem.blocks.len()];
    let mut most = 0;
    for data in (0..3).flat_map(|_| problem.blocks.values().rev()) {
        let successors = data.successors.iter().map(|&edge| problem.edges[edge].to.as_u32());
        let mut live: BTreeSet<Var> =
            successors.flat_map(|to| live_in[to as usize].clone()).collect();
        for operands in data.insts().rev().map(|inst| &problem.insts[inst].operands) {
            live.insert(operands[0].var);
            most = most.max(live.len());
            live.remove(&operands[0].var);
            live.extend(operands[1..].iter().map(|operand| operand.var));
        }
        live_in[data.label as usize] = live;
    }
    most
}

/// One block of `length` plain instructions on two or three registers that cannot be swapped, with
/// two-address forms, memory operands and operands that take only one register.
pub fn tiny(seed: u64, length: usize) -> Problem {
    let mut rng = Rng::with_seed(seed);
    let mut f = Builder::new(rng.usize(2..4));
    let mut machine = MachineData::clone(&f.problem.machine);
    machine.classes.values_mut().for_each(|class| class.swappable = false);
    f.problem.machine = Arc::new(machine.try_into().unwrap());
    f.problem.frame.callee_saved.clear();
    let mut vars: Vec<Var> = Vec::new();
    for index in 0..length {
        let reads: Vec<Var> = (0..2).filter_map(|_| rng.choice(&vars).copied()).collect();
        match rng.u8(..5) {
            _ if index < length / 2 => {
                vars.push(f.var("wide"));
                f.op(&vars[index..], &reads[..reads.len().min(rng.usize(..2))]);
            }
            0 => {
                let data = f.op(&reads[..1], &reads);
                data.operands[1].tied_to = Some(0);
                data.folds.extend([0b011, 0b100]);
            }
            1 => f.op(&[], &reads).folds.push(0b10),
            2 => f.op(&[], &reads).operands[0].allowed = RegMask::only(rng.usize(..2)),
            3 => {
                vars.push(f.var("wide"));
                f.op(&vars[vars.len() - 1..], &reads).operands[0].allowed = RegMask::only(0);
            }
            _ => _ = f.op(&[], &reads),
        }
    }
    f.problem
}

/// A processor with one memory unit, and a random operation and effects for each instruction.
pub fn add_timing(problem: &mut Problem, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let completes_in_order = seed.is_multiple_of(2);
    let operation = |latency, occupies| OperationData {
        slots: 1,
        occupies,
        output: Output { latency, path: 0 },
        ports: Vec::new(),
        first_write_back: completes_in_order.then_some(latency),
    };
    let mut operations = PrimaryMap::new();
    let [quick, slow, load, store] =
        [(1, vec![]), (3, vec![]), (2, vec![(0, 1)]), (1, vec![(0, 1)])]
            .map(|(latency, occupies)| operations.push(operation(latency, occupies)));
    let effects = problem.insts.values().map(|data| {
        let is_plain = data.kind == InstKind::Plain;
        let operation =
            [quick, quick, slow, load, load, store][rng.usize(..if is_plain { 6 } else { 1 })];
        let (loads, stores, is_barrier) =
            (operation == load, operation == store, is_plain && rng.u8(..16) == 0);
        Effects { operation, is_barrier, loads, stores, apart: rng.u64(..), state: Vec::new() }
    });
    let effects = effects.collect();
    let transfers =
        problem.machine.classes.keys().map(|class| Transfers { class, spill: store, reload: load });
    let (issue_width, transfers) = (rng.u32(1..3), transfers.collect());
    problem.timing = Some(Timing {
        issue_width,
        is_out_of_order: rng.u8(..4) == 0,
        resources: vec![1],
        operations,
        effects,
        transfers,
        copy: completes_in_order.then_some(quick),
    });
}
