//! x86-64 and i686 assembly, in AT&T's syntax.

use super::{Dialect, Function, Role, Syntax};
use crate::frontend::text::syntax::scan::split_list;

pub struct X86 {
    syntax: Syntax,
    word_bytes: u64,
    callee_saved: &'static [&'static str],
}

/// Assembly does not say what it is tuned for. clang's default pads with the longest no-ops.
const LONG_NO_OPS: &str = "-mattr=+fast-15bytenop";

pub const X86_64: X86 = X86 {
    syntax: Syntax { assembler_flags: &["-triple=x86_64-linux-gnu", LONG_NO_OPS], ..Syntax::ELF },
    word_bytes: 8,
    callee_saved: &["%rbx", "%rbp", "%r12", "%r13", "%r14", "%r15"],
};

pub const WINDOWS: X86 = X86 {
    syntax: Syntax {
        assembler_flags: &["-triple=x86_64-w64-windows-gnu", LONG_NO_OPS],
        has_address_map: false,
        ..Syntax::ELF
    },
    callee_saved: &["%rbx", "%rbp", "%rsi", "%rdi", "%r12", "%r13", "%r14", "%r15"],
    ..X86_64
};

pub const I686: X86 = X86 {
    syntax: Syntax {
        assembler_flags: &["-triple=i686-linux-gnu", "-mcpu=i686", LONG_NO_OPS],
        ..Syntax::ELF
    },
    word_bytes: 4,
    callee_saved: &["%ebx", "%ebp", "%esi", "%edi"],
};

impl Dialect for X86 {
    fn syntax(&self) -> &Syntax {
        &self.syntax
    }

    fn role(&self, text: &str, slot: Option<Role>) -> Role {
        let (mnemonic, operands) = split(text);
        let mnemonic = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
        match (slot, &operands[..]) {
            // A late pass widens narrow reloads, after which llc no longer knows them.
            (Some(Role::Folded), _) if matches!(mnemonic, "movzbl" | "movzwl") => Role::Reload,
            (Some(Role::Folded), _) if mnemonic.starts_with("fld") => Role::Reload,
            (Some(Role::Folded), _) if mnemonic.starts_with("fst") => Role::Spill,
            (Some(Role::Folded), [.., to]) if is_memory(to) && updates(mnemonic) => {
                Role::FoldedUpdate
            }
            (Some(role), _) => role,
            (_, [target]) if mnemonic == "jmp" && target.starts_with(".LBB") => Role::Jump,
            (_, &[from, to]) if is_register(to) && is_constant(mnemonic, from, to) => {
                Role::Constant
            }
            (_, &[a, b, _]) if a == b && ignores_equal_inputs(mnemonic) => Role::Constant,
            (_, &[from, to]) if is_register(from) && is_register(to) => match mnemonic {
                // `movl %eax, %eax` only clears the upper half.
                _ if from == to => Role::Work,
                _ if mnemonic.starts_with("xchg") => Role::Swap,
                _ if is_copy(mnemonic) => Role::Move,
                _ => Role::Work,
            },
            (_, [from, _]) if is_load(mnemonic) && is_constant_memory(from) => Role::ConstantLoad,
            _ if operands.iter().any(|operand| is_constant_memory(operand)) => Role::Folded,
            _ => Role::Work,
        }
    }

    fn shape(&self, text: &str) -> String {
        let (mnemonic, operands) = split(text);
        let operands = operands.into_iter().map(|operand| match operand {
            _ if operand.starts_with(".L") => ".L",
            _ if operand.contains("sp)") || operand.contains("sp,") => "stack",
            // What stands before the first register is an offset, a symbol or a constant.
            _ => operand.split('%').next().unwrap_or_default(),
        });
        [mnemonic].into_iter().chain(operands).collect::<Vec<_>>().join(",")
    }

