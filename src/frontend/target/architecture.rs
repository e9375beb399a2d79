//! The architectures that Regatta knows. Each has its [`Traits`] in a file of its own.

use super::conventions::Conventions;
use super::encodings::Encodings;
use super::frame_code::{FrameCode, FrameFacts};
use super::values::Values;
use super::vliw::Vliw;
use super::{Features, aarch64, arm, hexagon, mips, riscv, x86};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Architecture {
    #[default]
    X86_64,
    I686,
    AArch64,
    RiscV64,
    RiscV32,
    /// In any of its three instruction sets.
    Arm,
    Mips32,
    Hexagon,
}

/// The little about an architecture that LLVM's interfaces do not tell. Names are LLVM's, with
/// classes and registers in lower case.
pub struct Traits {
    /// Whether the first part of a triple names it.
    pub is_named: fn(&str) -> bool,
    /// The traits that take the place of these, if the features select another instruction set.
    pub variant: fn(&Features) -> Option<&'static Traits>,
    /// The register that rematerialisation may destroy, so that its life must be tracked.
    pub flags: Option<&'static str>,
    /// The register that a jump destroys. Nothing goes in it, since any split edge may need a jump.
    pub jump_scratch: Option<&'static str>,
    /// Whether a register only stands for upper bits that every write to the lower ones replaces.
    /// Its unit tells nothing, and there would be too many.
    pub is_filler: fn(&str) -> bool,
    /// The widest classes, where LLVM names none. A class is widened to the first of these that has
    /// its size and all its free registers.
    pub widest_classes: &'static [&'static str],
    /// A class, and a wider one that can hold its values although LLVM does not say so.
    pub widenings: &'static [(&'static str, &'static str)],
    /// A class, and the opcode that exchanges two of its registers.
    pub swaps: &'static [(&'static str, &'static str)],
    /// Whether naming this register, class or sub-register index limits the instruction's other
    /// operands in a way that only their declared classes record.
    pub restricts_others: fn(&str) -> bool,
    /// The start of the names of classes that only greedy can allocate, and the reason to give.
    pub greedy_only: &'static [(&'static str, &'static str)],
    /// The start of the names of classes whose width is a multiple that the processor decides.
    pub scalable_classes: &'static [&'static str],
    /// Whether an opcode may change that multiple.
    pub rescales: fn(&str) -> bool,
    /// A feature that selects another instruction set, and the reason to give for refusing it.
    pub foreign_features: &'static [(&'static str, &'static str)],
    pub frame_code: fn(&FrameFacts) -> FrameCode,
    /// Whether an epilogue may be put before any terminator, whatever that reads.
    pub restores_before_branches: bool,
    /// Whether the prologue saves a whole pair, with one store, for the sake of either half.
    pub saves_pairs: bool,
    /// The start of the opcodes that branch to an address which an earlier instruction has set.
    pub hardware_loop_end: Option<&'static str>,
    /// Whether an opcode takes no longer than a move or two, and cannot trap.
    pub is_cheap: fn(&str) -> bool,
    /// Whether an opcode is integer arithmetic that cannot trap.
    pub is_arithmetic: fn(&str) -> bool,
    /// Whether an opcode multiplies a fixed register by its last operand.
    pub multiplies_fixed: fn(&str) -> bool,
    /// Whether an opcode with one input writes only the lowest lane of its result.
    pub merges: fn(&str) -> bool,
    pub vectors: Option<Vectors>,
    /// Whether a value may be computed in its place in a tuple.
    pub embeds_in_tuples: bool,
    /// A class, and one of other registers that a copy can keep its values in.
    pub refuges: &'static [(&'static str, &'static str)],
    /// Whether a later pass deletes an opcode on the assumption that only the next few instructions
    /// read its result. It is never repeated, and goes just before them.
    pub stays_with_readers: fn(&str) -> bool,
    pub encodings: Encodings,
    /// The registers that must be dead for the machine outliner to take some code.
    pub outliner_links: &'static [&'static str],
    pub zero_extension: Option<ZeroExtension>,
    pub values: Values,
    pub vliw: Option<Vliw>,
    /// `None` if only the plugin takes it.
    pub text: Option<Conventions>,
}

/// Registers that hold either a vector or, in their first bytes, a scalar.
pub struct Vectors {
    pub classes: &'static [&'static str],
    /// Whether each byte of an opcode's result comes from the same byte of its inputs.
    pub is_bitwise: fn(&str) -> bool,
}

