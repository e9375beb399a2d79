// Division leaves a remainder in AH, which cannot be moved to a register that needs a REX prefix.
#include "support.h"

NOINLINE int mix(unsigned char a, unsigned char b, unsigned word) {
  unsigned char remainder = a % b, quotient = a / b, second = word >> 8;
  CLOBBER_REGISTERS();
  return remainder * 10000 + quotient * 100 + second;
}

int main(void) { return mix(OPAQUE(200), OPAQUE(7), OPAQUE(0x1234)) != 42818; }
