// Sets a function's instructions aside while greedy runs, and then puts them back. Greedy finds
// empty blocks, or copies if its result is to compete.

#ifndef REGATTA_TRIAL_H
#define REGATTA_TRIAL_H

#include "Forms.h"
#include "Wire.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/SlotIndexes.h"

namespace regatta {

class Trial final : MachineFunction::Delegate {
public:
  /// Takes the instructions out of `MF`.
  explicit Trial(MachineFunction &MF);

  /// Gives greedy copies, which take over the live intervals of the originals.
  void substituteCopies(SlotIndexes &Indexes);

  /// Writes what greedy has made of the copies, as the `Trial` of `src/frontend/plugin/request.rs`.
  void describe(Writer &Out, const VirtRegMap &Assigned) const;

  void undo();

private:
  struct Original {
    MachineBasicBlock *Block;
    MachineInstr *MI;
    bool IsBundledWithLast;
  };

  struct Variable {
    const TargetRegisterClass *Class;
    std::pair<unsigned, Register> Hint;
    /// In the order of LLVM's list, by which greedy breaks ties.
    SmallVector<MachineOperand *, 4> Mentions;
  };

  void MF_HandleInsertion(MachineInstr &) override {}
  void MF_HandleRemoval(MachineInstr &MI) override { Origins.erase(&MI); }

  void describe(Writer &Out, const MachineInstr &MI, const VirtRegMap &Assigned) const;
  /// Restores the order of each variable's mentions. `StandIn` gives null for one that is absent.
  void relist(function_ref<MachineOperand *(MachineOperand *)> StandIn);

  MachineFunction &MF;
  std::vector<Original> Originals;
  std::vector<Variable> Variables;
  MachineFrameInfo Frame{Align(1), false, false};
  decltype(MachineFunction::DebugPHIPositions) DebugPhis;
  /// For each copy that is left: its number among the function's instructions, debug ones aside.
  DenseMap<const MachineInstr *, unsigned> Origins;
};

} // namespace regatta

#endif
