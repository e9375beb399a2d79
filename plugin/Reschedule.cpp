#include "Reschedule.h"
#include "Describe.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/LazyMachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/Passes.h"

namespace regatta {
namespace {

/// Each debug instruction goes with the one before it.
void reorder(MachineBasicBlock &Block, ArrayRef<MachineInstr *> Order) {
  SmallVector<MachineInstr *, 32> All;
  for (MachineInstr *MI : Order) {
    All.push_back(MI);
    MachineBasicBlock::iterator Next = MI;
    while (++Next != Block.end() && Next->isDebugInstr())
      All.push_back(&*Next);
  }
  for (MachineInstr *MI : All) {
    Block.splice(Block.end(), &Block, MI);
    // Another read may now be the last.
    MI->clearKillInfo();
  }
}

class Reorder : public MachineFunctionPass {
public:
  static inline char ID;
  explicit Reorder(LastRound &Round) : MachineFunctionPass(ID), Round(Round) {}

  StringRef getPassName() const override { return "Regatta: reorder finished code"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<AAResultsWrapperPass>();
    Usage.addRequired<LazyMachineBlockFrequencyInfoPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (std::exchange(Round.Wanted, nullptr) != &MF)
      return false;
    const MachineBlockFrequencyInfo &Frequencies =
        getAnalysis<LazyMachineBlockFrequencyInfoPass>().getBFI();
    std::vector<MachineInstr *> All;
    Writer Out = beginRequest(Request::Scheduled);
    Out.list(MF, [&](MachineBasicBlock &Block) {
      size_t Start = All.size();
      for (MachineInstr &MI : Block)
        if (!MI.isDebugInstr())
          All.push_back(&MI);
      Out.number(All.size() - Start);
      Out.number(Frequencies.getBlockFreq(&Block).getFrequency());
    });
    describeTiming(Out, MF, All, &getAnalysis<AAResultsWrapperPass>().getAAResults(), {});
    Reader In = Round.Process->ask(Out).Rest;
    In.listFor(MF, [&](MachineBasicBlock &Block) {
      SmallVector<MachineInstr *, 32> Order;
      In.list([&] { Order.push_back(In.itemOf(All)); });
      reorder(Block, Order);
    });
    return true;
  }

private:
  LastRound &Round;
};

} // namespace

bool scheduleReordering(TargetPassConfig &Config, LastRound &Round) {
  if (!Config.getTM<TargetMachine>().getTargetTriple().isAArch64())
    return false;
  Config.insertPass(&FEntryInserterID, new Reorder(Round));
  return true;
}

} // namespace regatta
