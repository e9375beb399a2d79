// Load hardening reserves x16, which an asynchronous function's prologue needs wherever it goes.
// FLAGS: --target aarch64 --clang-flag=-mspeculative-load-hardening
// NEEDS LLVM 20
#include "support.h"

volatile long cells[4] = {0, 1, 2, 3};

__attribute__((noinline)) void rare(void) { cells[0] = 0; }

__attribute__((swiftasynccall, noinline)) void step(char *__attribute__((swift_async_context)) at) {
  long a = cells[1], b = cells[2], c = cells[3];
  if (__builtin_expect(cells[0], 0))
    rare();
  *at = a + b + c;
}

int main(void) {
  char sum;
  step(&sum);
  return sum != 6;
}
