// ZMM and mask registers are spilled at their full width.
// A processor without AVX-512 only compiles and verifies this.
#include "support.h"
#include <immintrin.h>

NOINLINE __attribute__((target("avx512f"))) int sum_of_upper_half(int value) {
  __m512i vector = _mm512_set1_epi32(value);
  __mmask16 mask = 0xff00;
  __asm__ volatile("" : "+v"(vector), "+k"(mask));
  clobbering_call();
  __asm__ volatile("" : "+v"(vector), "+k"(mask));
  return _mm512_mask_reduce_add_epi32(mask, vector);
}

int main(void) { return __builtin_cpu_supports("avx512f") && sum_of_upper_half(OPAQUE(5)) != 40; }
