//! `regatta check`: has the plugin record what an allocator does, and judges the records.

mod mir_files;
mod report;

use std::ffi::OsString;
use std::fs::{self, DirEntry, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::Options;
use crate::frontend::validation::case::Case;
use crate::frontend::validation::record::{Recorded, Records, Stage};
use crate::frontend::validation::snapshot::Machine;
use crate::frontend::validation::{Round, Validator, Verdict};
use crate::toolchain::llc::{self, Language, Llc, Resume};
use crate::toolchain::llvm::{self, joined};
use crate::toolchain::{files, user_cache};
pub use mir_files::MirFile;
pub use report::{Judgement, Report};

pub const CASE_EXTENSION: &str = "case";

pub struct Judge {
    /// Where rejected functions are saved, if not in the user's cache.
    pub case_directory: Option<PathBuf>,
}

/// A directory that the plugin writes its records to.
pub struct Recording(PathBuf);

impl Recording {
    pub fn new(directory: PathBuf) -> Result<Self> {
        files::create_directory(&directory)?;
        Ok(Self(std::path::absolute(directory)?))
    }

    /// For LLVM, once the plugin is loaded.
    pub fn flag(&self) -> OsString {
        joined("-regatta-record=", &self.0)
    }

    fn run(&self, llc: &Llc, command: &mut Command) -> Result<()> {
        command.arg(joined("-load=", Options::plugin().library(llc.llvm)?)).arg(self.flag());
        llvm::capture(command.arg("-o=/dev/null")).map(drop)
    }

    /// Reads each in turn, in no order. A link may have more than can be open at once.
    fn modules<T>(&self, read: impl Fn(Records<BufReader<File>>) -> Result<T>) -> Result<Vec<T>> {
        let failure = "cannot read the plugin's records";
        let read_entry = |entry: io::Result<DirEntry>| {
            let file = entry.and_then(|entry| File::open(entry.path())).context(failure)?;
            read(Records::new(BufReader::new(file)))
        };
        fs::read_dir(&self.0).context(failure)?.map(read_entry).collect()
    }
}

impl Judge {
    /// Lets `allocator`, one of LLVM's, have the module.
    pub fn module(&self, llc: &Llc, allocator: &str) -> Result<Vec<Judgement>> {
        let name = &llc.source.name;
        let mut command = match llc.source.language {
            Language::Mir if llc.is_stopped_at_greedy() => {
                let file = MirFile::read(&llc.source.path, name, false)?;
                file.check_unallocated()?;
                llc.resume(&file.loadable.text, Resume::BeforeAllocator)?
            }
            _ => llc.on_source()?,
        };
        command.args(llc::choose(allocator)).args(["-stop-before=prologepilog", "-filetype=null"]);
        let recording = Recording::new(llc.scratch_file("records"))?;
        let copy = llc.resumed_file().display().to_string();
        let named = |error| anyhow!("{name}: {}", format!("{error:#}").replace(&copy, name));
        recording.run(llc, &mut command).map_err(named)?;
        match (self.recording(&recording, Some(name))?, &llc.flags.obstacle) {
            (none, Some(obstacle)) if none.is_empty() => bail!("cannot check {name}: {obstacle}"),
            (judgements, _) => Ok(judgements),
        }
    }

    /// `name` takes the place of the one that LLVM has for each module.
    pub fn recording(&self, recording: &Recording, name: Option<&str>) -> Result<Vec<Judgement>> {
        let mut modules = recording.modules(|records| self.records(records, name))?;
        modules
            .sort_by_cached_key(|all| all.first().map(|it| (it.module.clone(), it.name.clone())));
        Ok(modules.into_iter().flatten().collect())
    }

    fn records(
        &self,
        mut records: impl Iterator<Item = Result<Recorded>>,
        name: Option<&str>,
    ) -> Result<Vec<Judgement>> {
        let (mut judgements, mut earlier) = (Vec::new(), None::<Judgement>);
        let mut next = records.next().transpose()?;
        while let Some(machine) = next.as_ref().map(|first| Arc::clone(&first.machine)) {
            let validator = Validator::new(&machine);
            while let Some(before) = next.take_if(|it| Arc::ptr_eq(&it.machine, &machine)) {
                let after = records.next().transpose()?.filter(|it| it.stage != Stage::Before);
                let after =
                    after.with_context(|| format!("`{}` was never allocated", before.name))?;
                let is_partial = after.stage == Stage::Between;
                let round = Round { is_partial, before: before.snapshot, after: after.snapshot };
                let module = name.unwrap_or(&before.module);
                let judgement = self.round(&validator, &machine, [module, &before.name], round)?;
                let judgement = earlier.take().into_iter().fold(judgement, Judgement::worse);
                match is_partial {
                    true => earlier = Some(judgement),
                    false => judgements.push(judgement),
                }
                next = records.next().transpose()?;
            }
        }
        Ok(judgements)
    }

    fn round(
        &self,
        validator: &Validator,
        machine: &Machine,
        [module, name]: [&str; 2],
        round: Round,
    ) -> Result<Judgement> {
        let mut judgement = Judgement::new(module, name, &round.before, validator.validate(&round));
        if let Verdict::Rejected(_) = judgement.verdict {
            judgement.case = Some(self.save(&Case::new(module, name, machine, round))?);
        }
        Ok(judgement)
    }

    /// Under a name that depends only on what it holds.
    fn save(&self, case: &Case) -> Result<String> {
        let directory = match &self.case_directory {
            Some(directory) => directory.clone(),
            None => user_cache::directory()?.join("rejected"),
        };
        let bytes = serde_json::to_vec(case)?;
        let name = format!("{}.{CASE_EXTENSION}", user_cache::key(&bytes));
        files::write_in(&directory, &name, &bytes)?;
        Ok(directory.join(name).display().to_string())
    }
}

/// Judges a saved case again.
pub fn replay(path: &Path) -> Result<Judgement> {
    let name = path.display().to_string();
    let case = Case::read(&files::read(path)?, &name)?;
    let verdict = Validator::new(&case.machine).validate(&case.round);
    Ok(Judgement::new(&case.module, &case.function, &case.round.before, verdict))
}
