// The unwinder walks through a frame with spills and outgoing stack arguments.
#include "support.h"
#include <unwind.h>

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
  ++*(long *)count;
  return _URC_NO_REASON;
}

NOINLINE long depth(long a, long b, long c, long d, long e, long f, long g, long h) {
  long count = g - h;
  _Unwind_Backtrace(count_frame, &count);
  return count;
}

NOINLINE long one_deeper(long a, long b) {
  CLOBBER_REGISTERS();
  return OPAQUE(depth(a, b, a, b, a, b, a, b));
}

int main(void) {
  long n = OPAQUE(3);
  return one_deeper(n, n) != depth(n, n, n, n, n, n, n, n) + 1;
}
