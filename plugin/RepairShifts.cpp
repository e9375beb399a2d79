#include "Repair.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsHexagon.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

namespace regatta {
namespace {

using namespace PatternMatch;

/// Whether instruction selection may join `Shift` and an opposite one, and drop its distance's
/// mask.
bool isMaskedHalfOfFunnel(Instruction &Shift) {
  if (!Shift.isLogicalShift())
    return false;
  Value *Distance = Shift.getOperand(1);
  if (auto *Cast = dyn_cast<CastInst>(Distance))
    Distance = Cast->getOperand(0);
  auto IsOpposite = [&](const Value *V) {
    const auto *Other = dyn_cast<Instruction>(V);
    return Other && Other->isLogicalShift() && Other->getOpcode() != Shift.getOpcode() &&
           !isa<Constant>(Other->getOperand(1));
  };
  return match(Distance, m_And(m_Value(), m_Value())) && any_of(Shift.users(), [&](User *Join) {
           return isa<BinaryOperator>(Join) && any_of(Join->operand_values(), IsOpposite);
         });
}

/// The distance of `I`, if that is or may become a funnel shift by a register.
Use *funnelDistance(Instruction &I) {
  if (!I.getType()->isIntegerTy(32) && !I.getType()->isIntegerTy(64))
    return nullptr;
  auto Any = m_Value();
  if (match(&I, m_CombineOr(m_FShl(Any, Any, Any), m_FShr(Any, Any, Any))))
    return isa<Constant>(I.getOperand(2)) ? nullptr : &I.getOperandUse(2);
  return isMaskedHalfOfFunnel(I) ? &I.getOperandUse(1) : nullptr;
}

} // namespace

bool maskFunnelShifts(Function &F, function_ref<bool(const Function &)> IsOurs) {
  if (Triple(F.getParent()->getTargetTriple()).getArch() != Triple::hexagon)
    return false;
  bool HasChanged = false;
  for (Instruction &I : instructions(F)) {
    Use *Distance = funnelDistance(I);
    if (!Distance || !IsOurs(F))
      continue;
    IRBuilder<> Before(&I);
    Value *Low = Before.CreateTrunc(*Distance, Before.getInt32Ty());
    Value *Mask = Before.getInt32(I.getType()->getIntegerBitWidth() - 1);
    // Instruction selection would drop a plain `and` as needless.
    Low = Before.CreateIntrinsic(Low->getType(), Intrinsic::hexagon_A2_andir, {Low, Mask});
    Distance->set(Before.CreateZExt(Low, I.getType()));
    HasChanged = true;
  }
  return HasChanged;
}

} // namespace regatta
