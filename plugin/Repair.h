// Mends what LLVM would get wrong whichever allocator it had.

#ifndef REGATTA_REPAIR_H
#define REGATTA_REPAIR_H

#include "Compat.h"
#include "llvm/CodeGen/SlotIndexes.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace regatta {

/// Runs before instruction selection. `IsOurs` is asked only of a function that needs repair.
bool repairModule(Module &M, function_ref<bool(const Function &)> IsOurs);

/// Unwinding lands on a pad's label, and LLVM 19's live range shrinking can move code above it.
/// This puts each label first again, which changes no instruction.
void raiseLandingPadLabels(MachineFunction &MF, SlotIndexes &Indexes);

/// Runs on the finished frame. With `preserve_all`'s many registers, AArch64 saves pairs at offsets
/// that no instruction can encode, and x86 marks arguments dead as it saves them.
void repairSaves(MachineFunction &MF);

/// At -O0, ARM's narrow compare-and-swap zero-extends its expected value in place, and does not say
/// so. This gives it a value that is extended already. `IsOurs` is as above.
void extendExpectedValues(MachineFunction &MF, function_ref<bool(const Function &)> IsOurs);

/// LLVM 19's data-flow graph for Hexagon loses half of a pair whose other half is written again.
/// This keeps the passes that use the graph from a function in which that may happen.
void scheduleDataFlowGuard(TargetPassConfig &Config,
                           std::function<bool(const MachineFunction &)> IsOurs);

/// A bundle of KCFI's check and its call does not show what the call destroys, and RISC-V later
/// looks there for a spare register. This makes it show.
void exposeBundledClobbers(MachineFunction &MF);

} // namespace regatta

#endif
