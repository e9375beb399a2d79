//! Decides which jobs of a clang command generate code, and which of those a plugin can reach.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::clang_jobs::{Job, Listing, target_obstacle};
use super::llvm::joined;
use super::plain_compile::PlainCompile;
use super::plugin::Plugin;
use super::{Llvm, bitcode, clang_setup, llvm, response_files};

/// Linkers go by any name, so the link is known as the job that gets this directory.
const LINK_MARKER: &str = "/regatta-link-marker";
const USE_LLD: &str = "this linker cannot load Regatta for LTO; add `-fuse-ld=lld`";

/// What a clang command is going to do about machine code.
#[derive(Default)]
pub struct Plan {
    /// How the plugin gets into clang's compiler, if that generates code.
    pub loading: Option<Loading>,
    /// The lld that runs, which generates code for any bitcode that it meets, `-flto` or not.
    pub lld: Option<Lld>,
    /// Why some of the code is out of a plugin's reach.
    pub obstacles: Vec<String>,
    pub is_in_process: bool,
    /// Whether its last job is a link.
    pub links: bool,
    pub results: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    EveryJob,
    /// Regatta runs the jobs, since the driver would give flags to too few or too many: none to a
    /// job that embeds bitcode, and the same to an offloading device as to its host.
    JobByJob,
    /// The command is `-cc1`, and no driver runs.
    Compiler,
}

pub struct Lld {
    pub plugin: PathBuf,
    /// What must run in place of the program that clang would find.
    pub substitute: Option<PathBuf>,
}

impl Plan {
    /// That of a [`PlainCompile`], about which clang need not be asked. It lacks the `results`.
    pub fn if_plain(llvm: Llvm, driver: &str, arguments: &[OsString]) -> Option<Self> {
        let compile = PlainCompile::of(arguments)?;
        let plan =
            Self { loading: Some(Loading::EveryJob), is_in_process: true, ..Self::default() };
        (compile.source.is_file() && clang_setup::adds_nothing(llvm, driver, &compile))
            .then_some(plan)
    }

    /// `driver` is `clang` or `clang++`. Response files are read more than once.
    pub fn of(llvm: Llvm, plugin: &Plugin, driver: &str, arguments: &[OsString]) -> Result<Self> {
        Self::unless(other_allocator, llvm, plugin, driver, arguments)
    }

    /// The same for a plugin that only watches.
    pub fn with_any_allocator(
        llvm: Llvm,
        plugin: &Plugin,
        driver: &str,
        arguments: &[OsString],
    ) -> Result<Self> {
        Self::unless(|_| None, llvm, plugin, driver, arguments)
    }

    /// `excludes` names any option that leaves the plugin nothing to do.
    fn unless(
        excludes: fn(&OsString) -> Option<&'static str>,
        llvm: Llvm,
        plugin: &Plugin,
        driver: &str,
        arguments: &[OsString],
    ) -> Result<Self> {
        let words = response_files::expand(arguments).unwrap_or_else(|_| arguments.to_vec());
        let command = Job([driver.into()].into_iter().chain(words).collect());
        let is_compiler = command.0.get(1).is_some_and(|first| first == "-cc1");
        let listing = if is_compiler {
            Listing { jobs: vec![command.clone()], is_in_process: true, ..Listing::default() }
        } else {
            let marker = joined("-L", LINK_MARKER);
            let marked =
                ["--start-no-unused-arguments".into(), marker, "--end-no-unused-arguments".into()];
            Listing::of(llvm.command(driver)?, &[&marked, arguments].concat())?
        };
        let mut plan = Self {
            is_in_process: listing.is_in_process,
            results: listing.results(),
            ..Self::default()
        };
        let link = listing.jobs.iter().rfind(|job| !job.has("-cc1") && job.has_suffix(LINK_MARKER));
        plan.links = link.is_some();
        let compiles = listing.jobs.iter().filter(|job| job.generates_code());
        let mut generators = compiles.clone().chain(link);
        if let Some(option) = generators.find_map(|job| job.0.iter().find_map(excludes)) {
            plan.obstacles.push(format!("`{option}` chooses another allocator"));
            return Ok(plan);
        }

        plan.obstacles.extend(listing.jobs.iter().filter_map(|job| obstacle(job, &listing.jobs)));
        let (reached, missed): (Vec<_>, Vec<_>) = compiles.partition(|job| job.is_within_reach());
        let is_dry = command.has("-###") || command.has("-fdriver-only");
        let embeds =
            |job: &&Job| job.has("-fembed-bitcode=all") || job.has("-fembed-bitcode=bitcode");
        let is_uniform = missed.is_empty() && !reached.iter().any(embeds);
        plan.loading = (!reached.is_empty()).then_some(match is_compiler {
            true => Loading::Compiler,
            false if is_uniform || is_dry => Loading::EveryJob,
            false => Loading::JobByJob,
        });
        if let Some(link) = link {
            plan.add_link(llvm, plugin, &command, &listing, link)?;
        }
        plan.obstacles.dedup();
        Ok(plan)
    }

