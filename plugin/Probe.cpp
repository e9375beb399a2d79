#include "Probe.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/IR/Function.h"

namespace regatta {

/// For an address in inline assembly LLVM names the class of all pointers. With 64 bits, that may
/// have registers which the assembly cannot encode, or the address may be narrower.
static bool isWideAddress(const MachineOperand &MO) {
  const MachineInstr &MI = *MO.getParent();
  int Group = MI.findInlineAsmFlagIdx(MO.getOperandNo());
  return Group >= 0 && InlineAsm::Flag(MI.getOperand(Group).getImm()).isMemKind() &&
         MI.getMF()->getDataLayout().getPointerSize() > 4;
}

/// Whether `Form` has the address that `Reload` has.
static bool addressesLike(const MachineInstr &Form, const MachineInstr &Reload, int Slot) {
  std::optional<unsigned> Start = positionOfSlot(Form, Slot);
  unsigned Length = Reload.getNumExplicitOperands() - 1;
  return Start && *Start + Length <= Form.getNumOperands() &&
         all_of(seq(0u, Length), [&](unsigned Index) {
           return Form.getOperand(*Start + Index).isIdenticalTo(Reload.getOperand(1 + Index));
         });
}

const TargetRegisterClass *demandedClass(const MachineOperand &MO) {
  const MachineInstr &MI = *MO.getParent();
  const TargetSubtargetInfo &Subtarget = MI.getMF()->getSubtarget();
  if (MO.isImplicit() || (MI.isInlineAsm() && isWideAddress(MO)))
    return nullptr;
  return MI.getRegClassConstraint(MO.getOperandNo(), Subtarget.getInstrInfo(),
                                  Subtarget.getRegisterInfo());
}

static bool isSameRead(const MachineOperand &A, const MachineOperand &B) {
  return isVariable(A) && isVariable(B) && A.isUse() && B.isUse() && !A.isTied() && !B.isTied() &&
         A.getReg() == B.getReg() && A.getSubReg() == B.getSubReg();
}

/// A memory form addresses the slot's first byte, and some targets overlook a sub-register.
static bool startsItsSlot(const MachineOperand &MO) {
  const TargetSubtargetInfo &Subtarget = MO.getParent()->getMF()->getSubtarget();
  return !MO.getSubReg() || (Subtarget.getInstrInfo()->isSubregFoldable() &&
                             Subtarget.getRegisterInfo()->getSubRegIdxOffset(MO.getSubReg()) == 0);
}

const Alternatives &Prober::alternatives(const MachineInstr &MI) {
  unsigned Count = MI.getNumExplicitOperands();
  if (!isTargetSpecificOpcode(MI.getOpcode()) || MI.mayLoadOrStore() || MI.isBundled() ||
      Count > OperandSetSize || none_of(MI.operands(), isVariable))
    return NoAlternatives;
  auto [Entry, IsNew] = Cache.try_emplace(keyOf(MI));
  Alternatives &Found = Entry->second;
  if (!IsNew)
    return Found;

  Found.Folds = folds(MI, 0);
  // Commuting may change an immediate, and with it what folds and where in the slot it is read.
  OperandSet Pair = commutingPair(MI);
  Found.Commutes = Pair && folds(MI, Pair) == Found.Folds ? Pair : 0;
  return Found;
}

/// Calls `Try` with each set of operands that one slot could stand for.
static void forEachFold(const MachineInstr &MI, function_ref<void(OperandSet)> Try) {
  unsigned Count = MI.getNumExplicitOperands();
  for (unsigned Position = 0; Position != Count; ++Position) {
    const MachineOperand &MO = MI.getOperand(Position);
    if (!isVariable(MO) || !startsItsSlot(MO))
      continue;
    if (!MO.isTied())
      Try(1u << Position);
    else if (MO.isUse())
      Try(1u << Position | 1u << MI.findTiedOperandIdx(Position));
  }
  if (Count >= 2 && isSameRead(MI.getOperand(0), MI.getOperand(1)) &&
      startsItsSlot(MI.getOperand(0)))
    Try(0b11);
}

SmallVector<OperandSet, 4> Prober::folds(const MachineInstr &MI, OperandSet Commuted) {
  SmallVector<OperandSet, 4> Found;
  forEachFold(MI, [&](OperandSet Operands) {
    if (folds(MI, Commuted, Operands))
      Found.push_back(Operands);
  });
  return Found;
}

/// A push is the one store that can take its operand from memory.
static bool mayFold(const MachineInstr &MI) {
  return !MI.mayLoad() && (!MI.mayStore() || MI.getNumExplicitOperands() == 1);
}

bool Prober::mayHaveForms(const MachineInstr &MI, bool Commutes) {
  return isTargetSpecificOpcode(MI.getOpcode()) && !MI.isBundled() &&
         (mayFold(MI) || (Commutes && MI.isCommutable())) &&
         MI.getNumExplicitOperands() <= OperandSetSize && any_of(MI.operands(), isVariable);
}

void Prober::withForms(const MachineInstr &MI, bool Commutes,
                       function_ref<void(const Form &)> Visit) {
  auto WithFolds = [&](OperandSet Pair) {
    if (mayFold(MI))
      forEachFold(MI, [&](OperandSet Operands) { withForm(MI, Pair, Operands, Visit); });
  };
  WithFolds(0);
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  unsigned Count = Commutes && MI.isCommutable() ? MI.getNumExplicitOperands() : 0;
  for (unsigned Second : seq(0u, Count)) {
    for (unsigned First : seq(0u, Second)) {
      unsigned A = First, B = Second;
      if (isVariable(MI.getOperand(A)) && isVariable(MI.getOperand(B)) &&
          MI.getOperand(A).isUse() && TII.findCommutedOpIndices(MI, A, B)) {
        withForm(MI, 1u << First | 1u << Second, 0, Visit);
        WithFolds(1u << First | 1u << Second);
      }
    }
  }
}

void Prober::withForm(const MachineInstr &MI, OperandSet Commuted, OperandSet Operands,
                      function_ref<void(const Form &)> Visit) {
  MachineInstr &Copy = copy(MI);
  isolate(Copy, 0);
  if (Commuted && !commute(Copy, Commuted))
    return;
  auto Origin = [&](unsigned Position) -> unsigned {
    bool IsTraded = Position < OperandSetSize && (Commuted >> Position & 1);
    return IsTraded ? countr_zero(Commuted & ~(1u << Position)) : Position;
  };
  isolate(Copy, Operands);
  SmallVector<MachineOperand, 8> Before(Copy.operands());
  const MachineInstr *Made = &Copy;
  OperandSet Folded = 0;
  std::optional<TrialSlot> Slot;
  if (Operands) {
    for (unsigned Position : seq(0u, OperandSetSize))
      Folded |= (Operands >> Position & 1) << Origin(Position);
    Register Spilled = Copy.getOperand(countr_zero(Operands)).getReg();
    const TargetRegisterClass &RC = *Scratch->getRegInfo().getRegClass(Spilled);
    Slot.emplace(*Scratch, RC);
    // Greedy realigns the frame for its slots, and some forms need that.
    Align Full = MF.getSubtarget().getRegisterInfo()->getSpillAlign(RC);
    Scratch->getFrameInfo().setObjectAlignment(*Slot, Full);
    Scratch->getFrameInfo().ensureMaxAlignment(Full);
    Made = foldIntoSlot(Copy, Operands, *Slot);
    if (!Made || Scratch->front().size() != 2)
      return;
  }
  SmallVector<std::optional<unsigned>, 8> Origins;
  for (const MachineOperand &MO : Made->operands()) {
    bool IsLiteral =
        MO.isImm() || (MO.isReg() && (!MO.getReg() || MO.isImplicit())) || (Slot && MO.isFI());
    auto *Same = find_if(Before, [&](const MachineOperand &Old) { return Old.isIdenticalTo(MO); });
    if (!IsLiteral && Same == Before.end())
      return;
    Origins.push_back(IsLiteral ? std::nullopt : std::optional(Origin(Same - Before.begin())));
  }
  Visit({*Made, Origins, Folded});
}

StringRef Prober::keyOf(const MachineInstr &MI) {
  const Function &F = MF.getFunction();
  Key.clear();
  Key.number(MI.getOpcode());
  Key.bits({F.hasOptSize(), F.hasMinSize(), MI.getCFIType() != 0,
            MI.getNumOperands() >= 2 && isSameRead(MI.getOperand(0), MI.getOperand(1))});
  for (const MachineOperand &MO : MI.operands()) {
    Key.number(MO.getType());
    if (MO.isReg()) {
      Key.bits({isVariable(MO), MO.isDef(), MO.isUndef(), MO.isTied(), MO.isDead()});
      Key.number(isVariable(MO) ? classOf(MO).getID() : MO.getReg().id());
      Key.number(MO.getSubReg());
    } else {
      Key.number(MO.isImm() ? MO.getImm() : MO.getTargetFlags());
    }
  }
  return Key.bytes();
}

bool Prober::folds(const MachineInstr &MI, OperandSet Commuted, OperandSet Operands) {
  const TargetRegisterClass &RC = classOf(MI.getOperand(countr_zero(Operands)));
  MachineInstr &Copy = copy(MI);
  if (Commuted && !commute(Copy, Commuted))
    return false;
  isolate(Copy, Operands);
  struct Demand {
    Register Reg;
    bool IsDef, IsTied;
    const TargetRegisterClass *RC;
  };
  SmallVector<Demand, 4> Remaining;
  Register Folded = Copy.getOperand(countr_zero(Operands)).getReg();
  for (const MachineOperand &MO : make_filter_range(Copy.operands(), isVariable))
    if (MO.getReg() != Folded)
      Remaining.push_back({MO.getReg(), MO.isDef(), MO.isTied(), demandedClass(MO)});

  TrialSlot Slot(*Scratch, RC);
  const MachineInstr *Form = foldIntoSlot(Copy, Operands, Slot);
  if (!Form || Scratch->front().size() != 2)
    return false;

  // The allocator meets the demands of the register form, so this one may make no others.
  auto AsksNoMore = [&](const MachineOperand &MO) {
    if (!isVariable(MO))
      return !MO.isReg() || !MO.isDef() || MI.definesRegister(MO.getReg(), nullptr);
    const TargetRegisterClass *Wanted = demandedClass(MO);
    return any_of(Remaining, [&](const Demand &Old) {
      return Old.Reg == MO.getReg() && Old.IsDef == MO.isDef() && Old.IsTied == MO.isTied() &&
             (!Wanted || (Old.RC && Wanted->hasSubClassEq(Old.RC)));
    });
  };
  if (!all_of(Form->operands(), AsksNoMore))
    return false;

  // It must address the slot as a reload does, so that a constant's address can take that place.
  return addressesLike(*Form, reload(RC, Slot), Slot);
}

OperandSet Prober::commutingPair(const MachineInstr &MI) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  unsigned A = TargetInstrInfo::CommuteAnyOperandIndex, B = A;
  if (!MI.isCommutable())
    return 0;
  MachineInstr &Copy = copy(MI);
  isolate(Copy, 0);
  if (!TII.findCommutedOpIndices(Copy, A, B))
    return 0;
  Register First = Copy.getOperand(A).getReg(), Second = Copy.getOperand(B).getReg();
  bool IsPlainSwap = TII.commuteInstruction(Copy, /*NewMI=*/false, A, B) == &Copy &&
                     Copy.getOpcode() == MI.getOpcode() && Copy.getOperand(A).getReg() == Second &&
                     Copy.getOperand(B).getReg() == First;
  return IsPlainSwap ? 1u << A | 1u << B : 0;
}

