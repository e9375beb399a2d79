// Other forms of an instruction. Probing and applying both make them here, so that what was
// offered to the allocator can always be built.

#ifndef REGATTA_FORMS_H
#define REGATTA_FORMS_H

#include "Compat.h"

namespace regatta {

/// Operands of one instruction, as a bit for each position.
using OperandSet = uint32_t;
inline constexpr unsigned OperandSetSize = 32;

inline bool isVariable(const MachineOperand &MO) { return MO.isReg() && MO.getReg().isVirtual(); }

/// A target's instruction, whose number no header declares. This searches them all.
const MCInstrDesc &instructionNamed(const TargetInstrInfo &TII, StringRef Name);

/// A slot that instructions can be folded against, and that takes no room in the frame.
class TrialSlot {
public:
  TrialSlot(MachineFunction &MF, const TargetRegisterClass &RC);
  TrialSlot(const TrialSlot &) = delete;
  ~TrialSlot();
  operator int() const { return Index; }

private:
  MachineFrameInfo &Frame;
  int Index;
};

/// The alignment that a slot for `RC` has even in a frame that is not realigned.
Align certainAlignment(const MachineFunction &MF, const TargetRegisterClass &RC);

/// Gives each variable operand a register of its own, but one to each tie and one to `Together`.
/// The target then sees nothing of the rest of the function, and an operand can be recognised
/// wherever the target moves it.
void isolate(MachineInstr &MI, OperandSet Together);

/// Makes the two operands of `Pair` trade places, if the target can.
bool commute(MachineInstr &MI, OperandSet Pair);

/// Inserts, before `MI`, its form that has `Operands` in `Slot`; or returns null. Spoils `MI`.
MachineInstr *foldIntoSlot(MachineInstr &MI, OperandSet Operands, int Slot);

/// Where the operand that names `Slot` is.
std::optional<unsigned> positionOfSlot(const MachineInstr &MI, int Slot);

/// Inserts `MI` again. If `Quiet`, asks the target for a form that writes no physical register.
MachineInstr &recompute(Point At, const MachineInstr &MI, bool Quiet);

/// Whether it is Thumb-1's `movs` of a number, which LLVM never repeats because it sets the flags.
bool isThumbConstant(const MachineInstr &MI);

/// Whether it loads an argument from the stack. Some targets do not mark such a load as one to
/// rematerialise, and so copy the argument to a slot.
bool loadsArgument(const MachineInstr &MI);

bool writesPhysicalRegister(const MachineInstr &MI);

} // namespace regatta

#endif
