// LLVM allocates vector registers in an earlier round. Regatta takes the rest, around them.
// FLAGS: --target riscv64 --clang-flag=-march=rv64gcv --max-registers 6
// REFUSED BY TEXT: scalable vectors
#include "support.h"
#include <riscv_vector.h>

static NOINLINE long next(long value) { return OPAQUE(value) + 1; }

static NOINLINE long weighted_sum(const int *in, unsigned long count, long a, long b, long c) {
  long total = 0;
  while (count) {
    unsigned long length = __riscv_vsetvl_e32m2(count);
    vint32m2_t values = __riscv_vle32_v_i32m2(in, length);
    a = next(a), b = next(b), c = next(c);
    values = __riscv_vmul_vx_i32m2(values, c - b + b - a, length);
    vint32m1_t sum = __riscv_vredsum_vs_i32m2_i32m1(values, __riscv_vmv_s_x_i32m1(0, 1), length);
    total += __riscv_vmv_x_s_i32m1_i32(sum);
    in += length, count -= length;
  }
  return total;
}

int main(void) {
  int in[50];
  for (int i = 0; i < 50; i++)
    in[i] = i;
  return weighted_sum(in, OPAQUE(50), OPAQUE(1), OPAQUE(2), OPAQUE(4)) != 3 * 1225;
}