bool Prober::hasQuietForm(const MachineInstr &MI) {
  if (!writesPhysicalRegister(MI))
    return true;
  if (isThumbConstant(MI))
    return true;
  MachineInstr &Copy = copy(MI);
  return !writesPhysicalRegister(recompute({Scratch->front(), Copy}, Copy, /*Quiet=*/true));
}

bool Prober::standsInForSlot(const MachineInstr &Load) {
  if (!Load.mayLoad() || !Load.canFoldAsLoad() || !Load.hasOneMemOperand())
    return false;
  const TargetRegisterClass &RC = classOf(Load.getOperand(0));
  const MachineMemOperand &Memory = **Load.memoperands_begin();
  // The linker rewrites loads from the offset table, and knows only a few forms.
  const PseudoSourceValue *Source = Memory.getPseudoValue();
  if (!Source || Source->isGOT() || Memory.getAlign() < certainAlignment(MF, RC) ||
      Memory.getSize() != MF.getSubtarget().getRegisterInfo()->getSpillSize(RC))
    return false;
  copy(Load);
  TrialSlot Slot(*Scratch, RC);
  return reload(RC, Slot).getNumExplicitOperands() == Load.getNumExplicitOperands();
}

void Prober::withCopy(const TargetRegisterClass &RC,
                      function_ref<void(const MachineInstr &)> Visit) {
  MachineBasicBlock &Block = emptyScratch();
  Register Reg = Scratch->getRegInfo().createVirtualRegister(&RC);
  const MCInstrDesc &Copy = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::COPY);
  Visit(*BuildMI(&Block, DebugLoc(), Copy, Reg).addReg(Reg));
}

