// Debian has no C library or compiler runtime for Hexagon. This is the least that a program needs
// of them. Every symbol is weak, so that a program may bring its own.

#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((weak))

WEAK int main(void);

static long system_call(int number, uintptr_t a, uintptr_t b, uintptr_t c) {
  register uintptr_t r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
  register int r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
  return r0;
}

WEAK long read(int file, void *bytes, size_t count) {
  return system_call(63, file, (uintptr_t)bytes, count);
}
WEAK long write(int file, const void *bytes, size_t count) {
  return system_call(64, file, (uintptr_t)bytes, count);
}
WEAK void _exit(int status) { system_call(93, status, 0, 0); }
WEAK void exit(int status) { _exit(status); }
WEAK void _start(void) { _exit(main()); }

WEAK int putchar(int character) {
  unsigned char byte = character;
  return write(1, &byte, 1) == 1 ? byte : -1;
}

WEAK void *memmove(void *to, const void *from, size_t count) {
  unsigned char *target = to;
  const unsigned char *source = from;
  if ((uintptr_t)to < (uintptr_t)from)
    while (count--)
      *target++ = *source++;
  else
    while (count--)
      target[count] = source[count];
  return to;
}

WEAK void *memcpy(void *to, const void *from, size_t count) __attribute__((alias("memmove")));
WEAK void *__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from,
                                                                 size_t count)
    __attribute__((alias("memmove")));

WEAK void *memset(void *to, int byte, size_t count) {
  for (unsigned char *target = to; count--;)
    *target++ = byte;
  return to;
}

WEAK int memcmp(const void *first, const void *second, size_t count) {
  for (const unsigned char *a = first, *b = second; count--; a++, b++)
    if (*a != *b)
      return *a - *b;
  return 0;
}

static uint64_t divide(uint64_t dividend, uint64_t divisor) {
  uint64_t quotient = 0;
  for (int bit = __builtin_clzll(divisor | 1) - __builtin_clzll(dividend | 1); bit >= 0; bit--)
    if (dividend >> bit >= divisor) {
      dividend -= divisor << bit;
      quotient |= 1ull << bit;
    }
  return quotient;
}

#define DIVISION(mode, Signed, Unsigned)                                                           \
  WEAK Unsigned __hexagon_udiv##mode(Unsigned a, Unsigned b) { return divide(a, b); }              \
  WEAK Unsigned __hexagon_umod##mode(Unsigned a, Unsigned b) { return a - divide(a, b) * b; }      \
  WEAK Signed __hexagon_div##mode(Signed a, Signed b) {                                            \
    Unsigned quotient = divide(a < 0 ? -(Unsigned)a : a, b < 0 ? -(Unsigned)b : b);                \
    return (a ^ b) < 0 ? -quotient : quotient;                                                     \
  }                                                                                                \
  WEAK Signed __hexagon_mod##mode(Signed a, Signed b) {                                            \
    return a - (Unsigned)__hexagon_div##mode(a, b) * b;                                            \
  }

DIVISION(si3, int32_t, uint32_t)
DIVISION(di3, int64_t, uint64_t)

// The prologues and epilogues of small code call these. Each entry falls through to the next.
#define ENTRY(name) ".weak " name "\n" name ":\n"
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
