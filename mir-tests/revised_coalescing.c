// Variables become one, change their class or move to another path, and keep their values.
// FLAGS: -g
// ALLOCATORS: best
#include "support.h"

#define EACH(X)                                                                                    \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

NOINLINE long fall_through(const volatile long *p, int first) {
  long x = 0, y = 0;
#define CASE(i)                                                                                    \
  case i:                                                                                          \
    x += p[i], y = 3 * y + p[15 - i];
  switch (first) { EACH(CASE) }
  return x + 1000 * y;
}

NOINLINE long sum_if(const volatile long *p, int is_wanted) {
#define LOAD(i) long a##i = p[i], b##i = p[15 - i];
  EACH(LOAD)
#define ADD(i) +(a##i ^ b##i)
  return OPAQUE(is_wanted) ? OPAQUE(0 EACH(ADD)) : a3;
}

NOINLINE double same(double value) { return *(volatile double *)&value; }

NOINLINE double magnitudes(void) {
#define ABS(i) double m##i = __builtin_fabs(same(i - 8));
  EACH(ABS)
  double sum = 0;
#define SUM(i) sum = same(sum + m##i);
  EACH(SUM)
  return sum;
}

NOINLINE unsigned long upper(unsigned long a, unsigned long b) {
  return ((__uint128_t)a * b >> 64) + a;
}

int main(void) {
#define ITEM(i) i,
  const long numbers[] = {EACH(ITEM)};
  return fall_through(numbers, OPAQUE(13)) != 21042 || sum_if(numbers, 1) != 240 ||
         sum_if(numbers, 0) != 3 || magnitudes() != 64 || upper(OPAQUE(8), OPAQUE(1ul << 63)) != 12;
}
