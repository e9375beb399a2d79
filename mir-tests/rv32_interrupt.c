// A handler must save every register that it writes, the temporary ones too.
// FLAGS: --target rv32imac
// REFUSED BY TEXT: cannot carry the target
#define HANDLER static __attribute__((interrupt, aligned(4))) void handler
#define ACKNOWLEDGE()                                                                              \
  unsigned place;                                                                                  \
  __asm__ volatile("csrr %0, mepc; addi %0, %0, 4; csrw mepc, %0" : "=r"(place))
#define INTERRUPT() __asm__ volatile("csrw mtvec, %0; ecall" : : "r"(handler) : "memory")
#include "interrupted.h"