/// Writing a `narrow` register, which is the `low` part of a `wide` one, usually zeroes the rest.
pub struct ZeroExtension {
    pub narrow: &'static str,
    pub wide: &'static str,
    pub low: &'static str,
    /// The move that is there for that effect.
    pub opcode: &'static str,
    /// Whether an opcode is sure to have it.
    pub zeroes: fn(&str) -> bool,
}

impl Architecture {
    pub const ALL: [Self; 8] = [
        Self::X86_64,
        Self::I686,
        Self::AArch64,
        Self::RiscV64,
        Self::RiscV32,
        Self::Arm,
        Self::Mips32,
        Self::Hexagon,
    ];

    pub fn traits(self) -> &'static Traits {
        match self {
            Self::X86_64 => &x86::X86_64,
            Self::I686 => &x86::I686,
            Self::AArch64 => &aarch64::TRAITS,
            Self::RiscV64 => &riscv::RV64,
            Self::RiscV32 => &riscv::RV32,
            Self::Arm => &arm::TRAITS,
            Self::Mips32 => &mips::TRAITS,
            Self::Hexagon => &hexagon::TRAITS,
        }
    }

    pub fn of_triple(triple: &str) -> Option<Self> {
        let name = triple.split('-').next()?;
        Self::ALL.into_iter().find(|each| (each.traits().is_named)(name))
    }

    /// Those of the instruction set that `features` select.
    pub fn traits_with(self, features: &Features) -> &'static Traits {
        (self.traits().variant)(features).unwrap_or(self.traits())
    }

    /// Whether text can carry its code for `triple`. Other systems reserve other registers, and keep
    /// state that MIR does not print.
    pub fn has_text_for(self, triple: &str) -> bool {
        let system = triple.split_once('-').map_or("", |(_, system)| system);
        let is_android = self == Self::X86_64 && system.contains("linux-android");
        self.traits().text.is_some() && (is_linux_or_bare_elf(system) || is_android)
    }

    pub fn conventions(self) -> &'static Conventions {
        self.traits()
            .text
            .as_ref()
            .expect("text refuses an architecture that only the plugin takes")
    }

    /// Whether `layout` could be the data layout of a module that text takes for this architecture.
    pub fn has_layout(self, layout: &str) -> bool {
        let has = |wanted: &&str| layout.split('-').any(|part| part == *wanted);
        self.traits().text.is_some_and(|text| {
            ["e", "m:e"].iter().chain(text.layout).all(has)
                && ["p:32:32", "i8:8:32"].iter().all(|part| has(part) == text.layout.contains(part))
        })
    }
}

impl Traits {
    pub(super) const PLAIN: Self = Self {
        is_named: |_| false,
        variant: |_| None,
        flags: None,
        jump_scratch: None,
        is_filler: |_| false,
        widest_classes: &[],
        widenings: &[],
        swaps: &[],
        restricts_others: |_| false,
        greedy_only: &[],
        scalable_classes: &[],
        rescales: |_| false,
        foreign_features: &[],
        frame_code: |_| FrameCode::default(),
        restores_before_branches: false,
        saves_pairs: false,
        hardware_loop_end: None,
        is_cheap: |_| false,
        is_arithmetic: |_| false,
        multiplies_fixed: |_| false,
        merges: |_| false,
        vectors: None,
        embeds_in_tuples: false,
        refuges: &[],
        stays_with_readers: |_| false,
        encodings: Encodings::WORDS,
        outliner_links: &[],
        zero_extension: None,
        values: Values::PLAIN,
        vliw: None,
        text: None,
    };

    pub fn widening(&self, class: &str) -> Option<&'static str> {
        self.widenings.iter().find(|entry| entry.0 == class).map(|entry| entry.1)
    }

    pub fn swap(&self, class: &str) -> Option<&'static str> {
        self.swaps.iter().find(|entry| entry.0 == class).map(|entry| entry.1)
    }

    pub fn reason_for_greedy(&self, class: &str) -> Option<&'static str> {
        self.greedy_only.iter().find(|entry| class.starts_with(entry.0)).map(|entry| entry.1)
    }

    pub fn is_scalable(&self, class: &str) -> bool {
        self.scalable_classes.iter().any(|start| class.starts_with(start))
    }

    pub fn ends_hardware_loop(&self, opcode: &str) -> bool {
        self.hardware_loop_end.is_some_and(|end| opcode.starts_with(end))
    }
}

/// With the usual ABI.
fn is_linux_or_bare_elf(system: &str) -> bool {
    let mut linux = system.split('-').skip_while(|&part| part != "linux");
    match linux.next() {
        Some(_) => linux.next().is_none_or(|environment| ["gnu", "musl"].contains(&environment)),
        None => system.split('-').all(|part| ["", "unknown", "pc", "none", "elf"].contains(&part)),
    }
}
