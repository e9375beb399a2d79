//! The systems for which the corpus is compiled and verified, but not linked.

/// Debian has no headers for most of them. Those of Linux on a processor with the same widths are
/// good enough for code that never runs.
#[derive(Clone, Copy)]
enum Headers {
    Own,
    Linux32,
    Linux64,
}

pub struct System {
    pub name: &'static str,
    /// Whether its code lies at fixed addresses.
    pub is_firmware: bool,
    level: &'static str,
    flags: &'static [&'static str],
    headers: Headers,
}

use Headers::{Linux32, Linux64, Own};

#[rustfmt::skip]
pub const SYSTEMS: &[System] = &[
    firmware("cortex-m0", &["--target=thumbv6m-none-eabi", "-mcpu=cortex-m0"]),
    firmware("cortex-m3", &["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"]),
    firmware("cortex-m4", &["--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-mfloat-abi=soft"]),
    firmware("cortex-m4f", &["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4"]),
    firmware("cortex-m33", &["--target=thumbv8m.main-none-eabihf", "-mcpu=cortex-m33"]),
    firmware("rv32imac", &["--target=riscv32-unknown-elf", "-march=rv32imac", "-mabi=ilp32"]),
    firmware("rv32im", &["--target=riscv32-unknown-elf", "-march=rv32im", "-mabi=ilp32", "-msave-restore"]),
    firmware("rv32e", &["--target=riscv32-unknown-elf", "-march=rv32emac", "-mabi=ilp32e"]),
    small("thumb", Own, &["--target=arm-linux-gnueabihf", "-march=armv7-a", "-mfpu=neon", "-mthumb"]),
    small("rv64gc", Own, &["--target=riscv64-linux-gnu", "-march=rv64gc"]),
    small("x86-64", Own, &["--target=x86_64-linux-gnu"]),
    // Only at this level are loops vectorised.
    System { level: "-O2", ..small("sve", Own, &["--target=aarch64-linux-gnu", "-march=armv8-a+sve"]) },
    System { level: "-O2", ..small("sve2", Own, &["--target=aarch64-linux-gnu", "-march=armv8-a+sve2"]) },
    small("android-aarch64", Linux64, &["--target=aarch64-linux-android30"]),
    small("android-arm", Linux32, &["--target=armv7a-linux-androideabi30", "-mthumb"]),
    small("android-x86-64", Linux64, &["--target=x86_64-linux-android30"]),
    small("android-i686", Linux32, &["--target=i686-linux-android30"]),
    small("android-riscv64", Linux64, &["--target=riscv64-linux-android35"]),
    small("freebsd-aarch64", Linux64, &["--target=aarch64-unknown-freebsd14"]),
    small("freebsd-arm", Linux32, &["--target=armv7-unknown-freebsd14-gnueabihf"]),
    small("freebsd-x86-64", Linux64, &["--target=x86_64-unknown-freebsd14"]),
    small("freebsd-i686", Linux32, &["--target=i686-unknown-freebsd14"]),
    small("freebsd-riscv64", Linux64, &["--target=riscv64-unknown-freebsd14"]),
    small("windows", Own, &["--target=x86_64-w64-windows-gnu", "-ULUA_USE_POSIX"]),
    small("macos-aarch64", Linux64, &["--target=arm64-apple-macos13"]),
    small("macos-x86-64", Linux64, &["--target=x86_64-apple-macos13"]),
    small("ios", Linux64, &["--target=arm64-apple-ios16"]),
];

/// The sources are to take every system for the one whose headers they get.
const AS_LINUX: [&str; 7] = [
    "-nostdlibinc",
    "-D__linux__",
    "-U__ANDROID__",
    "-U__FreeBSD__",
    "-U__APPLE__",
    "-U__MACH__",
    "-U__nonnull",
];

const fn small(name: &'static str, headers: Headers, flags: &'static [&'static str]) -> System {
    System { name, is_firmware: false, level: "-Oz", flags, headers }
}

const fn firmware(name: &'static str, flags: &'static [&'static str]) -> System {
    System { is_firmware: true, ..small(name, Linux32, flags) }
}

impl System {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        SYSTEMS.iter().find(|system| system.name == name).ok_or_else(|| {
            let names: Vec<&str> = SYSTEMS.iter().map(|system| system.name).collect();
            format!("the systems are {}", names.join(", "))
        })
    }

    pub(crate) fn clang_flags(&self) -> Vec<&'static str> {
        let headers = match self.headers {
            Own => Vec::new(),
            Linux32 => {
                [&AS_LINUX[..], &["-idirafter/usr/arm-linux-gnueabihf/include", "-D__ARM_PCS_VFP"]]
                    .concat()
            }
            Linux64 => [&AS_LINUX[..], &["-idirafter/usr/aarch64-linux-gnu/include"]].concat(),
        };
        [&[self.level], self.flags, &headers].concat()
    }
}