    fn read_frame(&self, function: &mut Function) {
        let mut saved = Vec::new();
        let mut follows_call = false;
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let (mnemonic, operands) = split(&instruction.text);
            let register = self.callee_saved.iter().find(|register| operands == [**register]);
            match (mnemonic, register) {
                // A later push of the same register is of an argument.
                ("pushq" | "pushl", Some(register)) if !saved.contains(&register) => {
                    saved.push(register);
                    instruction.role = Role::Save;
                }
                // i686 finds its own address by calling the next instruction, which pops it.
                ("popl", _) if follows_call => {}
                ("popq" | "popl", Some(_)) => instruction.role = Role::Restore,
                _ => {}
            }
            follows_call = mnemonic == "calll" && instruction.text.ends_with("$pb");
        }
        function.frame_bytes = frame_bytes(function, saved.len() as u64, self.word_bytes);
    }
}

/// What the prologue takes, and what a leaf uses of the red zone below that.
fn frame_bytes(function: &Function, saves: u64, word: u64) -> u64 {
    let texts = || function.instructions().map(|instruction| instruction.text.as_str());
    let adjustment = texts().find_map(|text| match split(text) {
        ("pushq" | "pushl", operands) if matches!(operands[..], ["%rax" | "%eax"]) => Some(word),
        ("subq" | "addq" | "subl" | "addl", operands)
            if matches!(operands[..], [_, "%rsp" | "%esp"]) =>
        {
            Some(operands[0].strip_prefix('$')?.parse::<i64>().ok()?.unsigned_abs())
        }
        // No prologue comes after a call.
        ("callq" | "calll", _) => Some(0),
        _ => None,
    });
    let depth_below = |base: &str| {
        let operands = texts().flat_map(|text| split(text).1);
        let depth = |operand: &str| operand.strip_prefix('-')?.split_once(base)?.0.parse().ok();
        operands.filter_map(depth).max().unwrap_or(0)
    };
    let taken = word * saves + adjustment.unwrap_or(0);
    match texts().any(|text| text == "movq %rsp, %rbp") {
        true => taken.max(word + depth_below("(%rbp")),
        false => taken + depth_below("(%rsp"),
    }
}

/// The mnemonic and the operands.
fn split(text: &str) -> (&str, Vec<&str>) {
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    (mnemonic, split_list(operands).collect())
}

fn is_register(operand: &str) -> bool {
    operand.strip_prefix('%').is_some_and(|name| name.bytes().all(|b| b.is_ascii_alphanumeric()))
}

fn is_memory(operand: &str) -> bool {
    operand.contains("(%")
}

fn is_constant_memory(operand: &str) -> bool {
    operand.starts_with(".LCPI")
        || operand.ends_with("@GOTPCREL(%rip)")
        || operand.contains("@GOT(")
}

/// Whether it reads its last operand as well as writing it.
fn updates(mnemonic: &str) -> bool {
    let operations = [
        "add", "adc", "sub", "sbb", "and", "or", "xor", "not", "neg", "inc", "dec", "sh", "sar",
        "rol", "ror",
    ];
    operations.iter().any(|operation| mnemonic.starts_with(operation))
}

fn is_copy(mnemonic: &str) -> bool {
    matches!(mnemonic, "movb" | "movw" | "movl" | "movq" | "movaps" | "movapd")
        || mnemonic.starts_with("movdqa")
        || mnemonic.starts_with("kmov")
}

fn is_load(mnemonic: &str) -> bool {
    mnemonic.starts_with("mov") || mnemonic.contains("broadcast")
}

fn is_constant(mnemonic: &str, from: &str, to: &str) -> bool {
    match mnemonic {
        "leaq" | "leal" => {
            ["(%rip)", "(%rsp)", "(%esp)"].iter().any(|base| from.ends_with(base))
                || (from.contains("@GOTOFF") && !from.contains(','))
        }
        _ if mnemonic.starts_with("mov") => {
            from.starts_with('$') || matches!(from, "%rsp" | "%esp")
        }
        _ => from == to && ignores_equal_inputs(mnemonic),
    }
}

fn ignores_equal_inputs(mnemonic: &str) -> bool {
    ["xor", "pxor", "pcmpeq"].iter().any(|prefix| mnemonic.starts_with(prefix))
}
