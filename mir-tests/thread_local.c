// Position-independent access to a thread-local variable hides a call.
// FLAGS: --clang-flag=-fPIC
#include "support.h"

_Thread_local long exported = 10;
static _Thread_local long first = 20, second = 30;

NOINLINE long bump(long a, long b) {
  exported += a;
  first += b;
  second += a;
  return exported + first + second + a * b;
}

int main(void) { return bump(OPAQUE(2), OPAQUE(3)) != 73; }
