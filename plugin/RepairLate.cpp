#include "Forms.h"
#include "Hook.h"
#include "Repair.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/Target/TargetMachine.h"
#include <map>

namespace regatta {
namespace {

/// Makes two accesses of an AArch64 pair whose offset is out of range.
void splitDistantPair(MachineInstr &MI) {
  constexpr int64_t FarthestPair = 63;
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  if (!is_contained({"STPXi", "LDPXi"}, TII.getName(MI.getOpcode())) ||
      MI.getOperand(3).getImm() <= FarthestPair)
    return;
  const MCInstrDesc &Single = instructionNamed(TII, MI.mayStore() ? "STRXui" : "LDRXui");
  for (unsigned Half : {0, 1})
    BuildMI(*MI.getParent(), MI, MI.getDebugLoc(), Single)
        .add(MI.getOperand(Half))
        .add(MI.getOperand(2))
        .addImm(MI.getOperand(3).getImm() + Half)
        .setMIFlags(MI.getFlags());
  MI.eraseFromParent();
}

/// With `preserve_all`'s many registers, AArch64 saves pairs at offsets that no instruction can
/// encode, and x86 marks arguments dead as it saves them.
void repairSaves(MachineFunction &MF) {
  if (MF.getFunction().getCallingConv() != CallingConv::PreserveAll)
    return;
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : make_early_inc_range(Block)) {
      if (!MI.getFlag(MachineInstr::FrameSetup) && !MI.getFlag(MachineInstr::FrameDestroy))
        continue;
      MI.clearKillInfo();
      splitDistantPair(MI);
    }
  }
}

/// AArch64's `preserve_all` lists `d8` beside `q8`, and LLVM counts room for both but saves one.
/// Locals then start among the saves, and across the scalable vectors that lie between.
void dropCoveredSaves(MachineFunction &MF) {
  if (MF.getFunction().getCallingConv() != CallingConv::PreserveAll ||
      !MF.getTarget().getTargetTriple().isAArch64() || !MF.getSubtarget().checkFeatures("+sve"))
    return;
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  SmallVector<MCPhysReg, 64> Listed, Kept;
  for (const MCPhysReg *Reg = MF.getRegInfo().getCalleeSavedRegs(); *Reg; ++Reg)
    Listed.push_back(*Reg);
  copy_if(Listed, std::back_inserter(Kept), [&](MCPhysReg Reg) {
    return none_of(Listed, [&](MCPhysReg Other) { return TRI.isSubRegister(Other, Reg); });
  });
  MF.getRegInfo().setCalleeSavedRegs(Kept);
}

/// After a probing loop, AArch64 tells the unwinder to count from `sp` again, with a directive that
/// cannot amend the expression of a scalable frame. This states the whole expression anew.
void restateScalableFrame(MachineFunction &MF) {
  if (!MF.getTarget().getTargetTriple().isAArch64())
    return;
  // A directive, a length of one byte, and then the base register.
  constexpr size_t Base = 2;
  std::string Expression;
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : Block) {
      if (!MI.isCFIInstruction())
        continue;
      const MCCFIInstruction &CFI = MF.getFrameInstructions()[MI.getOperand(0).getCFIIndex()];
      MCCFIInstruction::OpType Kind = CFI.getOperation();
      if (Kind == MCCFIInstruction::OpEscape &&
          CFI.getValues().front() == dwarf::DW_CFA_def_cfa_expression) {
        Expression = CFI.getValues();
      } else if (Kind == MCCFIInstruction::OpDefCfa || Kind == MCCFIInstruction::OpDefCfaOffset) {
        Expression.clear();
      } else if (Kind == MCCFIInstruction::OpDefCfaRegister && !Expression.empty()) {
        Expression[Base] = static_cast<char>(dwarf::DW_OP_breg0 + CFI.getRegister());
        unsigned Whole = MF.addFrameInst(MCCFIInstruction::createEscape(nullptr, Expression));
        MI.removeOperand(0);
        MI.addOperand(MachineOperand::CreateCFIIndex(Whole));
      }
    }
  }
}

/// LLVM 19's outliner copies a bundle without its contents, such as SVE's `movprfx` and the
/// instruction that it prefixes.
void keepBundlesFromOutliner(MachineFunction &MF) {
  auto IsBundle = [](const MachineInstr &MI) { return MI.isBundle(); };
  if (MF.getTarget().getTargetTriple().isAArch64() &&
      any_of(MF, [&](const auto &Block) { return any_of(Block, IsBundle); }))
    MF.getFunction().addFnAttr("nooutline");
}

/// A bundle of KCFI's check and its call does not show what the call destroys, and RISC-V later
/// looks there for a spare register. This makes it show.
void exposeBundledClobbers(MachineFunction &MF) {
  if (!MF.getTarget().getTargetTriple().isRISCV())
    return;
  for (MachineBasicBlock &Block : MF)
    for (MachineInstr &MI : Block.instrs())
      for (const MachineOperand &MO : MI.operands())
        if (MO.isRegMask() && MI.isBundledWithPred())
          getBundleStart(MI.getIterator())->addOperand(MF, MO);
}

/// ARM and MIPS take an XRay sled for empty when they work out what each branch or load can reach.
void measureSleds(MachineFunction &MF) {
  const Triple &Target = MF.getTarget().getTargetTriple();
  if (!Target.isARM() && !Target.isThumb() && !Target.isMIPS32())
    return;
  // A sled has no fixed operands, so its description can be copied out of the target's table.
  thread_local std::map<const MCInstrDesc *, MCInstrDesc> Measured;
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : Block) {
      if (MI.getOpcode() != TargetOpcode::PATCHABLE_FUNCTION_ENTER &&
          MI.getOpcode() != TargetOpcode::PATCHABLE_FUNCTION_EXIT &&
          MI.getOpcode() != TargetOpcode::PATCHABLE_TAIL_CALL)
        continue;
      MCInstrDesc &Sled = Measured.try_emplace(&MI.getDesc(), MI.getDesc()).first->second;
      Sled.Size = Target.isMIPS32() ? 52 : 28;
      MI.setDesc(Sled);
    }
  }
}

} // namespace

void scheduleLateRepairs(TargetPassConfig &Config, const FunctionSet &Ours) {
  auto After = [&](AnalysisID Pass, StringRef Name, void (*Repair)(MachineFunction &)) {
    Config.insertPass(Pass, new Hook(Name, [&Ours, Repair](MachineFunction &MF) {
                        if (Ours.contains(&MF.getFunction()))
                          Repair(MF);
                      }));
  };
  After(&FixupStatepointCallerSavedID, "Regatta: drop covered saves", dropCoveredSaves);
  After(&FEntryInserterID, "Regatta: keep bundles whole", keepBundlesFromOutliner);
  After(&PrologEpilogCodeInserterID, "Regatta: repair saves", repairSaves);
  After(&PrologEpilogCodeInserterID, "Regatta: restate scalable frames", restateScalableFrame);
  After(&FEntryInserterID, "Regatta: expose clobbers", exposeBundledClobbers);
  After(&XRayInstrumentationID, "Regatta: measure sleds", measureSleds);
  scheduleDataFlowGuards(Config, Ours);
}

} // namespace regatta
