//! Takes a whole module from text to text: guard, allocate and repair each function in parallel.

use std::borrow::Cow;
use std::cmp::Reverse;

use rayon::prelude::*;

use super::failure::{Failure, FailureKind};
use super::function::{Allocated, FrameCheck, Input, Next, Progress, Supply};
use super::{Driver, FunctionReport, Outcome, Stats};
use crate::frontend::lower::Lowered;
use crate::frontend::target::Architecture;
use crate::frontend::text::incumbent::Incumbents;
use crate::frontend::text::print::Splice;
use crate::frontend::text::repair::Repairs;
use crate::frontend::text::syntax::{Document, Function, Module};
use crate::frontend::text::{self, Described, Error, ErrorKind, Result, Targets, guard};

/// Chooses, by name, the functions to allocate. The others keep their virtual registers.
pub type Selection<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub struct Output {
    pub text: String,
    pub architecture: Architecture,
    /// In file order.
    pub functions: Vec<FunctionReport>,
}

/// Allocates the selected functions of the module `text`. Of several errors, the first in the file
/// is returned, however the threads ran. If `release` is after 19, none may be selected.
pub fn allocate(
    text: &str,
    release: u32,
    driver: &Driver,
    selection: Selection,
    incumbents: Option<&Incumbents>,
) -> Result<Output> {
    let module = Module::split(text)?;
    let architecture = guard::check_module(&module)?;
    let targets = Targets::new(architecture, driver.description.as_deref());
    let repairs = Repairs::new(&module, architecture);
    let pipeline = Pipeline {
        module: &module,
        release,
        architecture,
        repairs,
        targets,
        driver,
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
    let mut functions = Vec::new();
    for (document, result) in results {
        let (new_text, report) = result?;
        if let Cow::Owned(new_text) = new_text {
            splice.replace(document.text, new_text);
        }
        functions.push(report);
    }
    let has_allocated = functions.iter().any(FunctionReport::is_allocated);
    let ident = has_allocated.then(|| driver.options.ident(driver.allocator));
    pipeline.repairs.add_metadata(&module, ident.as_deref(), &mut splice);
    Ok(Output { text: splice.finish(), architecture, functions })
}

/// If `text`, of the file `name`, is of a newer release, gives `error` the command that takes it.
pub fn point_to_plugin(error: Error, text: &str, name: &str) -> Error {
    let Some((major, architecture)) = guard::origin_of_newer(text) else { return error };
    let (last, name) = (architecture.conventions().last_allocation_pass, shlex::try_quote(name));
    error.with_remedy(format!(
        "the plugin takes it: `regatta llc --llvm {major} -stop-after={last} -x=mir {} -o allocated.mir`",
        name.unwrap_or_default()
    ))
}

struct Pipeline<'p, 'a> {
    module: &'p Module<'a>,
    release: u32,
    architecture: Architecture,
    repairs: Repairs<'a>,
    targets: Targets<'p>,
    driver: &'p Driver,
    selection: Selection<'p>,
    incumbents: Option<&'p Incumbents<'p>>,
}

impl<'a> Pipeline<'_, 'a> {
    fn run(&self, document: Document<'a>) -> Result<(Cow<'a, str>, FunctionReport)> {
        let function = self.module.parse(document)?;
        let named = |error: Error| error.in_function(&function.name);
        guard::check_round_trip(self.module, self.architecture, &function, self.release)
            .map_err(named)?;
        let attempt = (self.selection)(&function.name).then(|| {
            guard::check_unallocated(&function)?;
            self.allocate(&function, self.incumbents, Progress::default())
        });
        let (text, outcome) = match attempt {
            None => (None, Outcome::NotSelected),
            Some(Ok((text, stats))) => (Some(text), Outcome::Allocated(stats)),
            Some(Err(error))
                if error.kind() == ErrorKind::Unsupported && !self.driver.options.strict =>
            {
                (None, Outcome::Refused(error.cause().to_owned()))
            }
            Some(Err(error)) => return Err(named(error)),
        };
        let text = self.repairs.function(text.map_or(document.text.into(), Cow::Owned));
        Ok((text, FunctionReport { name: function.name, outcome }))
    }

    /// Returns the function's new document.
    fn allocate(
        &self,
        function: &Function,
        incumbents: Option<&Incumbents>,
        mut progress: Progress,
    ) -> Result<(String, Stats)> {
        let target = self.targets.of(self.module, function)?;
        let described = text::describe(function, &target)?;
        let lift = |lowered: &Lowered| incumbents?.of(&described, lowered);
        let input = Input {
            name: &function.name,
            function: &described.function,
            subtarget: &target.subtarget,
            incumbent: Supply::Given(&lift),
            timing: Supply::Unavailable,
            can_finish: false,
            shows_effects: false,
            frame_check: FrameCheck::Absent,
        };
        let next = self.driver.advance(&input, &mut progress);
        let again = |text: String, incumbents| {
            let changed = self.module.parse(Document { text: &text, ..function.document })?;
            self.allocate(&changed, incumbents, progress)
        };
        match next.map_err(|failure| locate(&described, failure))? {
            Next::Apply(allocated) => {
                let Allocated { rewrite, stats, yields_to_greedy, .. } = *allocated;
                let text = match incumbents
                    .filter(|_| yields_to_greedy)
                    .and_then(|all| all.text(&function.name))
                {
                    Some(greedys) => greedys.to_owned(),
                    None => text::rewrite(&described, &rewrite)?,
                };
                Ok((text, stats))
            }
            Next::Prepare(preparations) => {
                again(text::prepare(&described, &preparations)?, incumbents)
            }
            // The first failure has the file's own line numbers.
            Next::Relieve(preparations, failure) => (text::prepare(&described, &preparations))
                .and_then(|text| again(text, None))
                .map_err(|error| {
                    if error.kind() == ErrorKind::Internal {
                        error
                    } else {
                        locate(&described, failure)
                    }
                }),
            Next::Repeat(repeats) => again(text::loops::repeat(&described, &repeats)?, None),
            Next::SupplyIncumbent | Next::SupplyTiming(_) => unreachable!("text offers neither"),
        }
    }
}

fn locate(described: &Described, Failure { kind, inst, cause, remedy }: Failure) -> Error {
    let error = |kind| Error::new(kind, described.line_of(inst), cause);
    let error = match kind {
        FailureKind::Unsupported | FailureKind::OutOfRegisters => error(ErrorKind::Unsupported),
        FailureKind::NeedsFrameCheck => error(ErrorKind::LostInText).with_remedy(guard::USE_PLUGIN),
        FailureKind::Invalid | FailureKind::Option => error(ErrorKind::Malformed),
        FailureKind::Bug => error(ErrorKind::Internal),
    };
    remedy.into_iter().fold(error, Error::with_remedy)
}
