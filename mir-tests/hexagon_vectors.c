// Functions with HVX registers go to greedy, with the reason.
// FLAGS: --target hexagon --clang-flag=-mhvx
// REFUSED: HVX registers are not supported
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"
#include "support.h"

typedef int Vector __attribute__((vector_size(128)));

static NOINLINE void twice(Vector *vector) { *vector += *vector; }

int main(void) {
  static Vector vector = {1, 2, 3};
  twice(OPAQUE(&vector));
  return vector[2] != 6;
}
