//! The options of allocation, declared once.
//!
//! A new field of [`Options`] is all that a new option needs. Each command, `REGATTA_OPTIONS`, the
//! plugin's `-regatta-*` flags, `--identify`, objects' `.comment` and the key of the solvers' cache
//! then have it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};

use crate::regalloc::allocators::{
    self, Allocator, DEFAULT_EFFORT, Incumbent, MAX_EFFORT, Parameters, SolverLimits,
};
use crate::regalloc::loops::unroll;
use crate::regalloc::passes::Passes;
use crate::regalloc::problem::{Goal, Restriction};
use crate::toolchain::llvm::joined;
use crate::toolchain::plugin::{Flag, Plugin};

#[derive(Args, Default)]
#[command(next_help_heading = "Allocation")]
pub struct Options {
    // This comes first, because each of the others takes its words away.
    #[command(flatten)]
    given: Given,
    /// The allocator, from `regatta list` [default: best, or local at -O0]
    #[arg(long, value_name = "NAME", value_parser = Self::allocator_named)]
    allocator: Option<&'static Allocator>,
    /// How hard `best`, `exact` and `ilp` search, from 0 to 9 [default: 3]
    #[arg(long, value_name = "LEVEL", value_parser = value_parser!(u32).range(..=i64::from(MAX_EFFORT)))]
    effort: Option<u32>,
    /// What `best` and `exact` make small [default: size under -Os and -Oz, and otherwise speed]
    #[arg(long, value_parser = PossibleValuesParser::new(["speed", "size"]).map(goal_named))]
    pub goal: Option<Goal>,
    /// Leave greedy's own result out of `best`'s choice
    #[arg(long)]
    pub no_incumbent: bool,
    /// Let `exact` and `ilp` take this long for each function; the result then varies from run to run
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Let `exact` and `ilp` stop once they are this near to their lower bound [default: 0]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    gap: Option<f64>,
    /// Keep the results of `exact` and `ilp` in this directory, and use them again
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Write `exact`'s model of each function to this directory, as MiniZinc
    #[arg(long, value_name = "DIR")]
    pub emit_model: Option<PathBuf>,
    /// Show the progress of `exact` and `ilp` even if standard error is not a terminal
    #[arg(long)]
    progress: bool,
    /// Leave these shared passes out, to see an algorithm bare
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    without: Vec<Pass>,
    /// Unroll loops of one block at most this often, where that removes moves
    #[arg(long, value_name = "TIMES", value_parser = value_parser!(u32).range(1..=i64::from(unroll::MAX_TIMES)))]
    pub unroll_loops: Option<u32>,
    /// Fail on what Regatta cannot take, instead of leaving it to greedy with a warning
    #[arg(long)]
    pub strict: bool,
    /// Keep the allocator from these registers, named as in MIR: r12,r13
    #[arg(long, value_name = "REGS", value_delimiter = ',')]
    reserve: Vec<String>,
    /// Let the allocator use at most this many registers of each kind
    #[arg(long, value_name = "COUNT")]
    max_registers: Option<NonZeroUsize>,
    /// Allocate only the functions that match, mangled or not, and annotated ones; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
    /// Write statistics for each function as JSON
    #[arg(long, value_name = "FILE")]
    pub stats_file: Option<PathBuf>,
    /// Write each function's problem, control-flow graph and phases under this directory
    #[arg(long, value_name = "DIR", help_heading = "Inspection")]
    pub dump: Option<PathBuf>,
    /// Dump, save or replay only this function; may be repeated
    #[arg(long = "function", value_name = "NAME", help_heading = "Inspection")]
    pub functions: Vec<String>,
}

/// The options that leave a given allocator's answer to a given problem as it is.
const NO_EFFECT_ON_ANSWER: [&str; 9] = [
    "allocator",
    "cache",
    "dump",
    "emit-model",
    "function",
    "only",
    "progress",
    "stats-file",
    "strict",
];

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Pass {
    Cleaning,
    Folding,
    #[value(aliases = ["remat", "rematerialization"])]
    Rematerialisation,
    Splitting,
    All,
}

impl Pass {
    fn flags(&self) -> Passes {
        match self {
            Self::Cleaning => Passes::CLEANING,
            Self::Folding => Passes::FOLDING,
            Self::Rematerialisation => Passes::REMATERIALISATION,
            Self::Splitting => Passes::SPLITTING,
            Self::All => Passes::all(),
        }
    }
}

