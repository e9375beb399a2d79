// GCC's routines for RV32E take 12 bytes however few registers are asked for. LLVM counts only
// those, and so looks for arguments on the stack in the wrong place.
// GREEDY FAILS
// FLAGS: --target=riscv32-unknown-elf -march=rv32emac -mabi=ilp32e -msave-restore
// FLAGS: -static -fuse-ld=lld -nostdlib -Wl,-e,start
// EMULATOR: qemu-riscv32
#include "support.h"

__asm__(".irp n, 0, 1, 2\n.globl __riscv_save_\\n\n__riscv_save_\\n:\n.endr\n"
        "addi sp, sp, -12; sw s1, 0(sp); sw s0, 4(sp); sw ra, 8(sp); jr t0\n"
        ".irp n, 0, 1, 2\n.globl __riscv_restore_\\n\n__riscv_restore_\\n:\n.endr\n"
        "lw s1, 0(sp); lw s0, 4(sp); lw ra, 8(sp); addi sp, sp, 12; ret");

NOINLINE int same(int value) { return OPAQUE(value); }

NOINLINE int seventh(int a, int b, int c, int d, int e, int f, int g) { return same(g) + 1; }

// QEMU takes the number of a system call from t0 under this ABI.
void start(void) {
  register int status __asm__("x10") = seventh(1, 2, 3, 4, 5, 6, OPAQUE(41)) != 42;
  __asm__ volatile("li t0, 93; ecall" : : "r"(status));
}
