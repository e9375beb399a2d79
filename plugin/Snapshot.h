// Writes a function whole, as `src/frontend/validation/snapshot.rs` defines it. A snapshot says
// nothing of how one function's instructions answer to another's.

#ifndef REGATTA_SNAPSHOT_H
#define REGATTA_SNAPSHOT_H

#include "Probe.h"
#include "llvm/ADT/MapVector.h"

namespace regatta {

/// Writes a `Machine`.
void writeRegisterFile(Writer &Out, const MachineFunction &MF);

class SnapshotWriter {
public:
  /// A file may come from any allocator, or from an editor, so more is written about it.
  explicit SnapshotWriter(bool IsFromFile) : IsFromFile(IsFromFile) {}

  /// Writes a `Snapshot`, and leaves the function as it is.
  void write(Writer &Out, MachineFunction &MF, bool IsInput);

private:
  void block(Writer &Out, const MachineBasicBlock &Block);
  void instruction(Writer &Out, const MachineInstr &MI);
  void operand(Writer &Out, const MachineOperand &MO);
  std::string symbol(const MachineOperand &MO);
  /// The number of `MI`'s list of forms, if it has any.
  std::optional<unsigned> forms(const MachineInstr &MI);

  bool IsFromFile;
  /// Encoded lists of forms, by the subtarget and `Prober::keyOf`.
  DenseMap<const TargetSubtargetInfo *, StringMap<Writer>> KnownForms;
  /// Numbers for the symbols and globals that have no name.
  DenseMap<const void *, unsigned> Nameless;

  // Of the function at hand.
  MachineFunction *MF = nullptr;
  /// Null for an allocator's output.
  Prober *Probe = nullptr;
  DenseMap<const MachineBasicBlock *, unsigned> BlockIndex;
  MapVector<const uint32_t *, unsigned> Masks;
  MapVector<const Writer *, unsigned> Forms;
  MapVector<StringRef, unsigned> Files;
};

} // namespace regatta

#endif
