// Commuting `vinsertps` changes its immediate, and with that where its memory form reads.
// FLAGS: --clang-flag=-mavx
// ALLOCATORS: best ssa irc exact
#include "support.h"
#include <smmintrin.h>

NOINLINE __m128 fresh(void) {
  static volatile float one = 1;
  return _mm_setr_ps(one, 2, 3, 4);
}

NOINLINE void touch(__m128 value) { __asm__ volatile("" : : "x"(value)); }

// The ninth vector arrives on the stack.
NOINLINE void blend(__m128 a, __m128 b, __m128 c, __m128 d, __m128 e, __m128 f, __m128 g, __m128 h,
                    __m128 ninth, __m128 *out, int count) {
  touch(ninth);
  for (int i = 0; i < count; i++)
    out[i] = _mm_insert_ps(ninth, fresh(), 0x0a);
}

int main(void) {
  __m128 any = fresh(), out[4];
  volatile __m128 ninth = {10, 20, 30, 40};
  blend(any, any, any, any, any, any, any, any, ninth, out, OPAQUE(4));
  return out[1][0] != 1 || out[1][1] != 0 || out[1][2] != 30 || out[1][3] != 0;
}
