// Loops of one block whose values rotate, left after every number of iterations up to 20.
#pragma once
#include "support.h"

#define ONE_BLOCK _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")

// Each function also has a version whose variables are in memory, and so do not rotate.
#define BOTH(name, body)                                                                           \
  NOINLINE unsigned name(const unsigned *in, int n){body()} NOINLINE unsigned name##_in_memory(    \
      const unsigned *in, int n) {                                                                 \
    body(volatile)                                                                                 \
  }

#define DELAY_LINE(place)                                                                          \
  place unsigned a = 1, b = 2, c = 3, sum = 0;                                                     \
  ONE_BLOCK for (int i = 0; i < n; i++) {                                                          \
    sum += (in[i] ^ a) + (b & c);                                                                  \
    c = b, b = a, a = in[i];                                                                       \
  }                                                                                                \
  return sum + a * 3 + b * 5 + c * 7;
BOTH(delay_line, DELAY_LINE)

// A ring of three that only trade places, and a recurrence of two in another register file.
#define TWO_FILES(place)                                                                           \
  place unsigned x = in[0], y = in[1], z = in[2], sum = 0;                                         \
  place double older = 1, old = 1;                                                                 \
  ONE_BLOCK for (int i = 0; i < n; i++) {                                                          \
    unsigned first = x;                                                                            \
    double next = older + old;                                                                     \
    sum = sum * 3 + x;                                                                             \
    x = y, y = z, z = first, older = old, old = next;                                              \
  }                                                                                                \
  return sum + x - y + (unsigned)(int)older;
BOTH(two_files, TWO_FILES)

int main(void) {
  unsigned in[20];
  for (int i = 0; i < 20; i++)
    in[i] = OPAQUE(i) * 2654435761u;
  for (int n = 0; n <= OPAQUE(20); n++)
    if (delay_line(in, n) != delay_line_in_memory(in, n) ||
        two_files(in, n) != two_files_in_memory(in, n))
      return 1;
  return 0;
}
