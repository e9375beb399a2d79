// KCFI's check before an indirect call destroys r10, which preserve_most is taken to keep.
// FLAGS: -fsanitize=kcfi
// ALLOCATORS: best ssa irc
// GREEDY FAILS
#define PRESERVING __attribute__((preserve_most, noinline))

PRESERVING void nothing(void) { __asm__ volatile(""); }
__attribute__((preserve_most)) void (*volatile callee)(void) = nothing;

int main(void) {
  register long kept __asm__("r10") = 42;
  __asm__ volatile("" : "+r"(kept));
  callee();
  __asm__ volatile("" : "+r"(kept));
  return kept != 42;
}
