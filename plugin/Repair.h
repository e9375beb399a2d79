// Mends what LLVM would get wrong whichever allocator it had.

#ifndef REGATTA_REPAIR_H
#define REGATTA_REPAIR_H

#include "Hook.h"
#include "llvm/CodeGen/SlotIndexes.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace regatta {

/// Runs before instruction selection. `IsOurs` is asked only of a function that needs repair.
bool repairModule(Module &M, function_ref<bool(const Function &)> IsOurs);

/// Hexagon's pipeliner may load a value before the iteration that stores it. This keeps it from the
/// loops that are known to do so.
bool guardRecurrences(Function &F, function_ref<bool(const Function &)> IsOurs);

/// A funnel shift's distance counts modulo its width, but Hexagon's patterns take it as it is.
bool maskFunnelShifts(Function &F, function_ref<bool(const Function &)> IsOurs);

/// Unwinding lands on a pad's label, and LLVM 19's live range shrinking can move code above it.
/// This puts each label first again, which changes no instruction.
void raiseLandingPadLabels(MachineFunction &MF, SlotIndexes &Indexes);

/// At -O0, ARM's narrow compare-and-swap zero-extends its expected value in place, and does not say
/// so. This gives it a value that is extended already. `IsOurs` is as above.
void extendExpectedValues(MachineFunction &MF, function_ref<bool(const Function &)> IsOurs);

/// SVE's spills and reloads of tuples are declared for only some of the tuples that they take. This
/// replaces one of any other with an access for each vector, as LLVM would later.
void splitUndeclaredTuple(MachineInstr &MI);

/// QEMU 7 may not let a load see a store in its packet, though the packet says that it must. This
/// puts something that Hexagon's packetiser cannot pass between the two, and returns it, to be
/// erased.
std::vector<MachineInstr *> fenceLoadsFromStores(MachineFunction &MF, AAResults &Aliases);

/// Adds those of the late repairs that are for Hexagon's data-flow passes.
void scheduleDataFlowGuards(TargetPassConfig &Config, const FunctionSet &Ours);

/// Adds the repairs that come after allocation. `Ours` must outlive their runs.
void scheduleLateRepairs(TargetPassConfig &Config, const FunctionSet &Ours);

} // namespace regatta

#endif
