// An operation that keeps its inputs is prefixed with a move, and the two are a bundle.
// GREEDY FAILS
// FLAGS: --target=aarch64-linux-gnu -static -fuse-ld=lld -march=armv8-a+sve -Oz
// EMULATOR: qemu-aarch64
#include "support.h"
#include <arm_sve.h>

#define DEFINE(name, extra)                                                                        \
  NOINLINE svint32_t name(svint32_t a, svint32_t b, svbool_t all) {                                \
    svint32_t x = svabd_x(all, a, b), y = svmulh_x(all, a, b), z = svmax_x(all, a, b);             \
    svint32_t sum = svadd_x(all, svadd_x(all, x, y), svadd_x(all, z, svmin_x(all, a, b)));         \
    return svadd_x(all, sum, extra);                                                               \
  }

DEFINE(first, 1)
DEFINE(second, 2)
DEFINE(third, 3)
DEFINE(fourth, 4)

int main(void) {
  svbool_t all = svptrue_b32();
  svint32_t a = svdup_s32(OPAQUE(10)), b = svdup_s32(OPAQUE(3));
  return svminv(all, first(a, b, all)) != 21 || svminv(all, second(a, b, all)) != 22 ||
         svminv(all, third(a, b, all)) != 23 || svminv(all, fourth(a, b, all)) != 24;
}
