// LLVM's shrink-wrapping takes any access through a pointer for a use of the frame, once the frame
// has been used at all. So a rare call keeps the prologue on the common path that it rejoins. But
// no pointer can reach a frame that holds only spill slots, and this says so.

#ifndef REGATTA_PRIVATEFRAME_H
#define REGATTA_PRIVATEFRAME_H

#include "Compat.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace regatta {

class PrivateFrame {
public:
  /// Adds `conceal` and `reveal` around shrink-wrapping. This must outlive those passes' runs.
  void schedule(TargetPassConfig &Config);

  /// Applies to `MF`, if its frame proves to be out of any pointer's reach.
  void request(const MachineFunction &MF) { Requested.insert(&MF); }

private:
  void conceal(MachineFunction &MF);
  void reveal();

  SmallPtrSet<const MachineFunction *, 2> Requested;
  SmallVector<std::pair<MachineInstr *, SmallVector<MachineMemOperand *, 1>>, 0> Concealed;
};

} // namespace regatta

#endif
