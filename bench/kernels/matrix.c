// A product of matrices, in tiles of 2 by 2, with sums of 64 bits.
#include "kernel.h"

KERNEL void multiply(const int32_t *a, const int32_t *b, int32_t *product, int n) {
  for (int i = 0; i < n; i += 2)
    for (int j = 0; j < n; j += 2) {
      int64_t sums[4] = {0};
      for (int k = 0; k < n; k++) {
        int64_t upper = a[i * n + k], lower = a[(i + 1) * n + k];
        sums[0] += upper * b[k * n + j], sums[1] += upper * b[k * n + j + 1];
        sums[2] += lower * b[k * n + j], sums[3] += lower * b[k * n + j + 1];
      }
      for (int corner = 0; corner < 4; corner++)
        product[(i + corner / 2) * n + j + corner % 2] = sums[corner] >> 24;
    }
}

int32_t a[400], b[400], product[400];

int main(void) {
  for (int i = 0; i < LENGTH(a); i++)
    a[i] = noise(), b[i] = noise() - (1 << 23);
  for (int round = 0; round < 40; round++) {
    multiply(a, b, product, 20 - 2 * (round & 1));
    absorb(a[round] = product[7 * round] >> 4);
  }
  return report();
}
