// A large struct is returned through a hidden pointer and passed by copying.
#include "support.h"

struct Row {
  long cells[20];
};

NOINLINE struct Row multiples(long step) {
  struct Row row;
  for (int i = 0; i < 20; i++)
    row.cells[i] = i * step;
  CLOBBER_REGISTERS();
  return row;
}

NOINLINE long cell(struct Row row, int index) { return row.cells[index]; }

int main(void) { return cell(multiples(OPAQUE(3)), OPAQUE(14)) != 42; }
