// Without its exception table, a function catches nothing.
// REFUSED BY TEXT: the exception tables
#include "support.h"

NOINLINE void raise(int value) { throw value; }

int main() {
  try {
    raise(42);
  } catch (int value) {
    return value != 42;
  }
  return 1;
}
