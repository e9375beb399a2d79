// Sobel's gradient of an image, with a histogram of its strength.
#include "kernel.h"

KERNEL void sobel(const uint8_t *in, uint8_t *out, int *histogram, int width, int height) {
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      const uint8_t *row = in + y * width + x, *above = row - width, *below = row + width;
      int across = above[1] + 2 * row[1] + below[1] - above[-1] - 2 * row[-1] - below[-1];
      int down = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
      int strength = clamp((__builtin_abs(across) + __builtin_abs(down)) >> 1, 0, 255);
      out[y * width + x] = strength;
      histogram[strength >> 4]++;
    }
}

uint8_t images[2][64 * 40];
int histogram[16];

int main(void) {
  for (int i = 0; i < LENGTH(images[0]); i++)
    images[0][i] = noise();
  for (int round = 0; round < 16; round++) {
    sobel(images[round & 1], images[~round & 1], histogram, 64, 40);
    absorb(histogram[round]);
  }
  return report();
}
