//! The few facts of the embedded IR module that decide reserved registers and what text may lose.
//!
//! Instructions are not parsed: llc does that, and would reject the module if they were wrong.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::Document;
use super::scan::{self, Punctuation, range_in, take_name, take_parenthesised, unquote};
use crate::frontend::text::{Error, Result};

#[derive(Debug, Default)]
pub struct IrModule<'a> {
    pub text: &'a str,
    pub line: u32,
    pub triple: Option<&'a str>,
    pub data_layout: Option<&'a str>,
    functions: Vec<IrFunction<'a>>,
    by_name: FxHashMap<Cow<'a, str>, usize>,
    flags: Vec<(&'a str, &'a str)>,
}

/// A `define`. The default stands for a function in a file without IR.
#[derive(Clone, Debug, Default)]
pub struct IrFunction<'a> {
    pub name: Cow<'a, str>,
    pub line: u32,
    /// The text between the parentheses.
    pub parameters: &'a str,
    /// Whether it names a declared function that returns twice.
    pub calls_setjmp: bool,
    /// The text from the opening brace to the next definition.
    body: &'a str,
    convention: Option<&'a str>,
    /// Everything else in the signature, with attribute groups expanded.
    attributes: Vec<Attribute<'a>>,
}

/// `word`, `word(value)`, `word=value`, `word "value"`, `"string"` or `"string"="value"`.
#[derive(Clone, Copy, Debug)]
struct Attribute<'a> {
    key: &'a str,
    value: &'a str,
}

impl<'a> IrModule<'a> {
    pub(super) fn parse(document: Document<'a>) -> Result<Self> {
        let text = document.text;
        let mut module = Self { text, line: document.line, ..Self::default() };
        let (mut definitions, mut declarations) = (Vec::new(), Vec::new());
        let mut groups = FxHashMap::default();
        let mut flag_list = "";
        for (line, content) in (document.line..).zip(text.lines().map(str::trim_ascii)) {
            if content.starts_with("define ") {
                definitions.push((line, range_in(text, content).start));
            } else if content.starts_with("declare ") {
                declarations.push(content);
            } else if let Some(rest) = content.strip_prefix("attributes ") {
                groups.extend(rest.split_once('=').map(|(id, list)| (id.trim_ascii(), list)));
            } else if content.starts_with("target triple") {
                module.triple = content.split('"').nth(1);
            } else if content.starts_with("target datalayout") {
                module.data_layout = content.split('"').nth(1);
            } else if content.starts_with("!llvm.module.flags") {
                flag_list = content;
            }
        }
        module.flags = tuple(flag_list).filter_map(|node| module_flag(text, node)).collect();
        let mut like_setjmp = Vec::new();
        for (_, signature) in declarations.iter().filter_map(|line| line.split_once('@')) {
            let (name, rest) = take_name(signature);
            let expand = |word| groups.get(word).copied().unwrap_or(word);
            let words = rest.split_ascii_whitespace().map(expand);
            if words.flat_map(str::split_ascii_whitespace).any(|word| word == "returns_twice") {
                like_setjmp.push(format!("@{name}("));
            }
        }
        for (index, &(line, start)) in definitions.iter().enumerate() {
            let end = definitions.get(index + 1).map_or(text.len(), |&(_, next)| next);
            let mut function = IrFunction::parse(&text[start..end], line, &groups)
                .ok_or_else(|| Error::malformed(line, "cannot read this function's signature"))?;
            function.calls_setjmp = like_setjmp.iter().any(|call| function.mentions(call));
            module.by_name.insert(function.name.clone(), index);
            module.functions.push(function);
        }
        Ok(module)
    }

    pub fn functions(&self) -> impl Iterator<Item = &IrFunction<'a>> {
        self.functions.iter()
    }

    pub fn function(&self, name: &str) -> Option<&IrFunction<'a>> {
        self.by_name.get(name).map(|&index| &self.functions[index])
    }

    /// The value of a module flag without its type: `8` for `i32 8`.
    pub fn flag(&self, name: &str) -> Option<&'a str> {
        self.flags.iter().find(|&&(key, _)| key == name).map(|&(_, value)| value)
    }

    /// The line on which `part`, a slice of [`Self::text`], starts.
    pub fn line_of(&self, part: &str) -> u32 {
        self.line + scan::count_newlines(&self.text[..range_in(self.text, part).start])
    }

    /// The module's indentation, and the empty slice after its last line. `None` if it has no line.
    pub fn margin_and_end(&self) -> Option<(&'a str, &'a str)> {
        let mut lines =
            self.text.split_inclusive('\n').filter(|line| !line.trim_ascii().is_empty());
        let first = lines.next()?;
        let margin = &first[..first.len() - first.trim_start_matches(' ').len()];
        // What is indented less is YAML's again, such as a comment.
        let last = lines.take_while(|line| line.starts_with(margin)).last().unwrap_or(first);
        Some((margin, &last[last.len()..]))
    }

    /// Whether llc printed this module, as opposed to a person having written it.
    pub fn is_from_llc(&self) -> bool {
        self.text.trim_ascii_start().starts_with("; ModuleID")
    }
}

