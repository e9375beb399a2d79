// A 16-bit filter with a finite response, two outputs at a time.
#include "kernel.h"

KERNEL void fir(const int16_t *in, const int16_t *taps, int count, int16_t *out, int length) {
  for (int i = 0; i < length; i += 2) {
    int32_t even = 1 << 14, odd = 1 << 14;
    for (int k = 0; k < count; k++) {
      even += in[i + k] * taps[k];
      odd += in[i + k + 1] * taps[k];
    }
    out[i] = clamp(even >> 15, -32768, 32767);
    out[i + 1] = clamp(odd >> 15, -32768, 32767);
  }
}

int16_t in[288], taps[24], out[256];

int main(void) {
  for (int i = 0; i < LENGTH(in); i++)
    in[i] = noise();
  for (int round = 0; round < 48; round++) {
    taps[round % LENGTH(taps)] = noise() & 1023;
    fir(in, taps, LENGTH(taps) - (round & 3), out, LENGTH(out));
    absorb(out[round] + out[255 - round]);
  }
  return report();
}
