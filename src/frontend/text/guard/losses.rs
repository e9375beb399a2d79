//! State that LLVM holds in memory and does not print, and the traces that it leaves in the text.
//!
//! The list comes from reading `MachineFunction`, `MachineFrameInfo` and each target's
//! `MachineFunctionInfo` for members that are set before greedy and read after it. Those that only
//! Windows or Darwin sets are covered by the refusal of those targets.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::frontend::target::Architecture;
use crate::frontend::text::syntax::{Block, Function, Instruction, IrFunction, Operand};
use crate::frontend::text::{Error, Result};

pub const USE_PLUGIN: &str = "give this module's IR to `regatta llc`, which then uses the plugin";

fn lost(line: u32, what: &str) -> Result<()> {
    Err(Error::lost_in_text(line, format!("MIR text loses {what}")).with_remedy(USE_PLUGIN))
}

pub fn check(architecture: Architecture, function: &Function) -> Result<()> {
    match architecture {
        Architecture::AArch64 => check_scalable_vectors(function).and(check_aarch64(function))?,
        Architecture::RiscV64 => {
            check_scalable_vectors(function).and(check_type_checks(function))?
        }
        _ => {}
    }
    check_signature(function)?;
    check_saves(architecture, &function.ir)?;
    check_frame(function)?;
    if function.ir.calls_setjmp && !function.header.flag("exposesReturnsTwice") {
        return lost(function.line(), "the fact that it calls `setjmp`, which GlobalISel omits");
    }
    function.blocks.iter().try_for_each(check_block)?;
    check_block_addresses(function)?;
    function.instructions().try_for_each(|instruction| check_instruction(function, instruction))
}

fn check_signature(Function { ir, .. }: &Function) -> Result<()> {
    let features = ir.attribute("target-features").unwrap_or_default();
    let needs_thunk = features.contains("+lvi-cfi")
        || (features.contains("+retpoline") && !features.contains("+retpoline-external-thunk"));
    let what = if needs_thunk {
        // llc makes the thunk after allocation, and crashes on it when it has skipped selection.
        "the thunk for indirect branches"
    } else if ir.has("split-stack") {
        "the size of the arguments, which a split-stack prologue needs"
    } else if ir.has("gc") {
        "the roots and safe points of a garbage collector"
    } else if ir.calling_convention() == "cxx_fast_tlscc" {
        "which registers a `cxx_fast_tlscc` function saves by copying"
    } else if ir.mentions(" swiftasync") || ir.mentions("@llvm.swift.async.context.addr(") {
        "the frame's slot for a Swift async context"
    } else if ir.mentions("@llvm.call.preallocated.setup(") {
        "the frame layout of preallocated arguments"
    } else if ir.mentions(" = freeze ") && freezes_nothing(ir) {
        "the fact that an undefined value is frozen"
    } else {
        return Ok(());
    };
    lost(ir.line, what)
}

/// LLVM gets these saves wrong after allocation, and only the plugin is there to repair them.
fn check_saves(architecture: Architecture, ir: &IrFunction) -> Result<()> {
    let takes_vectors = || ["float", "double", "<"].iter().any(|ty| ir.parameters.contains(ty));
    let is_at_risk = match architecture {
        Architecture::AArch64 => true,
        Architecture::X86_64 => takes_vectors(),
        _ => false,
    };
    if !is_at_risk || ir.calling_convention() != "preserve_allcc" {
        return Ok(());
    }
    let cause = "LLVM may save the registers of a `preserve_all` function wrongly";
    Err(Error::lost_in_text(ir.line, cause).with_remedy(USE_PLUGIN))
}

/// At `-Oz`, RISC-V keeps a value of its own across a call that is bundled with its KCFI check. Only the
/// plugin is there to show it what the call destroys.
fn check_type_checks(function: &Function) -> Result<()> {
    if !function.ir.has("minsize") {
        return Ok(());
    }
    let checked = function.instructions().find(|call| call.attribute("cfi-type").is_some());
    let Some(call) = checked else { return Ok(()) };
    let cause = "LLVM may overlook what a call with a KCFI check destroys";
    Err(Error::lost_in_text(call.line, cause).with_remedy(USE_PLUGIN))
}

