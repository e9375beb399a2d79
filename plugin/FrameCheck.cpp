#include "FrameCheck.h"
#include "FrameFlow.h"
#include "Hook.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

/// An argument that a tail call passes in a callee-saved register is the one that came in, so
/// restoring it does no harm.
bool isPassedOn(const MachineOperand &MO) {
  const MachineInstr &MI = *MO.getParent();
  if (!MO.isImplicit() || !MI.isCall() || !MI.isReturn())
    return false;
  const MachineRegisterInfo &MRI = MI.getMF()->getRegInfo();
  for (const MCPhysReg *Saved = MRI.getCalleeSavedRegs(); *Saved; ++Saved)
    if (MRI.getTargetRegisterInfo()->regsOverlap(*Saved, MO.getReg()))
      return true;
  return false;
}

/// Whether saves and restores are still to be told from other code, once late passes have run.
/// Speculative load hardening masks what an epilogue loads, and AArch64 can outline whole frames.
bool hasPlainSaves(const MachineFunction &MF) {
  auto IsOutlinedFrame = [](const MachineInstr &MI) {
    return any_of(MI.operands(), [](const MachineOperand &MO) {
      return MO.isGlobal() && MO.getGlobal()->getName().starts_with("OUTLINED_FUNCTION_");
    });
  };
  return !MF.getFunction().hasFnAttribute(Attribute::SpeculativeLoadHardening) &&
         none_of(MF, [&](const auto &Block) { return any_of(Block, IsOutlinedFrame); });
}

bool callsEHReturn(const Function &F) {
  return any_of(std::array{"llvm.eh.return.i32", "llvm.eh.return.i64"}, [&](StringRef Name) {
    const Function *Intrinsic = F.getParent()->getFunction(Name);
    return Intrinsic && any_of(Intrinsic->users(), [&](const User *Call) {
             return cast<Instruction>(Call)->getFunction() == &F;
           });
  });
}

void report(const MachineFunction &MF, const std::optional<std::string> &Fault) {
  if (Fault)
    stop(MF.getFunction().getParent()->getModuleIdentifier() + ": in function `" + MF.getName() +
         "`: the finished frame is wrong: " + *Fault);
}

} // namespace

void FrameCheck::schedule(TargetPassConfig &Config) {
  auto Around = [&](AnalysisID Before, AnalysisID Adder, bool AddsSaves) {
    Config.insertPass(Before,
                      new Hook("Regatta: watch frame code", [this](auto &MF) { watch(MF); }));
    Config.insertPass(Adder, new Hook("Regatta: check frame code",
                                      [this, AddsSaves](auto &MF) { judge(MF, AddsSaves); }));
  };
  bool ShrinkWraps = Config.getOptLevel() != CodeGenOptLevel::None;
  Around(ShrinkWraps ? &ShrinkWrapID : &FixupStatepointCallerSavedID, &PrologEpilogCodeInserterID,
         true);
  // Later, delay slots, packets and outlining would hide the order in which things happen.
  Config.insertPass(&FEntryInserterID, new Hook("Regatta: check saves", [this](auto &MF) {
    if (appliesTo(MF) && hasPlainSaves(MF))
      report(MF, findSaveFault(MF, Masks));
  }));
  // AArch64 signs return addresses much later, and may need registers for it.
  if (Config.getTM<TargetMachine>().getTargetTriple().isAArch64())
    Around(passNamed("aarch64-sls-hardening").getTypeInfo(),
           passNamed("aarch64-ptrauth").getTypeInfo(), false);
}

/// `__builtin_eh_return` hands the unwinder's values back in the saved registers, on purpose.
bool FrameCheck::appliesTo(const MachineFunction &MF) const {
  return Ours.contains(&MF.getFunction()) && !callsEHReturn(MF.getFunction());
}

void FrameCheck::watch(MachineFunction &MF) {
  if (!appliesTo(MF))
    return;
  for (const MachineBasicBlock &Block : MF) {
    for (const MachineInstr &MI : Block.instrs()) {
      if (!MI.isReturn() && none_of(MI.operands(), [](const auto &MO) { return MO.isFI(); }))
        continue;
      FrameEdits::Registers &Reads = Edits.Reads[&MI];
      for (const MachineOperand &MO : MI.all_uses())
        if (MO.getReg() && MO.readsReg() && !isPassedOn(MO))
          Reads.push_back(MO.getReg().asMCReg());
    }
  }
  MF.setDelegate(this);
}

/// A replacement is built next to what it replaces.
void FrameCheck::MF_HandleRemoval(MachineInstr &MI) {
  FrameEdits::Registers Results = Edits.Added.lookup(&MI), Reads = Edits.Reads.lookup(&MI);
  if (!Edits.Added.erase(&MI))
    for (const MachineOperand &MO : MI.all_defs())
      if (MO.getReg().isPhysical())
        Results.push_back(MO.getReg().asMCReg());
  Edits.Reads.erase(&MI);
  auto Bequeath = [&](auto Neighbours) {
    for (const MachineInstr &Heir : drop_begin(Neighbours)) {
      if (Heir.isDebugInstr())
        continue;
      auto Found = Edits.Added.find(&Heir);
      if (Found == Edits.Added.end())
        return;
      for (MCRegister Reg : Results)
        if (!is_contained(Found->second, Reg))
          Found->second.push_back(Reg);
      if (MI.isReturn() && Heir.isReturn())
        Edits.Reads[&Heir] = Reads;
    }
  };
  if (MI.isDebugInstr())
    return;
  Bequeath(make_range(MI.getIterator(), MI.getParent()->instr_end()));
  Bequeath(make_range(MI.getReverseIterator(), MI.getParent()->instr_rend()));
}

void FrameCheck::judge(MachineFunction &MF, bool HasAddedSaves) {
  if (!appliesTo(MF))
    return;
  MF.resetDelegate(this);
  if (HasAddedSaves || !Edits.Added.empty())
    report(MF, findFrameFault(MF, Edits, HasAddedSaves, Masks));
  Edits = FrameEdits();
}

} // namespace regatta
