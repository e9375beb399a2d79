// Notices the back ends that Regatta cannot reach.

#ifndef REGATTA_REACH_H
#define REGATTA_REACH_H

#include "Compat.h"
#include "llvm/TargetParser/Triple.h"

namespace regatta {

/// Calls `Notify` just before LLVM sets up a back end that ignores or refuses `-regalloc=`, in
/// which no pass of ours would ever run.
void onTargetBeyondReach(void (*Notify)(const Triple &));

} // namespace regatta

#endif