/// Whether the function freezes a value that no path defines. Only the plugin sees it in time.
fn freezes_nothing(ir: &IrFunction) -> bool {
    let definitions = ir.lines().filter_map(|line| line.split_once(" = "));
    let passed_on = definitions.filter_map(|(name, instruction)| {
        let (opcode, rest) = instruction.split_once(' ')?;
        let rest = rest.split(", !").next()?;
        let inputs: Vec<&str> = match opcode {
            "phi" => rest.split("[ ").skip(1).filter_map(|pair| pair.split(',').next()).collect(),
            "freeze" | "bitcast" | "trunc" => vec![rest.split(" to ").next()?.rsplit(' ').next()?],
            _ => return None,
        };
        Some((name, (opcode, inputs)))
    });
    let passed_on: FxHashMap<_, _> = passed_on.collect();
    let mut users: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    let mut pending = Vec::new();
    for (&name, (_, inputs)) in &passed_on {
        for &input in inputs.iter().filter(|&&input| input != "undef" && input != "poison") {
            match passed_on.contains_key(input) {
                true => users.entry(input).or_default().push(name),
                false => pending.push(name),
            }
        }
    }
    let mut defined = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if defined.insert(name) {
            pending.extend(users.get(name).into_iter().flatten());
        }
    }
    passed_on.iter().any(|(name, (opcode, _))| *opcode == "freeze" && !defined.contains(name))
}

/// SVE and RISC-V vectors change a function's convention and frame in ways that are not printed.
fn check_scalable_vectors(function: &Function) -> Result<()> {
    let is_scalable =
        |class: &str| ["zpr", "ppr", "pnr", "vr", "vm"].iter().any(|p| class.starts_with(p));
    let register = function.registers.iter().find(|r| r.is_used && is_scalable(r.class));
    let ir = &function.ir;
    let is_in_ir = ir.mentions("<vscale x ")
        || ["aarch64_sve_vector_pcs", "riscv_vector_cc"].contains(&ir.calling_convention());
    match register.map(|register| register.line).or(is_in_ir.then_some(ir.line)) {
        Some(line) => lost(line, "the convention and frame of a function with scalable vectors"),
        None => Ok(()),
    }
}

fn check_aarch64(function: &Function) -> Result<()> {
    /// Under half of the length at which a table might need four-byte entries.
    const MAX_INSTRUCTIONS_WITH_TABLE: usize = 30_000;
    const MATRIX_ATTRIBUTES: [&str; 8] = [
        "aarch64_pstate_sm_enabled",
        "aarch64_pstate_sm_compatible",
        "aarch64_pstate_sm_body",
        "aarch64_new_za",
        "aarch64_in_za",
        "aarch64_out_za",
        "aarch64_inout_za",
        "aarch64_preserves_za",
    ];
    let ir = &function.ir;
    let code = || function.instructions().filter(|instruction| !instruction.is_debug());
    // llc knows the size of a table's entries again only if it goes on to shrink them.
    let keeps_wide_entries = || {
        ir.attribute("target-features").is_some_and(|f| f.contains("+force-32bit-jump-tables"))
            || ir.attribute("target-cpu").is_some_and(|cpu| cpu.starts_with("exynos"))
            || code().any(|instruction| instruction.opcode.starts_with("INLINEASM"))
            || code().count() > MAX_INSTRUCTIONS_WITH_TABLE
    };
    let what = if !function.jump_tables.is_empty() && keeps_wide_entries() {
        "the entry size of jump tables, in a function that has inline asm or is very long"
    } else if MATRIX_ATTRIBUTES.iter().any(|name| ir.has(name))
        || code().any(|instruction| {
            instruction.opcode.starts_with("MSRpstate") && instruction.opcode != "MSRpstateImm4"
        })
    {
        "the streaming mode and matrix state of SME"
    } else if ir.has("sanitize_memtag") {
        "the base pointer of a tagged stack"
    } else if ["tailcc", "swifttailcc"].contains(&ir.calling_convention()) {
        "how many bytes of arguments the function pops"
    } else {
        return Ok(());
    };
    lost(ir.line, what)
}

fn check_frame(function: &Function) -> Result<()> {
    let Some(frame) = function.header.get("frameInfo") else { return Ok(()) };
    let line_of = |key| frame.get(key).map_or(frame.line, |node| node.line);
    if frame.string("stackProtector").is_some() {
        let cause = "MIR text loses the stack protector's layout, which keeps arrays by the guard";
        return Err(Error::lost_in_text(line_of("stackProtector"), cause)
            .with_remedy(format!("build with -fno-stack-protector, or {USE_PLUGIN}")));
    }
    if frame.string("functionContext").is_some() {
        return lost(line_of("functionContext"), "the exception tables");
    }
    Ok(())
}