    fn add_link(
        &mut self,
        llvm: Llvm,
        plugin: &Plugin,
        command: &Job,
        listing: &Listing,
        link: &Job,
    ) -> Result<()> {
        let is_named = command.has_prefix("--ld-path=") || command.has_prefix("-fuse-ld=/");
        let refusal = target_obstacle(&listing.target).or_else(|| {
            let is_distributed = link.has_prefix("--thinlto-distributor");
            is_distributed.then(|| "ThinLTO's distributor runs compilers of its own".to_owned())
        });
        if refusal.is_none() && link.name() == "ld.lld" && !is_named {
            // Only a release's own lld can load its plugin, and rustc, for one, brings another.
            let substitute = Some(llvm.command("ld.lld")?.get_program().into());
            self.lld = Some(Lld { plugin: plugin.library(llvm)?, substitute });
        } else if refusal.is_none() && is_own_lld(llvm, link) {
            self.lld = Some(Lld { plugin: plugin.library(llvm)?, substitute: None });
        } else if links_bitcode(link, &listing.jobs) {
            match refusal.map_or_else(|| library_for(plugin, link.program()).map_err(summary), Err)
            {
                Ok(plugin) => self.lld = Some(Lld { plugin, substitute: None }),
                Err(obstacle) => self.obstacles.push(obstacle),
            }
        }
        Ok(())
    }
}

/// Why `job`, one of `jobs`, leads to code that Regatta never sees. Bitcode in a link is apart.
fn obstacle(job: &Job, jobs: &[Job]) -> Option<String> {
    let name = job.name().display();
    if job.has("-cc1") {
        let is_compiled = job.generates_code() || job.bitcode_output().is_some() && jobs.len() > 1;
        let is_last_step = jobs.iter().all(|job| job.bitcode_output().is_some());
        job.target_obstacle().filter(|_| is_compiled && !is_last_step)
    } else if job.has_prefix("--linker-path=") || job.has("elf64_amdgpu") {
        Some(format!("`{name}` generates the code for offloading"))
    } else {
        let language = job.value("-x").filter(|language| *language != "assembler");
        (language.is_some() || job.has("-fc1")).then(|| format!("`{name}` compiles this language"))
    }
}

fn other_allocator(word: &OsString) -> Option<&'static str> {
    let word = word.to_str()?;
    let bare = word.trim_start_matches('-');
    let option = bare.strip_prefix("plugin-opt=").or(bare.strip_prefix("mllvm=")).unwrap_or(word);
    match option.strip_prefix('-')?.trim_start_matches('-').split_once('=')? {
        ("regalloc", _) => Some("-regalloc="),
        ("optimize-regalloc", "0" | "false" | "False" | "FALSE") => {
            Some("-optimize-regalloc=false")
        }
        _ => None,
    }
}

fn links_bitcode(link: &Job, jobs: &[Job]) -> bool {
    // With either flag, bitcode may also be inside an ordinary object.
    link.has_suffix("/LLVMgold.so")
        || link.has("--fat-lto-objects")
        || jobs.iter().filter_map(Job::bitcode_output).any(|output| link.has(output))
        || response_files::expand_files(&link.0[1..]).is_ok_and(|all| bitcode::is_linked_by(&all))
}

/// Whether `link` runs this release's lld as a linker for ELF, which lld decides by its own name.
fn is_own_lld(llvm: Llvm, link: &Job) -> bool {
    let own = || fs::canonicalize(llvm.command("ld.lld").ok()?.get_program()).ok();
    link.name().to_string_lossy().split(['.', '-']).next() == Some("ld")
        && fs::canonicalize(link.program()).is_ok_and(|program| Some(program) == own())
}

/// The plugin that `linker` can load, which is that of its own release whatever it is called.
fn library_for(plugin: &Plugin, linker: &Path) -> Result<PathBuf> {
    let said = llvm::capture(Command::new(linker).arg("--version")).ok().context(USE_LLD)?.stdout;
    let major = said.split_once("LLD ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
    let major = major.context(USE_LLD)?;
    ensure!(said.contains("compatible with GNU"), "the target is not supported: it is not ELF");
    let load = || {
        let plugin = plugin.library(Llvm::of_program(major, linker))?;
        let mut trial = Command::new(linker);
        trial.arg("-mllvm").arg(joined("-load=", &plugin));
        let loaded = llvm::capture(trial.args(["-mllvm", "-regalloc=regatta", "--version"]));
        loaded.ok().map(|_| plugin).context("it is not built from the same LLVM as the plugin")
    };
    load().with_context(|| format!("{}, an lld {major}, cannot load Regatta", linker.display()))
}

fn summary(error: anyhow::Error) -> String {
    format!("{error:#}").lines().next().unwrap_or_default().to_owned()
}
