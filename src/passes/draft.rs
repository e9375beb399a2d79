//! Code over temporaries, each of which will get one register for its whole life.
//!
//! A graph-colouring allocator starts from one temporary per variable, rewrites the draft until
//! it can be coloured, and then replaces each temporary by its colour.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use crate::analysis::constants::constant_variables;
use crate::problem::{Class, Code, Inst, Location, Problem, Recipe, Step, Var, index};

index!(
    /// A live range that is coloured as one.
    Temp, "t"
);

#[derive(Clone, Copy, Debug)]
pub struct TempData {
    /// The variable whose values it carries.
    pub var: Var,
    /// It only ferries a spilled value to or from one step, so spilling it would gain nothing.
    pub is_short: bool,
}

pub struct Draft<'a> {
    pub problem: &'a Problem,
    pub code: Code<Temp>,
    pub temps: PrimaryMap<Temp, TempData>,
    constants: SecondaryMap<Var, Option<Recipe>>,
}

impl<'a> Draft<'a> {
    /// The input as it stands, with each renaming copy replaced by a move.
    pub fn new(problem: &'a Problem) -> Self {
        let mut code = Code::empty(problem);
        for (block, data) in &problem.blocks {
            code.blocks[block] = data.insts().map(|inst| first_step(problem, inst)).collect();
        }
        let temps = problem.vars.keys().map(|var| TempData { var, is_short: false }).collect();
        Self { problem, code, temps, constants: constant_variables(problem) }
    }

    pub fn class(&self, temp: Temp) -> Class {
        self.problem.vars[self.temps[temp].var].class
    }

    /// The recipe that gives the value of `temp` wherever it is live.
    pub fn constant(&self, temp: Temp) -> Option<Recipe> {
        self.constants[self.temps[temp].var]
    }

    /// The first instruction that names `temp`.
    pub fn first_inst(&self, temp: Temp) -> Option<Inst> {
        self.code.steps().find_map(|step| match step {
            Step::Inst { inst, locations, .. } => {
                locations.contains(&Location::Register(temp)).then_some(*inst)
            }
            _ => None,
        })
    }
}

fn first_step(problem: &Problem, inst: Inst) -> Step<Temp> {
    let operands = &problem.insts[inst].operands;
    let temp = |index: usize| Temp::new(operands[index].var.index());
    if let Some((to, from)) = problem.renaming(inst) {
        let class = problem.vars[operands[to].var].class;
        return Step::Move { class, to: temp(to), from: temp(from) };
    }
    let locations = (0..operands.len()).map(|index| Location::Register(temp(index))).collect();
    Step::Inst { inst, locations, commuted: false }
}