impl Options {
    pub fn allocator_named(name: &str) -> Result<&'static Allocator> {
        let unknown =
            || anyhow!("there is no allocator `{name}`; {}", allocators::alternatives_to(name));
        allocators::by_name(name).ok_or_else(unknown)
    }

    pub fn allocator(&self) -> &'static Allocator {
        self.allocator.unwrap_or(allocators::DEFAULT)
    }

    pub fn effort(&self) -> u32 {
        self.effort.unwrap_or(DEFAULT_EFFORT)
    }

    /// Whether the user has chosen the allocator, though it be the default one.
    pub fn names_allocator(&self) -> bool {
        self.allocator.is_some()
    }

    pub fn restriction(&self) -> Restriction {
        Restriction::new(self.reserve.clone(), self.max_registers.map(NonZeroUsize::get))
    }

    pub fn parameters<'a>(&'a self, incumbent: Option<&'a Incumbent>) -> Parameters<'a> {
        let limits = SolverLimits {
            time_limit: self.time_limit,
            ignores_effort: self.time_limit.is_some() && self.effort.is_none(),
            gap: self.gap.unwrap_or(0.0) / 100.0,
            wants_model: self.emit_model.is_some(),
            on_progress: None,
        };
        let without = self.without.iter().map(Pass::flags).collect();
        Parameters { effort: self.effort(), incumbent, limits, without }
    }

    /// Fails on an option that `allocator` cannot honour.
    pub fn suits(&self, allocator: &Allocator) -> Result<()> {
        let name = allocator.name;
        ensure!(
            self.without.is_empty() || allocator.is_single_algorithm(),
            "`--without` is for one algorithm such as `--allocator irc`, and `{name}` combines several"
        );
        ensure!(
            self.unroll_loops.is_none() || !allocator.runs_a_solver(),
            "`--unroll-loops` cannot be used with `{name}`"
        );
        Ok(())
    }

    pub fn shows_progress(&self) -> bool {
        self.progress || io::stderr().is_terminal()
    }

    /// These options, with `weaker` to fill the gaps.
    pub fn over(self, weaker: Self) -> Result<Self> {
        let mut given = weaker.given;
        given.0.extend(self.given.0);
        parse_words(Self { given, ..Self::default() }.words())
    }

    /// As a command line has them.
    pub fn words(&self) -> Vec<OsString> {
        self.given.words(&[], |name| format!("--{name}"))
    }

    /// These options, for a process that runs in another directory.
    pub fn with_absolute_paths(mut self) -> Result<Self> {
        for option in declared().get_arguments().filter(|option| is_path(option)) {
            for value in self.given.0.get_mut(long_name(option)).into_iter().flatten() {
                *value = path::absolute(&value)?.into();
            }
        }
        parse_words(self.words())
    }

    /// All that a solver's answer may depend on, besides the allocator and the problem.
    pub fn cache_key(&self) -> Vec<OsString> {
        self.given.words(&NO_EFFECT_ON_ANSWER, str::to_owned)
    }

    /// For the `.comment` of an object that has `allocator`'s code: the version, and the options
    /// that decide that code. It has nothing of the machine that it is made on.
    pub fn ident(&self, allocator: &Allocator) -> String {
        let decides = |name| !NO_EFFECT_ON_ANSWER.contains(&name) || name == "only";
        let mut words = vec![format!("--allocator={}", allocator.name)];
        for (name, values) in self.given.0.iter().filter(|(name, _)| decides(name.as_str())) {
            words.extend(values.is_empty().then(|| format!("--{name}")));
            words.extend(values.iter().map(|value| format!("--{name}={}", ident_word(value))));
        }
        format!("regatta {} ({})", env!("CARGO_PKG_VERSION"), words.join(" "))
    }

    /// As LLVM takes them once the plugin is loaded, but for those `left_out`.
    pub fn plugin_flags(&self, left_out: &[&str]) -> Vec<OsString> {
        let flags = self.given.words(left_out, |name| format!("-{}", plugin_flag(name)));
        ["-regalloc=regatta".into()].into_iter().chain(flags).collect()
    }

    /// The plugin that has a flag for each option.
    pub fn plugin() -> Plugin {
        let flag = |option: &Arg| Flag {
            name: plugin_flag(long_name(option)),
            option: format!("--{}", long_name(option)),
            value_name: takes_value(option)
                .then(|| option.get_value_names().unwrap_or_default().join(" ")),
            help: option.get_help().map(ToString::to_string).unwrap_or_default(),
        };
        Plugin::with_flags(declared().get_arguments().map(flag))
    }
}

