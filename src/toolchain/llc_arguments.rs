//! Understands as much of llc's command line as standing in for llc takes.
//!
//! llc has over two thousand options. All but the few below pass through unread.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::llc::{Flags, Language};
use super::{Llvm, llvm, response_files};

#[derive(Debug, Default)]
pub struct LlcArguments {
    /// `None` for standard input.
    pub input: Option<PathBuf>,
    pub flags: Flags,
    /// Whether llc is only asked to describe itself, as by `--version`.
    pub is_query: bool,
    output: Option<PathBuf>,
    language: Option<Language>,
    file_type: String,
    optimisation: String,
}

/// One option, however it was spelt: `-name`, `--name=value`, `-name value` or `-O2`.
struct LlcOption {
    name: String,
    value: Option<OsString>,
}

impl LlcArguments {
    pub fn parse(llvm: Llvm, arguments: &[OsString]) -> Result<Self> {
        let mut queue = VecDeque::from(response_files::expand(arguments)?);
        let mut parsed = Self::default();
        let mut inputs = Vec::new();
        let help = OnceCell::new();
        while let Some(argument) = queue.pop_front() {
            if argument == "--" {
                inputs.extend(queue.drain(..));
            } else if let Some(mut option) = LlcOption::parse(&argument) {
                if option.value.is_none() && option.takes_next(queue.front(), llvm, &help)? {
                    let missing = || format!("`{}` needs a value", argument.display());
                    option.value = Some(queue.pop_front().with_context(missing)?);
                }
                parsed.add(option)?;
            } else {
                inputs.push(argument);
            }
        }
        ensure!(inputs.len() <= 1, "llc takes one input file, not {}", inputs.len());
        parsed.input = inputs.pop().filter(|input| input != "-").map(PathBuf::from);
        parsed.settle_stages(llvm)?;
        Ok(parsed)
    }

    pub fn language(&self) -> Language {
        let is_mir = self.input.as_deref().and_then(Path::extension).is_some_and(|e| e == "mir");
        self.language.unwrap_or(if is_mir { Language::Mir } else { Language::Ir })
    }

    /// Where llc would write; `-` for standard output.
    pub fn output(&self) -> PathBuf {
        let extension = if self.file_type == "obj" { "o" } else { "s" };
        match (&self.output, &self.input) {
            (Some(output), _) => output.clone(),
            (None, Some(input)) if self.file_type != "null" => {
                let name = input.as_os_str().as_bytes();
                let known = [".ll", ".bc", ".mir"].iter();
                let stem = known.filter_map(|known| name.strip_suffix(known.as_bytes())).next();
                OsString::from_vec([stem.unwrap_or(name), b".", extension.as_bytes()].concat())
                    .into()
            }
            _ => "-".into(),
        }
    }

    fn add(&mut self, option: LlcOption) -> Result<()> {
        let value = option.value.as_deref().unwrap_or_default().to_string_lossy();
        let is_off = matches!(&*value, "0" | "false" | "False" | "FALSE");
        let mut obstruct = |why: &str| {
            self.flags.obstacle = Some(format!("`{}` {why}", option.spelling().display()));
        };
        match (option.name.as_str(), &*value) {
            ("o", _) => self.output = option.value.clone().map(PathBuf::from),
            ("x", "ir") => self.language = Some(Language::Ir),
            ("x", "mir") => self.language = Some(Language::Mir),
            ("x", other) => bail!("the input language must be `ir` or `mir`, not `{other}`"),
            ("start-before" | "start-after", _) => self.flags.start = Some(option.spelling()),
            ("stop-before" | "stop-after", _) => self.flags.stop = Some(option.spelling()),
            ("regalloc", "default") => {}
            (name, value) => {
                match (name, value) {
                    ("O", level) => self.optimisation = level.to_owned(),
                    ("filetype", kind) => self.file_type = kind.to_owned(),
                    ("version" | "h", _) | ("mcpu" | "mattr", "help" | "+help") => {
                        self.is_query = true
                    }
                    _ if name.starts_with("help") => self.is_query = true,
                    ("regalloc", _) => obstruct("asks for one of LLVM's allocators"),
                    ("optimize-regalloc", _) if is_off => {
                        obstruct("asks for LLVM's fast allocator")
                    }
                    ("run-pass" | "passes", _) => obstruct("replaces llc's usual passes"),
                    ("enable-new-pm", _) if !is_off => obstruct("replaces llc's usual passes"),
                    ("enable-ipra", _) if !is_off => {
                        let why = "needs each callee finished before its callers are selected";
                        self.flags.text_obstacle = Some(format!("`-{name}` {why}"));
                    }
                    _ => {}
                }
                self.flags.common.push(option.spelling());
            }
        }
        Ok(())
    }

