// The cosine transform of a block of 8 by 8, by even and odd halves.
#include "kernel.h"

enum { C1 = 251, C2 = 237, C3 = 213, C4 = 181, C5 = 142, C6 = 98, C7 = 50 };

static inline void line(const int16_t *in, int16_t *out) {
  int32_t s0 = in[0] + in[7], s1 = in[1] + in[6], s2 = in[2] + in[5], s3 = in[3] + in[4];
  int32_t d0 = in[0] - in[7], d1 = in[1] - in[6], d2 = in[2] - in[5], d3 = in[3] - in[4];
  out[0] = (C4 * (s0 + s1 + s2 + s3)) >> 9;
  out[8] = (C1 * d0 + C3 * d1 + C5 * d2 + C7 * d3) >> 9;
  out[16] = (C2 * (s0 - s3) + C6 * (s1 - s2)) >> 9;
  out[24] = (C3 * d0 - C7 * d1 - C1 * d2 - C5 * d3) >> 9;
  out[32] = (C4 * (s0 - s1 - s2 + s3)) >> 9;
  out[40] = (C5 * d0 - C1 * d1 + C7 * d2 + C3 * d3) >> 9;
  out[48] = (C6 * (s0 - s3) - C2 * (s1 - s2)) >> 9;
  out[56] = (C7 * d0 - C5 * d1 + C3 * d2 - C1 * d3) >> 9;
}

KERNEL void dct(int16_t *block) {
  int16_t turned[64];
  for (int i = 0; i < 8; i++)
    line(block + 8 * i, turned + i);
  for (int i = 0; i < 8; i++)
    line(turned + 8 * i, block + i);
}

int16_t block[64];

int main(void) {
  for (int round = 0; round < 1000; round++) {
    block[round & 63] = noise() & 255;
    dct(block);
    absorb(block[round * 5 & 63]);
  }
  return report();
}
