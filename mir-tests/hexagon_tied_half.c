// A product of which only the high half is read. That half is updated in place, and its instruction
// must not also claim to define the whole pair.
// FLAGS: --target hexagon
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"

struct table {
  unsigned long long first, second;
  int count, size, *last;
};

__attribute__((noinline)) unsigned hash(struct table *t, unsigned a, unsigned b, unsigned *out) {
  unsigned long long x = ((unsigned long long)t->size << 32 | a) * t->first;
  t->count--;
  x = ((x ^ x >> 32) + b) * t->second;
  *out = t->last[3];
  return (x >> 32) + t->last[1];
}

int main(void) {
  static int last[4];
  static struct table t = {3, 5ull << 32, 1, 0, last};
  unsigned out;
  return hash(&t, 2, 1, &out) != 35;
}