    /// Works out whether register allocation lies between the user's start and stop.
    fn settle_stages(&mut self, llvm: Llvm) -> Result<()> {
        let Flags { start, stop, obstacle, text_obstacle, .. } = &mut self.flags;
        if self.optimisation == "0" {
            *text_obstacle =
                Some("at -O0 llc does not run the passes that Regatta replaces".to_owned());
        }
        if obstacle.is_some() || self.is_query || (start.is_none() && stop.is_none()) {
            return Ok(());
        }
        let mut llc = llvm.command("llc")?;
        llc.args(["-mtriple=x86_64-linux-gnu", "-debug-pass=Arguments", "-o=/dev/null"]);
        let passes = llvm::capture(llc.args(&*start).args(&*stop))?.stderr;
        let runs = |wanted| passes.split_whitespace().filter(|&pass| pass == wanted).count();
        // x86 runs greedy twice, and Regatta starts before the first.
        if runs("-greedy") < 2 || runs("-virtregrewriter") == 0 {
            *obstacle =
                Some("the passes from -start to -stop do not allocate registers".to_owned());
        } else if start.as_ref().is_some_and(|start| start == "-start-before=greedy") {
            *start = None;
        }
        Ok(())
    }
}

impl LlcOption {
    fn parse(argument: &OsString) -> Option<Self> {
        let text = argument.as_bytes().strip_prefix(b"-").filter(|rest| !rest.is_empty())?;
        let text = text.strip_prefix(b"-").unwrap_or(text);
        let (name, value) = match text.iter().position(|&byte| byte == b'=') {
            Some(at) => (&text[..at], Some(&text[at + 1..])),
            None if text.len() > 1 && matches!(text[0], b'O' | b'I') => {
                (&text[..1], Some(&text[1..]))
            }
            None => (text, None),
        };
        let value = value.map(|value| OsString::from_vec(value.to_vec()));
        Some(Self { name: String::from_utf8_lossy(name).into_owned(), value })
    }

    /// Whether `next` is this option's value. Only llc's help knows, so it is read if need be.
    fn takes_next(
        &self,
        next: Option<&OsString>,
        llvm: Llvm,
        help: &OnceCell<String>,
    ) -> Result<bool> {
        if matches!(self.name.as_str(), "o" | "x" | "O" | "I" | "filetype") {
            return Ok(true);
        }
        if next.is_none_or(|next| Self::parse(next).is_some()) {
            return Ok(false);
        }
        let help = match help.get() {
            Some(help) => help,
            None => {
                let printed = llvm::capture(llvm.command("llc")?.arg("--help-list-hidden"))?;
                help.get_or_init(|| printed.stdout)
            }
        };
        Ok(help.contains(&format!(" --{}=<", self.name)))
    }

    fn spelling(&self) -> OsString {
        let mut spelling = OsString::from(format!("-{}", self.name));
        if let Some(value) = &self.value {
            spelling.push("=");
            spelling.push(value);
        }
        spelling
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> LlcArguments {
        let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
        LlcArguments::parse(Llvm::release(19, &["llc"]), &arguments).unwrap()
    }

    #[test]
    fn outputs_are_named_as_llc_names_them() {
        for (line, output) in [
            ("dir/a.b.ll", "dir/a.b.s"),
            ("-filetype obj a.bc", "a.o"),
            ("a.txt", "a.txt.s"),
            ("a.mir --o=b", "b"),
            ("-filetype=null a.ll", "-"),
            ("-O2 -", "-"),
        ] {
            assert_eq!(parse(line).output(), Path::new(output), "{line}");
        }
    }

    #[test]
    fn a_separate_value_is_not_the_input() {
        let parsed = parse("-mcpu znver3 -function-sections a.ll -O3");
        assert_eq!(parsed.input.unwrap(), Path::new("a.ll"));
        assert_eq!(parsed.flags.common, ["-mcpu=znver3", "-function-sections", "-O=3"]);
    }

    #[test]
    fn flags_that_bypass_greedy_are_obstacles() {
        for line in [
            "-O0",
            "-regalloc=basic",
            "-enable-ipra",
            "-stop-before=greedy",
            "-start-after=virtregrewriter",
        ] {
            let flags = parse(line).flags;
            assert!(flags.obstacle.or(flags.text_obstacle).is_some(), "{line}");
        }
        for line in
            ["-O0 -O2", "-enable-ipra=0", "-stop-after=prologepilog", "-start-before=greedy"]
        {
            let flags = parse(line).flags;
            assert_eq!(flags.obstacle.or(flags.text_obstacle), None, "{line}");
        }
    }
}
