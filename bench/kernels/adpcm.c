// An adaptive differential coder of four bits to a sample.
#include "kernel.h"

int16_t steps[80];
const int8_t changes[8] = {-1, -1, -1, -1, 2, 4, 6, 8};

KERNEL int encode(const int16_t *samples, uint8_t *codes, int length) {
  int predicted = 0, index = 0;
  for (int i = 0; i < length; i++) {
    int step = steps[index], error = samples[i] - predicted, code = 0, change = step >> 3;
    if (error < 0)
      code = 8, error = -error;
    for (int bit = 4; bit; bit >>= 1, step >>= 1)
      if (error >= step)
        code |= bit, error -= step, change += step;
    predicted = clamp(code & 8 ? predicted - change : predicted + change, -32768, 32767);
    index = clamp(index + changes[code & 7], 0, LENGTH(steps) - 1);
    if (i & 1)
      codes[i >> 1] |= code;
    else
      codes[i >> 1] = code << 4;
  }
  return predicted;
}

int16_t samples[1024];
uint8_t codes[512];

int main(void) {
  for (int i = 0, step = 8; i < LENGTH(steps); i++, step += 1 + (step * 23 >> 8))
    steps[i] = step;
  for (int i = 1; i < LENGTH(samples); i++)
    samples[i] = samples[i - 1] + (int)(noise() & 2047) - 1024;
  for (int round = 0; round < 24; round++)
    absorb(encode(samples + round, codes, LENGTH(samples) - round) + codes[round * 9]);
  return report();
}
