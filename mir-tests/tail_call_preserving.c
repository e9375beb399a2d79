// Under preserve_most the epilogue restores nearly every register, so a tail call's target must be
// in the one that it does not. A call that changes its arguments cannot be a tail call at all.
// ALLOCATORS: best ssa irc exact
// GREEDY FAILS
#include "support.h"

#define PRESERVING __attribute__((preserve_most, noinline))
typedef __attribute__((preserve_most)) void (*Handler)(long, long);

long seen;
volatile long noise;

PRESERVING void note(long tens, long units) { seen = seen * 100 + tens * 10 + units; }
Handler handlers[2] = {note, note};

PRESERVING void after_a_load(long a, long b) {
  Handler next = ((Handler volatile *)handlers)[a & 1];
  noise = noise;
  __attribute__((musttail)) return next(a, b);
}

PRESERVING void through_a_table(long a, long b) {
  __attribute__((musttail)) return handlers[a & 1](a, b);
}

PRESERVING void with_new_arguments(long a, long b) {
  __attribute__((musttail)) return handlers[a & 1](a + 1, b + 1);
}

int main(void) {
  after_a_load(OPAQUE(1L), 2);
  through_a_table(OPAQUE(3L), 4);
  with_new_arguments(OPAQUE(4L), 5);
  return seen != 123456;
}
