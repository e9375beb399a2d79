// LLVM gives debug values back only in terms of physical registers and slots. So each virtual
// register gets an imaginary slot, and the values that come back in those are read as registers.

#include "DebugValues.h"
#include "Compat.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

/// `Expression` without the loads that LLVM put after the arguments that are `InSlot`.
const DIExpression *withoutLoads(const DIExpression &Expression, ArrayRef<bool> InSlot) {
  SmallVector<uint64_t, 8> Kept;
  bool FollowsSlot = false;
  for (const DIExpression::ExprOperand &Op : Expression.expr_ops()) {
    if (!FollowsSlot)
      Op.appendToVector(Kept);
    FollowsSlot = Op.getOp() == dwarf::DW_OP_LLVM_arg && InSlot[Op.getArg(0)];
  }
  return DIExpression::get(Expression.getContext(), Kept);
}

void readAsRegisters(MachineInstr &Value, int FirstImaginarySlot) {
  SmallVector<bool, 4> InSlot;
  for (MachineOperand &MO : Value.debug_operands()) {
    InSlot.push_back(MO.isFI() && MO.getIndex() >= FirstImaginarySlot);
    if (InSlot.back())
      MO.ChangeToRegister(Register::index2VirtReg(MO.getIndex() - FirstImaginarySlot),
                          /*isDef=*/false);
  }
  if (!is_contained(InSlot, true))
    return;
  if (Value.isDebugValueList())
    Value.getDebugExpressionOp().setMetadata(withoutLoads(*Value.getDebugExpression(), InSlot));
  else
    Value.getDebugOffset().ChangeToRegister(Register(), /*isDef=*/false);
}

class ReturnDebugValues : public MachineFunctionPass {
public:
  static char ID;
  ReturnDebugValues() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "Regatta: return debug values"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<DebugVariablesPass>();
    Usage.addRequired<RegisterMapPass>();
    // Greedy must find these as it would without Regatta.
    Usage.setPreservesCFG();
    Usage.addPreserved<SlotIndexesWrapperPass>();
    Usage.addPreserved<LiveIntervalsWrapperPass>();
    Usage.addPreservedID(LiveStacksID);
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!MF.getFunction().getSubprogram())
      return false;
    VirtRegMap &Map = resultOf(getAnalysis<RegisterMapPass>());
    int FirstImaginarySlot = MF.getFrameInfo().getObjectIndexEnd();
    for (unsigned Index : seq(0u, MF.getRegInfo().getNumVirtRegs())) {
      Register Reg = Register::index2VirtReg(Index);
      if (!MF.getRegInfo().reg_nodbg_empty(Reg))
        Map.assignVirt2StackSlot(Reg, FirstImaginarySlot + Index);
    }
    resultOf(getAnalysis<DebugVariablesPass>()).emitDebugValues(&Map);
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block)
        if (MI.isDebugValue())
          readAsRegisters(MI, FirstImaginarySlot);
    return true;
  }
};

char ReturnDebugValues::ID;

} // namespace

void scheduleDebugValueReturn(PMTopLevelManager &Manager) {
  auto *Config = static_cast<TargetPassConfig *>(Manager.findAnalysisPass(&TargetPassConfig::ID));
  if (Config->getTM<TargetMachine>().getTargetTriple().isRISCV())
    Manager.schedulePass(new ReturnDebugValues());
}

} // namespace regatta
