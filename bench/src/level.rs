//! The ways of compiling C to bitcode. Each gives the allocator a different kind of code.

use std::fmt;
use std::process::Command;
use std::sync::LazyLock;

use clap::ValueEnum;

use crate::process::run_tool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    O1,
    O2,
    O3,
    Os,
    Oz,
    /// -O2 with a profile from the training input, for greedy too.
    #[value(name = "O2-profile")]
    O2Profile,
    /// -O2 with AVX2 and BMI2, which the machine must have.
    #[value(name = "O2-v3")]
    O2V3,
    /// -O3 with the same.
    #[value(name = "O3-v3")]
    O3V3,
    /// -O2 with AVX-512, which the machine must have and valgrind cannot run.
    #[value(name = "O2-v4")]
    O2V4,
    /// -O2 for i686, run natively if the kernel allows and otherwise under QEMU.
    #[value(name = "O2-i686")]
    O2I686,
    /// -O2 for another architecture, run under QEMU. So are the next three.
    #[value(name = "O2-aarch64")]
    O2AArch64,
    #[value(name = "O2-riscv64")]
    O2RiscV64,
    #[value(name = "O2-arm")]
    O2Arm,
    #[value(name = "O2-mips")]
    O2Mips,
    /// Compiled and verified but not run, since Debian has no C library for Hexagon.
    #[value(name = "O2-hexagon")]
    O2Hexagon,
    /// -O2 with the protections that distributions turn on. So are the next two.
    #[value(name = "O2-hardened")]
    O2Hardened,
    #[value(name = "O2-aarch64-hardened")]
    O2AArch64Hardened,
    #[value(name = "O2-riscv64-hardened")]
    O2RiscV64Hardened,
}

const HARDENING: [&str; 3] =
    ["-fstack-clash-protection", "-fstack-protector-strong", "-D_FORTIFY_SOURCE=2"];

/// Another 32-bit little-endian target's headers are good enough for code that is never linked.
const HEXAGON: [&str; 4] = [
    "-O2",
    "--target=hexagon-unknown-linux-musl",
    "-isystem/usr/arm-linux-gnueabihf/include",
    "-D__ARM_PCS_VFP",
];

/// Landing pads for indirect branches, which are no-ops to a processor without them. Needs LLVM 22.
const RISCV_CONTROL_FLOW: [&str; 4] = [
    "-menable-experimental-extensions",
    "-march=rv64gc_zicfilp1p0",
    "-fcf-protection=branch",
    "-mcf-branch-label-scheme=unlabeled",
];

const STATIC: [&str; 2] = ["-fuse-ld=lld", "-static"];

static KERNEL_RUNS_I686: LazyLock<bool> = LazyLock::new(|| {
    run_tool(Command::new("/usr/i686-linux-gnu/lib/ld-linux.so.2").arg("--version")).is_ok()
});

impl Level {
    /// Those for x86-64 that any recent machine can run.
    pub const NATIVE: [Self; 6] = [Self::O1, Self::O2, Self::O3, Self::Os, Self::Oz, Self::O2V3];

    pub fn can_run(self) -> bool {
        self != Self::O2Hexagon
    }

    /// Whether cachegrind or QEMU can count what its programs execute.
    pub fn can_count(self) -> bool {
        self.can_run() && self != Self::O2V4
    }

    /// Whether MIR text cannot carry its code.
    pub(crate) fn needs_plugin(self) -> bool {
        matches!(self.target(), "arm" | "mips" | "hexagon")
            || matches!(self, Self::O2Hardened | Self::O2AArch64Hardened | Self::O2RiscV64Hardened)
    }

