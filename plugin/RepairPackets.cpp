#include "Describe.h"
#include "Repair.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"

namespace regatta {

std::vector<MachineInstr *> fenceLoadsFromStores(MachineFunction &MF, AAResults &Aliases) {
  constexpr size_t OthersInPacket = 3;
  const MCInstrDesc &Fence = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::CFI_INSTRUCTION);
  std::vector<MachineInstr *> Fences;
  for (MachineBasicBlock &Block : MF) {
    SmallVector<MachineInstr *, 32> Open;
    for (MachineInstr &MI : Block) {
      if (MI.isMetaInstruction())
        continue;
      ArrayRef<MachineInstr *> Near = ArrayRef(Open).take_back(OthersInPacket);
      auto Feeds = [&](size_t Distance) {
        ArrayRef<MachineInstr *> Since = Near.take_back(Distance + 1);
        return Since.front()->mayStore() && mayAliasEarlier(MI, Since, Aliases);
      };
      if (MI.mayLoad() && any_of(seq<size_t>(0, Near.size()), Feeds)) {
        unsigned Nothing = MF.addFrameInst(MCCFIInstruction::createEscape(nullptr, ""));
        Fences.push_back(BuildMI(Block, MI, DebugLoc(), Fence).addCFIIndex(Nothing));
        Open.clear();
      }
      Open.push_back(&MI);
    }
  }
  return Fences;
}

} // namespace regatta
