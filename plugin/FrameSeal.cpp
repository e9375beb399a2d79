// Shrink-wrapping trusts an access to a global. For the length of that one pass, the function's own
// accesses are described as such. All its other conditions still apply.

#include "FrameSeal.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/Function.h"

namespace regatta {
namespace {

bool isOutOfReach(const MachineFrameInfo &Frame) {
  auto IsUnaddressed = [&](int Object) {
    return Frame.isDeadObjectIndex(Object) || Frame.isSpillSlotObjectIndex(Object);
  };
  return !Frame.isFrameAddressTaken() && !Frame.hasVarSizedObjects() &&
         all_of(seq(Frame.getObjectIndexBegin(), Frame.getObjectIndexEnd()), IsUnaddressed);
}

bool namesStack(const MachineMemOperand *Access) {
  const PseudoSourceValue *Source = Access->getPseudoValue();
  return Source && (Source->isStack() || isa<FixedStackPseudoSourceValue>(Source));
}

/// Changes nothing that an analysis looks at.
class Relabel : public MachineFunctionPass {
public:
  static char ID;
  using Action = std::function<void(MachineFunction &)>;
  Relabel(StringRef Name, Action Run) : MachineFunctionPass(ID), Name(Name), Run(std::move(Run)) {}

  StringRef getPassName() const override { return Name; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Run(MF);
    return false;
  }

private:
  StringRef Name;
  Action Run;
};

char Relabel::ID;

} // namespace

void FrameSeal::schedule(TargetPassConfig &Config) {
  // A pipeline that stopped between the two would write the false descriptions out.
  if (!TargetPassConfig::willCompleteCodeGenPipeline())
    return;
  Config.insertPass(&PostRAMachineSinkingID,
                    new Relabel("Regatta: conceal accesses", [this](auto &MF) { conceal(MF); }));
  Config.insertPass(&ShrinkWrapID,
                    new Relabel("Regatta: reveal accesses", [this](auto &) { reveal(); }));
}

void FrameSeal::conceal(MachineFunction &MF) {
  if (!Requested.erase(&MF) || !isOutOfReach(MF.getFrameInfo()))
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

void FrameSeal::reveal() {
  for (auto &[MI, Accesses] : Concealed)
    MI->setMemRefs(*MI->getMF(), Accesses);
  Concealed.clear();
}

} // namespace regatta
