//! What became of a module and its functions.

use super::Stats;

/// The `fallback` of a function that the user wants greedy for.
pub const NOT_SELECTED: &str = "not selected";

#[derive(Debug, Default)]
pub struct ModuleReport {
    pub name: String,
    /// Empty if stock llc compiled the module.
    pub functions: Vec<FunctionReport>,
    /// Why stock llc compiled the whole module, if it did so in Regatta's place.
    pub fallback: Option<String>,
    pub used_plugin: bool,
    /// Whether llc was asked for remarks, and could not describe what Regatta allocated.
    pub lacks_remarks: bool,
}

#[derive(Debug)]
pub struct FunctionReport {
    pub name: String,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Outcome {
    Allocated(Stats),
    NotSelected,
    /// Left to greedy for this reason. Never under `--strict`.
    Refused(String),
}

impl FunctionReport {
    pub fn is_allocated(&self) -> bool {
        matches!(self.outcome, Outcome::Allocated(_))
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.outcome, Outcome::Refused(_))
    }
}

impl ModuleReport {
    /// One line for each thing that did not go as the user wished.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let name = &self.name;
        let module =
            self.fallback.iter().map(move |why| format!("{name}: left to stock llc: {why}"));
        let remarks = self.lacks_remarks.then(|| {
            format!("{name}: text gives no remarks on register allocation; use `--via plugin`")
        });
        module.chain(remarks).chain(self.functions.iter().filter_map(move |function| {
            match &function.outcome {
                Outcome::Refused(why) => {
                    Some(format!("{name}: left to greedy: in function `{}`: {why}", function.name))
                }
                _ => None,
            }
        }))
    }
}
