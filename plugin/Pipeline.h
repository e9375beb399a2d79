// Puts Regatta in the allocator's place among LLVM's passes.

#ifndef REGATTA_PIPELINE_H
#define REGATTA_PIPELINE_H

#include "Compat.h"

namespace regatta {

/// The one pass that LLVM lets an allocator add. It brings the others with it.
FunctionPass *createAllocatorPass(std::vector<std::string> Options);

} // namespace regatta

#endif
