// NEON's register tuples overlap one another, and a call keeps no tuple of full vectors.
// FLAGS: --target aarch64 --max-registers 16
// PRESSURE
#include "support.h"
#include <arm_neon.h>

static NOINLINE void disturb(void) {
  __asm__ volatile(".irp r, 0, 1, 2, 3, 4, 5, 6, 7\nmovi v\\r\\().2d, #0\n.endr");
}

static NOINLINE uint32_t mix(const uint32_t *in) {
  uint32x4x4_t four = vld4q_u32(in);
  uint32x4x3_t three = vld3q_u32(in);
  uint32x2x2_t two = vld2_u32(in);
  uint32x2x3_t narrow = vld3_u32(in);
  disturb();
  uint32_t out[38];
  vst4q_u32(out, four);
  three.val[1] = vaddq_u32(three.val[1], four.val[3]);
  disturb();
  vst3q_u32(out + 16, three);
  vst2_u32(out + 28, two);
  vst3_u32(out + 32, narrow);
  uint32_t sum = 0;
  for (int i = 0; i < 38; i++)
    sum += OPAQUE(out[i]);
  return sum;
}

int main(void) {
  uint32_t in[16];
  for (int i = 0; i < 16; i++)
    in[i] = OPAQUE(i);
  return mix(in) != 120 + 66 + 36 + 6 + 15;
}
