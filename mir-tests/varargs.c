// A variadic function saves its argument registers, as many vectors as AL says.
#include "support.h"
#include <stdarg.h>

NOINLINE double dot(int pairs, ...) {
  va_list arguments;
  va_start(arguments, pairs);
  double total = 0;
  while (pairs--) {
    int weight = va_arg(arguments, int);
    total += weight * va_arg(arguments, double);
  }
  va_end(arguments);
  return total;
}

int main(void) {
  return dot(OPAQUE(9), 1, .5, 2, .5, 3, .5, 4, .5, 5, .5, 6, .5, 7, .5, 8, .5, 9, 2.) != 36;
}
