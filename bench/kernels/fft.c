// A radix-2 transform in fixed point, scaled at each stage.
#include "kernel.h"

struct complex {
  int16_t re, im;
};

KERNEL void fft(struct complex *data, const struct complex *roots, int length) {
  for (int i = 1, j = 0; i < length; i++) {
    int bit = length >> 1;
    for (; j & bit; bit >>= 1)
      j ^= bit;
    j ^= bit;
    if (i < j) {
      struct complex held = data[i];
      data[i] = data[j], data[j] = held;
    }
  }
  for (int half = 1, stride = length >> 1; half < length; half <<= 1, stride >>= 1)
    for (int start = 0; start < length; start += 2 * half)
      for (int k = 0; k < half; k++) {
        struct complex w = roots[k * stride], a = data[start + k], b = data[start + k + half];
        int32_t re = (b.re * w.re - b.im * w.im) >> 14, im = (b.re * w.im + b.im * w.re) >> 14;
        data[start + k] = (struct complex){(a.re + re) >> 1, (a.im + im) >> 1};
        data[start + k + half] = (struct complex){(a.re - re) >> 1, (a.im - im) >> 1};
      }
}

struct complex data[256], roots[128] = {{16384, 0}};

int main(void) {
  for (int i = 1; i < LENGTH(roots); i++) {
    struct complex last = roots[i - 1];
    roots[i].re = (last.re * 16379 + last.im * 402) >> 14;
    roots[i].im = (last.im * 16379 - last.re * 402) >> 14;
  }
  for (int round = 0; round < 32; round++) {
    for (int i = round & 7; i < LENGTH(data); i += 8)
      data[i].re = noise() & 8191;
    fft(data, roots, LENGTH(data));
    absorb(data[round].re + data[255 - round].im);
  }
  return report();
}
