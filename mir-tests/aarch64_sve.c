// Vectors are passed and returned in SVE registers.
// FLAGS: --target sve2
// REFUSED BY TEXT: scalable vectors
#include "support.h"
#include <arm_sve.h>

static NOINLINE svint32_t doubled(svint32_t vector) {
  return svadd_x(svptrue_b32(), vector, vector);
}

int main(void) {
  svint32_t counting = svindex_s32(OPAQUE(1), 1);
  svint32_t sum = svadd_x(svptrue_b32(), doubled(counting), counting);
  return svaddv(svwhilelt_b32(0, OPAQUE(4)), sum) != 30;
}
