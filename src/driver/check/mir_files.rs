//! Judges an allocation that is given as two MIR files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use rustc_hash::FxHashMap;

use super::{Judge, Judgement, Recording};
use crate::frontend::text::loadable::Loadable;
use crate::frontend::text::{Error, guard, syntax};
use crate::frontend::validation::record::Recorded;
use crate::frontend::validation::snapshot::FunctionFlags;
use crate::frontend::validation::{Round, Validator};
use crate::toolchain::llc::{Flags, Language, Llc, Source};
use crate::toolchain::{Llvm, Workspace, files};

pub struct MirFile {
    name: String,
    pub loadable: Loadable,
    is_allocated: bool,
}

impl MirFile {
    pub fn read(path: &Path, name: &str, is_allocated: bool) -> Result<Self> {
        let text = syntax::decode(files::read(path)?).map_err(|error| error.in_file(name))?;
        let loadable = Loadable::of(&text, is_allocated);
        let loadable = loadable.map_err(|error| error.with_source(&text).in_file(name))?;
        Ok(Self { name: name.to_owned(), loadable, is_allocated })
    }

    /// The release that printed it, if that shows.
    pub fn release(&self) -> Option<u32> {
        guard::origin_of_newer(&self.loadable.text).map(|origin| origin.0)
    }

    /// Fails unless it is an allocator's input. What Regatta cannot parse is left for llc to judge.
    pub(super) fn check_unallocated(&self) -> Result<()> {
        let text = &self.loadable.text;
        let module = syntax::Module::split(text)?;
        let functions = module.documents.iter().filter_map(|&document| module.parse(document).ok());
        let checked = functions.into_iter().try_for_each(|function| {
            guard::check_ready(&function)
                .and_then(|()| guard::check_unallocated(&function))
                .map_err(|error| error.in_function(&function.name))
        });
        Ok(checked.map_err(|error| error.with_source(text).in_file(&self.name))?)
    }

    fn load(&self, llvm: Llvm, flags: &Flags, workspace: &Workspace) -> Result<Vec<Recorded>> {
        let side = if self.is_allocated { "after" } else { "before" };
        let path = workspace.file(&format!("{side}.mir"));
        files::write(&path, self.loadable.text.as_bytes())?;
        let copy = path.display().to_string();
        let source =
            Source { name: self.name.clone(), path, language: Language::Mir, is_piped: false };
        let llc = Llc { llvm, source, flags: flags.clone(), scratch: workspace.file(side) };
        let recording = Recording::new(llc.scratch_file("records"))?;
        let loaded = recording.run(&llc, llc.on_source()?.arg(format!("-run-pass=regatta-{side}")));
        loaded.map_err(|error| self.refusal(&format!("{error:#}").replace(&copy, &self.name)))?;
        let modules = recording.modules(Iterator::collect::<Result<Vec<_>>>)?;
        let mut functions = Vec::from_iter(modules.into_iter().flatten());
        for Recorded { name, snapshot, .. } in &mut functions {
            let Some(outline) = self.loadable.functions.get(name) else { continue };
            if outline.block_numbers.len() == snapshot.blocks.len() {
                for (block, &number) in snapshot.blocks.iter_mut().zip(&outline.block_numbers) {
                    block.number = number;
                }
            }
            if !outline.tracks_liveness {
                snapshot.flags.remove(FunctionFlags::WRONG_LIVENESS);
            }
        }
        Ok(functions)
    }

    /// From what llc has said. Its verifier prints the whole function, and aborts as if llc were at fault.
    fn refusal(&self, said: &str) -> anyhow::Error {
        let Some((_, complaint)) = said.split_once("*** Bad machine code: ") else {
            return anyhow!("cannot load {}: {said}", self.name);
        };
        let field =
            |name| complaint.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let (function, cause) =
            (field("- function:").unwrap_or_default(), complaint.split(" ***").next());
        let start = self.loadable.functions.get(function).map_or(1, |outline| outline.line);
        let instruction = field("- instruction:").and_then(|text| text.split([':', ';']).next());
        let words = |text: &str| text.replace("renamable ", "").trim().to_owned();
        let culprit = instruction.map(words).and_then(|wanted| {
            let mut lines = (1..).zip(self.loadable.text.lines()).skip(start as usize);
            lines.find(|(_, line)| words(line).starts_with(&wanted))
        });
        let cause = format!("LLVM's verifier rejects this: {}", cause.unwrap_or_default());
        let error = Error::malformed(culprit.map_or(start, |(line, _)| line), cause);
        let error = culprit.iter().fold(error, |error, (_, text)| error.at(text.trim()));
        error.in_function(function).with_source(&self.loadable.text).in_file(&self.name).into()
    }

    fn lacks(&self, function: &str, other: &Self) -> anyhow::Error {
        let line = other.loadable.functions.get(function).map_or(1, |outline| outline.line);
        let cause = format!("{} has no function `{function}`", self.name);
        Error::malformed(line, cause).in_file(&other.name).into()
    }
}

impl Judge {
    pub fn files(
        &self,
        llvm: Llvm,
        flags: &Flags,
        [input, output]: [&MirFile; 2],
        workspace: &Workspace,
    ) -> Result<Vec<Judgement>> {
        let load = |file: &MirFile| file.load(llvm, flags, workspace);
        let (inputs, outputs) = rayon::join(|| load(input), || load(output));
        let (inputs, outputs) = (inputs?, outputs?);
        let mut outputs: FxHashMap<_, _> =
            outputs.into_iter().map(|it| (it.name.clone(), it)).collect();
        let mut judgements = Vec::new();
        let mut inputs = inputs.into_iter().peekable();
        while let Some(machine) = inputs.peek().map(|first| Arc::clone(&first.machine)) {
            let validator = Validator::new(&machine);
            while let Some(before) = inputs.next_if(|it| Arc::ptr_eq(&it.machine, &machine)) {
                let after = outputs
                    .remove(&before.name)
                    .ok_or_else(|| output.lacks(&before.name, input))?;
                if after.machine.triple != machine.triple {
                    bail!("{} and {} are for different targets", input.name, output.name);
                }
                let round =
                    Round { is_partial: false, before: before.snapshot, after: after.snapshot };
                judgements.push(self.round(
                    &validator,
                    &machine,
                    [&output.name, &before.name],
                    round,
                )?);
            }
        }
        match outputs.keys().min() {
            Some(stray) => Err(input.lacks(stray, output)),
            None => Ok(judgements),
        }
    }
}
