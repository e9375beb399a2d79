// The edges of a computed goto cannot be split, yet values must agree across them.
#include "support.h"

NOINLINE long interpret(const unsigned char *code, long a, long b) {
  static const void *const handlers[] = {&&add, &&swap, &&call, &&halt};
  goto *handlers[*code++];
add:
  a += b;
  goto *handlers[*code++];
swap: {
  long old = a;
  a = b;
  b = old;
  goto *handlers[*code++];
}
call:
  CLOBBER_REGISTERS();
  goto *handlers[*code++];
halt:
  return a * 100 + b;
}

int main(void) {
  static const unsigned char code[] = {0, 1, 2, 0, 1, 0, 2, 3};
  return interpret(OPAQUE(&code[0]), OPAQUE(1), OPAQUE(2)) != 805;
}