void Prober::withTransfers(const TargetRegisterClass &RC,
                           function_ref<void(const MachineInstr &)> Visit) {
  MachineBasicBlock &Block = emptyScratch();
  TrialSlot Slot(*Scratch, RC);
  emitSpill({Block, Block.end()}, Scratch->getRegInfo().createVirtualRegister(&RC), false, Slot,
            &RC);
  Visit(Block.back());
  Visit(reload(RC, Slot));
}

MachineBasicBlock &Prober::emptyScratch() {
  if (!Scratch) {
    Scratch = createSibling(MF);
    Scratch->initTargetMachineFunctionInfo(MF.getSubtarget());
    Scratch->push_back(Scratch->CreateMachineBasicBlock());
  }
  Scratch->front().clear();
  return Scratch->front();
}

MachineInstr &Prober::copy(const MachineInstr &MI) {
  MachineBasicBlock &Block = emptyScratch();
  MachineInstr *Copy = Scratch->CloneMachineInstr(&MI);
  SmallDenseMap<Register, Register, 4> Renamed;
  for (MachineOperand &MO : make_filter_range(Copy->operands(), isVariable)) {
    Register &New = Renamed[MO.getReg()];
    if (!New)
      New = Scratch->getRegInfo().createVirtualRegister(&classOf(MO));
    MO.setReg(New);
  }
  Block.push_back(Copy);
  return *Copy;
}

const TargetRegisterClass &Prober::classOf(const MachineOperand &MO) const {
  return *MF.getRegInfo().getRegClass(MO.getReg());
}

const MachineInstr &Prober::reload(const TargetRegisterClass &RC, int Slot) {
  MachineBasicBlock &Block = Scratch->front();
  emitReload({Block, Block.end()}, Scratch->getRegInfo().createVirtualRegister(&RC), Slot, &RC);
  return Block.back();
}

} // namespace regatta
