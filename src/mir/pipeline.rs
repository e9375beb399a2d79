//! Takes a whole module from text to text: guard, allocate and repair each function in parallel.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;

use super::print::Splice;
use super::repair::Repairs;
use super::syntax::{Document, Function, Module};
use super::{Error, ErrorKind, Result, function, guard, lower};
use crate::allocators::Allocator;
use crate::problem::Restriction;
use crate::record::Recorder;
use crate::target::{self, Architecture, description::Description, subtarget::Subtargets};

pub use crate::frontend::Stats;

/// What is fixed for a whole run of the program.
#[derive(Clone)]
pub struct Settings {
    pub allocator: &'static Allocator,
    /// The user's own, in place of the embedded one.
    pub description: Option<Arc<Description>>,
    pub restriction: Arc<Restriction>,
    /// Whether a function that Regatta cannot take is an error, or is left to greedy.
    pub strict: bool,
    /// Whether to work out [`Stats::occupancy`].
    pub keeps_occupancy: bool,
    pub recorder: Arc<Recorder>,
}

/// Chooses, by name, the functions to allocate. The others keep their virtual registers.
pub type Selection<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub struct Output {
    pub text: String,
    pub architecture: Architecture,
    /// In file order.
    pub functions: Vec<FunctionReport>,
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
    /// Left to greedy for this reason. Never under [`Settings::strict`].
    Refused(Error),
}

impl FunctionReport {
    pub fn is_allocated(&self) -> bool {
        matches!(self.outcome, Outcome::Allocated(_))
    }
}

/// Allocates the selected functions of the module `text`. Of several errors, the first in the file
/// is returned, however the threads ran.
pub fn allocate(text: &str, settings: &Settings, selection: Selection) -> Result<Output> {
    let module = Module::split(text)?;
    let architecture = guard::check_module(&module)?;
    let description =
        settings.description.as_deref().unwrap_or_else(|| target::embedded(architecture));
    let subtargets = Subtargets::new(description);
    let repairs = Repairs::new(&module, architecture);
    let pipeline =
        Pipeline { module: &module, architecture, repairs, subtargets, settings, selection };

    // Start the largest functions first, so that no thread is left with one at the end.
    let mut queue = module.documents.clone();
    queue.sort_by_key(|document| Reverse(document.text.len()));
    let work = queue.into_iter().par_bridge();
    let mut results: Vec<_> = work.map(|document| (document, pipeline.run(document))).collect();
    results.sort_by_key(|(document, _)| document.line);

    let mut splice = Splice::new(text);
    let metadata = pipeline.repairs.metadata();
    if !metadata.is_empty() {
        splice.replace(&module.ir.text[module.ir.text.len()..], metadata);
    }
    let mut functions = Vec::new();
    for (document, result) in results {
        let (new_text, report) = result?;
        if let Cow::Owned(new_text) = new_text {
            splice.replace(document.text, new_text);
        }
        functions.push(report);
    }
    Ok(Output { text: splice.finish(), architecture, functions })
}

struct Pipeline<'p, 'a> {
    module: &'p Module<'a>,
    architecture: Architecture,
    repairs: Repairs<'a>,
    subtargets: Subtargets<'p>,
    settings: &'p Settings,
    selection: Selection<'p>,
}

impl<'a> Pipeline<'_, 'a> {
    fn run(&self, document: Document<'a>) -> Result<(Cow<'a, str>, FunctionReport)> {
        let function = self.module.parse(document)?;
        let named = |error: Error| error.in_function(&function.name);
        guard::check_round_trip(self.module, self.architecture, &function).map_err(named)?;
        let attempt = (self.selection)(&function.name).then(|| self.allocate(&function));
        let (text, outcome) = match attempt {
            None => (document.text.into(), Outcome::NotSelected),
            Some(Ok((text, stats))) => (text.into(), Outcome::Allocated(stats)),
            Some(Err(error)) if error.kind() == ErrorKind::Unsupported && !self.settings.strict => {
                (document.text.into(), Outcome::Refused(named(error)))
            }
            Some(Err(error)) => return Err(named(error)),
        };
        Ok((self.repairs.function(text), FunctionReport { name: function.name, outcome }))
    }

    fn allocate(&self, function: &Function<'a>) -> Result<(String, Stats)> {
        guard::check_allocatable(function)?;
        let circumstances = lower::circumstances(self.module, self.architecture, function)?;
        let target = self.subtargets.get(circumstances);
        let target = target.map_err(|cause| Error::unsupported(function.line(), cause))?;
        function::allocate(function, &target, self.settings)
    }
}