/// `value` as one word, with `%XX` for each byte that assembly would escape. LLVM's assembler does
/// not undo escapes in `.ident`, so an object would otherwise depend on who assembled it.
fn ident_word(value: &OsStr) -> String {
    let encode = |&byte: &u8| match byte {
        b' '..=b'~' if !br#""%'\"#.contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let word = String::from_iter(value.as_encoded_bytes().iter().map(encode));
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_.:".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) { word } else { format!("'{word}'") }
}

fn plugin_flag(option: &str) -> String {
    format!("regatta-{}", if option == "stats-file" { "stats" } else { option })
}

/// Parses options that come from elsewhere than the command line. The error is one line.
pub fn parse_words<T: Args>(words: impl IntoIterator<Item = OsString>) -> Result<T> {
    let command = Command::new("regatta")
        .no_binary_name(true)
        .disable_help_flag(true)
        .args_override_self(true);
    let matches = T::augment_args(command).try_get_matches_from(words);
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let message = error.to_string();
        anyhow!("{}", message.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}

fn declared() -> Command {
    Options::augment_args(Command::new("regatta"))
}

fn long_name(option: &Arg) -> &str {
    option.get_long().expect("each option has a long name")
}

fn is_path(option: &Arg) -> bool {
    option.get_value_parser().type_id() == value_parser!(PathBuf).type_id()
}

fn takes_value(option: &Arg) -> bool {
    option.get_action().takes_values()
}

/// The options as the user wrote them: the values of each by its name, and none for a switch.
#[derive(Default)]
struct Given(BTreeMap<String, Vec<OsString>>);

impl Given {
    fn words(&self, left_out: &[&str], spell: impl Fn(&str) -> String) -> Vec<OsString> {
        let mut words = Vec::new();
        for (name, values) in self.0.iter().filter(|(name, _)| !left_out.contains(&name.as_str())) {
            words.extend(values.is_empty().then(|| spell(name).into()));
            words.extend(values.iter().map(|value| joined(&format!("{}=", spell(name)), value)));
        }
        words
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Self::default();
        given.update_from_arg_matches(matches).map(|()| given)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in declared().get_arguments() {
            let id = option.get_id().as_str();
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let values =
                    matches.get_raw(id).filter(|_| takes_value(option)).into_iter().flatten();
                self.0.insert(long_name(option).to_owned(), values.map(OsString::from).collect());
            }
        }
        Ok(())
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

fn goal_named(name: String) -> Goal {
    if name == "size" { Goal::Size } else { Goal::Speed }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or_else(|| format!("`{text}` is not a number of seconds"))
}

fn percent(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..=100.0).contains(share));
    share.ok_or_else(|| format!("`{text}` is not a percentage from 0 to 100"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Options {
        parse_words(line.split_whitespace().map(OsString::from)).unwrap()
    }

    /// Each option, with a value that it accepts.
    fn each_option() -> Vec<String> {
        let accepted = |option: &Arg| {
            let name = long_name(option);
            let words = ["", "=2", "=size", "=irc", "=all"].map(|value| format!("--{name}{value}"));
            words.into_iter().find(|word| parse_words::<Options>([word.into()]).is_ok()).unwrap()
        };
        declared().get_arguments().map(accepted).collect()
    }

    #[test]
    fn every_option_reaches_the_plugin_and_the_cache_unless_exempt() {
        let words = each_option();
        assert!(words.len() > NO_EFFECT_ON_ANSWER.len());
        let mut exempt = 0;
        for word in words {
            let (options, name) = (parse(&word), word[2..].split('=').next().unwrap());
            let flag = word.replacen(&format!("--{name}"), &format!("-{}", plugin_flag(name)), 1);
            assert_eq!(options.plugin_flags(&[]), ["-regalloc=regatta", &flag]);
            assert_eq!(options.cache_key().is_empty(), NO_EFFECT_ON_ANSWER.contains(&name));
            exempt += usize::from(options.cache_key().is_empty());
        }
        assert_eq!(exempt, NO_EFFECT_ON_ANSWER.len());
    }

    #[test]
    fn the_ident_has_only_what_decides_the_code() {
        let ident = |line| {
            let options = parse(line);
            options.ident(options.allocator()).split_once(" (").unwrap().1.to_owned()
        };
        let idle =
            "--cache=a --dump=b --emit-model=c --function=d --progress --stats-file=e --strict";
        assert_eq!(ident(idle), "--allocator=best)");
        assert_eq!(
            ident("--only=f* --no-incumbent --only= --effort 5 --allocator irc"),
            "--allocator=irc --effort=5 --no-incumbent --only='f*' --only='')"
        );
        let command = declared();
        let paths =
            Vec::from_iter(command.get_arguments().filter(|option| is_path(option)).map(long_name));
        assert!(!paths.is_empty() && paths.iter().all(|name| NO_EFFECT_ON_ANSWER.contains(name)));
    }

    #[test]
    fn a_stronger_option_replaces_a_weaker_one_whole() {
        let merged =
            parse("--effort=1 --only=a").over(parse("--effort=5 --only=b --only=c --strict"));
        let merged = merged.unwrap();
        assert_eq!((merged.effort, merged.strict), (Some(1), true));
        assert_eq!(merged.only, ["a"]);
    }
}
