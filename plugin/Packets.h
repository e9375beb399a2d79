// The last round for Hexagon, around LLVM's packetiser:
//
//   describe the blocks -> packetiser -> form the server's packets -> keep those that it proves

#ifndef REGATTA_PACKETS_H
#define REGATTA_PACKETS_H

#include "PacketEdits.h"
#include "Server.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"

namespace llvm {
class AAResults;
}

namespace regatta {

class PacketRound {
public:
  /// Returns whether the pipeline has a place for it. This must outlive the runs.
  bool schedule(TargetPassConfig &Config);

  /// `Process` is to be asked about `MF` once that is finished.
  void request(const MachineFunction &MF, Server &Process);

  void describe(MachineFunction &MF, AAResults &Aliases);

  /// `Packetise` runs LLVM's packetiser again.
  void finish(MachineFunction &MF, const MachineBlockFrequencyInfo &Frequencies,
              function_ref<void()> Packetise);

private:
  const MachineFunction *Wanted = nullptr;
  Server *Process = nullptr;
  std::vector<UnpackedBlock> Blocks;
  Writer Description;
};

} // namespace regatta

#endif
