#include "Repair.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

namespace regatta {
namespace {

/// The pipeliner overlaps no more iterations than this, and takes no loop with more accesses.
constexpr int64_t MaxStages = 3;
constexpr size_t MaxAccesses = 128;

/// Whether `Load` reads what `Store` has written in one of the last few iterations of `L`.
bool feeds(StoreInst &Store, LoadInst &Load, const Loop &L, ScalarEvolution &Evolution) {
  const auto *Written = dyn_cast<SCEVAddRecExpr>(Evolution.getSCEV(Store.getPointerOperand()));
  if (!Written || Written->getLoop() != &L)
    return false;
  const auto *Step = dyn_cast<SCEVConstant>(Written->getStepRecurrence(Evolution));
  const auto *Gap = dyn_cast<SCEVConstant>(
      Evolution.getMinusSCEV(Evolution.getSCEV(Load.getPointerOperand()), Written));
  auto Bytes = [&](const Value *V) -> int64_t {
    return Store.getDataLayout().getTypeStoreSize(V->getType());
  };
  return Step && Gap && any_of(seq_inclusive<int64_t>(1, MaxStages), [&](int64_t Later) {
           int64_t Offset =
               Gap->getAPInt().getSExtValue() + Later * Step->getAPInt().getSExtValue();
           return -Bytes(&Load) < Offset && Offset < Bytes(Store.getValueOperand());
         });
}

bool hasRecurrence(const Loop &L, ScalarEvolution &Evolution) {
  SmallVector<StoreInst *, 8> Stores;
  SmallVector<LoadInst *, 8> Loads;
  for (BasicBlock *Block : L.blocks()) {
    for (Instruction &I : *Block) {
      if (auto *Store = dyn_cast<StoreInst>(&I))
        Stores.push_back(Store);
      else if (auto *Load = dyn_cast<LoadInst>(&I))
        Loads.push_back(Load);
    }
  }
  return Stores.size() + Loads.size() <= MaxAccesses && any_of(Stores, [&](StoreInst *Store) {
           return any_of(Loads, [&](LoadInst *Load) { return feeds(*Store, *Load, L, Evolution); });
         });
}

} // namespace

bool guardRecurrences(Function &F, function_ref<bool(const Function &)> IsOurs) {
  Triple Target(F.getParent()->getTargetTriple());
  if (Target.getArch() != Triple::hexagon || F.isDeclaration() || F.hasOptNone())
    return false;
  DominatorTree Dominators(F);
  LoopInfo Loops(Dominators);
  TargetLibraryInfoImpl Library(Target);
  TargetLibraryInfo Calls(Library);
  AssumptionCache Assumptions(F);
  ScalarEvolution Evolution(F, Calls, Assumptions, Dominators, Loops);
  bool HasChanged = false;
  for (Loop *L : Loops.getLoopsInPreorder()) {
    if (L->isInnermost() && hasRecurrence(*L, Evolution) && IsOurs(F)) {
      addStringMetadataToLoop(L, "llvm.loop.pipeline.disable", 1);
      // The pipeliner looks there, if the blocks have become one.
      L->getHeader()->getTerminator()->setMetadata(LLVMContext::MD_loop, L->getLoopID());
      HasChanged = true;
    }
  }
  return HasChanged;
}

} // namespace regatta
