//! Takes a whole module from text to text: guard, allocate and repair each function in parallel.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;

use super::incumbent::Incumbents;
use super::print::Splice;
use super::repair::Repairs;
use super::syntax::{Document, Function, Module};
use super::{Error, ErrorKind, Result, function, guard, lower};
use crate::driver::record::Recorder;
use crate::frontend::Tuning;
use crate::frontend::target::{
    self, Architecture, description::Description, subtarget::Subtargets,
};
use crate::regalloc::allocators::Allocator;
use crate::regalloc::problem::Restriction;

pub use crate::frontend::Stats;

/// What is fixed for a whole run of the program.
#[derive(Clone)]
pub struct Settings {
    pub allocator: &'static Allocator,
    pub tuning: Tuning,
    /// The user's own, in place of the embedded one.
    pub description: Option<Arc<Description>>,
    pub restriction: Arc<Restriction>,
    /// Whether a function that Regatta cannot take is an error, or is left to greedy.
    pub strict: bool,
    /// Whether to work out [`Stats::occupancy`].
    pub keeps_occupancy: bool,
    pub recorder: Arc<Recorder>,
}

impl Settings {
    /// Greedy would not keep to a restriction on registers.
    pub fn wants_incumbent(&self) -> bool {
        self.allocator.takes_incumbent() && !self.tuning.no_incumbent && self.restriction.is_empty()
    }
}

/// Chooses, by name, the functions to allocate. The others keep their virtual registers.
pub type Selection<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub struct Output {
    pub text: String,
    pub architecture: Architecture,
    /// In file order.
    pub functions: Vec<FunctionReport>,
    /// Whether any function still has its virtual registers.
    pub is_unfinished: bool,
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

    pub fn is_refused(&self) -> bool {
        matches!(self.outcome, Outcome::Refused(_))
    }
}

/// Allocates the selected functions of the module `text`. Of several errors, the first in the file
/// is returned, however the threads ran.
pub fn allocate(
    text: &str,
    settings: &Settings,
    selection: Selection,
    incumbents: Option<&Incumbents>,
) -> Result<Output> {
    let module = Module::split(text)?;
    let architecture = guard::check_module(&module)?;
    let description =
        settings.description.as_deref().unwrap_or_else(|| target::embedded(architecture));
    let subtargets = Subtargets::new(description);
    let repairs = Repairs::new(&module, architecture);
    let pipeline = Pipeline {
        module: &module,
        architecture,
        repairs,
        subtargets,
        settings,
        selection,
        incumbents,
    };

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
    let (mut functions, mut is_unfinished) = (Vec::new(), false);
    for (document, result) in results {
        let Done { new_text, report, is_allocated } = result?;
        is_unfinished |= !is_allocated;
        if let Cow::Owned(new_text) = new_text {
            splice.replace(document.text, new_text);
        }
        functions.push(report);
    }
    Ok(Output { text: splice.finish(), architecture, functions, is_unfinished })
}

struct Pipeline<'p, 'a> {
    module: &'p Module<'a>,
    architecture: Architecture,
    repairs: Repairs<'a>,
    subtargets: Subtargets<'p>,
    settings: &'p Settings,
    selection: Selection<'p>,
    incumbents: Option<&'p Incumbents<'p>>,
}

struct Done<'a> {
    new_text: Cow<'a, str>,
    report: FunctionReport,
    is_allocated: bool,
}

impl<'a> Pipeline<'_, 'a> {
    fn run(&self, document: Document<'a>) -> Result<Done<'a>> {
        let function = self.module.parse(document)?;
        let named = |error: Error| error.in_function(&function.name);
        guard::check_round_trip(self.module, self.architecture, &function).map_err(named)?;
        let attempt = (self.selection)(&function.name).then(|| self.allocate(&function));
        let (text, outcome) = match attempt {
            None => (None, Outcome::NotSelected),
            Some(Ok((text, stats))) => {
                let greedy = || self.incumbents?.text(&function.name).map(str::to_owned);
                (text.or_else(greedy), Outcome::Allocated(stats))
            }
            Some(Err(error)) if error.kind() == ErrorKind::Unsupported && !self.settings.strict => {
                (None, Outcome::Refused(named(error)))
            }
            Some(Err(error)) => return Err(named(error)),
        };
        Ok(Done {
            is_allocated: text.is_some(),
            new_text: self.repairs.function(text.map_or(document.text.into(), Cow::Owned)),
            report: FunctionReport { name: function.name, outcome },
        })
    }

    fn allocate(&self, function: &Function<'a>) -> Result<(Option<String>, Stats)> {
        guard::check_allocatable(function)?;
        let circumstances = lower::circumstances(self.module, self.architecture, function)?;
        let target = self.subtargets.get(circumstances);
        let target = target.map_err(|cause| Error::unsupported(function.line(), cause))?;
        function::allocate((self.module, function), &target, self.settings, self.incumbents)
    }
}
