// The target of `asm goto` needs a label even though nothing seems to jump to it.
// REFUSED BY TEXT: the labels of `asm goto`
#include "support.h"

NOINLINE int is_zero(int value) {
  __asm__ goto("testl %0, %0; jz %l[zero]" : : "r"(value) : "cc" : zero);
  return 0;
zero:
  return 1;
}

int main(void) { return !is_zero(OPAQUE(0)) || is_zero(OPAQUE(5)); }
