//! What a random program can be built for.

use std::process::Command;

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    I686,
    AArch64,
    RiscV,
    Arm,
    Mips,
    Hexagon,
}

pub struct Target {
    /// As `regatta run --target` spells it.
    pub name: &'static str,
    /// Whether the text front end knows it.
    pub has_text: bool,
    /// Each can do all that those before it can.
    pub processors: &'static [Processor],
    pub system: System,
    /// For compiling C and for linking, beyond those of `regatta run`.
    pub clang_flags: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum System {
    Linux,
    /// Linux without a C library.
    Freestanding,
    Firmware,
    Windows,
}

/// An instruction set with fewer registers, or fewer that most instructions take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subset {
    Thumb1,
    Thumb2,
    RiscVE,
}

pub struct Processor {
    pub architecture: Architecture,
    pub triple: &'static str,
    pub cpu: &'static str,
    pub features: &'static str,
    /// What tells clang the same, beyond the target's own flags.
    pub clang_flag: Option<&'static str>,
    /// Where the triple does not settle it.
    pub abi: Option<&'static str>,
    pub word_bits: u32,
    /// The widths of its vector registers.
    pub vector_bits: &'static [u32],
    /// The widest atomic operation that needs no library, or 0.
    pub atomic_bits: u32,
    /// How many general registers a function may write without saving them.
    pub scratch_registers: u32,
    pub has_x87: bool,
    pub neon: Option<Neon>,
    pub has_sve: bool,
    pub subset: Option<Subset>,
    /// The least `--max-registers` that leaves room for any instruction beside a call's arguments.
    pub fewest_registers: u32,
}

/// The two spellings of the intrinsics that take tuples of registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Neon {
    AArch64,
    Arm,
}

const PLAIN: Processor = Processor {
    architecture: Architecture::X86_64,
    triple: "",
    cpu: "generic",
    features: "",
    clang_flag: None,
    abi: None,
    word_bits: 32,
    vector_bits: &[],
    atomic_bits: 64,
    scratch_registers: 16,
    has_x87: false,
    neon: None,
    has_sve: false,
    subset: None,
    fewest_registers: 6,
};

const SSE2: Processor = Processor {
    triple: "x86_64-unknown-linux-gnu",
    cpu: "x86-64",
    word_bits: 64,
    vector_bits: &[128],
    scratch_registers: 9,
    has_x87: true,
    fewest_registers: 8,
    ..PLAIN
};

const SSE4: Processor =
    Processor { cpu: "x86-64-v2", clang_flag: Some("-march=x86-64-v2"), atomic_bits: 128, ..SSE2 };

const AVX2: Processor = Processor {
    cpu: "x86-64-v3",
    clang_flag: Some("-march=x86-64-v3"),
    vector_bits: &[128, 256],
    ..SSE4
};

const AVX512: Processor = Processor {
    cpu: "x86-64-v4",
    clang_flag: Some("-march=x86-64-v4"),
    vector_bits: &[128, 256, 512],
    ..SSE4
};

const I686: Processor = Processor {
    architecture: Architecture::I686,
    triple: "i686-unknown-linux-gnu",
    cpu: "pentium4",
    word_bits: 32,
    fewest_registers: 5,
    scratch_registers: 3,
    ..SSE2
};

const I686_SSE4: Processor =
    Processor { cpu: "nehalem", clang_flag: Some("-march=nehalem"), ..I686 };

const AARCH64: Processor = Processor {
    architecture: Architecture::AArch64,
    triple: "aarch64-unknown-linux-gnu",
    features: "+neon",
    word_bits: 64,
    vector_bits: &[64, 128],
    atomic_bits: 128,
    scratch_registers: 18,
    ..PLAIN
};

const AARCH64_TUPLES: Processor =
    Processor { neon: Some(Neon::AArch64), fewest_registers: 16, ..AARCH64 };

/// Its atomic operations are single instructions, of which one takes pairs of registers.
const AARCH64_LSE: Processor =
    Processor { features: "+neon,+lse", clang_flag: Some("-march=armv8-a+lse"), ..AARCH64_TUPLES };

/// Android keeps this register for the shadow call stack.
const AARCH64_ANDROID: Processor = Processor { features: "+neon,+reserve-x18", ..AARCH64_TUPLES };

const SVE: Processor = Processor { features: "+neon,+sve", has_sve: true, ..AARCH64_TUPLES };
const SVE2: Processor = Processor { features: "+neon,+sve2", ..SVE };

