// A handler realigns its stack, through r4.
// FLAGS: --target cortex-m0
// REFUSED BY TEXT: cannot carry the target
#define HANDLER __attribute__((interrupt)) void arm_svc_isr
#define ACKNOWLEDGE()
#define INTERRUPT() __asm__ volatile("svc 0" : : : "memory")
#include "interrupted.h"
