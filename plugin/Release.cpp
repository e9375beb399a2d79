// Stops before anything else runs if the plugin finds itself in another release of LLVM.

#include "llvm/Config/llvm-config.h"
#include <cstdio>
#include <unistd.h>

// Weak, since a program that is linked statically may have left it out.
extern "C" [[gnu::weak]] void LLVMGetVersion(unsigned *Major, unsigned *Minor, unsigned *Patch);

[[gnu::constructor(101)]] static void checkRelease() {
  unsigned Major = LLVM_VERSION_MAJOR, Minor = LLVM_VERSION_MINOR;
  if (LLVMGetVersion)
    LLVMGetVersion(&Major, &Minor, nullptr);
  if (Major == LLVM_VERSION_MAJOR && Minor == LLVM_VERSION_MINOR)
    return;
  fprintf(stderr,
          "regatta: error: this plugin is for LLVM %s, not %u.%u; run `regatta plugin --llvm %u`\n",
          LLVM_VERSION_STRING, Major, Minor, Major);
  _exit(1);
}
