// AVX-512's upper sixteen registers are used, by scalars as well as by vectors, and mix with masks.
// A processor without AVX-512 only compiles and verifies this.
#include "support.h"
#include <immintrin.h>

#define COUNT 36

static NOINLINE __attribute__((target("avx512f,avx512vl"))) float churn(float seed, int rounds) {
  __m512 vectors[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    vectors[i] = _mm512_set1_ps(seed + i);
  while (rounds--) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      __m512 other = vectors[(i + 1) % COUNT];
      __mmask16 is_less = _mm512_cmplt_ps_mask(vectors[i], other);
      vectors[i] = _mm512_mask_add_ps(vectors[i], is_less, vectors[i], other);
      seed += other[0];
    }
  }
  return seed + vectors[0][15];
}

static NOINLINE float churn_one_lane(float seed, int rounds) {
  volatile float lanes[COUNT];
  for (int i = 0; i < COUNT; i++)
    lanes[i] = seed + i;
  for (int i = 0; i < rounds * COUNT; i++) {
    float other = lanes[(i + 1) % COUNT];
    if (lanes[i % COUNT] < other)
      lanes[i % COUNT] += other;
    seed += other;
  }
  return seed + lanes[0];
}

int main(void) {
  return __builtin_cpu_supports("avx512vl") && churn(OPAQUE(2), OPAQUE(3)) != churn_one_lane(2, 3);
}
