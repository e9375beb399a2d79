// Under preserve_most the epilogue restores x9 to x15, so a tail call's target must not be there.
// FLAGS: --target aarch64
// ALLOCATORS: best ssa irc exact
#include "support.h"

#define PRESERVING __attribute__((preserve_most, noinline))
typedef __attribute__((preserve_most)) void (*Handler)(long);

long seen;

PRESERVING void note(long digit) { seen = seen * 10 + digit; }
Handler volatile handler = note;

PRESERVING void pass_on(long digit) {
  Handler next = handler;
  __asm__ volatile("" ::: "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8");
  __attribute__((musttail)) return next(digit);
}

int main(void) {
  pass_on(OPAQUE(4L));
  pass_on(OPAQUE(2L));
  return seen != 42;
}
