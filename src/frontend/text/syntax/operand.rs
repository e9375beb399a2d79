//! One operand of a machine instruction: registers in full, other kinds just enough to tell apart.

use super::registers::RegisterTable;
use super::scan::{self, take_identifier, take_name, take_number, take_parenthesised, take_while};
use crate::frontend::text::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// As written, with flags, target flags, offset and any `/* comment */`.
    pub text: &'a str,
    pub kind: OperandKind<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind<'a> {
    Register(RegisterOperand<'a>),
    Immediate(i64),
    Block(u32),
    StackObject(u32),
    FixedStackObject(u32),
    Constant(u32),
    JumpTable(u32),
    /// `%subreg.sub_32bit`, without the prefix.
    SubRegisterIndex(&'a str),
    /// The registers that a call preserves, by name: `csr_64`.
    RegisterMask(&'a str),
    /// The same as a list: what stands inside `CustomRegMask(...)`. See [`scan::split_list`].
    CustomRegisterMask(&'a str),
    /// A symbol, block address, metadata, CFI directive or typed constant.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterOperand<'a> {
    pub register: Register<'a>,
    pub sub_register: Option<&'a str>,
    /// The index of the operand that this one is tied to. MIR prints only unusual ties.
    pub tied_def: Option<u32>,
    pub flags: RegisterFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register<'a> {
    /// `$noreg` or `_`.
    None,
    /// Without the `$`.
    Physical(&'a str),
    /// An index into [`super::Function::registers`], which has the name and the class.
    Virtual(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterFlags {
    pub implicit: bool,
    /// Set by `def`, by `implicit-def`, and by standing before the `=`.
    pub def: bool,
    pub dead: bool,
    pub killed: bool,
    pub undef: bool,
    pub early_clobber: bool,
    pub renamable: bool,
    pub internal: bool,
    pub debug_use: bool,
}

impl<'a> Operand<'a> {
    pub(super) fn parse(text: &'a str, line: u32, table: &mut RegisterTable<'a>) -> Result<Self> {
        let invalid = || match text {
            "" => Error::malformed(line, "an operand is missing").at(text),
            _ => Error::malformed(line, format!("`{}` is not an operand", scan::excerpt(text)))
                .at(text),
        };
        let (flags, rest) = take_flags(without_comment(text));
        let kind = match WrittenRegister::parse(rest) {
            Some(written) => OperandKind::Register(written.resolve(flags, line, table)?),
            None if flags == RegisterFlags::default() => other_kind(rest).ok_or_else(invalid)?,
            None => return Err(invalid()),
        };
        Ok(Self { text, kind })
    }

    pub fn register(&self) -> Option<&RegisterOperand<'a>> {
        match &self.kind {
            OperandKind::Register(register) => Some(register),
            _ => None,
        }
    }

    pub fn immediate(&self) -> Option<i64> {
        match self.kind {
            OperandKind::Immediate(value) => Some(value),
            _ => None,
        }
    }
}

/// `%name.sub_register:class(tied-def 0)` in pieces.
struct WrittenRegister<'a> {
    is_virtual: bool,
    name: &'a str,
    sub_register: Option<&'a str>,
    class: Option<&'a str>,
    tied_def: Option<u32>,
}

impl<'a> WrittenRegister<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = if text == "_" { "$noreg" } else { text };
        let is_virtual = text.starts_with('%');
        let (name, rest) = take_word(text.strip_prefix(['%', '$'])?)?;
        let is_object = matches!(
            name,
            "bb" | "stack" | "fixed-stack" | "const" | "jump-table" | "subreg" | "ir" | "ir-block"
        );
        if is_virtual && is_object && rest.starts_with('.') {
            return None;
        }
        let (sub_register, rest) = take_suffix(rest, '.')?;
        let (class, mut rest) = take_suffix(rest, ':')?;
        let mut tied_def = None;
        while !rest.is_empty() {
            // What is not a tie is the type of a generic register.
            let (inside, after) = take_parenthesised(rest.trim_ascii_start())?;
            if let Some(index) = inside.strip_prefix("tied-def") {
                tied_def = Some(index.trim_ascii().parse().ok()?);
            }
            rest = after;
        }
        Some(Self { is_virtual, name, sub_register, class, tied_def })
    }

    fn resolve(
        self,
        flags: RegisterFlags,
        line: u32,
        table: &mut RegisterTable<'a>,
    ) -> Result<RegisterOperand<'a>> {
        let register = match self.name {
            name if self.is_virtual => Register::Virtual(table.mention(name, self.class, line)?),
            name if self.sub_register.or(self.class).is_some() => {
                let cause = format!("the physical register `${name}` takes no class or index");
                return Err(Error::malformed(line, cause).at(name));
            }
            "noreg" => Register::None,
            name => Register::Physical(name),
        };
        let Self { sub_register, tied_def, .. } = self;
        Ok(RegisterOperand { register, sub_register, tied_def, flags })
    }
}

fn take_word(text: &str) -> Option<(&str, &str)> {
    let (word, rest) = take_while(text, |b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-'));
    (!word.is_empty()).then_some((word, rest))
}

/// Splits off `separator` and a word if the separator is there; fails if the word is not.
fn take_suffix(text: &str, separator: char) -> Option<(Option<&str>, &str)> {
    match text.strip_prefix(separator) {
        Some(rest) => take_word(rest).map(|(word, rest)| (Some(word), rest)),
        None => Some((None, text)),
    }
}

fn take_flags(mut text: &str) -> (RegisterFlags, &str) {
    let mut flags = RegisterFlags::default();
    while let Some((word, rest)) = take_word(text) {
        match word {
            "implicit" => flags.implicit = true,
            "implicit-def" => (flags.implicit, flags.def) = (true, true),
            "def" => flags.def = true,
            "dead" => flags.dead = true,
            "killed" => flags.killed = true,
            "undef" => flags.undef = true,
            "early-clobber" => flags.early_clobber = true,
            "renamable" => flags.renamable = true,
            "internal" => flags.internal = true,
            "debug-use" => flags.debug_use = true,
            _ => break,
        }
        text = rest.trim_ascii_start();
    }
    (flags, text)
}

fn without_comment(text: &str) -> &str {
    let comment = text.strip_suffix("*/").and_then(|rest| rest.rfind("/*"));
    comment.map_or(text, |start| text[..start].trim_ascii_end())
}

fn other_kind(text: &str) -> Option<OperandKind<'_>> {
    let text = match text.strip_prefix("target-flags") {
        Some(rest) => take_parenthesised(rest)?.1.trim_ascii_start(),
        None => text,
    };
    match text.as_bytes().first()? {
        b'-' | b'0'..=b'9' => {
            let unsigned = || text.parse::<u64>().map(u64::cast_signed);
            text.parse().or_else(|_| unsigned()).ok().map(OperandKind::Immediate)
        }
        b'%' => numbered_object(&text[1..]),
        b'@' | b'&' => {
            let (name, rest) = take_name(&text[1..]);
            (!name.is_empty() && is_offset(rest)).then_some(OperandKind::Other)
        }
        b'!' => {
            let (name, rest) = take_identifier(&text[1..]);
            let rest = take_parenthesised(rest).map_or(rest, |(_, rest)| rest);
            (!name.is_empty() && rest.is_empty()).then_some(OperandKind::Other)
        }
        b'<' => is_offset(text.rsplit_once('>')?.1).then_some(OperandKind::Other),
        _ => keyword_operand(text),
    }
}

/// `bb.3.name`, `stack.0.name`, `const.1 + 8` and the like.
fn numbered_object(text: &str) -> Option<OperandKind<'_>> {
    let (table, rest) = text.split_once('.')?;
    if table == "subreg" {
        return Some(OperandKind::SubRegisterIndex(rest));
    }
    let (id, rest) = take_number(rest)?;
    let kind = match table {
        "bb" => OperandKind::Block(id),
        "stack" => OperandKind::StackObject(id),
        "fixed-stack" => OperandKind::FixedStackObject(id),
        "const" => OperandKind::Constant(id),
        "jump-table" => OperandKind::JumpTable(id),
        _ => return None,
    };
    // llc prints the IR name after the number as it is, whatever characters it holds.
    let is_named = rest.starts_with('.') && !rest.contains(['%', '$']);
    (is_named || is_offset(take_identifier(rest).1)).then_some(kind)
}

fn keyword_operand(text: &str) -> Option<OperandKind<'_>> {
    let (word, rest) = take_word(text)?;
    let is_integer_type = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    match word {
        "CustomRegMask" => take_parenthesised(rest)
            .filter(|(_, rest)| rest.is_empty())
            .map(|(list, _)| OperandKind::CustomRegisterMask(list)),
        "blockaddress" | "intrinsic" | "target-index" | "liveout" | "floatpred" | "intpred"
        | "shufflemask" | "dbg-instr-ref" => {
            is_offset(take_parenthesised(rest)?.1).then_some(OperandKind::Other)
        }
        _ if rest.is_empty() => Some(OperandKind::RegisterMask(word)),
        "half" | "bfloat" | "float" | "double" | "x86_fp80" | "fp128" | "ppc_fp128" => {
            Some(OperandKind::Other)
        }
        _ => is_integer_type.then_some(OperandKind::Other),
    }
}

/// Whether `text` is empty, `+ 8` or `- 8`.
fn is_offset(text: &str) -> bool {
    let amount = text.trim_ascii_start().strip_prefix(['+', '-']);
    text.is_empty() || amount.is_some_and(|amount| amount.trim_ascii().parse::<u64>().is_ok())
}
