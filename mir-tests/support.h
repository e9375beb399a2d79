// What the C cases share: ways to keep the optimiser from solving them.
#pragma once

#define NOINLINE __attribute__((noinline))

// The value of an integer or pointer, hidden from the optimiser.
#define OPAQUE(value)                                                                              \
  ({                                                                                               \
    __auto_type hidden = (value);                                                                  \
    __asm__ volatile("" : "+r"(hidden) : : "memory");                                              \
    hidden;                                                                                        \
  })

#ifdef __x86_64__
// Overwrites the general registers other than the frame and base pointers, so that nearly every
// live value has to be spilled.
#define CLOBBER_REGISTERS()                                                                        \
  __asm__ volatile(".irp r, ax, cx, dx, si, di, 8, 9, 10, 11, 12, 13, 14, 15\n"                    \
                   "movq $-1, %%r\\r\n"                                                            \
                   ".endr"                                                                         \
                   :                                                                               \
                   :                                                                               \
                   : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",    \
                     "r14", "r15", "memory")

// A call that really overwrites registers that its caller must not count on.
static NOINLINE __attribute__((unused)) void clobbering_call(void) {
  CLOBBER_REGISTERS();
  __asm__ volatile(".irp r, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                   "pcmpeqd %xmm\\r, %xmm\\r\n"
                   ".endr");
}
#endif
