// What the kernels share. Each prints a digest of its results, and needs no C library.
#pragma once

#include <stdint.h>

#define KERNEL __attribute__((noinline))
#define LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))

int putchar(int character);

static uint32_t noise_state = 1, digest;

static inline uint32_t noise(void) {
  return (noise_state = noise_state * 1664525 + 1013904223) >> 8;
}

static inline void absorb(uint32_t value) { digest = (digest ^ value) * 16777619; }

static inline int report(void) {
  for (int shift = 28; shift >= 0; shift -= 4)
    putchar("0123456789abcdef"[digest >> shift & 15]);
  putchar('\n');
  return 0;
}

static inline int32_t clamp(int32_t value, int32_t least, int32_t most) {
  return value < least ? least : value > most ? most : value;
}
