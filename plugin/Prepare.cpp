#include "Prepare.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

namespace regatta {
namespace {

enum class Preparation { CopyAround, Unfold, Narrow, Hoist, Destroy, Sink };

void insertCopy(Point At, Register To, Register From) {
  BuildMI(At.Block, At.Before, DebugLoc(), At.instrInfo().get(TargetOpcode::COPY), To).addReg(From);
}

/// Takes a value past `MI` in a virtual register of its own.
void copyAround(Reader &In, MachineInstr &MI) {
  MachineBasicBlock &Block = *MI.getParent();
  MachineRegisterInfo &MRI = Block.getParent()->getRegInfo();
  bool IsVirtual = In.number();
  unsigned Number = In.number();
  Register Value = IsVirtual ? Register::index2VirtReg(Number) : Register(Number);
  Register Copy = MRI.createVirtualRegister(
      IsVirtual ? MRI.getRegClass(Value) : MRI.getTargetRegisterInfo()->getRegClass(In.number()));
  if (!MI.isTerminator()) {
    insertCopy({Block, MI}, Copy, Value);
    return insertCopy({Block, std::next(MachineBasicBlock::iterator(MI))}, Value, Copy);
  }
  insertCopy({Block, Block.getFirstTerminator()}, Copy, Value);
  auto RestoresFrame = [](const MachineInstr &MI) { return MI.getFlag(MachineInstr::FrameSetup); };
  for (MachineBasicBlock *Next : Block.successors())
    insertCopy({*Next, find_if_not(*Next, RestoresFrame)}, Value, Copy);
}

/// Gives the load that `MI` makes an instruction of its own, if the target can.
void unfold(MachineInstr &MI) {
  MachineFunction &MF = *MI.getMF();
  Register Address = find_if(MI.operands(), isVariable)->getReg();
  Register Loaded = MF.getRegInfo().cloneVirtualRegister(Address);
  SmallVector<MachineInstr *, 2> Parts;
  if (!MF.getSubtarget().getInstrInfo()->unfoldMemoryOperand(MF, MI, Loaded, /*UnfoldLoad=*/true,
                                                             /*UnfoldStore=*/false, Parts))
    return;
  for (MachineInstr *Part : Parts)
    MI.getParent()->insert(MI, Part);
  Parts.back()->setCFIType(MF, MI.getCFIType());
  moveCallInfo(MI, *Parts.back());
  MI.eraseFromParent();
}

/// Gives each operand of `MI` that is part of a wider register a register of its own.
void narrow(MachineInstr &MI) {
  MachineBasicBlock &Block = *MI.getParent();
  MachineRegisterInfo &MRI = MI.getMF()->getRegInfo();
  const MCInstrDesc &Copy = MI.getMF()->getSubtarget().getInstrInfo()->get(TargetOpcode::COPY);
  auto After = std::next(MachineBasicBlock::iterator(MI));
  SmallDenseMap<std::pair<Register, unsigned>, Register, 4> Parts;
  SmallDenseSet<Register, 4> Written;
  for (MachineOperand &MO : make_filter_range(MI.operands(), isVariable)) {
    Register Whole = MO.getReg();
    unsigned SubReg = MO.getSubReg();
    const TargetRegisterClass *RC = SubReg ? demandedClass(MO) : nullptr;
    if (!RC)
      continue;
    Register &Part = Parts[{Whole, SubReg}];
    if (!Part)
      Part = MRI.createVirtualRegister(RC);
    if (MO.isDef()) {
      bool StartsWhole = Written.insert(Whole).second && MO.isUndef();
      BuildMI(Block, After, DebugLoc(), Copy)
          .addReg(Whole, RegState::Define | getUndefRegState(StartsWhole), SubReg)
          .addReg(Part);
      MO.setIsUndef(false);
      MO.setIsDead(false);
    } else if (!MO.isUndef()) {
      BuildMI(Block, MI, DebugLoc(), Copy, Part).addReg(Whole, getUndefRegState(false), SubReg);
    }
    MO.setReg(Part);
    MO.setSubReg(0);
  }
}

} // namespace

void prepare(Reader &In, const Inventory &Parts) {
  In.list([&] {
    MachineInstr &MI = *In.itemOf(Parts.Instructions);
    MachineBasicBlock &Block = *MI.getParent();
    switch (static_cast<Preparation>(In.number())) {
    case Preparation::CopyAround:
      return copyAround(In, MI);
    case Preparation::Unfold:
      return unfold(MI);
    case Preparation::Narrow:
      return narrow(MI);
    case Preparation::Hoist:
      return Block.splice(Block.begin(), &Block, MI);
    case Preparation::Destroy:
      return MI.addOperand(MachineOperand::CreateReg(In.number(), /*isDef=*/true, /*isImp=*/true,
                                                     /*isKill=*/false, /*isDead=*/true));
    case Preparation::Sink: {
      MachineInstr *Reader = In.itemOf(Parts.Instructions);
      return Reader->getParent()->splice(Reader, &Block, MI);
    }
    }
    Reader::malformed();
  });
}

} // namespace regatta
