//! Finds out which jobs of a clang command generate code, and gets a plugin into just those.
//!
//! Clang is asked, with `-###`, since only it knows what its options, response files and
//! configuration files add up to.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Llvm;
use super::llvm::joined;

/// What a clang command is going to do about machine code.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Whether clang itself generates some.
    pub compiles: bool,
    /// Whether lld runs, which generates code for any bitcode that it meets, `-flto` or not.
    pub links_with_lld: bool,
    /// Why some of the code is out of a plugin's reach.
    pub obstacle: Option<&'static str>,
}

impl Plan {
    /// `clang` has its arguments already. If it rejects them, it will say so when it is run.
    pub fn of(mut clang: Command) -> Result<Self> {
        let output = clang.stdin(Stdio::null()).output();
        let output =
            output.with_context(|| format!("cannot run {}", clang.get_program().display()))?;
        Ok(Self::of_jobs(&parse_jobs(&String::from_utf8_lossy(&output.stderr))))
    }

    fn of_jobs(jobs: &[Vec<String>]) -> Self {
        let mut plan = Self::default();
        for job in jobs {
            let has = |word: &str| job.iter().any(|other| other == word);
            let program = Path::new(&job[0]).file_name().unwrap_or_default().to_string_lossy();
            let compiles = has("-cc1") && (has("-emit-obj") || has("-S"));
            let is_lld = program.starts_with("ld.lld") || program.starts_with("lld");
            if (compiles || is_lld) && job.iter().any(|word| chooses_allocator(word)) {
                let obstacle = Some("`-regalloc=` chooses another allocator");
                return Self { obstacle, ..Self::default() };
            }
            if !is_lld && job.iter().any(|word| word.ends_with("/LLVMgold.so")) {
                plan.obstacle = Some("this linker cannot load Regatta for LTO; add `-fuse-ld=lld`");
            }
            plan.compiles |= compiles;
            plan.links_with_lld |= is_lld;
        }
        plan
    }

    pub fn generates_code(&self) -> bool {
        self.compiles || self.links_with_lld
    }

    /// Clang's flags to load `plugin` and give LLVM `options`. They go before the user's own.
    pub fn flags(&self, llvm: Llvm, plugin: &Path, options: &[OsString]) -> Result<Vec<OsString>> {
        let mut flags = Vec::new();
        let mut forward = |by: &str, first: &str, second: OsString| {
            flags.extend([by.into(), first.into(), by.into(), second]);
        };
        if self.compiles {
            // A plain `-mllvm` would also reach the assembler, which loads no plugin.
            forward("-Xclang", "-load", plugin.into());
            options.iter().for_each(|option| forward("-Xclang", "-mllvm", option.clone()));
        }
        if self.links_with_lld {
            forward("-Xlinker", "-mllvm", joined("-load=", plugin));
            options.iter().for_each(|option| forward("-Xlinker", "-mllvm", option.clone()));
            // Only this release's lld can load the plugin, and rustc, for one, brings its own.
            flags.push(joined("--ld-path=", llvm.command("ld.lld")?.get_program()));
        }
        Ok(flags)
    }
}

fn chooses_allocator(word: &str) -> bool {
    let option = word.trim_start_matches('-');
    let option =
        option.strip_prefix("plugin-opt=").or(option.strip_prefix("mllvm=")).unwrap_or(word);
    option.starts_with('-') && option.trim_start_matches('-').starts_with("regalloc=")
}

/// A job is a line of quoted words, each after a space. A word may hold a line break.
fn parse_jobs(listing: &str) -> Vec<Vec<String>> {
    let mut jobs = Vec::new();
    let mut rest = listing;
    while !rest.is_empty() {
        let mut job = Vec::new();
        while let Some(quoted) = rest.strip_prefix(" \"") {
            let (mut word, mut characters) = (String::new(), quoted.chars());
            while let Some(next) = characters.next().filter(|&next| next != '"') {
                word.extend(if next == '\\' { characters.next() } else { Some(next) });
            }
            job.push(word);
            rest = characters.as_str();
        }
        jobs.extend((!job.is_empty()).then_some(job));
        rest = rest.split_once('\n').map_or("", |(_, later)| later);
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_line_breaks_in_a_word_do_not_end_it() {
        let listing =
            "clang version \"19\"\n (in-process)\n \"cc\" \"A=\\\"\n \\\\\" \"\"\n \"ld\"\n";
        assert_eq!(parse_jobs(listing), [&["cc", "A=\"\n \\", ""][..], &["ld"]]);
    }
}
