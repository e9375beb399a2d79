// LLVM turns a jump through a table into `tbb`, and deletes the table's address without asking
// whether a later round of the loop reads it.
#pragma once
#include "support.h"

static NOINLINE unsigned interpret(const unsigned char *code, unsigned a, unsigned b) {
  for (;;) {
    switch (*code++) {
    case 0:
      return a ^ b;
    case 1:
      a += b;
      break;
    case 2:
      b *= 3;
      break;
    case 3:
      a ^= 0x55;
      break;
    case 4:
      b -= a;
      break;
    case 5:
      a <<= 2;
      break;
    case 6:
      b = ~b;
      break;
    }
  }
}

int main(void) {
  static const unsigned char code[] = {1, 2, 3, 9, 4, 5, 6, 1, 0};
  return interpret(OPAQUE(&code[0]), OPAQUE(1), OPAQUE(2)) != 488;
}
