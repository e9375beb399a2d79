// A block of a VLIW function, just before it goes into packets.

#include "Describe.h"

namespace regatta {
namespace {

uint64_t apart(MachineInstr &MI, ArrayRef<MachineInstr *> Earlier, AAResults &Aliases) {
  uint64_t Apart = 0;
  for (unsigned Distance = 1; MI.mayLoadOrStore() && Distance <= Earlier.size(); ++Distance) {
    ArrayRef<MachineInstr *> Since = Earlier.take_back(Distance);
    if (Since.front()->mayLoadOrStore() && (MI.mayStore() || Since.front()->mayStore()))
      Apart |= uint64_t(!mayAliasEarlier(MI, Since, Aliases)) << (Distance - 1);
  }
  return Apart;
}

unsigned latency(const MachineOperand &Read, ArrayRef<MachineInstr *> Earlier) {
  const MachineInstr &MI = *Read.getParent();
  const TargetSubtargetInfo &Subtarget = MI.getMF()->getSubtarget();
  if (!Read.isReg() || !Read.isUse() || !Read.getReg())
    return 0;
  for (const MachineInstr *Other : reverse(Earlier))
    for (const MachineOperand &Write : Other->all_defs())
      if (!isAdded(Write) &&
          Subtarget.getRegisterInfo()->regsOverlap(Write.getReg(), Read.getReg()))
        return Subtarget.getInstrInfo()
            ->getOperandLatency(Subtarget.getInstrItineraryData(), *Other, Write.getOperandNo(), MI,
                                Read.getOperandNo())
            .value_or(1);
  return 0;
}

} // namespace

// The target takes two accesses through one register to have one base, so a register that has
// changed in between is hidden from it.
bool mayAliasEarlier(MachineInstr &MI, ArrayRef<MachineInstr *> Since, AAResults &Aliases) {
  const TargetRegisterInfo *TRI = MI.getMF()->getSubtarget().getRegisterInfo();
  SmallVector<std::pair<MachineOperand *, Register>, 2> Hidden;
  for (MachineOperand &MO : MI.explicit_uses()) {
    auto Changes = [&](MachineInstr *Other) { return Other->modifiesRegister(MO.getReg(), TRI); };
    if (MO.isReg() && Since.front()->readsRegister(MO.getReg(), TRI) && any_of(Since, Changes)) {
      Hidden.push_back({&MO, MO.getReg()});
      MO.setReg(Register());
    }
  }
  bool MayAlias = MI.mayAlias(&Aliases, *Since.front(), /*UseTBAA=*/true);
  for (auto [MO, Reg] : Hidden)
    MO->setReg(Reg);
  return MayAlias;
}

void describeFinished(Writer &Out, MachineBasicBlock &Block, ArrayRef<MachineInstr *> Instructions,
                      AAResults &Aliases) {
  Out.number(Block.hasEHPadSuccessor());
  Out.list(seq<size_t>(0, Instructions.size()), [&](size_t Index) {
    MachineInstr &MI = *Instructions[Index];
    ArrayRef<MachineInstr *> Earlier = Instructions.take_front(Index).take_back(AliasReach);
    describeEncoding(Out, MI, *Block.getParent());
    Out.number(MI.isReturn());
    Out.number(MI.isPosition() || MI.isInlineAsm() || MI.isBundle() ||
               (MI.hasUnmodeledSideEffects() && !MI.isCall() && !MI.isTerminator()));
    Out.number(MI.mayLoadOrStore() && isOrdered(MI));
    Out.number(apart(MI, Earlier, Aliases));
    Out.list(MI.operands(), [&](const MachineOperand &MO) { Out.number(latency(MO, Earlier)); });
  });
}

} // namespace regatta
