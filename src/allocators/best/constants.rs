//! The constants that are worth keeping in a register for longer than the input does.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::analysis::constants::constant_variables;
use crate::cost::{self, Cost};
use crate::problem::{InstKind, Problem, Recipe};

/// Each is live throughout, so a limit keeps the time linear.
const MAX_SHARED: usize = 12;
/// Sharing is tried if it could save more than one part in this many of the cost.
const NEGLIGIBLE: Cost = 32;

/// Those that are computed more often than once for each call, dearest first.
pub fn worth_sharing(problem: &Problem, total: Cost) -> Vec<Recipe> {
    let constants = constant_variables(problem);
    let mut runs: SecondaryMap<Recipe, Cost> = SecondaryMap::new();
    for block in problem.blocks.values() {
        for data in block.insts().map(|inst| &problem.insts[inst]) {
            if let InstKind::Constant(recipe) = data.kind
                && constants[data.operands[0].var].is_some()
            {
                runs[recipe] += block.frequency;
            }
        }
    }
    let once = problem.blocks[problem.entry()].frequency;
    let gain =
        |recipe| runs[recipe].saturating_sub(once) * cost::recomputation_price(problem, recipe);
    let mut recipes: Vec<Recipe> = problem.recipes.keys().filter(|&r| gain(r) > 0).collect();
    recipes.sort_by_key(|&recipe| Reverse(gain(recipe)));
    recipes.truncate(MAX_SHARED);
    let is_worthwhile = recipes.iter().map(|&r| gain(r)).sum::<Cost>() > total / NEGLIGIBLE;
    if is_worthwhile { recipes } else { Vec::new() }
}
