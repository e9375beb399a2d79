// The unwinder restores callee-saved registers, vector ones too, from what the unwind tables say.
// FLAGS: --target windows
// ALLOCATORS: best irc
// REFUSED BY TEXT: cannot carry the target
#include "support.h"

#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11)
#define LOAD(n)                                                                                    \
  long long i##n = seed * (n + base);                                                              \
  double d##n = fraction * (n + base);
#define SUM(n) sum += i##n + static_cast<long long>(4 * d##n);

static volatile int seed = 3;
static volatile double fraction = 0.25;

static NOINLINE void raise_if(int value) {
  if (value)
    throw value;
}

static NOINLINE long long overwrite(int base) {
  long long sum = 0;
  EACH(LOAD)
  raise_if(0);
  raise_if(base);
  EACH(SUM)
  return sum;
}

static NOINLINE long long survive(int base) {
  long long sum = 0;
  EACH(LOAD)
  try {
    sum = overwrite(OPAQUE(1000));
  } catch (int thrown) {
    sum = thrown;
  }
  EACH(SUM)
  return sum;
}

int main() { return survive(OPAQUE(1)) != 1000 + 4 * 78; }
