#include "Forms.h"
#include "Probe.h"
#include "Repair.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {

void extendExpectedValues(MachineFunction &MF, function_ref<bool(const Function &)> IsOurs) {
  constexpr unsigned ExpectedOperand = 3, Always = 14;
  if (!MF.getTarget().getTargetTriple().isARM() && !MF.getTarget().getTargetTriple().isThumb())
    return;
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  MachineRegisterInfo &MRI = MF.getRegInfo();
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : Block) {
      StringRef Name = TII.getName(MI.getOpcode());
      bool IsThumb = Name.consume_front("t");
      if (!is_contained({"CMP_SWAP_8", "CMP_SWAP_16"}, Name) || !IsOurs(MF.getFunction()))
        continue;
      std::string Opcode =
          (Twine(IsThumb ? "tUXT" : "UXT") + (Name.back() == '8' ? "B" : "H")).str();
      MachineOperand &Expected = MI.getOperand(ExpectedOperand);
      Register Extended = MRI.cloneVirtualRegister(Expected.getReg());
      auto Extension = BuildMI(Block, MI, MI.getDebugLoc(), instructionNamed(TII, Opcode), Extended)
                           .addReg(Expected.getReg(), getUndefRegState(Expected.isUndef()));
      if (!IsThumb)
        Extension.addImm(/*Rotation=*/0);
      Extension.addImm(Always).addReg(0);
      for (const MachineOperand &MO :
           {std::cref(Extension->getOperand(0)), std::cref(Extension->getOperand(1))})
        MRI.constrainRegClass(MO.getReg(), demandedClass(MO));
      Expected.ChangeToRegister(Extended, /*isDef=*/false);
    }
  }
}

void raiseLandingPadLabels(MachineFunction &MF, SlotIndexes &Indexes) {
  for (const LandingPadInfo &Pad : MF.getLandingPads()) {
    if (!Pad.LandingPadBlock)
      continue;
    MachineBasicBlock &Block = *Pad.LandingPadBlock;
    auto Label = find_if(Block, [&](const MachineInstr &MI) {
      return MI.isEHLabel() && MI.getOperand(0).getMCSymbol() == Pad.LandingPadLabel;
    });
    if (Label == Block.end() || Label == Block.begin())
      continue;
    Indexes.removeMachineInstrFromMaps(*Label);
    Block.splice(Block.begin(), &Block, Label);
    Indexes.insertMachineInstrInMaps(*Label);
  }
}

} // namespace regatta
