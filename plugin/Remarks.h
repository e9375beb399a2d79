// The optimisation remarks of the pass `regalloc`, for the code that Regatta made. Tools read them
// by name and key, so those are greedy's.

#ifndef REGATTA_REMARKS_H
#define REGATTA_REMARKS_H

#include "Wire.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/IR/LLVMContext.h"

namespace regatta {

/// Drops all remarks for as long as it lives, both those for the terminal and those for a file.
class RemarkSilencer {
public:
  explicit RemarkSilencer(LLVMContext &Context) : Context(Context) {
    if (!Context.isDiagnosticsHotnessThresholdSetFromPSI())
      Threshold = Context.getDiagnosticsHotnessThreshold();
    Context.setDiagnosticsHotnessThreshold(UINT64_MAX);
  }
  RemarkSilencer(const RemarkSilencer &) = delete;
  ~RemarkSilencer() { Context.setDiagnosticsHotnessThreshold(Threshold); }

private:
  LLVMContext &Context;
  std::optional<uint64_t> Threshold;
};

/// Reports the spills, reloads and copies of each loop, and then of `MF`, if anyone is listening.
/// Each of `Swaps` counts as a copy.
void emitRemarks(MachineFunction &MF, const MachineLoopInfo &Loops,
                 MachineBlockFrequencyInfo &Frequencies, ArrayRef<const MachineInstr *> Swaps);

} // namespace regatta

#endif