const WINDOWS: [Processor; 2] = {
    let triple = "x86_64-w64-windows-gnu";
    [
        Processor { triple, scratch_registers: 7, ..SSE2 },
        Processor { triple, scratch_registers: 7, ..AVX2 },
    ]
};

const RISCV64: Processor = Processor {
    architecture: Architecture::RiscV,
    triple: "riscv64-unknown-linux-gnu",
    cpu: "generic-rv64",
    features: "+64bit,+m,+a,+f,+d,+c",
    abi: Some("lp64d"),
    word_bits: 64,
    scratch_registers: 15,
    ..PLAIN
};

const RV32IMAC: Processor = Processor {
    triple: "riscv32-unknown-unknown-elf",
    cpu: "generic-rv32",
    features: "+32bit,+m,+a,+c",
    abi: Some("ilp32"),
    word_bits: 32,
    atomic_bits: 32,
    fewest_registers: 10,
    ..RISCV64
};

const RV32IM: Processor = Processor { features: "+32bit,+m", atomic_bits: 0, ..RV32IMAC };

const RV32E: Processor = Processor {
    features: "+32bit,+e,+m,+a,+c",
    abi: Some("ilp32e"),
    scratch_registers: 9,
    subset: Some(Subset::RiscVE),
    ..RV32IMAC
};

/// Its limit counts single-precision registers, of which a vector takes four.
const ARM: Processor = Processor {
    architecture: Architecture::Arm,
    triple: "armv7-unknown-linux-gnueabihf",
    features: "+armv7-a,+vfp3,-neon",
    clang_flag: Some("-mfpu=vfpv3"),
    fewest_registers: 12,
    scratch_registers: 5,
    ..PLAIN
};

const ARM_TUPLES: Processor = Processor {
    features: "+armv7-a,+neon",
    clang_flag: None,
    vector_bits: &[64, 128],
    neon: Some(Neon::Arm),
    fewest_registers: 36,
    ..ARM
};

const THUMB: Processor = Processor {
    triple: "thumbv7-unknown-linux-gnueabihf",
    features: "+armv7-a,+thumb-mode,+vfp3,-neon",
    subset: Some(Subset::Thumb2),
    ..ARM
};

const THUMB_TUPLES: Processor = Processor {
    triple: THUMB.triple,
    features: "+armv7-a,+thumb-mode,+neon",
    subset: THUMB.subset,
    ..ARM_TUPLES
};

const CORTEX_M3: Processor = Processor {
    triple: "thumbv7m-unknown-none-eabi",
    cpu: "cortex-m3",
    features: "+thumb-mode,+strict-align",
    clang_flag: None,
    atomic_bits: 32,
    ..THUMB
};

const CORTEX_M0: Processor = Processor {
    triple: "thumbv6m-unknown-none-eabi",
    cpu: "cortex-m0",
    atomic_bits: 0,
    scratch_registers: 4,
    fewest_registers: 7,
    subset: Some(Subset::Thumb1),
    ..CORTEX_M3
};

const CORTEX_M4: Processor = Processor {
    triple: "thumbv7em-unknown-none-eabi",
    cpu: "cortex-m4",
    features: "+thumb-mode,+soft-float,-fpregs",
    ..CORTEX_M3
};

/// A limit takes the odd single-precision registers first, and with each of them a double one.
const CORTEX_M4F: Processor = Processor {
    triple: "thumbv7em-unknown-none-eabihf",
    features: "+thumb-mode",
    fewest_registers: 26,
    ..CORTEX_M4
};

const CORTEX_M33: Processor =
    Processor { triple: "thumbv8m.main-unknown-none-eabihf", cpu: "cortex-m33", ..CORTEX_M4F };

const MIPS: Processor = Processor {
    architecture: Architecture::Mips,
    triple: "mipsel-unknown-linux-gnu",
    cpu: "mips32r2",
    features: "+fpxx,+mips32r2,+nooddspreg",
    atomic_bits: 32,
    ..PLAIN
};

/// QEMU 7 knows only this version.
const HEXAGON: Processor = Processor {
    architecture: Architecture::Hexagon,
    triple: "hexagon-unknown-linux-musl",
    cpu: "hexagonv67",
    fewest_registers: 12,
    ..PLAIN
};

/// That register points to the shadow call stack.
const FIXED_X18: &[&str] = &["-ffixed-x18"];

