// Debian has no C library or compiler runtime for Hexagon. This is what programs need of them.
#pragma once

#include <stddef.h>
#include <stdint.h>

int main(void);

static void system_call(int number, uintptr_t a, uintptr_t b, uintptr_t c) {
  register uintptr_t r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  register int r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
}

static void write(int file, const void *bytes, size_t count) {
  system_call(64, file, (uintptr_t)bytes, count);
}

static void _exit(int status) { system_call(93, status, 0, 0); }
void _start(void) { _exit(main()); }

uintptr_t __stack_chk_guard = 0x5eed0a00;
void __stack_chk_fail(void) { _exit(1); }
void mcount(void) {}

// Divisors are positive.
static uint64_t divide(uint64_t dividend, uint64_t divisor) {
  uint64_t quotient = 0;
  for (int bit = 63; bit >= 0; bit--)
    if (dividend >> bit >= divisor) {
      dividend -= divisor << bit;
      quotient |= 1ull << bit;
    }
  return quotient;
}

#define DIVISION(mode, Signed, Unsigned)                                                           \
  Unsigned __hexagon_udiv##mode(Unsigned a, Unsigned b) { return divide(a, b); }                   \
  Unsigned __hexagon_umod##mode(Unsigned a, Unsigned b) { return a - divide(a, b) * b; }           \
  Signed __hexagon_div##mode(Signed a, Signed b) {                                                 \
    return a < 0 ? -divide(-(Unsigned)a, b) : divide(a, b);                                        \
  }                                                                                                \
  Signed __hexagon_mod##mode(Signed a, Signed b) { return a - __hexagon_div##mode(a, b) * b; }

DIVISION(si3, int32_t, uint32_t)
DIVISION(di3, int64_t, uint64_t)

// The prologues and epilogues of small code call these. Each entry falls through to the next.
#define ENTRY(name) ".globl " name "\n" name ":\n"
#define SAVE(high, low, offset)                                                                    \
  ENTRY("__save_r16_through_r" #high) "memd(r30+#-" #offset ") = r" #high ":" #low "\n"
#define RESTORE(high, low, offset, suffix)                                                         \
  ENTRY("__restore_r16_through_r" #high "_and_deallocframe" suffix)                                \
  "r" #high ":" #low " = memd(r30+#-" #offset ")\n"
#define RETURN(high, low, offset) RESTORE(high, low, offset, "")
#define TAIL_CALL(high, low, offset) RESTORE(high, low, offset, "_before_tailcall")
#define EACH_PAIR(entry)                                                                           \
  entry(27, 26, 48) entry(25, 24, 40) entry(23, 22, 32) entry(21, 20, 24) entry(19, 18, 16)        \
      entry(17, 16, 8)

__asm__(".text\n" EACH_PAIR(SAVE) "jumpr r31\n");
__asm__(".text\n" EACH_PAIR(RETURN) "dealloc_return\n");
__asm__(".text\n" EACH_PAIR(TAIL_CALL) "{ deallocframe; jumpr r31 }\n");
