// The unwinder walks through a scalable frame that is made by a probing loop.
// GREEDY FAILS
// FLAGS: --target=aarch64-linux-gnu -static -fuse-ld=lld -march=armv8-a+sve
// FLAGS: -fstack-clash-protection -fomit-frame-pointer
// EMULATOR: qemu-aarch64
#include "support.h"
#include <arm_sve.h>
#include <unwind.h>

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
  ++*(long *)count;
  return _URC_NO_REASON;
}

NOINLINE long depth(void) {
  long count = 0;
  _Unwind_Backtrace(count_frame, &count);
  return count;
}

NOINLINE long one_deeper(void) {
  svint32x4_t a, b, c, d, e, f;
  __asm__ volatile("" : : "r"(&a), "r"(&b), "r"(&c), "r"(&d), "r"(&e), "r"(&f) : "memory");
  return OPAQUE(depth());
}

int main(void) { return one_deeper() != depth() + 1; }
