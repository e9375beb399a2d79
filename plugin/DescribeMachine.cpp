#include "Describe.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {

static ArrayRef<MCPhysReg> calleeSaved(const MachineFunction &MF) {
  const MCPhysReg *First = MF.getRegInfo().getCalleeSavedRegs(), *End = First;
  while (End && *End)
    ++End;
  return {First, End};
}

std::string machineKey(const MachineFunction &MF) {
  Writer Key;
  Key.number(reinterpret_cast<uintptr_t>(&MF.getSubtarget()));
  Key.number(MF.getSubtarget().getRegisterInfo()->canRealignStack(MF));
  Key.numbers(MF.getRegInfo().getReservedRegs().getData());
  Key.numbers(calleeSaved(MF));
  return Key.bytes().str();
}

static void describeRegister(Writer &Out, const MachineFunction &MF, MCRegister Reg) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  SmallVector<unsigned, 8> Units;
  SmallVector<MCRegister, 8> Parts;
  if (Reg) {
    for (auto Unit : TRI.regunits(Reg))
      Units.push_back(static_cast<unsigned>(Unit));
    append_range(Parts, TRI.subregs(Reg));
  }
  Out.string(Reg ? StringRef(TRI.getName(Reg)).lower() : "noreg");
  Out.number(MF.getRegInfo().isReserved(Reg));
  Out.numbers(Units);
  Out.list(Parts, [&](MCRegister Part) {
    Out.number(TRI.getSubRegIndex(Reg, Part));
    Out.number(Part.id());
  });
}

static void describeClass(Writer &Out, const MachineFunction &MF, const TargetRegisterClass &RC) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const TargetLowering &TLI = *MF.getSubtarget().getTargetLowering();
  Out.string(StringRef(TRI.getRegClassName(&RC)).lower());
  Out.numbers(RC.getRegisters());
  Out.numbers(RC.isAllocatable() ? RC.getRawAllocationOrder(MF) : ArrayRef<MCPhysReg>());
  Out.number(TRI.getSpillSize(RC));
  // Where the stack can be realigned, the target's spill code counts on the full alignment.
  Out.number((TRI.canRealignStack(MF) ? TRI.getSpillAlign(RC) : certainAlignment(MF, RC)).value());
  Out.number((RC.isAllocatable() ? TRI.getLargestLegalSuperClass(&RC, MF) : &RC)->getID());
  Out.number(any_of(MVT::all_valuetypes(), [&](MVT Type) {
    return TLI.isTypeLegal(Type) && TLI.getRegClassFor(Type) == &RC;
  }));
}

void describeMachine(Writer &Out, const MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  Out.string(MF.getTarget().getTargetTriple().str());
  const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
  auto IsOn = [&](const SubtargetFeatureKV &Feature) {
    return Subtarget.hasFeature(Feature.Value);
  };
  Out.list(make_filter_range(Subtarget.getAllProcessorFeatures(), IsOn),
           [&](const SubtargetFeatureKV &Feature) { Out.string(Feature.Key); });
  Out.list(seq(0u, TRI.getNumRegs()), [&](unsigned Reg) { describeRegister(Out, MF, Reg); });
  Out.list(seq(0u, TRI.getNumSubRegIndices()), [&](unsigned Index) {
    Out.string(Index ? TRI.getSubRegIndexName(Index) : "nosub");
    Out.number(TRI.getSubRegIndexLaneMask(Index).getAsInteger());
  });
  Out.list(TRI.regclasses(), [&](const TargetRegisterClass *RC) { describeClass(Out, MF, *RC); });
  Out.numbers(calleeSaved(MF));
}

} // namespace regatta
