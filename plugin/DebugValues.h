// RISC-V allocates its vector registers in an earlier round, for which LLVM takes every debug value
// out of the code. It would forget them once Regatta had changed the function.

#ifndef REGATTA_DEBUGVALUES_H
#define REGATTA_DEBUGVALUES_H

#include "llvm/IR/LegacyPassManagers.h"

namespace regatta {

/// On such a target, schedules a pass that puts them back, with their virtual registers.
void scheduleDebugValueReturn(llvm::PMTopLevelManager &Manager);

} // namespace regatta

#endif
