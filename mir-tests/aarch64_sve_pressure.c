// Scalable vectors, predicates and NEON vectors are spilled in one frame, and a call keeps only the
// low 64 bits of a register that holds one.
// FLAGS: --target sve-512 -g
// PRESSURE
// REFUSED BY TEXT: scalable vectors
#include "support.h"
#include <arm_neon.h>
#include <arm_sve.h>

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14)
#define START(n)                                                                                   \
  svint32_t z##n = svindex_s32(input, n);                                                          \
  svbool_t p##n = svcmpgt(all, z##n, input + 20);                                                  \
  int32x4_t q##n = vdupq_n_s32(input + n);
#define SUM(n) sum += svaddv(p##n, z##n) + vaddvq_s32(vmulq_s32(q##n, q##n));

static volatile int input = 5;

static NOINLINE void overwrite(void) {
  __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                   "pfalse p\\n\\().b\n"
                   "fmov d\\n, d\\n\n"
                   ".endr"
                   :
                   :
                   : "memory");
}

int main(void) {
  svbool_t all = svptrue_b32();
  long sum = 0;
  EACH(START)
  overwrite();
  EACH(SUM)
  for (int n = 0; n < 15; n++) {
    sum -= 4 * (input + n) * (input + n);
    for (int lane = 0; lane < OPAQUE(svcntw()); lane++)
      sum -= lane * n > 20 ? input + lane * n : 0;
  }
  return sum != 0;
}
