// A hardware loop goes back to the address that `loop0` was given, so its back edge takes no code.
// LLVM marks that address as taken, but not once it has pipelined the loop.
// FLAGS: --target hexagon
// ALLOCATORS: best ssa puzzle irc exact
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"
#include "support.h"

enum { COUNT = 30 };

#define DEFINE_STIR(name, qualifier)                                                               \
  NOINLINE unsigned name(const unsigned *words, int rounds) {                                      \
    qualifier unsigned v[COUNT], sum = 0;                                                          \
    _Pragma("unroll") for (int i = 0; i < COUNT; i++) v[i] = words[i];                             \
    _Pragma("clang loop unroll(disable)") for (int n = 0; n < rounds; n++) {                       \
      v[4] = (v[4] ^ v[18]) + (v[27] | words[n]);                                                  \
      v[3] = (v[3] - v[15]) + (v[24] | words[n]);                                                  \
      v[25] = (v[25] + v[6]) + (v[3] | words[n]);                                                  \
      v[19] = (v[19] + v[24]) ^ (v[0] | words[n]);                                                 \
      v[25] = (v[25] + v[7]) * (v[18] | words[n]);                                                 \
      v[0] = v[20];                                                                                \
      v[28] = (v[28] + v[12]) ^ (v[21] | words[n]);                                                \
      v[0] = (v[0] + v[16]) ^ (v[7] | words[n]);                                                   \
      v[7] = (v[7] + v[11]) + (v[21] | words[n]);                                                  \
      v[29] = (v[29] - v[0]) ^ (v[13] | words[n]);                                                 \
      v[3] = (v[3] + v[5]) * (v[20] | words[n]);                                                   \
      v[23] = (v[23] - v[10]) ^ (v[28] | words[n]);                                                \
    }                                                                                              \
    _Pragma("unroll") for (int i = 0; i < COUNT; i++) sum += i % 5 ? v[i] * (2 * i + 3) : 0;       \
    return sum;                                                                                    \
  }

DEFINE_STIR(in_registers, )
DEFINE_STIR(in_memory, volatile)

int main(void) {
  static unsigned words[32];
  for (int i = 0; i < 32; i++)
    words[i] = OPAQUE(i) * 2654435761u >> 7;
  return in_registers(words, OPAQUE(20)) != in_memory(words, OPAQUE(20));
}
