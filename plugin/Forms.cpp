#include "Forms.h"
#include "Wire.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/IR/Constants.h"

namespace regatta {

static bool contains(OperandSet Operands, unsigned Position) {
  return Position < OperandSetSize && (Operands >> Position & 1);
}

static bool isTiedUse(const MachineOperand &MO) { return MO.isUse() && MO.isTied(); }

const MCInstrDesc &instructionNamed(const TargetInstrInfo &TII, StringRef Name) {
  for (unsigned Opcode : seq(0u, TII.getNumOpcodes()))
    if (TII.getName(Opcode) == Name)
      return TII.get(Opcode);
  stop("the target has no instruction " + Name);
}

TrialSlot::TrialSlot(MachineFunction &MF, const TargetRegisterClass &RC)
    : Frame(MF.getFrameInfo()),
      Index(Frame.CreateSpillStackObject(MF.getSubtarget().getRegisterInfo()->getSpillSize(RC),
                                         Align(1))) {
  // In this order, the frame's own alignment stays as it is.
  Frame.setStackID(Index, TargetStackID::NoAlloc);
  Frame.setObjectAlignment(Index, certainAlignment(MF, RC));
}

TrialSlot::~TrialSlot() { Frame.RemoveStackObject(Index); }

Align certainAlignment(const MachineFunction &MF, const TargetRegisterClass &RC) {
  const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
  return std::min(Subtarget.getRegisterInfo()->getSpillAlign(RC),
                  Subtarget.getFrameLowering()->getStackAlign());
}

void isolate(MachineInstr &MI, OperandSet Together) {
  MachineRegisterInfo &MRI = MI.getMF()->getRegInfo();
  Register Shared;
  for (MachineOperand &MO : make_filter_range(MI.operands(), isVariable)) {
    bool IsShared = contains(Together, MO.getOperandNo());
    if (isTiedUse(MO))
      MO.setReg(MI.getOperand(MI.findTiedOperandIdx(MO.getOperandNo())).getReg());
    else if (IsShared && Shared)
      MO.setReg(Shared);
    else
      MO.setReg(MRI.createVirtualRegister(MRI.getRegClass(MO.getReg())));
    if (IsShared)
      Shared = MO.getReg();
  }
}

bool commute(MachineInstr &MI, OperandSet Pair) {
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  return TII.commuteInstruction(MI, /*NewMI=*/false, countr_zero(Pair), Log2_32(Pair));
}

MachineInstr *foldIntoSlot(MachineInstr &MI, OperandSet Operands, int Slot) {
  // The target takes a tied write to stand for its read too.
  SmallVector<unsigned, 2> Positions;
  for (const MachineOperand &MO : MI.operands())
    if (contains(Operands, MO.getOperandNo()) && !isTiedUse(MO))
      Positions.push_back(MO.getOperandNo());
  return MI.getMF()->getSubtarget().getInstrInfo()->foldMemoryOperand(MI, Positions, Slot);
}

std::optional<unsigned> positionOfSlot(const MachineInstr &MI, int Slot) {
  for (const MachineOperand &MO : MI.operands())
    if (MO.isFI() && MO.getIndex() == Slot)
      return MO.getOperandNo();
  return std::nullopt;
}

bool writesPhysicalRegister(const MachineInstr &MI) {
  return any_of(MI.all_defs(), [](const MachineOperand &MO) { return MO.getReg().isPhysical(); });
}

bool loadsArgument(const MachineInstr &MI) {
  const MachineFunction &MF = *MI.getMF();
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  int Object = 0;
  return MI.mayLoad() && MF.getSubtarget().getInstrInfo()->isLoadFromStackSlot(MI, Object) &&
         Frame.isFixedObjectIndex(Object) && Frame.isImmutableObjectIndex(Object) &&
         !MI.hasOrderedMemoryRef() && !MI.getOperand(0).getSubReg() &&
         count_if(MI.operands(), [](auto &MO) { return MO.isReg() && MO.getReg(); }) == 1;
}

bool isThumbConstant(const MachineInstr &MI) {
  const TargetSubtargetInfo &Subtarget = MI.getMF()->getSubtarget();
  // Its quiet form reads a constant pool, which such code cannot have.
  return Subtarget.getInstrInfo()->getName(MI.getOpcode()) == "tMOVi8" &&
         MI.getOperand(2).isImm() && !Subtarget.checkFeatures("+execute-only");
}

/// Has `Move`'s number loaded from the constant pool.
static void loadThumbConstant(Point At, const MachineInstr &Move) {
  MachineFunction &MF = *At.Block.getParent();
  Type *Word = Type::getInt32Ty(MF.getFunction().getContext());
  unsigned Index = MF.getConstantPool()->getConstantPoolIndex(
      ConstantInt::get(Word, Move.getOperand(2).getImm()), Align(4));
  BuildMI(At.Block, At.Before, DebugLoc(), instructionNamed(At.instrInfo(), "tLDRpci"),
          Move.getOperand(0).getReg())
      .addConstantPoolIndex(Index)
      .add(Move.getOperand(3))
      .add(Move.getOperand(4))
      .addMemOperand(MF.getMachineMemOperand(MachinePointerInfo::getConstantPool(MF),
                                             MachineMemOperand::MOLoad, 4, Align(4)));
}

MachineInstr &recompute(Point At, const MachineInstr &MI, bool Quiet) {
  if (!writesPhysicalRegister(MI)) {
    emitAgain(At, MI);
  } else if (!Quiet) {
    // The target would look only a few instructions ahead, and play safe.
    At.Block.insert(At.Before, At.Block.getParent()->CloneMachineInstr(&MI));
  } else if (At.instrInfo().getName(MI.getOpcode()) == "tMOVi8") {
    loadThumbConstant(At, MI);
  } else {
    // The target spares the registers that it sees are read next.
    auto Decoy = BuildMI(At.Block, At.Before, DebugLoc(), At.instrInfo().get(TargetOpcode::KILL));
    for (const MachineOperand &MO : MI.all_defs())
      if (MO.getReg().isPhysical())
        Decoy.addReg(MO.getReg(), RegState::Implicit);
    emitAgain({At.Block, Decoy.getInstr()}, MI);
    Decoy->eraseFromParent();
  }
  return *std::prev(At.Before);
}

} // namespace regatta
