// What the target can make of an instruction. LLVM answers only by making the change, so each is
// tried on a copy, in a function of its own.

#ifndef REGATTA_PROBE_H
#define REGATTA_PROBE_H

#include "Forms.h"
#include "Wire.h"
#include "llvm/ADT/StringMap.h"

namespace regatta {

struct Alternatives {
  /// Each set of operands that can be in one slot, whether or not the instruction is commuted.
  SmallVector<OperandSet, 4> Folds;
  /// Two reads that can trade places under the same opcode, or none.
  OperandSet Commutes = 0;
};

inline const Alternatives NoAlternatives;

/// By `Prober::keyOf`.
using ProbeCache = StringMap<Alternatives>;

class Prober {
public:
  Prober(MachineFunction &MF, ProbeCache &Cache) : MF(MF), Cache(Cache) {}

  const Alternatives &alternatives(const MachineInstr &MI);
  /// Whether `MI` can be recomputed without writing a physical register.
  bool hasQuietForm(const MachineInstr &MI);
  /// Whether the address that `Load` reads can replace that of a slot which holds its result.
  bool standsInForSlot(const MachineInstr &Load);
  void withCopy(const TargetRegisterClass &RC, function_ref<void(const MachineInstr &)> Visit);
  /// Shows `Visit` a spill of `RC`, and then a reload.
  void withTransfers(const TargetRegisterClass &RC, function_ref<void(const MachineInstr &)> Visit);

  /// Another instruction that does the work of one.
  struct Form {
    const MachineInstr &MI;
    /// For each operand, the position that it had in the original, unless it is a literal.
    ArrayRef<std::optional<unsigned>> Origins;
    /// The original's operands that are in a slot.
    OperandSet Folded;
  };
  static bool mayHaveForms(const MachineInstr &MI, bool Commutes);
  /// Shows `Visit` each memory form of `MI`, and if `Commutes` each with its operands traded too.
  void withForms(const MachineInstr &MI, bool Commutes, function_ref<void(const Form &)> Visit);
  /// Everything about `MI` that the target's answers may depend on. Valid until the next call.
  StringRef keyOf(const MachineInstr &MI);

private:
  void withForm(const MachineInstr &MI, OperandSet Commuted, OperandSet Operands,
                function_ref<void(const Form &)> Visit);
  /// Each set of operands that folds once the pair `Commuted`, if any, has traded places.
  SmallVector<OperandSet, 4> folds(const MachineInstr &MI, OperandSet Commuted);
  bool folds(const MachineInstr &MI, OperandSet Commuted, OperandSet Operands);
  OperandSet commutingPair(const MachineInstr &MI);
  MachineBasicBlock &emptyScratch();
  /// Empties the scratch function, and puts a copy of `MI` in it.
  MachineInstr &copy(const MachineInstr &MI);
  const TargetRegisterClass &classOf(const MachineOperand &MO) const;
  /// Appends a plain reload to the scratch function.
  const MachineInstr &reload(const TargetRegisterClass &RC, int Slot);

  MachineFunction &MF;
  ProbeCache &Cache;
  Writer Key;
  std::unique_ptr<MachineFunction> Scratch;
};

/// The class that the opcode demands of `MO`, if it demands one.
const TargetRegisterClass *demandedClass(const MachineOperand &MO);

} // namespace regatta

#endif
