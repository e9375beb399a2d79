// One half of a pair is set before a loop and the other in it. If the first write mentions the
// whole pair, LLVM's data flow takes the pair for dead, and the half is reused.
// FLAGS: --target hexagon
// ALLOCATORS: best ssa irc
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"
#include "support.h"

enum { COUNT = 30 };

#define DEFINE_STIR(name, qualifier)                                                               \
  NOINLINE unsigned name(const unsigned *words, int rounds) {                                      \
    qualifier unsigned v[COUNT], sum = 0;                                                          \
    _Pragma("unroll") for (int i = 0; i < COUNT; i++) v[i] = words[i];                             \
    _Pragma("clang loop unroll(disable) pipeline(disable)") for (int n = 0; n < rounds; n++) {     \
      v[27] += ((unsigned long long)v[12] * v[24] + v[27]) >> 29;                                  \
      v[16] = (v[16] + v[15]) + (v[12] | words[n]);                                                \
      v[18] += ((unsigned long long)v[28] * v[29] + v[18]) >> 29;                                  \
      v[4] = (v[4] - v[24]) ^ (v[3] | words[n]);                                                   \
      v[25] += ((unsigned long long)v[19] * v[28] + v[25]) >> 29;                                  \
      v[2] = (v[2] ^ v[28]) + (v[27] | words[n]);                                                  \
      v[13] = (v[13] - v[10]) + (v[19] | words[n]);                                                \
      v[14] = (v[14] - v[27]) * (v[16] | words[n]);                                                \
      v[2] = (v[2] - v[23]) ^ (v[26] | words[n]);                                                  \
      v[0] = (v[0] - v[19]) + (v[15] | words[n]);                                                  \
      v[22] = (v[22] ^ v[27]) * (v[2] | words[n]);                                                 \
      v[25] = v[17];                                                                               \
      v[10] = (v[10] + v[28]) ^ (v[16] | words[n]);                                                \
      v[9] = (v[9] - v[22]) * (v[3] | words[n]);                                                   \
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
