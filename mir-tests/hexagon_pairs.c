// 64-bit values live in pairs of registers, whose halves are also used alone, and cross calls.
// FLAGS: --target hexagon
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"
#include "support.h"

#define EACH(do)                                                                                   \
  do                                                                                               \
  (0) do(1) do(2) do(3) do(4) do(5) do(6) do(7) do(8) do(9)

static NOINLINE unsigned next(unsigned seed) { return seed * 1103515245 + 12345; }

// With `volatile` in `qualifier`, the values live in memory and the allocator has no say.
#define MIX(name, qualifier)                                                                       \
  static NOINLINE unsigned long long name(unsigned seed, int rounds) {                             \
    qualifier unsigned long long wide[10];                                                         \
    qualifier unsigned narrow[10];                                                                 \
    EACH(START)                                                                                    \
    while (rounds--) {                                                                             \
      EACH(STEP)                                                                                   \
    }                                                                                              \
    return EACH(SUM) 0;                                                                            \
  }
#define START(i) wide[i] = (unsigned long long)seed * (seed + i), narrow[i] = seed ^ i;
#define STEP(i)                                                                                    \
  narrow[i] += next(wide[(i + 3) % 10] >> 32);                                                     \
  wide[i] += (unsigned long long)narrow[(i + 9) % 10] * (unsigned)wide[(i + 1) % 10];
#define SUM(i) wide[i] + narrow[i] +

MIX(in_registers, )
MIX(in_memory, volatile)

int main(void) { return in_registers(OPAQUE(77777), OPAQUE(9)) != in_memory(77777, 9); }
