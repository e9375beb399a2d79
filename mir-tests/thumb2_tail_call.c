// For size, an address that is called often is loaded once, which takes a low register.
// The tail call through it has only r12 free.
// FLAGS: --target thumb -Oz
// REFUSED BY TEXT: cannot carry the target
volatile int total;

__attribute__((noinline)) static void add(int a, int b, int c, int d) { total += a + b * c - d; }

__attribute__((noinline)) void add_all(volatile int *p) {
  add(p[0], p[1], p[2], p[3]);
  add(p[1], p[2], p[3], p[0]);
  add(p[2], p[3], p[0], p[1]);
  add(p[3], p[0], p[1], p[2]);
}

int main(void) {
  volatile int numbers[] = {1, 2, 3, 4};
  add_all(numbers);
  return total != 24;
}
