// The last round for AArch64: the server may reorder each block, once LLVM has laid them out.

#ifndef REGATTA_RESCHEDULE_H
#define REGATTA_RESCHEDULE_H

#include "Server.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace regatta {

/// Returns whether the target has such a round. `Round` must outlive the pass's runs.
bool scheduleReordering(TargetPassConfig &Config, LastRound &Round);

} // namespace regatta

#endif
