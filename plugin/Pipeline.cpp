// When LLVM optimises, the passes are:
//
//   Open -> greedy -> Close -> LLVM's rewriter
//
// Greedy chooses by details of its analyses that computing them again would change. So `Open`
// disturbs none of them, and a function that it leaves gets just the code that stock LLVM gives.
// One that it takes is set aside until `Close`, and greedy sees a copy of it, or nothing.
//
// At -O0, `Close` does all the work, and calls LLVM's fast allocator for what Regatta leaves.

#include "Pipeline.h"
#include "DebugValues.h"
#include "Hook.h"
#include "Remarks.h"
#include "Repair.h"
#include "Session.h"
#include "Trial.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/LazyMachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/LiveIntervals.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

/// What the two passes share.
struct Work {
  explicit Work(std::vector<std::string> Options) : Talk(std::move(Options)) {}

  Session Talk;
  Session::Verdict Verdict = Session::Verdict::Leave;
  std::optional<Trial> Aside;
  /// What greedy says of a trial is not true of the code that is emitted.
  std::optional<RemarkSilencer> Silencer;
};

void requireAnalyses(AnalysisUsage &Usage) {
  Usage.addRequired<MachineBlockFrequencyInfoWrapperPass>();
  Usage.addRequired<AAResultsWrapperPass>();
}

Session::Analyses analysesOf(const Pass &User) {
  return {[&]() -> auto & {
            return User.getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI();
          },
          &User.getAnalysis<AAResultsWrapperPass>().getAAResults(), /*HasGreedy=*/true};
}

/// Computes afresh, and in place, each analysis that `User` has been given. The pass manager
/// decides that once for all functions, and most functions must keep theirs.
void recomputeAnalyses(Pass &User, Function &F, SmallPtrSetImpl<Pass *> &Done) {
  PMTopLevelManager &Manager = *User.getResolver()->getPMDataManager().getTopLevelManager();
  for (AnalysisID Required : Manager.findAnalysisUsage(&User)->getRequiredSet()) {
    Pass *Analysis = User.getResolver()->findImplPass(Required);
    if (!Analysis || Analysis->getAsImmutablePass() || !Done.insert(Analysis).second)
      continue;
    Analysis->releaseMemory();
    recomputeAnalyses(*Analysis, F, Done);
    static_cast<FunctionPass *>(Analysis)->runOnFunction(F);
  }
}

/// For the entry and each landing pad, LLVM computes the live ranges of the live-ins, and expects
/// every unit that is read to have been written. That need not hold after a wide swap of narrow
/// values, so they are kept out of its sight.
void withoutLiveIns(MachineFunction &MF, function_ref<void()> Action) {
  SmallVector<std::pair<MachineBasicBlock *, MachineBasicBlock::RegisterMaskPair>> Hidden;
  for (MachineBasicBlock &Block : MF) {
    if (!Block.isEntryBlock() && !Block.isEHPad())
      continue;
    for (const auto &LiveIn : Block.liveins())
      Hidden.push_back({&Block, LiveIn});
    Block.clearLiveIns();
  }
  Action();
  for (auto &[Block, LiveIn] : Hidden)
    Block->addLiveIn(LiveIn);
}

/// What LLVM's rewriter does for a function that has no virtual registers left.
void markAllocated(MachineFunction &MF) {
  for (MachineBasicBlock &Block : MF) {
    Block.sortUniqueLiveIns();
    for (const MachineInstr &MI : Block)
      for (const MachineOperand &MO : MI.operands())
        if (MO.isRegMask())
          MF.getRegInfo().addPhysRegsUsedFromRegMask(MO.getRegMask());
  }
  MF.getRegInfo().clearVirtRegs();
  MF.getProperties().set(MachineFunctionProperties::Property::NoVRegs);
}

class Open : public MachineFunctionPass {
public:
  static inline char ID;
  explicit Open(Work &Shared) : MachineFunctionPass(ID), Shared(Shared) {}

  StringRef getPassName() const override { return "Regatta"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    requireAnalyses(Usage);
    Usage.addRequired<SlotIndexesWrapperPass>();
    Usage.addRequired<LiveIntervalsWrapperPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    SlotIndexes &Indexes = getAnalysis<SlotIndexesWrapperPass>().getSI();
    raiseLandingPadLabels(MF, Indexes);
    Shared.Verdict = Shared.Talk.open(MF, analysesOf(*this));
    if (Shared.Verdict != Session::Verdict::Leave)
      Shared.Aside.emplace(MF);
    if (Shared.Verdict == Session::Verdict::TakeAfterTrial) {
      Shared.Aside->substituteCopies(Indexes);
      Shared.Silencer.emplace(MF.getFunction().getContext());
    }
    return true;
  }

private:
  Work &Shared;
};

