//! Splits a MIR file into its IR module and its functions, without parsing the functions.

use memchr::memmem;
use rustc_hash::FxHashSet;

use super::scan::{count_newlines, excerpt, range_in};
use super::{Function, IrModule, yaml};
use crate::frontend::text::{Error, Result};

#[derive(Debug)]
pub struct Module<'a> {
    pub text: &'a str,
    /// Empty if the file has none.
    pub ir: IrModule<'a>,
    /// One per function, in file order.
    pub documents: Vec<Document<'a>>,
}

/// The lines between a `---` and the next `...` or `---`.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    pub text: &'a str,
    pub line: u32,
}

impl<'a> Module<'a> {
    pub fn split(text: &'a str) -> Result<Self> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::malformed(1, "MIR files of 4 GiB or more are not supported"));
        }
        let mut module = Self { text, ir: IrModule::default(), documents: Vec::new() };
        let content = text.strip_prefix('\u{feff}').unwrap_or(text);
        if !content.contains('\n') && content.contains('\r') {
            return Err(Error::malformed(1, "lines must end in LF or CRLF, not CR"));
        }
        let (mut start, mut line, mut opener) = (0, 1, "");
        for marker in markers(content) {
            let range = range_in(content, marker);
            let document = Document { text: &content[start..range.start], line };
            module.add(opener, document)?;
            line += count_newlines(document.text) + 1;
            (start, opener) = (range.end, marker);
        }
        let last = Document { text: &content[start..], line };
        if opener.starts_with("---") && module.is_from_llc(last) {
            let line = line + count_newlines(last.text.trim_ascii_end());
            return Err(Error::malformed(
                line,
                "the file is truncated: the final `...` is missing",
            ));
        }
        module.add(opener, last)?;
        if module.documents.is_empty() && module.ir.text.is_empty() {
            return Err(Error::malformed(1, "the file holds no MIR"));
        }
        module.check_functions_match_ir()?;
        Ok(module)
    }

    /// Parses one of [`Self::documents`].
    pub fn parse(&self, document: Document<'a>) -> Result<Function<'a>> {
        Function::parse(document, &self.ir)
    }

    fn add(&mut self, opener: &str, document: Document<'a>) -> Result<()> {
        let after_marker = opener.get(3..).unwrap_or_default().trim_ascii();
        let is_first = self.documents.is_empty() && self.ir.text.is_empty();
        if after_marker.starts_with('|') && is_first {
            self.ir = IrModule::parse(document)?;
        } else if !is_blank(after_marker) {
            let cause = format!("unexpected `{}` after a document marker", excerpt(after_marker));
            return Err(Error::malformed(document.line - 1, cause).at(after_marker));
        } else if !document.text.lines().all(is_blank) {
            self.documents.push(document);
        }
        Ok(())
    }

    /// People may leave out the last `...`; llc never does. `last` may be the IR module itself.
    fn is_from_llc(&self, last: Document) -> bool {
        self.ir.is_from_llc() || last.text.trim_ascii_start().starts_with("; ModuleID")
    }

    /// llc would emit nothing for a function whose document is gone, and say nothing either.
    fn check_functions_match_ir(&self) -> Result<()> {
        let mut names = FxHashSet::default();
        for document in &self.documents {
            let name = document.name()?;
            let fault = if name.is_empty() {
                return Err(Error::lost_in_text(
                    document.line,
                    "MIR cannot name an unnamed function",
                )
                .with_remedy("name it, for example with `opt -passes=name-anon-globals`"));
            } else if !self.ir.text.is_empty() && self.ir.function(&name).is_none() {
                "is not defined in the IR module"
            } else if !names.insert(name.clone()) {
                "is given twice"
            } else {
                continue;
            };
            return Err(Error::malformed(document.line, format!("function `{name}` {fault}")));
        }
        let mut emitted = self.ir.functions().filter(|f| !f.has("available_externally"));
        match emitted.find(|function| !names.contains(function.name.as_ref())) {
            Some(function) if self.ir.is_from_llc() => Err(Error::malformed(
                function.line,
                format!("function `{}` has no machine code; is the file truncated?", function.name),
            )),
            _ => Ok(()),
        }
    }
}

impl Document<'_> {
    /// The function's name, read without parsing the rest.
    pub fn name(&self) -> Result<String> {
        let mut lines = (self.line..).zip(self.text.lines());
        let header = match lines.find(|(_, text)| text.starts_with("name:")) {
            Some((line, text)) => Some(yaml::parse(text, line)?),
            // The whole document may be indented.
            None => yaml::parse(self.text, self.line).ok(),
        };
        let Some(name) = header.as_ref().and_then(|header| header.get("name")) else {
            let found = excerpt(self.text.trim_ascii_start());
            let cause = format!("expected a MIR function with a `name:`, found `{found}`");
            return Err(Error::malformed(self.line, cause));
        };
        Ok(name.scalar()?.to_string())
    }
}

/// The `---` and `...` lines, in order and with their line ends.
fn markers(text: &str) -> impl Iterator<Item = &str> {
    let after = |needle| memmem::find_iter(text.as_bytes(), needle).map(|at| at + 1);
    let mut starts: Vec<usize> =
        [0].into_iter().chain(after("\n---")).chain(after("\n...")).collect();
    starts.sort_unstable();
    starts.into_iter().filter_map(|start| text[start..].split_inclusive('\n').next()).filter(
        |line| {
            (line.starts_with("---") || line.starts_with("..."))
                && line.as_bytes().get(3).is_none_or(u8::is_ascii_whitespace)
        },
    )
}

fn is_blank(line: &str) -> bool {
    line.trim_ascii_start().bytes().next().is_none_or(|byte| byte == b'#')
}
