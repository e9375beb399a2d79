// Spilling a YMM register realigns the stack, which takes RBP away from the allocator.
// A processor without AVX2 only compiles and verifies this.
#include "support.h"

typedef int Vector __attribute__((vector_size(32)));

NOINLINE __attribute__((target("avx2"))) long across_call(int seed, long a, long b) {
  Vector vector = (Vector){1, 2, 3, 4, 5, 6, 7, 8} * seed;
  __asm__ volatile("" : "+x"(vector));
  CLOBBER_REGISTERS();
  clobbering_call();
  __asm__ volatile("" : "+x"(vector));
  return vector[0] + vector[7] + a * b;
}

int main(void) {
  return __builtin_cpu_supports("avx2") && across_call(OPAQUE(4), OPAQUE(2), OPAQUE(3)) != 42;
}
