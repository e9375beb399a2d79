// LLVM 19 prints the `nomerge` flag and cannot read it.
// REFUSED BY TEXT: the `nomerge` flag
#include "support.h"

int main(void) {
  __attribute__((nomerge)) clobbering_call();
  return 0;
}
