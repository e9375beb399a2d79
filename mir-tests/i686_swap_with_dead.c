// A swap may move a value into a register whose bytes nothing reads any more.
// FLAGS: --target i686 --clang-flag=-fPIC
#include "support.h"

#define REGISTERS __attribute__((fastcall))

REGISTERS __attribute__((weak)) int report(int x, int y, unsigned char a, unsigned char b,
                                           int *out) {
  return *out = x + y + a + b;
}

static NOINLINE int forward(int x, int y, unsigned char a, unsigned char b, int *out) {
  int result = 0, status = 0;
  if (y) {
    status = report(x, y, a, b, &result);
    if (b == 69)
      status += report(result, 0, 0, 0, &result);
  }
  *out = result;
  return status;
}

int main(void) {
  int out;
  return forward(OPAQUE(1), OPAQUE(2), OPAQUE(3), OPAQUE(4), OPAQUE(&out)) + out != 20;
}