impl<'a> IrFunction<'a> {
    fn parse(text: &'a str, line: u32, groups: &FxHashMap<&str, &'a str>) -> Option<Self> {
        let (at, _) = Punctuation::new(text).find(|&(_, byte)| byte == b'@')?;
        let (name, rest) = take_name(&text[at + 1..]);
        let (parameters, rest) = take_parenthesised(rest.trim_ascii_start())?;
        let (brace, _) = Punctuation::new(rest).find(|&(_, byte)| byte == b'{')?;
        let mut all = Vec::new();
        for attribute in attributes(&text[..at]).chain(attributes(&rest[..brace])) {
            match groups.get(attribute.key) {
                Some(group) => all.extend(attributes(group)),
                None => all.push(attribute),
            }
        }
        let body = &rest[brace..];
        let convention = text[..at].split_ascii_whitespace().find(|word| is_convention(word));
        Some(Self {
            name: unquote(name),
            line,
            parameters,
            calls_setjmp: false,
            body,
            convention,
            attributes: all,
        })
    }

    /// The value of `"target-cpu"="x86-64"`, `alignstack(16)` and the like, without quotes.
    /// An attribute without a value gives the empty string.
    pub fn attribute(&self, key: &str) -> Option<&'a str> {
        self.attributes.iter().find(|attribute| attribute.key == key).map(|found| found.value)
    }

    /// Each key with its value.
    pub fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.attributes.iter().map(|attribute| (attribute.key, attribute.value))
    }

    /// Whether the signature has this attribute or keyword: `optsize`, `naked`, `personality`.
    pub fn has(&self, key: &str) -> bool {
        self.attribute(key).is_some()
    }

    /// The convention as IR spells it: `fastcc`, `cc10`, or `ccc` by default.
    pub fn calling_convention(&self) -> &'a str {
        self.convention.unwrap_or("ccc")
    }

    /// The instructions of the body, as written.
    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.body.lines().map(str::trim_ascii).take_while(|&line| line != "}")
    }

    /// Whether the parameters or the body have `syntax` outside any quoted name or string.
    pub fn mentions(&self, syntax: &str) -> bool {
        let is_unquoted_in = |text: &str| text.split('"').step_by(2).any(|t| t.contains(syntax));
        [self.parameters, self.body].into_iter().any(|t| t.contains(syntax) && is_unquoted_in(t))
    }
}

/// Whether a word before a function's name is its convention. Its result may be of type `%struct.cc`.
fn is_convention(word: &str) -> bool {
    let is_numbered = word.strip_prefix("cc").and_then(scan::take_number).is_some();
    let is_keyword = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_keyword && (is_numbered || word.ends_with("cc") || word.ends_with("_pcs"))
}

fn attributes(mut text: &str) -> impl Iterator<Item = Attribute<'_>> {
    std::iter::from_fn(move || {
        // Names of globals (`personality ptr @f`) keep their sigil, so none passes for a keyword.
        text = &text[text.find(|c: char| c.is_ascii_alphanumeric() || "\"#@%$!".contains(c))?..];
        let sigil = usize::from(text.starts_with(['#', '@', '%', '$', '!']));
        let length = (sigil + take_name(&text[sigil..]).0.len()).max(1);
        let (key, rest) = text.split_at(length);
        let (value, rest) = match rest.strip_prefix('=') {
            Some(value) => take_name(value),
            None if matches!(key, "section" | "partition" | "gc") => {
                take_name(rest.trim_ascii_start())
            }
            None => take_parenthesised(rest).unwrap_or(("", rest)),
        };
        text = rest;
        Some(Attribute { key: key.trim_matches('"'), value: value.trim_matches('"') })
    })
}

/// The elements of the `!{...}` in `line`.
fn tuple(line: &str) -> impl Iterator<Item = &str> {
    let inner = line.split_once('{').and_then(|(_, rest)| rest.rsplit_once('}'));
    scan::split_list(inner.map_or("", |(inner, _)| inner))
}

/// The name and value in `!3 = !{i32 1, !"name", i32 8}`, where `node` is `!3`.
fn module_flag<'a>(text: &'a str, node: &str) -> Option<(&'a str, &'a str)> {
    let start = memchr::memmem::find(text.as_bytes(), format!(" {node} = ").as_bytes())?;
    let mut elements = tuple(text[start..].lines().next()?).skip(1);
    let (name, value) = (elements.next()?, elements.next()?.rsplit(' ').next()?);
    Some((name.trim_matches(['!', '"']), value.trim_matches(['!', '"'])))
}
