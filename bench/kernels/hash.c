// The rounds of SHA-256, with other constants.
#include "kernel.h"

static inline uint32_t turn(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

KERNEL void compress(uint32_t state[8], uint32_t w[64], const uint32_t constants[64]) {
  // Stock LLVM would miscompile this loop, and leave nothing to compare with.
#pragma clang loop pipeline(disable)
  for (int i = 16; i < 64; i++) {
    uint32_t far = w[i - 15], near = w[i - 2];
    w[i] = w[i - 16] + (turn(far, 7) ^ turn(far, 18) ^ far >> 3) + w[i - 7] +
           (turn(near, 17) ^ turn(near, 19) ^ near >> 10);
  }
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
  uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
  for (int i = 0; i < 64; i++) {
    uint32_t first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + (g ^ (e & (f ^ g)));
    uint32_t second = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) | (c & (a | b)));
    first += constants[i] + w[i];
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d;
  state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

uint32_t state[8], words[64], constants[64];

int main(void) {
  for (int i = 0; i < 64; i++)
    constants[i] = noise() * 251;
  for (int round = 0; round < 400; round++) {
    words[round & 15] = noise();
    compress(state, words, constants);
  }
  absorb(state[0] ^ state[7]);
  return report();
}
