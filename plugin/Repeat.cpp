#include "Repeat.h"

namespace regatta {
namespace {

/// Debug information would take one repeat's value for every repeat's.
void forgetNumberedValues(MachineFunction &MF, MachineBasicBlock &Loop) {
  for (MachineInstr &MI : Loop)
    MI.dropDebugNumber();
  SmallVector<unsigned, 4> Phis;
  for (auto &[Number, Phi] : MF.DebugPHIPositions)
    if (Phi.MBB == &Loop)
      Phis.push_back(Number);
  for (unsigned Number : Phis)
    MF.DebugPHIPositions.erase(Number);
}

void repeatLoop(MachineFunction &MF, MachineBasicBlock &Loop, unsigned Times) {
  forgetNumberedValues(MF, Loop);
  MachineBasicBlock *FallThrough = Loop.getFallThrough(/*JumpToFallThrough=*/false);
  for (MachineBasicBlock *Last = &Loop; --Times != 0;) {
    MachineBasicBlock *Next = MF.CreateMachineBasicBlock(Loop.getBasicBlock());
    MF.insert(std::next(Last->getIterator()), Next);
    Next->setCallFrameSize(Loop.getCallFrameSize());
    for (const auto &LiveIn : Loop.liveins())
      Next->addLiveIn(LiveIn);
    for (const MachineInstr &MI : *Last)
      Next->push_back(MF.CloneMachineInstr(&MI));
    for (auto To = Last->succ_begin(); To != Last->succ_end(); ++To)
      Next->copySuccessor(Last, To);
    Last->ReplaceUsesOfBlockWith(&Loop, Next);
    if (FallThrough)
      MF.getSubtarget().getInstrInfo()->insertUnconditionalBranch(*Last, FallThrough, DebugLoc());
    Last = Next;
  }
}

} // namespace

void repeatLoops(Reader &In, MachineFunction &MF, const Inventory &Parts) {
  In.list([&] {
    MachineBasicBlock &Loop = *In.itemOf(Parts.Blocks);
    unsigned Times = In.number();
    if (Times == 0)
      Reader::malformed();
    repeatLoop(MF, Loop, Times);
  });
}

} // namespace regatta
