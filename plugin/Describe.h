// Writes what LLVM knows of a target and a function as `src/frontend/plugin/request.rs` and
// `src/frontend/machine_function.rs` define them.

#ifndef REGATTA_DESCRIBE_H
#define REGATTA_DESCRIBE_H

#include "Probe.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {

/// How many earlier instructions each access is compared with.
inline constexpr unsigned AliasReach = 64;

/// Debug information's mention of a variable, which must come to name the variable's place.
struct DebugUse {
  MachineBasicBlock *Block;
  /// How many of the block's instructions precede it, debug ones aside.
  unsigned After;
  Register Reg;
  unsigned SubReg;
  /// Null for a PHI, of which only `PhiNumber` is left.
  MachineOperand *Operand;
  unsigned PhiNumber;
};

/// The parts of a function, in the order in which messages number them.
struct Inventory {
  explicit Inventory(MachineFunction &MF);

  std::vector<MachineBasicBlock *> Blocks;
  /// Without debug instructions.
  std::vector<MachineInstr *> Instructions;
  std::vector<DebugUse> DebugUses;
};

/// Functions with equal keys have the same `Machine`.
std::string machineKey(const MachineFunction &MF);

void describeMachine(Writer &Out, const MachineFunction &MF);

/// Writes a `Body`, and leaves the function as it is. Without `Frequencies` it is brief: all blocks
/// are equally frequent, nothing folds or commutes, and only the stack guard can be recomputed.
void describeBody(Writer &Out, MachineFunction &MF, const Inventory &Parts,
                  const MachineBlockFrequencyInfo *Frequencies, ProbeCache &Probes);

/// Writes a `Timing`, with the spills and reloads of `Classes`. `Aliases` may be null.
void describeTiming(Writer &Out, MachineFunction &MF, ArrayRef<MachineInstr *> All,
                    AAResults *Aliases, ArrayRef<const TargetRegisterClass *> Classes);

inline bool hasPackets(const TargetMachine &Target) {
  return Target.getTargetTriple().getArch() == Triple::hexagon;
}

/// Writes an `Encoding` of `src/frontend/target/vliw.rs`. `MI` need not be in `MF` yet.
void describeEncoding(Writer &Out, const MachineInstr &MI, const MachineFunction &MF);

/// Whether `MI` may touch the memory that the first of `Since` does. The others come between the
/// two.
bool mayAliasEarlier(MachineInstr &MI, ArrayRef<MachineInstr *> Since, AAResults &Aliases);

/// Writes what follows the successors in a `Block` of `src/frontend/packets/finished.rs`.
void describeFinished(Writer &Out, MachineBasicBlock &Block, ArrayRef<MachineInstr *> Instructions,
                      AAResults &Aliases);

/// Whether `MO` is an implicit register that its instruction's opcode does not bring with it.
bool isAdded(const MachineOperand &MO);

/// Whether no instruction may pass `MI`.
bool isBarrier(const MachineInstr &MI);

/// Whether it is a volatile or atomic access, or may be one.
bool isOrdered(const MachineInstr &MI);

} // namespace regatta

#endif
