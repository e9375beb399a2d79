// A cascade of second-order sections, in direct form I.
#include "kernel.h"

struct section {
  int16_t b0, b1, b2, a1, a2;
  int16_t x1, x2, y1, y2;
};

KERNEL void cascade(struct section *sections, int count, int16_t *samples, int length) {
  for (int i = 0; i < length; i++) {
    int32_t x = samples[i];
    for (struct section *s = sections; s < sections + count; s++) {
      int32_t sum = s->b0 * x + s->b1 * s->x1 + s->b2 * s->x2 - s->a1 * s->y1 - s->a2 * s->y2;
      s->x2 = s->x1, s->x1 = x;
      x = clamp(sum >> 12, -32768, 32767);
      s->y2 = s->y1, s->y1 = x;
    }
    samples[i] = x;
  }
}

struct section sections[5];
int16_t samples[512];

int main(void) {
  for (int i = 0; i < LENGTH(sections); i++)
    sections[i] = (struct section){2000 + i, 1100 - i, 700, -1500 + 90 * i, 800};
  for (int i = 0; i < LENGTH(samples); i++)
    samples[i] = noise();
  for (int round = 0; round < 24; round++) {
    samples[round] = noise();
    cascade(sections, LENGTH(sections), samples, LENGTH(samples));
    absorb(samples[511 - round]);
  }
  return report();
}
