// A search for the most similar block of 8 by 8, by sums of absolute differences.
#include "kernel.h"

enum { WIDTH = 48 };

KERNEL int search(const uint8_t *block, const uint8_t *frame, int reach) {
  int least = 1 << 30, best = 0;
  for (int dy = -reach; dy <= reach; dy++)
    for (int dx = -reach; dx <= reach; dx++) {
      int sum = 0, offset = dy * WIDTH + dx;
      for (int y = 0; y < 8 && sum < least; y++)
        for (int x = 0; x < 8; x++)
          sum += __builtin_abs(block[y * WIDTH + x] - frame[offset + y * WIDTH + x]);
      if (sum < least)
        least = sum, best = offset;
    }
  return best * 65536 + least;
}

uint8_t frames[2][WIDTH * WIDTH];

int main(void) {
  for (int i = 0; i < WIDTH * WIDTH; i++)
    frames[0][i] = noise(), frames[1][i] = noise();
  for (int round = 0; round < 24; round++) {
    int corner = (8 + round) * WIDTH + 30 - round;
    absorb(search(frames[0] + corner, frames[1] + corner, 6));
  }
  return report();
}
