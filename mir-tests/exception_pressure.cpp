// Values reach landing pads in callee-saved registers and in slots, from calls between which they
// change, and the results of those calls are live on the normal path only.
// PRESSURE
// REFUSED BY TEXT: the exception tables
#include "support.h"

static volatile long seed = 3;

static NOINLINE long step(long value, int throws) {
  clobbering_call();
  if (throws)
    throw value;
  return value * 3 + 1;
}

// Few enough values to stay in registers.
static NOINLINE long in_registers(int stage) {
  long a = seed, b = seed * 5, c = seed * 7;
  try {
    a += step(b, stage == 0);
    b ^= step(c, stage == 1);
    c -= step(a, stage == 2);
  } catch (long thrown) {
    return a + 10 * b + 100 * c + 1000 * thrown;
  }
  return a + b + c;
}

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14)

struct Counter {
  long &total;
  long amount;
  ~Counter() { total += amount; }
};

// More than there are registers, in a loop that goes on after each catch. `Throws` picks between
// that and the same sums without exceptions.
template <bool Throws> static NOINLINE unsigned long in_slots(int rounds) {
#define DECLARE(n)                                                                                 \
  unsigned long v##n = seed * (n + 1);                                                             \
  double d##n = seed + n;
  EACH(DECLARE)
  long cleaned = 0;
  for (int round = 0; round < rounds; round++) {
    try {
      Counter counter{cleaned, static_cast<long>(v3 & 0xff)};
#define ADVANCE(n)                                                                                 \
  if (!Throws && round % 16 == n) {                                                                \
    v0 += v##n & 0xffff;                                                                           \
    goto caught;                                                                                   \
  }                                                                                                \
  v##n += step(v##n & 0xffff, Throws && round % 16 == n) ^ v7;                                     \
  d##n += v##n & 7;
      EACH(ADVANCE)
      continue;
    } catch (long thrown) {
      v0 += thrown;
    }
  caught:
#define MIX(n) v##n = v##n * 31 + v0 + static_cast<long>(d##n);
    EACH(MIX)
  }
  unsigned long sum = cleaned;
#define SUM(n) sum = sum * 33 + v##n + static_cast<long>(d##n);
  EACH(SUM)
  return sum;
}

int main() {
  const long expected[] = {17253, 23299, 51939, 1};
  for (int stage = 0; stage < 4; stage++)
    if (in_registers(OPAQUE(stage)) != expected[stage])
      return 1 + stage;
  return in_slots<true>(OPAQUE(40)) == in_slots<false>(OPAQUE(40)) ? 0 : 5;
}
