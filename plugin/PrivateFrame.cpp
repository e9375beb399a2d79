// Shrink-wrapping trusts an access to a global. For the length of that one pass, the function's own
// accesses are described as such. All its other conditions still apply.

#include "PrivateFrame.h"
#include "Hook.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/Function.h"

namespace regatta {
namespace {

bool namesStack(const MachineMemOperand *Access) {
  const PseudoSourceValue *Source = Access->getPseudoValue();
  return Source && (Source->isStack() || isa<FixedStackPseudoSourceValue>(Source));
}

/// Whether `MI` may put the stack's address where the program can get at it.
bool leaksStackPointer(const MachineInstr &MI) {
  const TargetSubtargetInfo &Subtarget = MI.getMF()->getSubtarget();
  Register SP = Subtarget.getTargetLowering()->getStackPointerRegisterToSaveRestore();
  if (MI.isInlineAsm())
    return *MI.getOperand(InlineAsm::MIOp_AsmString).getSymbolName() != 0 ||
           MI.readsRegister(SP, Subtarget.getRegisterInfo());
  return !MI.isCall() && !MI.isReturn() && !Subtarget.getInstrInfo()->isFrameInstr(MI) &&
         none_of(MI.memoperands(), namesStack) && MI.readsRegister(SP, Subtarget.getRegisterInfo());
}

/// Only the function's own spill code can tell whether such a frame is still there. After `setjmp`
/// any instruction can, since a signal's handler may jump back into the function.
bool isOutOfReach(const MachineFunction &MF) {
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  auto IsUnaddressed = [&](int Object) {
    return Frame.isDeadObjectIndex(Object) || Frame.isSpillSlotObjectIndex(Object);
  };
  return !MF.getFunction().callsFunctionThatReturnsTwice() && !MF.callsUnwindInit() &&
         !Frame.isFrameAddressTaken() && !Frame.hasVarSizedObjects() &&
         all_of(seq(Frame.getObjectIndexBegin(), Frame.getObjectIndexEnd()), IsUnaddressed) &&
         none_of(MF, [](const auto &Block) { return any_of(Block, leaksStackPointer); });
}

} // namespace

void PrivateFrame::schedule(TargetPassConfig &Config) {
  // A pipeline that stopped between the two would write the false descriptions out.
  if (!TargetPassConfig::willCompleteCodeGenPipeline())
    return;
  Config.insertPass(&PostRAMachineSinkingID,
                    new Hook("Regatta: conceal accesses", [this](auto &MF) { conceal(MF); }));
  Config.insertPass(&ShrinkWrapID,
                    new Hook("Regatta: reveal accesses", [this](auto &) { reveal(); }));
}

void PrivateFrame::conceal(MachineFunction &MF) {
  if (!Requested.erase(&MF) || !isOutOfReach(MF))
    return;
  MachinePointerInfo Global(&MF.getFunction());
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : Block) {
      if (MI.memoperands_empty() || any_of(MI.memoperands(), namesStack))
        continue;
      Concealed.emplace_back(&MI, MI.memoperands());
      SmallVector<MachineMemOperand *, 1> Accesses;
      for (const MachineMemOperand *Access : MI.memoperands())
        Accesses.push_back(MF.getMachineMemOperand(Access, Global, Access->getSize()));
      MI.setMemRefs(MF, Accesses);
    }
  }
}

void PrivateFrame::reveal() {
  for (auto &[MI, Accesses] : Concealed)
    MI->setMemRefs(*MI->getMF(), Accesses);
  Concealed.clear();
}

} // namespace regatta