class Close : public MachineFunctionPass {
public:
  static inline char ID;
  explicit Close(std::vector<std::string> Options)
      : MachineFunctionPass(ID), Shared(std::move(Options)) {}

  StringRef getPassName() const override { return "Regatta: finish"; }

  void preparePassManager(PMStack &Stack) override {
    PMTopLevelManager &Manager = *Stack.top()->getTopLevelManager();
    auto &Config =
        *static_cast<TargetPassConfig *>(Manager.findAnalysisPass(&TargetPassConfig::ID));
    Shared.Talk.schedule(Config);
    if (!Config.getOptimizeRegAlloc())
      return Fast.reset(createFastRegisterAllocator());
    scheduleDebugValueReturn(Manager);
    Manager.schedulePass(new Open(Shared));
    if (Config.getTM<TargetMachine>().getTargetTriple().isX86())
      scheduleTileRound(Manager);
    Manager.schedulePass(Greedy = createGreedyRegisterAllocator());
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (Greedy) {
      requireAnalyses(Usage);
      AnalysisUsage Greedys;
      Greedy->getAnalysisUsage(Greedys);
      for (AnalysisID Analysis : Greedys.getRequiredSet())
        if (is_contained(Greedys.getPreservedSet(), Analysis))
          Usage.addRequiredID(Analysis).addPreservedID(Analysis);
    } else {
      Usage.addRequired<LazyMachineBlockFrequencyInfoPass>();
    }
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  MachineFunctionProperties getClearedProperties() const override {
    return MachineFunctionProperties().set(MachineFunctionProperties::Property::IsSSA);
  }

  bool doInitialization(Module &M) override {
    MachineFunctionPass::doInitialization(M);
    if (Fast)
      Fast->doInitialization(M);
    return repairModule(M, [&](const Function &F) { return Shared.Talk.isSelected(F); });
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (Fast)
      allocateUnoptimised(MF);
    else if (Shared.Aside)
      allocateSetAside(MF);
    return true;
  }

  bool doFinalization(Module &) override {
    Shared.Talk.end();
    return false;
  }

private:
  /// x86's own round for AMX tiles would come before `Open`, and take the debug values away.
  static void scheduleTileRound(PMTopLevelManager &Manager) {
    Manager.schedulePass(createGreedyRegisterAllocator(
        [](const TargetRegisterInfo &TRI, const MachineRegisterInfo &MRI, Register Reg) {
          return StringRef(TRI.getRegClassName(MRI.getRegClass(Reg))).starts_with("TILE");
        }));
    Manager.schedulePass(passNamed(TileConfigPassName).createPass());
  }

  void allocateSetAside(MachineFunction &MF) {
    std::optional<Writer> Result;
    if (Shared.Verdict == Session::Verdict::TakeAfterTrial)
      Shared.Aside->describe(Result.emplace(), resultOf(getAnalysis<RegisterMapPass>()));
    Shared.Aside->undo();
    Shared.Aside.reset();
    Shared.Silencer.reset();
    auto Recompute = [&] {
      SmallPtrSet<Pass *, 16> Done;
      recomputeAnalyses(*Greedy, MF.getFunction(), Done);
    };
    if (Shared.Talk.close(MF, analysesOf(*this), std::move(Result))) {
      withoutLiveIns(MF, Recompute);
      return emitRemarks(MF, getAnalysis<MachineLoopInfoWrapperPass>().getLI(),
                         getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI(),
                         Shared.Talk.swaps());
    }
    Recompute();
    Greedy->runOnFunction(MF.getFunction());
  }

  void allocateUnoptimised(MachineFunction &MF) {
    extendExpectedValues(MF, [&](const Function &F) { return Shared.Talk.isSelected(F); });
    Session::Analyses Known{
        [&]() -> auto & { return getAnalysis<LazyMachineBlockFrequencyInfoPass>().getBFI(); },
        /*Aliases=*/nullptr, /*HasGreedy=*/false};
    if (Shared.Talk.open(MF, Known) != Session::Verdict::Leave &&
        Shared.Talk.close(MF, Known, std::nullopt))
      return markAllocated(MF);
    if (!Fast->getResolver()) {
      Fast->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
      Fast->getResolver()->addAnalysisImplsPair(&MachineModuleInfoWrapperPass::ID,
                                                &getAnalysis<MachineModuleInfoWrapperPass>());
    }
    Fast->runOnFunction(MF.getFunction());
  }

  Work Shared;
  /// LLVM's allocator: one of these two. The pass manager owns greedy.
  FunctionPass *Greedy = nullptr;
  std::unique_ptr<FunctionPass> Fast;
};

} // namespace

FunctionPass *createAllocatorPass(std::vector<std::string> Options) {
  return new Close(std::move(Options));
}

} // namespace regatta