fn check_block(block: &Block) -> Result<()> {
    let has = |key| block.attribute(key).is_some();
    if has("landing-pad") || has("ehfunclet-entry") {
        lost(block.line, "the exception tables")
    } else if has("bb_id") || has("bbsections") {
        lost(block.line, "the kind of basic block sections")
    } else {
        Ok(())
    }
}

/// LLVM 19's parser compares a block's name with another's number, by way of memory that it has not
/// initialised, and may take the two for one.
fn check_block_addresses(function: &Function) -> Result<()> {
    let mut taken = function.blocks.iter().filter_map(|block| {
        let name = block.attribute("ir-block-address-taken")?.strip_prefix("%ir-block.")?;
        Some((block.line, name.starts_with(|first: char| first.is_ascii_digit())))
    });
    let Some((_, first_is_numbered)) = taken.next() else { return Ok(()) };
    match taken.find(|&(_, is_numbered)| is_numbered != first_is_numbered) {
        Some((line, _)) => lost(
            line,
            "which block is which, where named and unnamed ones have their addresses taken",
        ),
        None => Ok(()),
    }
}

fn check_instruction(function: &Function, instruction: &Instruction) -> Result<()> {
    let immediate = |index: usize| instruction.operands.get(index).and_then(Operand::immediate);
    let grows_arguments = |index| immediate(index).is_some_and(|change| change < 0);
    let what = match instruction.opcode {
        // The third operand counts the bytes that the call sequence pushes by itself.
        "ADJCALLSTACKDOWN32" | "ADJCALLSTACKDOWN64"
            if immediate(2).is_some_and(|pushed| pushed != 0) =>
        {
            let cause = "MIR text loses the frame layout of a call with pushed arguments";
            return Err(Error::lost_in_text(instruction.line, cause)
                .with_remedy("give llc -no-x86-call-frame-opt when making the MIR"));
        }
        "EH_LABEL" => "the exception tables",
        "INLINEASM_BR" => "the labels of `asm goto`",
        "EH_SjLj_Setup" if may_need_base_pointer(function) => {
            "the slot from which `__builtin_setjmp` restores the base pointer"
        }
        "TCRETURNdi" | "TCRETURNri" | "TCRETURNdi64" | "TCRETURNri64" if grows_arguments(1) => {
            MOVED_RETURN_ADDRESS
        }
        "TCRETURNmi" | "TCRETURNmi64" if grows_arguments(5) => MOVED_RETURN_ADDRESS,
        opcode if opcode.starts_with("TCRETURN") && passes_in_preserved(function, instruction) => {
            let cause = "an epilogue may destroy the arguments of this tail call";
            return Err(Error::lost_in_text(instruction.line, cause).with_remedy(USE_PLUGIN));
        }
        "PLEA32r" | "PLEA64r" => {
            "the pointer to the arguments of a function whose inline asm clobbers the base pointer"
        }
        "RDFLAGS64" | "WRFLAGS64" if !function.frame_flag("adjustsStack") => {
            "the fact that accessing the flags pushes into the red zone"
        }
        "STACKMAP" | "PATCHPOINT" | "STATEPOINT" => "the slots and records of stack maps",
        _ if instruction.trailing.contains("<mcsymbol >") => "an instruction's unnamed label",
        // LLVM 19 prints these two and cannot read them.
        _ if instruction.flags.contains("nomerge") => "the `nomerge` flag",
        _ if instruction.trailing.contains("mmra ") => "memory model relaxation annotations",
        _ => return Ok(()),
    };
    lost(instruction.line, what)
}

/// On x86-64 these conventions preserve the registers that arguments are passed in.
fn passes_in_preserved(function: &Function, tail_call: &Instruction) -> bool {
    let is_argument = |operand: &Operand| {
        ["$rdi", "$edi", "$xmm0", "$ymm0"].iter().any(|first| operand.text.ends_with(first))
    };
    ["preserve_mostcc", "preserve_allcc"].contains(&function.ir.calling_convention())
        && tail_call.operands.iter().any(is_argument)
}

const MOVED_RETURN_ADDRESS: &str =
    "how far a tail call with more stack arguments than its caller moves the return address";

/// A base pointer also takes a realigned stack, but any wide spill slot can bring that about.
fn may_need_base_pointer(function: &Function) -> bool {
    function.frame_flag("hasOpaqueSPAdjustment")
        || function.stack.iter().any(|object| object.kind == "variable-sized")
}
