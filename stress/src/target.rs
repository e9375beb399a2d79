//! What a random program can be built for.

pub struct Target {
    /// As `regatta run --target` spells it.
    pub name: &'static str,
    /// Whether the text front end knows it.
    pub has_text: bool,
    /// Each can do all that those before it can.
    pub processors: &'static [Processor],
}

pub struct Processor {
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
    triple: "",
    cpu: "generic",
    features: "",
    clang_flag: None,
    abi: None,
    word_bits: 32,
    vector_bits: &[],
    has_x87: false,
    neon: None,
    fewest_registers: 6,
};

const SSE2: Processor = Processor {
    triple: "x86_64-unknown-linux-gnu",
    cpu: "x86-64",
    word_bits: 64,
    vector_bits: &[128],
    has_x87: true,
    fewest_registers: 8,
    ..PLAIN
};

const AVX2: Processor = Processor {
    cpu: "x86-64-v3",
    clang_flag: Some("-march=x86-64-v3"),
    vector_bits: &[128, 256],
    ..SSE2
};

const AVX512: Processor = Processor {
    cpu: "x86-64-v4",
    clang_flag: Some("-march=x86-64-v4"),
    vector_bits: &[128, 256, 512],
    ..SSE2
};

const I686: Processor = Processor {
    triple: "i686-unknown-linux-gnu",
    cpu: "pentium4",
    word_bits: 32,
    fewest_registers: 5,
    ..SSE2
};

const AARCH64: Processor = Processor {
    triple: "aarch64-unknown-linux-gnu",
    features: "+neon",
    word_bits: 64,
    vector_bits: &[64, 128],
    ..PLAIN
};

const AARCH64_TUPLES: Processor =
    Processor { neon: Some(Neon::AArch64), fewest_registers: 16, ..AARCH64 };

const RISCV64: Processor = Processor {
    triple: "riscv64-unknown-linux-gnu",
    cpu: "generic-rv64",
    features: "+64bit,+m,+a,+f,+d,+c",
    abi: Some("lp64d"),
    word_bits: 64,
    ..PLAIN
};

/// Its limit counts single-precision registers, of which a vector takes four.
const ARM: Processor = Processor {
    triple: "armv7-unknown-linux-gnueabihf",
    features: "+armv7-a,+vfp3,-neon",
    clang_flag: Some("-mfpu=vfpv3"),
    fewest_registers: 12,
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
    triple: "mipsel-unknown-linux-gnu",
    cpu: "mips32r2",
    features: "+fpxx,+mips32r2,+nooddspreg",
    ..PLAIN
};

pub const TARGETS: &[Target] = &[
    Target { name: "x86-64", has_text: true, processors: &[SSE2, AVX2, AVX512] },
    Target { name: "i686", has_text: true, processors: &[I686] },
    Target { name: "aarch64", has_text: true, processors: &[AARCH64, AARCH64_TUPLES] },
    Target { name: "riscv64", has_text: true, processors: &[RISCV64] },
    Target { name: "arm", has_text: false, processors: &[ARM, ARM_TUPLES] },
    Target { name: "mips", has_text: false, processors: &[MIPS] },
];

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
    pub const O2: Self = Self { flag: "-O2", attributes: &[] };
    pub const ALL: [Self; 5] = [
        Self { flag: "-O1", attributes: &[] },
        Self::O2,
        Self { flag: "-O3", attributes: &[] },
        Self { flag: "-Os", attributes: &["optsize"] },
        Self { flag: "-Oz", attributes: &["optsize", "minsize"] },
    ];
}
