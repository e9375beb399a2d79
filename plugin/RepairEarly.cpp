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

void splitUndeclaredTuple(MachineInstr &MI) {
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  const TargetRegisterInfo &TRI = *MI.getMF()->getSubtarget().getRegisterInfo();
  StringRef Name = TII.getName(MI.getOpcode());
  if (!Name.starts_with("STR_ZZ") && !Name.starts_with("LDR_ZZ"))
    return;
  const MachineOperand &Tuple = MI.getOperand(0);
  if (MI.getRegClassConstraint(0, &TII, &TRI)->contains(Tuple.getReg()))
    return;
  const MCInstrDesc &Single = instructionNamed(TII, Tuple.isDef() ? "LDR_ZXI" : "STR_ZXI");
  for (MCSubRegIndexIterator Part(Tuple.getReg(), &TRI); Part.isValid(); ++Part) {
    StringRef Index = TRI.getSubRegIndexName(Part.getSubRegIndex());
    unsigned Place;
    if (!Index.consume_front("zsub") || Index.getAsInteger(10, Place))
      continue;
    auto Access = BuildMI(*MI.getParent(), MI, MI.getDebugLoc(), Single)
                      .addReg(Part.getSubReg(), getDefRegState(Tuple.isDef()))
                      .add(MI.getOperand(1))
                      .addImm(Place)
                      .cloneMemRefs(MI);
    // Some of the tuple may be undefined.
    if (Tuple.isUse())
      Access.addReg(Tuple.getReg(), RegState::Implicit);
  }
  MI.eraseFromParent();
}

} // namespace regatta
