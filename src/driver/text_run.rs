//! Stops llc before greedy, allocates its MIR, and has llc resume.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Result, ensure};

use super::module::Obstacle;
use super::text::{self, Output, Selection};
use super::{Driver, FunctionReport};
use crate::frontend::text::Error;
use crate::frontend::text::guard::LLVM_MAJOR;
use crate::frontend::text::syntax::decode;
use crate::toolchain::ToolFailure;
use crate::toolchain::llc::{GREEDY, Llc, Resume};

pub struct TextRun<'a> {
    pub driver: &'a Driver,
    pub llc: &'a Llc,
    /// The module as greedy would see it, once some run has made it.
    pub mir: &'a OnceLock<String>,
}

impl TextRun<'_> {
    /// `others` is LLVM's allocator for the functions that are not selected.
    pub fn compile(
        &self,
        selection: Selection,
        others: &str,
        output: &Path,
    ) -> Result<Vec<FunctionReport>> {
        let module = self.allocate(selection)?;
        let failure = match self.resume(&module, others, output) {
            Err(failure) if failure.is::<ToolFailure>() => failure,
            result => return result.map(|()| module.functions),
        };
        // The text is at fault if greedy fares no better with it.
        let with_greedy = || self.resume(&self.allocate(&|_| false)?, GREEDY, output);
        if module.functions.iter().any(FunctionReport::is_allocated) && with_greedy().is_ok() {
            let name = &self.llc.source.name;
            return Err(
                failure.context(format!("{name}: llc rejects what Regatta wrote, which is a bug"))
            );
        }
        Err(Obstacle::to(self.llc, format!("llc cannot resume from this module's MIR\n{failure}")))
    }

    /// MIR that the user has given, as the plugin's llc may resume from it.
    pub fn guarded_input(&self) -> Result<String> {
        self.check_flags()?;
        Ok(self.rewrite(&|_| false)?.text)
    }

    pub fn allocate(&self, selection: Selection) -> Result<Output> {
        let release = self.llc.llvm.major;
        if release != LLVM_MAJOR {
            let cause = format!("only the MIR of LLVM {LLVM_MAJOR} is supported, not {release}");
            return Err(Obstacle::to(self.llc, cause));
        }
        self.check_flags()?;
        self.rewrite(selection)
    }

    /// Every function is guarded and repaired, whether it is selected or not.
    fn rewrite(&self, selection: Selection) -> Result<Output> {
        let release = self.llc.llvm.major;
        let located = |error: Error| {
            let suffix = if self.llc.is_stopped_at_greedy() { "" } else { " (as MIR)" };
            error.in_file(&format!("{}{suffix}", self.llc.source.name))
        };
        let mir = match self.mir.get() {
            Some(mir) => mir,
            None => {
                let mir = decode(self.llc.stop_before_greedy()?).map_err(located)?;
                self.mir.get_or_init(|| mir)
            }
        };
        let explained = |error: Error| match release {
            LLVM_MAJOR => text::point_to_plugin(error, mir, &self.llc.source.name),
            _ => error,
        };
        Ok(text::allocate(mir, release, self.driver, selection, None)
            .map_err(|error| located(explained(error).with_source(mir)))?)
    }

    fn resume(&self, module: &Output, others: &str, output: &Path) -> Result<()> {
        let start = match module.functions.iter().all(FunctionReport::is_allocated) {
            true => Resume::AfterPass(module.architecture.conventions().last_allocation_pass),
            false => Resume::Allocating(others),
        };
        self.llc.emit(&mut self.llc.resume(&module.text, start)?, output)
    }

    /// Whether the flags allow text.
    fn check_flags(&self) -> Result<()> {
        let flags = &self.llc.flags;
        if let Some(obstacle) = flags.obstacle.as_ref().or(flags.text_obstacle.as_ref()) {
            return Err(Obstacle::to(self.llc, obstacle));
        }
        self.check_late_flags()
    }

    /// The run of llc that makes MIR records these as attributes. Given to the resumed run alone, they
    /// would reserve a register that has been allocated.
    fn check_late_flags(&self) -> Result<()> {
        let Llc { source, flags, .. } = self.llc;
        for flag in flags.common.iter().map(|flag| flag.to_string_lossy()) {
            let option = flag.trim_start_matches('-').split('=').next();
            ensure!(
                !(self.llc.is_stopped_at_greedy()
                    && matches!(option, Some("frame-pointer" | "stackrealign"))),
                "{}: `{flag}` comes too late for MIR\n  \
                 help: give it only to the run of llc that makes the MIR, which records it",
                source.name
            );
        }
        Ok(())
    }
}