    /// What `regatta --target` calls its architecture.
    pub(crate) fn target(self) -> &'static str {
        match self {
            Self::O2I686 => "i686",
            Self::O2AArch64 | Self::O2AArch64Hardened => "aarch64",
            Self::O2RiscV64 | Self::O2RiscV64Hardened => "riscv64",
            Self::O2Arm => "arm",
            Self::O2Mips => "mips",
            Self::O2Hexagon => "hexagon",
            _ => "x86-64",
        }
    }

    pub(crate) fn clang_flags(self) -> Vec<&'static str> {
        let control_flow: &[&str] = match self {
            Self::O2Hardened => &["-fcf-protection=full"],
            Self::O2AArch64Hardened => &["-mbranch-protection=standard"],
            Self::O2RiscV64Hardened => &RISCV_CONTROL_FLOW,
            _ => return self.plain_flags().to_vec(),
        };
        [self.plain_flags(), &HARDENING, control_flow].concat()
    }

    fn plain_flags(self) -> &'static [&'static str] {
        match self {
            Self::O1 => &["-O1"],
            Self::O2 | Self::O2Profile | Self::O2Hardened => &["-O2"],
            Self::O3 => &["-O3"],
            Self::Os => &["-Os"],
            Self::Oz => &["-Oz"],
            Self::O2V3 => &["-O2", "-march=x86-64-v3"],
            Self::O3V3 => &["-O3", "-march=x86-64-v3"],
            Self::O2V4 => &["-O2", "-march=x86-64-v4", "-mprefer-vector-width=512"],
            Self::O2I686 => &["-O2", "--target=i686-linux-gnu", "-msse2", "-mfpmath=sse"],
            Self::O2AArch64 | Self::O2AArch64Hardened => &["-O2", "--target=aarch64-linux-gnu"],
            Self::O2RiscV64 | Self::O2RiscV64Hardened => {
                &["-O2", "--target=riscv64-linux-gnu", "-march=rv64gc"]
            }
            Self::O2Arm => &["-O2", "--target=arm-linux-gnueabihf", "-march=armv7-a", "-mfpu=neon"],
            Self::O2Mips => &["-O2", "--target=mipsel-linux-gnu"],
            Self::O2Hexagon => &HEXAGON,
        }
    }

    /// `None` if Rust programs are not built at this level.
    pub(crate) fn rustc_flags(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::O1 => &["-Copt-level=1"],
            Self::O2 => &["-Copt-level=2"],
            Self::O3 => &["-Copt-level=3"],
            Self::Os => &["-Copt-level=s"],
            Self::Oz => &["-Copt-level=z"],
            Self::O2V3 => &["-Copt-level=2", "-Ctarget-cpu=x86-64-v3"],
            Self::O3V3 => &["-Copt-level=3", "-Ctarget-cpu=x86-64-v3"],
            _ => return None,
        })
    }

    /// How `regatta llc` takes a module as far as greedy's input.
    pub(crate) fn stop_flags(self) -> [&'static str; 2] {
        let for_text = match self {
            Self::O2RiscV64 | Self::O2RiscV64Hardened => "-riscv-vsetvl-after-rvv-regalloc=false",
            _ => "-no-x86-call-frame-opt",
        };
        ["-stop-before=greedy", for_text]
    }

    pub(crate) fn link_flags(self) -> Vec<&'static str> {
        match self.target() {
            "x86-64" => Vec::new(),
            // The C library asks for an executable stack, and wide atomic operations are calls.
            "mips" => [self.plain_flags(), &STATIC, &["-Wl,-z,execstack", "-latomic"]].concat(),
            _ => [self.plain_flags(), &STATIC].concat(),
        }
    }

    pub(crate) fn emulator(self) -> Option<&'static str> {
        match self {
            Self::O2I686 if !*KERNEL_RUNS_I686 => Some("qemu-i386"),
            Self::O2AArch64 | Self::O2AArch64Hardened => Some("qemu-aarch64"),
            Self::O2RiscV64 | Self::O2RiscV64Hardened => Some("qemu-riscv64"),
            Self::O2Arm => Some("qemu-arm"),
            Self::O2Mips => Some("qemu-mipsel"),
            _ => None,
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no level is hidden").get_name())
    }
}
