// The return and frame addresses are read from the frame.
#include "support.h"

NOINLINE int frame_holds_return_address(void) {
  void **frame = __builtin_frame_address(0);
  void *address = __builtin_return_address(0);
  CLOBBER_REGISTERS();
  return frame[1] == address;
}

int main(void) { return !frame_holds_return_address(); }
