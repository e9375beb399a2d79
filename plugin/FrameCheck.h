// The check on the finished frame. LLVM adds prologues and epilogues after the allocation has been
// proved, so each pass that does is watched, and what it leaves must show that:
//
// - no instruction of the body reads a value that frame code has overwritten;
// - each callee-saved register is saved before it is written, and restored on every way out.
//
// It shares nothing with `src/frontend/target/frame_code.rs`, whose knowledge it tests.

#ifndef REGATTA_FRAMECHECK_H
#define REGATTA_FRAMECHECK_H

#include "Hook.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include <map>

namespace regatta {

/// What one pass has done to a function, as far as the check cares.
struct FrameEdits {
  using Registers = SmallVector<MCRegister, 4>;

  /// Each new instruction, with the results of any deleted one that it stands in for.
  DenseMap<const MachineInstr *, Registers> Added;
  /// What an instruction read beforehand, if the pass may give it more operands or replace it.
  DenseMap<const MachineInstr *, Registers> Reads;
};

/// The register units that a call keeps, by the contents of its mask.
using MaskUnits = std::map<std::vector<uint32_t>, std::vector<unsigned>>;

class FrameCheck final : MachineFunction::Delegate {
public:
  explicit FrameCheck(const FunctionSet &Ours) : Ours(Ours) {}

  /// Adds passes around each of LLVM's that adds frame code. This must outlive their runs.
  void schedule(TargetPassConfig &Config);

private:
  bool appliesTo(const MachineFunction &MF) const;
  void watch(MachineFunction &MF);
  /// Stops the compiler on a fault.
  void judge(MachineFunction &MF, bool HasAddedSaves);

  void MF_HandleInsertion(MachineInstr &MI) override { Edits.Added.try_emplace(&MI); }
  void MF_HandleRemoval(MachineInstr &MI) override;

  const FunctionSet &Ours;
  FrameEdits Edits;
  MaskUnits Masks;
};

} // namespace regatta

#endif
