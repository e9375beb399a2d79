//! What a random program can be built for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    I686,
    AArch64,
    RiscV64,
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
    /// For compiling C and for linking.
    pub clang_flags: &'static [&'static str],
    pub emulator: &'static str,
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
    /// The widest atomic operation that needs no library.
    pub atomic_bits: u32,
    /// How many general registers a function may write without saving them.
    pub scratch_registers: u32,
    pub has_x87: bool,
    pub neon: Option<Neon>,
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

const RISCV64: Processor = Processor {
    architecture: Architecture::RiscV64,
    triple: "riscv64-unknown-linux-gnu",
    cpu: "generic-rv64",
    features: "+64bit,+m,+a,+f,+d,+c",
    abi: Some("lp64d"),
    word_bits: 64,
    scratch_registers: 15,
    ..PLAIN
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

pub const TARGETS: &[Target] = &[
    Target {
        name: "x86-64",
        has_text: true,
        processors: &[SSE2, SSE4, AVX2, AVX512],
        clang_flags: &["--target=x86_64-linux-gnu"],
        emulator: "qemu-x86_64",
    },
    Target {
        name: "i686",
        has_text: true,
        processors: &[I686, I686_SSE4],
        // x87 results depend on what is spilled.
        clang_flags: &["--target=i686-linux-gnu", "-msse2", "-mfpmath=sse"],
        emulator: "qemu-i386",
    },
    Target {
        name: "aarch64",
        has_text: true,
        processors: &[AARCH64, AARCH64_TUPLES, AARCH64_LSE],
        // That register points to the shadow call stack.
        clang_flags: &["--target=aarch64-linux-gnu", "-ffixed-x18"],
        emulator: "qemu-aarch64",
    },
    Target {
        name: "riscv64",
        has_text: true,
        processors: &[RISCV64],
        clang_flags: &["--target=riscv64-linux-gnu", "-march=rv64gc"],
        emulator: "qemu-riscv64",
    },
    Target {
        name: "arm",
        has_text: false,
        processors: &[ARM, ARM_TUPLES],
        clang_flags: &["--target=arm-linux-gnueabihf", "-march=armv7-a", "-mfpu=neon"],
        emulator: "qemu-arm",
    },
    Target {
        name: "mips",
        has_text: false,
        processors: &[MIPS],
        clang_flags: &["--target=mipsel-linux-gnu"],
        emulator: "qemu-mipsel",
    },
    Target {
        name: "hexagon",
        has_text: false,
        processors: &[HEXAGON],
        clang_flags: &[
            "--target=hexagon-unknown-linux-musl",
            "-mv67",
            "-ffreestanding",
            "-nostdlib",
        ],
        emulator: "qemu-hexagon",
    },
];

impl Target {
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
