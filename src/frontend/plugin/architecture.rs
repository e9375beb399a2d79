//! The little about an architecture that LLVM's interfaces do not tell. Adding an entry here is
//! what lets the plugin allocate for it. Names are LLVM's, with classes and registers in lower case.

use crate::frontend::frame_code::{self, FrameCode, FrameFacts};
use crate::frontend::target::{Architecture as Known, PluginOnly, x86};

pub struct Architecture {
    pub has_triple: fn(&str) -> bool,
    /// The register that recomputation may destroy, so that its life must be tracked.
    pub flags: Option<&'static str>,
    /// The register that a jump destroys. Nothing goes in it, since any split edge may need a jump.
    pub jump_scratch: Option<&'static str>,
    /// The widest classes, where LLVM names none. A class is widened to the first of these that has
    /// its size and all its free registers.
    pub homes: &'static [&'static str],
    /// A class, and a wider one that can hold its values although LLVM does not say so.
    pub widenings: &'static [(&'static str, &'static str)],
    /// A class, and the opcode that exchanges two of its registers.
    pub swaps: &'static [(&'static str, &'static str)],
    /// Whether naming this register, class or sub-register index limits the instruction's other
    /// operands in a way that only their declared classes record.
    pub restricts_others: fn(&str) -> bool,
    /// The start of the names of classes that only greedy can allocate, and the reason to give.
    pub greedy_only: &'static [(&'static str, &'static str)],
    /// A feature that selects another instruction set, and the reason to give for refusing it.
    pub foreign_features: &'static [(&'static str, &'static str)],
    pub frame_code: fn(&FrameFacts) -> FrameCode,
    /// Whether an epilogue may be put before any terminator, whatever that reads.
    pub restores_before_branches: bool,
    /// The start of the opcodes that branch to an address which an earlier instruction has set.
    pub hardware_loop_end: Option<&'static str>,
}

#[rustfmt::skip]
const X86_64: Architecture = Architecture {
    has_triple: |triple| Known::of_triple(triple) == Some(Known::X86_64),
    flags: Some(x86::FLAGS),
    widenings: &[
        ("gr8_norex", "gr8"), ("gr8_norex2", "gr8"), ("gr16_norex2", "gr16"),
        ("gr32_norex2", "gr32"), ("gr64_norex2", "gr64"),
        ("fr16", "fr32"), ("fr16x", "fr32x"), ("vr512_0_15", "vr512"),
        ("vk1", "vk16"), ("vk2", "vk16"), ("vk4", "vk16"), ("vk8", "vk16"),
        ("vk1wm", "vk16"), ("vk2wm", "vk16"), ("vk4wm", "vk16"), ("vk8wm", "vk16"),
        ("vk16wm", "vk16"), ("vk32wm", "vk32"), ("vk64wm", "vk64"),
    ],
    swaps: &[("gr64", "XCHG64rr"), ("gr32", "XCHG32rr"), ("gr16", "XCHG16rr"), ("gr8", "XCHG8rr")],
    restricts_others: x86::is_high_byte,
    greedy_only: &[("tile", "AMX tile registers are not supported")],
    frame_code: frame_code::x86_64,
    ..PLAIN
};

const I686: Architecture = Architecture {
    has_triple: |triple| Known::of_triple(triple) == Some(Known::I686),
    restricts_others: |_| false,
    frame_code: frame_code::i686,
    ..X86_64
};

const PLAIN: Architecture = Architecture {
    has_triple: |_| false,
    flags: None,
    jump_scratch: None,
    homes: &[],
    widenings: &[],
    swaps: &[],
    restricts_others: |_| false,
    greedy_only: &[],
    foreign_features: &[],
    frame_code: |_| FrameCode::default(),
    restores_before_branches: false,
    hardware_loop_end: None,
};

const SVE: &str = "SVE registers are not supported";

#[rustfmt::skip]
const AARCH64: Architecture = Architecture {
    has_triple: |triple| Known::of_triple(triple) == Some(Known::AArch64),
    flags: Some("nzcv"),
    homes: &[
        "gpr64common", "gpr32common", "fpr16", "fpr32", "fpr64", "fpr128",
        "dd", "ddd", "dddd", "qq", "qqq", "qqqq", "xseqpairsclass", "wseqpairsclass",
    ],
    greedy_only: &[("zpr", SVE), ("ppr", SVE), ("pnr", SVE), ("mpr", "SME tiles are not supported")],
    frame_code: frame_code::aarch64,
    ..PLAIN
};

const RISCV64: Architecture = Architecture {
    has_triple: |triple| Known::of_triple(triple) == Some(Known::RiscV64),
    homes: &["gpr", "fpr32", "fpr64"],
    frame_code: frame_code::riscv,
    ..PLAIN
};

const ARMV7: Architecture = Architecture {
    has_triple: |triple| PluginOnly::of_triple(triple) == Some(PluginOnly::ArmV7),
    flags: Some("cpsr"),
    homes: &["gpr", "spr", "dpr", "qpr"],
    frame_code: frame_code::arm,
    ..PLAIN
};

const MIPS32: Architecture = Architecture {
    has_triple: |triple| PluginOnly::of_triple(triple) == Some(PluginOnly::Mips32),
    jump_scratch: Some("at"),
    homes: &["gpr32"],
    foreign_features: &[("mips16", "MIPS16 is not supported")],
    ..PLAIN
};

const HEXAGON: Architecture = Architecture {
    has_triple: |triple| PluginOnly::of_triple(triple) == Some(PluginOnly::Hexagon),
    homes: &["intregs", "doubleregs"],
    greedy_only: &[("hvx", "HVX registers are not supported")],
    frame_code: frame_code::hexagon,
    restores_before_branches: true,
    hardware_loop_end: Some("ENDLOOP"),
    ..PLAIN
};

impl Architecture {
    pub fn of(triple: &str) -> Option<&'static Self> {
        [&X86_64, &I686, &AARCH64, &RISCV64, &ARMV7, &MIPS32, &HEXAGON]
            .into_iter()
            .find(|architecture| (architecture.has_triple)(triple))
    }

    pub fn widening(&self, class: &str) -> Option<&'static str> {
        self.widenings.iter().find(|entry| entry.0 == class).map(|entry| entry.1)
    }

    pub fn swap(&self, class: &str) -> Option<&'static str> {
        self.swaps.iter().find(|entry| entry.0 == class).map(|entry| entry.1)
    }

    pub fn reason_for_greedy(&self, class: &str) -> Option<&'static str> {
        self.greedy_only.iter().find(|entry| class.starts_with(entry.0)).map(|entry| entry.1)
    }
}
