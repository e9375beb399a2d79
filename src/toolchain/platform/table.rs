//! Every platform that `--target` takes.

use super::firmware::{Family, Firmware};
use super::linux::Linux;
use super::{Platform, System};

type Flags = &'static [&'static str];

const ARM: &Family =
    &Family { triple: "arm-none-eabi", qemu: "qemu-system-arm", qemu_package: "qemu-system-arm" };
const RISCV: &Family = &Family {
    triple: "riscv64-unknown-elf",
    qemu: "qemu-system-riscv32",
    qemu_package: "qemu-system-misc",
};

/// A board with a network card complains unless that is plugged in. This network leads nowhere.
const DEAD_END: &str = "user,restrict=on";

#[rustfmt::skip]
pub const ALL: &[Platform] = &[
    linux("x86-64", "x86_64-linux-gnu", Some("amd64"), "x86_64", &[]),
    // x87 results depend on what is spilled, so two right allocations could differ.
    linux("i686", "i686-linux-gnu", Some("i386"), "i386", &[]).with(&["-msse2", "-mfpmath=sse"], &[]),
    linux("aarch64", "aarch64-linux-gnu", Some("arm64"), "aarch64", &[]),
    sve("sve", &["-march=armv8-a+sve"], &["-cpu", "max,sve-default-vector-length=32"]),
    sve("sve-512", &["-march=armv8-a+sve"], &["-cpu", "max,sve-default-vector-length=64"]),
    sve("sve2", &["-march=armv8-a+sve2"], &["-cpu", "max,sve-default-vector-length=16"]),
    sve("sve2-512", &["-march=armv8-a+sve2"], &["-cpu", "max,sve-default-vector-length=64"]),
    // QEMU's default processor lacks vectors.
    linux("riscv64", "riscv64-linux-gnu", Some("riscv64"), "riscv64", &["-cpu", "rv64,v=true,vext_spec=v1.0"])
        .with(&["-march=rv64gc"], &[]),
    // Otherwise llc's assembly declares a unit without NEON, whatever the functions use.
    linux("arm", "arm-linux-gnueabihf", Some("armhf"), "arm", &[])
        .with(&["-march=armv7-a", "-mfpu=neon"], &["-mattr=+neon"]),
    linux("thumb", "arm-linux-gnueabihf", Some("armhf"), "arm", &[])
        .with(&["-march=armv7-a", "-mfpu=neon", "-mthumb"], &["-mattr=+neon"]),
    // The C library asks for an executable stack, which lld 22 does not grant unasked. Atomic
    // operations on 64 bits are calls.
    linux("mips", "mipsel-linux-gnu", Some("mipsel"), "mipsel", &[]).with(&["-Wl,-z,execstack", "-latomic"], &[]),
    // QEMU 7 knows only this version. Clang's driver gives its back end the last flag.
    linux("hexagon", "hexagon-unknown-linux-musl", None, "hexagon", &[])
        .with(&["-mv67", "-ffreestanding", "-nostdlib"], &["-mcpu=hexagonv67", "-machine-sink-split=0"]),

    // No other board has this processor, and it is given more memory than the real one.
    cortex("cortex-m0", "thumbv6m-none-eabi", "thumb/v6-m/nofp", &[
        "-M", "microbit", "-global", "nrf51-soc.flash-size=4194304", "-global", "nrf51-soc.sram-size=4194304",
    ])
        .with(&["-mcpu=cortex-m0"], &["-mcpu=cortex-m0"]),
    cortex("cortex-m3", "thumbv7m-none-eabi", "thumb/v7-m/nofp", &["-M", "mps2-an385", "-nic", DEAD_END])
        .with(&["-mcpu=cortex-m3"], &["-mcpu=cortex-m3"]),
    cortex("cortex-m4", "thumbv7em-none-eabi", "thumb/v7e-m/nofp", &["-M", "mps2-an386", "-nic", DEAD_END])
        .with(&["-mcpu=cortex-m4", "-mfloat-abi=soft"], &["-mcpu=cortex-m4"]),
    cortex("cortex-m4f", "thumbv7em-none-eabihf", "thumb/v7e-m+fp/hard", &["-M", "mps2-an386", "-nic", DEAD_END])
        .with(&["-mcpu=cortex-m4"], &["-mcpu=cortex-m4"]),
    // It starts in the secure state, which has addresses of its own.
    firmware("cortex-m33", "thumbv8m.main-none-eabihf", Firmware {
        family: ARM,
        multilib: "thumb/v8-m.main+fp/hard",
        board: &["-M", "mps2-an505", "-nic", DEAD_END],
        flash: 0x1000_0000,
        ram: 0x3800_0000,
    })
        .with(&["-mcpu=cortex-m33"], &["-mcpu=cortex-m33"]),
    rv32("rv32imac", "rv32imac/ilp32", &["-M", "virt", "-bios", "none"])
        .with(&["-march=rv32imac", "-mabi=ilp32"], &["-mattr=+m,+a,+c", "-target-abi=ilp32"]),
    rv32("rv32im", "rv32im/ilp32", &["-M", "virt", "-bios", "none", "-cpu", "rv32,c=off"])
        .with(&["-march=rv32im", "-mabi=ilp32"], &["-mattr=+m", "-target-abi=ilp32"]),
    rv32("rv32e", "rv32emac/ilp32e", &["-M", "virt", "-bios", "none"])
        .with(&["-march=rv32emac", "-mabi=ilp32e"], &["-mattr=+e,+m,+a,+c", "-target-abi=ilp32e"]),

    plain("windows", "x86_64-w64-windows-gnu", System::Windows),
];

impl Platform {
    const fn with(self, clang_flags: Flags, llc_flags: Flags) -> Self {
        Self { clang_flags, llc_flags, ..self }
    }
}

const fn plain(name: &'static str, triple: &'static str, system: System) -> Platform {
    Platform { name, triple, clang_flags: &[], llc_flags: &[], system }
}

const fn linux(
    name: &'static str,
    triple: &'static str,
    debian: Option<&'static str>,
    qemu: &'static str,
    qemu_flags: Flags,
) -> Platform {
    plain(name, triple, System::Linux(Linux { debian, qemu, qemu_flags }))
}

const fn sve(name: &'static str, clang_flags: Flags, qemu_flags: Flags) -> Platform {
    linux(name, "aarch64-linux-gnu", Some("arm64"), "aarch64", qemu_flags).with(clang_flags, &[])
}

const fn firmware(name: &'static str, triple: &'static str, firmware: Firmware) -> Platform {
    plain(name, triple, System::Firmware(firmware))
}

const fn cortex(
    name: &'static str,
    triple: &'static str,
    multilib: &'static str,
    board: Flags,
) -> Platform {
    firmware(name, triple, Firmware { family: ARM, multilib, board, flash: 0, ram: 0x2000_0000 })
}

const fn rv32(name: &'static str, multilib: &'static str, board: Flags) -> Platform {
    let (flash, ram) = (0x8000_0000, 0x8040_0000);
    firmware(name, "riscv32-unknown-elf", Firmware { family: RISCV, multilib, board, flash, ram })
}
