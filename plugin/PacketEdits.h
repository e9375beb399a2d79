// Forms the packets that the server proposes, and puts them in the place of LLVM's.

#ifndef REGATTA_PACKETEDITS_H
#define REGATTA_PACKETEDITS_H

#include "Wire.h"
#include "llvm/CodeGen/MachineFunction.h"

namespace regatta {

/// A block as it was before it went into packets.
struct UnpackedBlock {
  explicit UnpackedBlock(MachineBasicBlock &Block);

  /// For each original: whether it is now in the packet of the one before.
  std::vector<bool> bundling() const;

  MachineBasicBlock *Block;
  /// Those that emit code. The packetiser changes them, but not their copies, which are in no block
  /// and go when the function does.
  std::vector<MachineInstr *> Originals, Copies;
  /// Each with the number of originals before it.
  std::vector<std::pair<MachineInstr *, unsigned>> DebugInstructions;
};

/// A `Proposal` of `src/frontend/packets/finished.rs`.
class Proposal {
public:
  Proposal(Reader &In, std::vector<UnpackedBlock> &Blocks);

  /// Adds each packet to the end of its block, so that the packetiser sees it alone.
  void show();
  /// Takes them out again, as the packetiser has left them but with their true registers.
  void collect();
  /// Writes a `Formed` for each.
  void describe(Writer &Out) const;
  void commit();

private:
  struct Member {
    /// Among the block's originals.
    unsigned Index;
    bool IsShown;
    SmallVector<std::pair<unsigned, Register>, 4> Registers;
  };

  struct Packet {
    SmallVector<Member, 4> Members;
    bool IsWhole = true;
    /// The operand that the packetiser gives a bundle whose accesses keep their order, or else 0.
    int64_t OrderMark = 0;
  };

  MachineInstr &copyOf(const Member &Each) const { return *Source->Copies[Each.Index]; }
  /// For each packet: the debug instructions that are to follow it.
  std::vector<SmallVector<MachineInstr *, 2>> takeDebugInstructions();
  /// Renames `Value`, of a debug instruction that followed `Earlier` originals and is now to follow
  /// packet `After`.
  void follow(MachineOperand &Value, unsigned Earlier, unsigned After) const;

  UnpackedBlock *Source;
  unsigned First;
  /// By instruction, from the first.
  std::vector<unsigned> PacketOf;
  std::vector<Packet> Packets;
};

/// Has `Packetise` run on the proposals alone, and leaves `MF` as it was.
void form(MachineFunction &MF, MutableArrayRef<Proposal> Proposals, function_ref<void()> Packetise);

} // namespace regatta

#endif
