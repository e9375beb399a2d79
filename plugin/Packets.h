// The last round for Hexagon, around LLVM's packetiser:
//
//   describe the blocks -> packetiser -> form the server's packets -> keep those that it proves

#ifndef REGATTA_PACKETS_H
#define REGATTA_PACKETS_H

#include "Hook.h"
#include "Server.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace regatta {

/// Returns whether the target has such a round. `Round` and `Ours` must outlive the passes' runs.
bool schedulePackets(TargetPassConfig &Config, LastRound &Round, const FunctionSet &Ours);

} // namespace regatta

#endif
