// LLVM's PBQP allocator spills this pair, loses the live range of the reload, and so puts it in
// registers that the assembly destroys. `regatta check --allocator pbqp` rejects that.
// FLAGS: --target hexagon
// REFUSED BY TEXT: cannot carry the target
#include "hexagon.h"

#define CLOBBERED                                                                                  \
  "r0", "r1", "r3", "r4", "r5", "r6", "r8", "r10", "r11", "r12", "r13", "r14", "r15", "r16",       \
      "r18", "r20", "r22", "r24", "r26", "r28"

volatile int number = 5;

__attribute__((noinline)) long long widen(int start, int step) {
  __asm__ volatile("r0 = #-1; %0 = add(%0, %1)" : "+&r"(start) : "r"(step) : CLOBBERED);
  return (unsigned)start | (long long)number << 32;
}

int main(void) { return widen(number, 2) != 0x500000007; }
