// The add, compare and select of a decoder with 16 states, and its way back.
#include "kernel.h"

enum { STATES = 16, STEPS = 128 };

KERNEL uint32_t decode(const int8_t *soft, const uint8_t *outputs, uint16_t *decisions) {
  int32_t metrics[2][STATES] = {{0}};
  for (int step = 0; step < STEPS; step++) {
    int32_t a = soft[2 * step], b = soft[2 * step + 1], costs[4] = {a + b, a - b, b - a, -a - b};
    int32_t *old = metrics[step & 1], *new = metrics[~step & 1], chosen = 0;
    for (int s = 0; s < STATES / 2; s++) {
      int32_t cost = costs[outputs[s]], low = old[s], high = old[s + STATES / 2];
      int first = high - cost < low + cost, second = high + cost < low - cost;
      new[2 * s] = first ? high - cost : low + cost;
      new[2 * s + 1] = second ? high + cost : low - cost;
      chosen |= (first | second << 1) << 2 * s;
    }
    decisions[step] = chosen;
  }
  uint32_t bits = 0;
  for (int step = STEPS - 1, state = 0; step >= 0; step--) {
    bits = bits * 3 + (state & 1);
    state = state >> 1 | (decisions[step] >> state & 1) << 3;
  }
  return bits;
}

int8_t soft[2 * STEPS];
uint8_t outputs[STATES / 2] = {0, 1, 3, 2, 2, 3, 1, 0};
uint16_t decisions[STEPS];

int main(void) {
  for (int round = 0; round < 48; round++) {
    for (int i = round & 7; i < LENGTH(soft); i += 8)
      soft[i] = noise();
    absorb(decode(soft, outputs, decisions));
  }
  return report();
}
