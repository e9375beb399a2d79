// The calls whose signatures differ from one release of LLVM to the next.

#ifndef REGATTA_COMPAT_H
#define REGATTA_COMPAT_H

#include "llvm/CodeGen/LiveDebugVariables.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/CodeGen/VirtRegMap.h"
#include "llvm/Config/llvm-config.h"

#if LLVM_VERSION_MAJOR < 19 || LLVM_VERSION_MAJOR > 22
#error "Regatta's plugin supports LLVM 19 to 22"
#endif

namespace regatta {
using namespace llvm;

/// Where an instruction is to be inserted.
struct Point {
  MachineBasicBlock &Block;
  MachineBasicBlock::iterator Before;

  const TargetInstrInfo &instrInfo() const {
    return *Block.getParent()->getSubtarget().getInstrInfo();
  }
  const TargetRegisterInfo &registerInfo() const {
    return *Block.getParent()->getSubtarget().getRegisterInfo();
  }
};

#if LLVM_VERSION_MAJOR < 22

inline void emitSpill(Point At, Register Reg, bool Kill, int Slot, const TargetRegisterClass *RC) {
  At.instrInfo().storeRegToStackSlot(At.Block, At.Before, Reg, Kill, Slot, RC, &At.registerInfo(),
                                     Register());
}
inline void emitReload(Point At, Register Reg, int Slot, const TargetRegisterClass *RC) {
  At.instrInfo().loadRegFromStackSlot(At.Block, At.Before, Reg, Slot, RC, &At.registerInfo(),
                                      Register());
}
inline void emitAgain(Point At, const MachineInstr &MI) {
  At.instrInfo().reMaterialize(At.Block, At.Before, MI.getOperand(0).getReg(), 0, MI,
                               At.registerInfo());
}
inline constexpr const char *TileConfigPassName = "tileconfig";

#else

inline void emitSpill(Point At, Register Reg, bool Kill, int Slot, const TargetRegisterClass *RC) {
  At.instrInfo().storeRegToStackSlot(At.Block, At.Before, Reg, Kill, Slot, RC, Register());
}
inline void emitReload(Point At, Register Reg, int Slot, const TargetRegisterClass *RC) {
  At.instrInfo().loadRegFromStackSlot(At.Block, At.Before, Reg, Slot, RC, Register());
}
inline void emitAgain(Point At, const MachineInstr &MI) {
  At.instrInfo().reMaterialize(At.Block, At.Before, MI.getOperand(0).getReg(), 0, MI);
}
inline constexpr const char *TileConfigPassName = "x86-tile-config";

#endif

/// If `MI` is a plain load from the start of a stack object, or a store to it: how many bytes it
/// moves, or zero for the whole register.
inline std::optional<unsigned> transferredBytes(const MachineInstr &MI) {
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  int Object;
#if LLVM_VERSION_MAJOR < 21
  unsigned Bytes = 0;
  auto Known = [&] { return Bytes; };
#else
  TypeSize Bytes = TypeSize::getZero();
  auto Known = [&] { return static_cast<unsigned>(Bytes.getKnownMinValue()); };
#endif
  if (TII.isLoadFromStackSlot(MI, Object, Bytes) || TII.isStoreToStackSlot(MI, Object, Bytes))
    return Known();
  return std::nullopt;
}

#if LLVM_VERSION_MAJOR < 20

inline bool passesVerifier(const MachineFunction &MF) {
  return MF.verify(static_cast<Pass *>(nullptr), nullptr, /*AbortOnError=*/false);
}
inline void moveCallInfo(MachineInstr &Old, MachineInstr &New) {
  if (Old.isCandidateForCallSiteEntry())
    Old.getMF()->moveCallSiteInfo(&Old, &New);
}
inline std::unique_ptr<MachineFunction> createSibling(MachineFunction &MF) {
  return std::make_unique<MachineFunction>(MF.getFunction(), MF.getTarget(), MF.getSubtarget(),
                                           MF.getFunctionNumber(), MF.getMMI());
}

using DebugVariablesPass = LiveDebugVariables;
using RegisterMapPass = VirtRegMap;
inline LiveDebugVariables &resultOf(DebugVariablesPass &Pass) { return Pass; }
inline VirtRegMap &resultOf(RegisterMapPass &Pass) { return Pass; }

#else

inline bool passesVerifier(const MachineFunction &MF) {
  return MF.verify(static_cast<Pass *>(nullptr), nullptr, &nulls(), /*AbortOnError=*/false);
}
inline void moveCallInfo(MachineInstr &Old, MachineInstr &New) {
  if (Old.isCandidateForAdditionalCallInfo())
    Old.getMF()->moveAdditionalCallInfo(&Old, &New);
}
inline std::unique_ptr<MachineFunction> createSibling(MachineFunction &MF) {
  return std::make_unique<MachineFunction>(MF.getFunction(), MF.getTarget(), MF.getSubtarget(),
                                           MF.getContext(), MF.getFunctionNumber());
}

using DebugVariablesPass = LiveDebugVariablesWrapperLegacy;
using RegisterMapPass = VirtRegMapWrapperLegacy;
inline LiveDebugVariables &resultOf(DebugVariablesPass &Pass) { return Pass.getLDV(); }
inline VirtRegMap &resultOf(RegisterMapPass &Pass) { return Pass.getVRM(); }

#endif

} // namespace regatta

#endif
