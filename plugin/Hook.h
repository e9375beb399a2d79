// A pass that calls a function, for work that has to happen between two of LLVM's passes.

#ifndef REGATTA_HOOK_H
#define REGATTA_HOOK_H

#include "Wire.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

namespace regatta {

/// The functions that a hook is to act on.
using FunctionSet = DenseSet<const Function *>;

/// The action may change nothing that an analysis looks at.
class Hook : public MachineFunctionPass {
public:
  static inline char ID;
  using Action = std::function<void(MachineFunction &)>;
  Hook(StringRef Name, Action Run) : MachineFunctionPass(ID), Name(Name), Run(std::move(Run)) {}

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

/// A target's pass, which no header declares.
inline const PassInfo &passNamed(StringRef Name) {
  const PassInfo *Found = PassRegistry::getPassRegistry()->getPassInfo(Name);
  if (!Found)
    stop("this LLVM has no pass named " + Name);
  return *Found;
}

} // namespace regatta

#endif