pub const TARGETS: &[Target] = &[
    Target::with_text("x86-64", &[SSE2, SSE4, AVX2, AVX512]),
    Target::with_text("i686", &[I686, I686_SSE4]),
    Target {
        clang_flags: FIXED_X18,
        ..Target::with_text("aarch64", &[AARCH64, AARCH64_TUPLES, AARCH64_ANDROID, AARCH64_LSE])
    },
    Target::with_text("riscv64", &[RISCV64]),
    Target::new("arm", System::Linux, &[ARM, ARM_TUPLES]),
    Target::new("mips", System::Linux, &[MIPS]),
    Target::new("hexagon", System::Freestanding, &[HEXAGON]),
    Target::new("thumb", System::Linux, &[THUMB, THUMB_TUPLES]),
    Target { clang_flags: FIXED_X18, ..Target::new("sve", System::Linux, &[SVE]) },
    Target { clang_flags: FIXED_X18, ..Target::new("sve-512", System::Linux, &[SVE]) },
    Target { clang_flags: FIXED_X18, ..Target::new("sve2", System::Linux, &[SVE2]) },
    Target { clang_flags: FIXED_X18, ..Target::new("sve2-512", System::Linux, &[SVE2]) },
    Target::new("cortex-m0", System::Firmware, &[CORTEX_M0]),
    Target::new("cortex-m3", System::Firmware, &[CORTEX_M3]),
    Target::new("cortex-m4", System::Firmware, &[CORTEX_M4]),
    Target::new("cortex-m4f", System::Firmware, &[CORTEX_M4F]),
    Target::new("cortex-m33", System::Firmware, &[CORTEX_M33]),
    Target::new("rv32imac", System::Firmware, &[RV32IMAC]),
    Target::new("rv32im", System::Firmware, &[RV32IM]),
    Target::new("rv32e", System::Firmware, &[RV32E]),
    // The stack protector has a library of its own there.
    Target { clang_flags: &["-lssp"], ..Target::new("windows", System::Windows, &WINDOWS) },
];

impl Target {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        TARGETS.iter().find(|target| target.name == name).ok_or_else(|| {
            let names: Vec<&str> = TARGETS.iter().map(|target| target.name).collect();
            format!("the targets are {}", names.join(", "))
        })
    }

    const fn new(name: &'static str, system: System, processors: &'static [Processor]) -> Self {
        Self { name, has_text: false, processors, system, clang_flags: &[] }
    }

    const fn with_text(name: &'static str, processors: &'static [Processor]) -> Self {
        Self { has_text: true, ..Self::new(name, System::Linux, processors) }
    }

    pub fn platform(&self) -> Result<&'static regatta::Platform> {
        regatta::Platform::named(self.name).map_err(anyhow::Error::msg)
    }

    /// For compiling C and for linking.
    pub fn clang(&self, release: u32) -> Result<Command> {
        let mut clang = Command::new(format!("clang-{release}"));
        clang
            .args(self.platform()?.clang_flags()?)
            .args(self.clang_flags)
            .arg("-Qunused-arguments");
        Ok(clang)
    }

    pub fn architecture(&self) -> Architecture {
        self.processors[0].architecture
    }
}

impl Processor {
    /// Whether this machine runs its code, natively or under QEMU.
    pub fn runs_here(&self) -> bool {
        match self.vector_bits.last() {
            #[cfg(target_arch = "x86_64")]
            Some(256) => is_x86_feature_detected!("avx2"),
            #[cfg(target_arch = "x86_64")]
            Some(512) => is_x86_feature_detected!("avx512vl"),
            widest => widest.is_none_or(|&bits| bits <= 128),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Level {
    pub flag: &'static str,
    /// To llc, the size levels are attributes of a function.
    pub attributes: &'static [&'static str],
}

impl Level {
    pub const O0: Self = Self { flag: "-O0", attributes: &[] };
    pub const O2: Self = Self { flag: "-O2", attributes: &[] };
    /// Those that optimise.
    pub const ALL: [Self; 5] = [
        Self { flag: "-O1", attributes: &[] },
        Self::O2,
        Self { flag: "-O3", attributes: &[] },
        Self { flag: "-Os", attributes: &["optsize"] },
        Self { flag: "-Oz", attributes: &["optsize", "minsize"] },
    ];

    pub fn llc_flag(self) -> &'static str {
        if self.attributes.is_empty() { self.flag } else { Self::O2.flag }
    }
}
