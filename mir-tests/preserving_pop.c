// A frame of one word is popped into rcx, which preserve_most must give back.
// ALLOCATORS: best ssa
// GREEDY FAILS
#define PRESERVING __attribute__((preserve_most, noinline))

volatile long count;

PRESERVING void bump(void) { count = 1; }

PRESERVING long bump_and_read(void) {
  bump();
  return count;
}

int main(void) {
  long kept = 42;
  __asm__ volatile("" : "+c"(kept));
  long read = bump_and_read();
  __asm__ volatile("" : "+c"(kept));
  return kept != 42 || read != 1;
}
