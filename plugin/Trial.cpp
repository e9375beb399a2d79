#include "Trial.h"

namespace regatta {
namespace {

enum class LineKind { Free, Move, Spill, Reload, Other };

void append(MachineBasicBlock &Block, MachineInstr &MI, bool IsBundledWithLast) {
  Block.push_back(&MI);
  if (IsBundledWithLast)
    MI.bundleWithPred();
}

} // namespace

Trial::Trial(MachineFunction &MF) : MF(MF) {
  MachineRegisterInfo &MRI = MF.getRegInfo();
  Frame = MF.getFrameInfo();
  DebugPhis.swap(MF.DebugPHIPositions);
  for (unsigned Index = 0; Index != MRI.getNumVirtRegs(); ++Index) {
    Register Reg = Register::index2VirtReg(Index);
    Variables.push_back({MRI.getRegClassOrNull(Reg), MRI.getRegAllocationHint(Reg), {}});
    append_range(Variables.back().Mentions, make_pointer_range(MRI.reg_operands(Reg)));
  }
  for (MachineBasicBlock &Block : MF)
    for (MachineInstr &MI : Block.instrs())
      Originals.push_back({&Block, &MI, MI.isBundledWithPred()});
  for (const Original &O : Originals)
    O.Block->remove_instr(O.MI);
  MF.setDelegate(this);
}

void Trial::substituteCopies(SlotIndexes &Indexes) {
  DenseMap<const MachineInstr *, MachineInstr *> Copies;
  for (const Original &O : Originals) {
    if (O.MI->isDebugInstr())
      continue;
    MachineInstr *Copy = Copies[O.MI] = MF.CloneMachineInstr(O.MI);
    Origins.try_emplace(Copy, Origins.size());
    append(*O.Block, *Copy, O.IsBundledWithLast);
    Indexes.replaceMachineInstrInMaps(*O.MI, *Copy);
  }
  relist([&](MachineOperand *MO) {
    MachineInstr *Copy = Copies.lookup(MO->getParent());
    return Copy ? &Copy->getOperand(MO->getOperandNo()) : nullptr;
  });
}

void Trial::undo() {
  MachineRegisterInfo &MRI = MF.getRegInfo();
  MF.resetDelegate(this);
  for (MachineBasicBlock &Block : MF)
    Block.clear();
  for (const Original &O : Originals)
    append(*O.Block, *O.MI, O.IsBundledWithLast);
  relist([](MachineOperand *MO) { return MO; });
  for (auto [Index, V] : enumerate(Variables)) {
    if (!V.Class)
      continue;
    Register Reg = Register::index2VirtReg(Index);
    MRI.setRegClass(Reg, V.Class);
    MRI.setRegAllocationHint(Reg, V.Hint.first, V.Hint.second);
  }
  MF.getFrameInfo() = Frame;
  DebugPhis.swap(MF.DebugPHIPositions);
}

void Trial::relist(function_ref<MachineOperand *(MachineOperand *)> StandIn) {
  MachineRegisterInfo &MRI = MF.getRegInfo();
  auto Relist = [&](MachineOperand *Original, bool IsDef) {
    if (MachineOperand *MO = Original->isDef() == IsDef ? StandIn(Original) : nullptr) {
      MRI.removeRegOperandFromUseList(MO);
      MRI.addRegOperandToUseList(MO);
    }
  };
  // A definition joins the list at its front, and a use at its back.
  for (const Variable &V : Variables) {
    for (MachineOperand *MO : reverse(V.Mentions))
      Relist(MO, /*IsDef=*/true);
    for (MachineOperand *MO : V.Mentions)
      Relist(MO, /*IsDef=*/false);
  }
}

void Trial::describe(Writer &Out, const VirtRegMap &Assigned) const {
  Out.list(seq(Frame.getObjectIndexEnd(), MF.getFrameInfo().getObjectIndexEnd()),
           [&](int Slot) { Out.number(MF.getFrameInfo().getObjectSize(Slot)); });
  auto IsSpilled = [&](unsigned Index) {
    return Assigned.getStackSlot(Register::index2VirtReg(Index)) != VirtRegMap::NO_STACK_SLOT;
  };
  Out.list(make_filter_range(seq<unsigned>(0, Variables.size()), IsSpilled), [&](unsigned Index) {
    Out.number(Assigned.getStackSlot(Register::index2VirtReg(Index)) - Frame.getObjectIndexEnd());
    Out.number(Index);
  });
  Out.list(MF, [&](const MachineBasicBlock &Block) {
    Out.list(Block.instrs(), [&](const MachineInstr &MI) { describe(Out, MI, Assigned); });
  });
}

void Trial::describe(Writer &Out, const MachineInstr &MI, const VirtRegMap &Assigned) const {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  std::optional<unsigned> Slot;
  for (const MachineOperand &MO : MI.operands())
    if (MO.isFI() && MO.getIndex() >= Frame.getObjectIndexEnd())
      Slot = MO.getIndex() - Frame.getObjectIndexEnd();
  int Ignored;
  LineKind Kind = MI.isCopyLike()                                ? LineKind::Move
                  : MI.isMetaInstruction()                       ? LineKind::Free
                  : Slot && TII.isStoreToStackSlot(MI, Ignored)  ? LineKind::Spill
                  : Slot && TII.isLoadFromStackSlot(MI, Ignored) ? LineKind::Reload
                                                                 : LineKind::Other;
  auto Origin = Origins.find(&MI);
  Out.option(Origin == Origins.end() ? std::nullopt : std::optional(Origin->second));
  Out.number(static_cast<unsigned>(Kind));
  Out.number(MI.mayLoad() + MI.mayStore());
  Out.option(Slot);
  auto IsListed = [](const MachineOperand &MO) {
    return isVariable(MO) || (MO.isReg() && MO.getReg() && !MO.isImplicit());
  };
  Out.list(make_filter_range(MI.operands(), IsListed), [&](const MachineOperand &MO) {
    Register Reg = MO.getReg();
    bool IsVirtual = Reg.isVirtual();
    Out.option(IsVirtual ? std::optional(Assigned.getOriginal(Reg).virtRegIndex()) : std::nullopt);
    Out.number(MO.isDef());
    Out.number(MO.getSubReg());
    Out.number(IsVirtual ? Assigned.getPhys(Reg).id() : Reg.id());
  });
}

} // namespace regatta
