//! The ways of compiling C to bitcode. Each gives the allocator a different kind of code.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    O1,
    O2,
    O3,
    Os,
    /// -O2 with AVX2 and BMI2, which the machine must have.
    #[value(name = "O2-v3")]
    O2V3,
    /// -O2 for another architecture, run under QEMU. So are the rest.
    #[value(name = "O2-i686")]
    O2I686,
    #[value(name = "O2-aarch64")]
    O2AArch64,
    #[value(name = "O2-riscv64")]
    O2RiscV64,
    #[value(name = "O2-arm")]
    O2Arm,
    #[value(name = "O2-mips")]
    O2Mips,
}

impl Level {
    /// Those that need no emulator.
    pub const NATIVE: [Self; 5] = [Self::O1, Self::O2, Self::O3, Self::Os, Self::O2V3];

    pub(crate) fn clang_flags(self) -> &'static [&'static str] {
        match self {
            Self::O1 => &["-O1"],
            Self::O2 => &["-O2"],
            Self::O3 => &["-O3"],
            Self::Os => &["-Os"],
            Self::O2V3 => &["-O2", "-march=x86-64-v3"],
            Self::O2I686 => &["-O2", "--target=i686-linux-gnu", "-msse2", "-mfpmath=sse"],
            Self::O2AArch64 => &["-O2", "--target=aarch64-linux-gnu"],
            Self::O2RiscV64 => &["-O2", "--target=riscv64-linux-gnu", "-march=rv64gc"],
            Self::O2Arm => &["-O2", "--target=arm-linux-gnueabihf", "-march=armv7-a", "-mfpu=neon"],
            Self::O2Mips => &["-O2", "--target=mipsel-linux-gnu"],
        }
    }

    pub(crate) fn link_flags(self) -> Vec<&'static str> {
        let cross = self.emulator().map(|_| [self.clang_flags(), &["-fuse-ld=lld", "-static"]]);
        cross.unwrap_or_default().concat()
    }

    pub(crate) fn emulator(self) -> Option<&'static str> {
        match self {
            Self::O1 | Self::O2 | Self::O3 | Self::Os | Self::O2V3 => None,
            Self::O2I686 => Some("qemu-i386"),
            Self::O2AArch64 => Some("qemu-aarch64"),
            Self::O2RiscV64 => Some("qemu-riscv64"),
            Self::O2Arm => Some("qemu-arm"),
            Self::O2Mips => Some("qemu-mipsel"),
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no level is hidden").get_name())
    }
}
