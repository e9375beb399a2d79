// Keeps Hexagon's passes over its data-flow graph from what they would get wrong.

#include "Forms.h"
#include "Repair.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

/// Before 22, the graph may lose half of a pair whose other half is written again.
bool mixesWholeAndPart(MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  return any_of(seq(1u, TRI.getNumRegs()), [&](unsigned Whole) {
    return !MRI.use_nodbg_empty(Whole) && !MRI.def_empty(Whole) &&
           any_of(TRI.subregs(Whole), [&](MCRegister Part) { return !MRI.def_empty(Part); });
  });
}

/// From 20, the addressing mode pass derives one sum of a base from another, and the graph then
/// loses the base's other uses. If the pass gets to the base's definition only later, it may delete
/// that.
bool addsToLaterBase(MachineFunction &MF) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  unsigned Add = instructionNamed(TII, "A2_addi").getOpcode();
  unsigned Constant = instructionNamed(TII, "A2_tfrsi").getOpcode();
  DomTreeBase<MachineBasicBlock> Dominators;
  Dominators.recalculate(MF);
  SmallPtrSet<const MachineBasicBlock *, 16> Visited;
  for (const MachineBasicBlock &Block : MF) {
    Visited.insert(&Block);
    for (const MachineInstr &MI : Block) {
      bool MayGo =
          MI.getOpcode() == Add || (MI.getOpcode() == Constant && MI.getOperand(1).isGlobal());
      if (!MayGo)
        continue;
      unsigned Sums = 0;
      bool IsAnyEarlier = false;
      for (const MachineOperand &Use : MRI.use_nodbg_operands(MI.getOperand(0).getReg())) {
        const MachineBasicBlock *There = Use.getParent()->getParent();
        if (Use.getParent()->getOpcode() != Add || !Dominators.dominates(&Block, There))
          continue;
        ++Sums;
        IsAnyEarlier |= There != &Block && Visited.contains(There);
      }
      if (Sums > 1 && IsAnyEarlier)
        return true;
    }
  }
  return false;
}

/// A copy of a register to itself stays as a `KILL` if it has implicit operands. Copy propagation
/// would rename its source, and so make it a move for which nothing is emitted.
void stripIdentityKills(MachineFunction &MF) {
  for (MachineBasicBlock &Block : MF)
    for (MachineInstr &MI : Block) {
      if (!MI.isKill() || MI.getNumOperands() < 2)
        continue;
      const MachineOperand &To = MI.getOperand(0), &From = MI.getOperand(1);
      if (To.isDef() && From.readsReg() && To.getReg() == From.getReg()) {
        MI.removeOperand(1);
        MI.removeOperand(0);
      }
    }
}

} // namespace

void scheduleDataFlowGuards(TargetPassConfig &Config, const FunctionSet &Ours) {
  if (Config.getTM<TargetMachine>().getTargetTriple().getArch() != Triple::hexagon)
    return;
  Config.insertPass(&MachineLICMID, new Hook("Regatta: strip kills", [&Ours](MachineFunction &MF) {
    if (Ours.contains(&MF.getFunction()))
      stripIdentityKills(MF);
  }));
  // An optional pass leaves an `optnone` function alone.
  auto IsGuarded = std::make_shared<bool>(false);
  auto GuardAfter = [&](AnalysisID Pass, bool (*IsAtRisk)(MachineFunction &)) {
    Config.insertPass(Pass, new Hook("Regatta: guard data flow", [=, &Ours](MachineFunction &MF) {
                        Function &F = MF.getFunction();
                        if (Ours.contains(&F) && !F.hasOptNone() && IsAtRisk(MF)) {
                          *IsGuarded = true;
                          F.addFnAttr(Attribute::OptimizeNone);
                        }
                      }));
  };
  if (LLVM_VERSION_MAJOR < 22)
    GuardAfter(&MachineLICMID, mixesWholeAndPart);
  if (LLVM_VERSION_MAJOR >= 20)
    GuardAfter(passNamed("hexagon-cfg").getTypeInfo(), addsToLaterBase);
  Config.insertPass(&RemoveRedundantDebugValuesID,
                    new Hook("Regatta: release data flow", [=](MachineFunction &MF) {
                      if (std::exchange(*IsGuarded, false))
                        MF.getFunction().removeFnAttr(Attribute::OptimizeNone);
                    }));
}

} // namespace regatta
