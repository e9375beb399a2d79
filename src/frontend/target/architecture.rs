//! The architectures that the front ends know, and how a module names them.

use super::aarch64::AArch64;
use super::conventions::{Circumstances, Conventions};
use super::description::Description;
use super::riscv::RiscV;
use super::x86::X86;

/// An architecture that both front ends take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Architecture {
    #[default]
    X86_64,
    I686,
    AArch64,
    RiscV64,
}

/// An architecture that only the plugin takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PluginOnly {
    /// Earlier versions have only Thumb 1, whose moves and spills depend on the registers and flags.
    ArmV7,
    Mips32,
    Hexagon,
}

impl PluginOnly {
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "armv7" | "armv7a" if triple.ends_with("-linux-gnueabihf") => Some(Self::ArmV7),
            "mipsel" if triple.ends_with("-linux-gnu") => Some(Self::Mips32),
            "hexagon" => Some(Self::Hexagon),
            _ => None,
        }
    }
}

impl Architecture {
    pub const ALL: [Self; 4] = [Self::X86_64, Self::I686, Self::AArch64, Self::RiscV64];

    /// Only for Linux or bare ELF with the architecture's usual ABI. Other systems reserve other
    /// registers, and keep state that MIR does not print.
    pub fn of_triple(triple: &str) -> Option<Self> {
        let mut parts = triple.split('-');
        let architecture = match parts.next()? {
            "x86_64" | "amd64" => Self::X86_64,
            "i386" | "i486" | "i586" | "i686" => Self::I686,
            "aarch64" | "arm64" => Self::AArch64,
            "riscv64" => Self::RiscV64,
            _ => return None,
        };
        let plain = ["", "unknown", "pc", "none", "elf"];
        let is_bare_elf = parts.clone().all(|part| plain.contains(&part));
        let mut system = parts.skip_while(|&part| part != "linux");
        let is_linux = system.next().is_some()
            && system.next().is_none_or(|environment| {
                ["gnu", "musl"].contains(&environment)
                    || (architecture == Self::X86_64 && environment.starts_with("android"))
            });
        (is_bare_elf || is_linux).then_some(architecture)
    }

    /// Whether `layout` could be this architecture's data layout.
    pub fn has_layout(self, layout: &str) -> bool {
        let has = |wanted| layout.split('-').any(|part| part == wanted);
        let (integers, is_32_bit) = match self {
            Self::X86_64 => ("n8:16:32:64", false),
            Self::I686 => ("n8:16:32", true),
            Self::AArch64 | Self::RiscV64 => ("n32:64", false),
        };
        has("e")
            && has("m:e")
            && has(integers)
            && has("p:32:32") == is_32_bit
            && has("i8:8:32") == (self == Self::AArch64)
    }

    /// What TableGen calls it.
    pub fn target(self) -> &'static str {
        match self {
            Self::X86_64 | Self::I686 => "X86",
            Self::AArch64 => "AArch64",
            Self::RiscV64 => "RISCV",
        }
    }

    pub fn stack_pointer(self) -> &'static str {
        match self {
            Self::X86_64 => "rsp",
            Self::I686 => "esp",
            Self::AArch64 => "sp",
            Self::RiscV64 => "x2",
        }
    }

    /// The pass after which llc resumes from allocated MIR. RISC-V has an earlier round for vectors.
    pub fn last_allocation_pass(self) -> &'static str {
        if self == Self::RiscV64 { "virtregrewriter,1" } else { "virtregrewriter" }
    }

    pub fn conventions(
        self,
        description: &Description,
        function: &Circumstances,
    ) -> Box<dyn Conventions> {
        let features = description.features(&function.cpu, &function.features);
        match self {
            Self::X86_64 | Self::I686 => Box::new(X86::new(&features, function)),
            Self::AArch64 => Box::new(AArch64::new(&features, function)),
            Self::RiscV64 => Box::new(RiscV::new(&features, function)),
        }
    }
}
