// A rotation counts modulo its width. LLVM selects a shift that does not, and drops any mask.
// FLAGS: --target=hexagon-unknown-linux-musl -static -nostdlib -fuse-ld=lld -mv67 -ffreestanding
// ALLOCATORS: best ssa exact
// GREEDY FAILS
// EMULATOR: qemu-hexagon
#include "hexagon.h"
#include "support.h"

typedef unsigned long long wide;

NOINLINE unsigned left(unsigned word, unsigned by) {
  return word << (by & 31) | word >> (-by & 31);
}

NOINLINE wide right(wide word, unsigned by) { return __builtin_rotateright64(word, by); }

NOINLINE unsigned funnel(unsigned high, unsigned low, unsigned by) {
  by &= 31;
  return by ? high << by | low >> (32 - by) : high;
}

// Here only instruction selection joins the two shifts.
__attribute__((optnone)) NOINLINE unsigned late(unsigned word, unsigned by) {
  return word << (by & 31) | word >> (-by & 31);
}

volatile unsigned distance = 100;

int main(void) {
  return (left(0x12345678, distance) != 0x23456781) |
         (right(0x0123456789abcdef, distance) != 0x789abcdef0123456) << 1 |
         (funnel(0x12345678, 0x9abcdef0, distance) != 0x23456789) << 2 |
         (late(0x12345678, distance) != 0x23456781) << 3;
}
