#include "Repair.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

namespace regatta {
namespace {

/// Whether no path gives `Root` a value.
bool isNeverDefined(const Value *Root) {
  SmallVector<const Value *, 8> Pending = {Root};
  SmallPtrSet<const Value *, 8> Seen = {Root};
  while (!Pending.empty()) {
    const Value *V = Pending.pop_back_val();
    if (isa<UndefValue>(V))
      continue;
    if (!isa<PHINode, FreezeInst, BitCastInst, TruncInst>(V))
      return false;
    for (const Value *Input : cast<User>(V)->operand_values())
      if (Seen.insert(Input).second)
        Pending.push_back(Input);
  }
  return true;
}

/// Machine code has no `freeze`. LLVM makes it a copy, takes a copy of an undefined value for
/// undefined, and then lets each use read what it likes.
bool isLostFreeze(const Instruction &I) {
  return isa<FreezeInst>(I) && !I.use_empty() && isNeverDefined(&I);
}

/// These conventions preserve registers that a tail call needs after the epilogue has restored
/// them: one for KCFI's check, and on x86 and RISC-V those of the arguments.
bool losesPreservedRegisters(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  if (!Call || !Call->isTailCall() ||
      !is_contained({CallingConv::PreserveMost, CallingConv::PreserveAll},
                    I.getFunction()->getCallingConv()))
    return false;
  if (Call->getOperandBundle(LLVMContext::OB_kcfi))
    return true;
  Triple Target(I.getModule()->getTargetTriple());
  // x86 turns down such a call by itself, unless it is `musttail`.
  if (Target.isRISCV() && !Call->isMustTailCall())
    return true;
  if (!Call->isMustTailCall() || !(Target.isX86() || Target.isRISCV()))
    return false;
  // RISC-V may pass anything in an integer register.
  bool KeepsAll = Target.isRISCV() || Call->getCallingConv() == CallingConv::PreserveAll;
  return any_of(I.getFunction()->args(), [&](const Argument &Own) {
    bool IsKept = KeepsAll || Own.getType()->isIntOrPtrTy() || Own.getType()->isAggregateType();
    return IsKept && Call->getArgOperand(Own.getArgNo()) != &Own;
  });
}

/// Whether the probing loop may take a register before its value is safe: on x86 an argument's, and
/// on RISC-V one that an interrupt handler saves after its `cm.push`.
bool losesRegisterToProbes(const Function &F) {
  Triple Target(F.getParent()->getTargetTriple());
  if (!F.hasFnAttribute("probe-stack"))
    return false;
  if (!Target.isX86())
    return Target.isRISCV() && F.hasFnAttribute("interrupt");
  if (Target.isArch64Bit())
    return F.getCallingConv() == CallingConv::PreserveNone && F.arg_size() > 10;
  return F.getCallingConv() != CallingConv::X86_FastCall &&
         any_of(F.args(), [](const Argument &Own) { return Own.hasInRegAttr(); });
}

/// The locals that make a frame large enough for that loop.
SmallVector<Instruction *, 2> largeLocals(Function &F) {
  constexpr uint64_t LargeLocal = 256, LargeFrame = 3 * 4096;
  SmallVector<Instruction *, 2> Found;
  uint64_t Total = 0;
  for (Instruction &I : F.getEntryBlock()) {
    auto *Local = dyn_cast<AllocaInst>(&I);
    if (!Local || !Local->isStaticAlloca())
      continue;
    uint64_t Size = Local->getAllocationSize(F.getDataLayout())->getKnownMinValue();
    Total += Size;
    if (Size >= LargeLocal)
      Found.push_back(Local);
  }
  if (Total < LargeFrame)
    Found.clear();
  return Found;
}

void repair(Instruction &I) {
  // A local whose size is no constant is probed by the body, in allocated registers.
  if (auto *Local = dyn_cast<AllocaInst>(&I))
    return Local->setOperand(0, new FreezeInst(Local->getArraySize(), "", Local->getIterator()));
  if (isa<FreezeInst>(I))
    return I.replaceAllUsesWith(Constant::getNullValue(I.getType()));
  auto &Call = cast<CallInst>(I);
  bool WasPromised = Call.isMustTailCall();
  Call.setTailCallKind(CallInst::TCK_NoTail);
  if (!WasPromised)
    return;
  errs() << ("regatta: warning: " + I.getModule()->getModuleIdentifier() + ": in function `" +
             I.getFunction()->getName() +
             "`: a `musttail` call changes a register that its convention must preserve, so it is "
             "compiled as an ordinary call\n")
                .str();
}

} // namespace

bool repairModule(Module &M, function_ref<bool(const Function &)> IsOurs) {
  bool HasChanged = false;
  for (Function &F : M) {
    HasChanged |= guardRecurrences(F, IsOurs);
    HasChanged |= maskFunnelShifts(F, IsOurs);
    SmallVector<Instruction *, 2> Faulty;
    if (!F.isDeclaration() && losesRegisterToProbes(F))
      Faulty = largeLocals(F);
    for (Instruction &I : instructions(F))
      if (isLostFreeze(I) || losesPreservedRegisters(I))
        Faulty.push_back(&I);
    if (Faulty.empty() || !IsOurs(F))
      continue;
    for (Instruction *I : Faulty)
      repair(*I);
    HasChanged = true;
  }
  return HasChanged;
}

} // namespace regatta
