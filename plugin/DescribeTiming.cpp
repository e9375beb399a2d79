// The scheduling model's view of each instruction, and what orders it besides its variables.

#include "Describe.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"

namespace regatta {
namespace {

class TimingWriter {
public:
  TimingWriter(Writer &Out, MachineFunction &MF, AAResults *Aliases)
      : Out(Out), MF(MF), Subtarget(MF.getSubtarget()), TII(*Subtarget.getInstrInfo()),
        Aliases(Aliases) {
    Model.init(&Subtarget);
  }

  void timing(ArrayRef<MachineInstr *> All, ArrayRef<const TargetRegisterClass *> Classes) {
    Out.number(Model.getIssueWidth());
    Out.number(Model.getMCSchedModel()->isOutOfOrder());
    Out.list(seq(0u, Model.getNumProcResourceKinds()),
             [&](unsigned Kind) { Out.number(Model.getProcResource(Kind)->NumUnits); });
    Out.list(seq<size_t>(0, All.size()), [&](size_t Index) {
      operation(*All[Index]);
      effects(*All[Index], All.take_front(Index).take_back(AliasReach));
    });
    ProbeCache Unused;
    Prober Probe(MF, Unused);
    Out.list(Classes, [&](const TargetRegisterClass *RC) {
      Probe.withTransfers(*RC, [&](const MachineInstr &MI) { operation(MI); });
    });
    Out.number(!Classes.empty());
    if (!Classes.empty())
      Probe.withCopy(*Classes.front(), [&](const MachineInstr &MI) { operation(MI); });
  }

private:
  void operation(const MachineInstr &MI) {
    const MCSchedClassDesc *Class =
        Model.hasInstrSchedModel() ? Model.resolveSchedClass(&MI) : nullptr;
    if (Class && !Class->isValid())
      Class = nullptr;
    bool IsFree = MI.isMetaInstruction() || TII.isFrameInstr(MI);
    // A call's own latency is a guess at its callee's.
    unsigned Latency = IsFree ? 0 : MI.isCall() ? 1 : Model.computeInstrLatency(&MI);
    Latency = std::max<unsigned>(Latency, MI.isCopy());
    // Nothing that follows a call issues with it.
    bool IsLast = MI.isCall() && !Model.getMCSchedModel()->isOutOfOrder();
    Out.number(IsFree   ? 0
               : IsLast ? Model.getIssueWidth()
                        : std::max(1u, Model.getNumMicroOps(&MI, Class)));
    ArrayRef<MCWriteProcResEntry> Held;
    if (Class)
      Held = {Subtarget.getWriteProcResBegin(Class), Subtarget.getWriteProcResEnd(Class)};
    Out.list(Held, [&](const MCWriteProcResEntry &Entry) {
      Out.number(Entry.ProcResourceIdx);
      Out.number(Entry.ReleaseAtCycle - Entry.AcquireAtCycle);
    });
    output(Class, 0, Latency, /*IsSlowest=*/true);

    // The model numbers an instruction's reads and its writes apart.
    unsigned Reads = 0, Writes = 0;
    size_t Count = 0;
    for (const MachineOperand &MO : MI.operands())
      Count += ports(MO);
    Out.number(Count);
    for (const MachineOperand &MO : MI.operands()) {
      for (size_t Port = ports(MO); Port != 0; --Port) {
        output(MO.isDef() ? Class : nullptr, Writes, MO.isDef() ? Latency : 0, false);
        if (!isVariable(MO) && isAdded(MO) && (MI.isCall() || MI.isReturn()))
          passOn();
        else
          bypasses(MO.isUse() ? Class : nullptr, Reads);
      }
      Writes += MO.isReg() && MO.isDef();
      Reads += MO.isReg() && MO.isUse() && MO.readsReg();
    }
    Out.option(firstWriteBack(MI, Class, Latency));
    Out.number(hasPackets(MF.getTarget()));
    if (hasPackets(MF.getTarget()))
      describeEncoding(Out, MI, MF);
  }

  /// One for a variable. Once there are none, one for each piece of state.
  size_t ports(const MachineOperand &MO) const {
    if (!MF.getProperties().hasProperty(MachineFunctionProperties::Property::NoVRegs))
      return isVariable(MO);
    return isState(MO) ? range_size(Subtarget.getRegisterInfo()->regunits(MO.getReg())) : 0;
  }

  /// A callee starts with an empty pipeline.
  std::optional<unsigned> firstWriteBack(const MachineInstr &MI, const MCSchedClassDesc *Class,
                                         unsigned Latency) const {
    if (!Class || Class->RetireOOO || Model.getMCSchedModel()->isOutOfOrder())
      return std::nullopt;
    unsigned Results = std::min<unsigned>(Class->NumWriteLatencyEntries, MI.getDesc().getNumDefs());
    for (unsigned Write = 0; Write != Results; ++Write)
      Latency = std::min<unsigned>(Latency, Subtarget.getWriteLatencyEntry(Class, Write)->Cycles);
    return MI.isCall() ? 0 : Latency;
  }

  void output(const MCSchedClassDesc *Class, unsigned Write, unsigned Latency, bool IsSlowest) {
    const MCWriteLatencyEntry *Entry = Class && Write < Class->NumWriteLatencyEntries
                                           ? Subtarget.getWriteLatencyEntry(Class, Write)
                                           : nullptr;
    Out.number(Entry && !IsSlowest ? std::min<unsigned>(Entry->Cycles, Latency) : Latency);
    Out.number(Entry ? Entry->WriteResourceID : 0);
  }

  void bypasses(const MCSchedClassDesc *Class, unsigned Read) {
    ArrayRef<MCReadAdvanceEntry> All;
    if (Class)
      All = Subtarget.getReadAdvanceEntries(*Class);
    Out.list(make_filter_range(
                 All, [&](auto &Entry) { return Entry.UseIdx == Read && Entry.Cycles > 0; }),
             [&](const MCReadAdvanceEntry &Entry) {
               Out.number(Entry.WriteResourceID);
               Out.number(Entry.Cycles);
             });
  }

  /// An argument or a result is read later, and so holds nothing up.
  void passOn() {
    constexpr unsigned Count = 1, AnyPath = 0, AnyLatency = 1024;
    for (unsigned Field : {Count, AnyPath, AnyLatency})
      Out.number(Field);
  }

  void effects(const MachineInstr &MI, ArrayRef<MachineInstr *> Earlier) {
    bool IsOrdered = isOrdered(MI);
    Out.number(isBarrier(MI));
    Out.number(IsOrdered || (MI.mayLoad() && !MI.isDereferenceableInvariantLoad()));
    Out.number(IsOrdered || MI.mayStore());
    uint64_t Apart = 0;
    for (auto [Distance, Other] : enumerate(reverse(Earlier)))
      if (Other->getParent() == MI.getParent() && MI.mayLoadOrStore() && Other->mayLoadOrStore() &&
          !IsOrdered && !isOrdered(*Other) && !MI.mayAlias(Aliases, *Other, /*UseTBAA=*/true))
        Apart |= uint64_t(1) << Distance;
    Out.number(Apart);

    enum { Read, Write, Spoil };
    SmallVector<std::pair<unsigned, unsigned>, 8> State;
    for (const MachineOperand &MO : MI.operands())
      if (isState(MO))
        for (auto Unit : Subtarget.getRegisterInfo()->regunits(MO.getReg()))
          State.push_back({static_cast<unsigned>(Unit), MO.isUse()    ? Read
                                                        : MO.isDead() ? Spoil
                                                                      : Write});
    Out.list(State, [&](auto Access) {
      Out.number(Access.first);
      Out.number(Access.second);
    });
  }

  /// Every register that can change counts, whether or not the problem has it as a fixed one too.
  bool isState(const MachineOperand &MO) const {
    return MO.isReg() && MO.getReg().isPhysical() && (MO.isDef() || MO.readsReg()) &&
           !Subtarget.getRegisterInfo()->isConstantPhysReg(MO.getReg());
  }

  Writer &Out;
  MachineFunction &MF;
  const TargetSubtargetInfo &Subtarget;
  const TargetInstrInfo &TII;
  AAResults *Aliases;
  TargetSchedModel Model;
};

} // namespace

bool isBarrier(const MachineInstr &MI) {
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  return MI.isCall() || MI.isPosition() || MI.isBundle() || MI.isInlineAsm() ||
         MI.isPseudoProbe() || MI.hasUnmodeledSideEffects() || MI.mayRaiseFPException() ||
         TII.isFrameInstr(MI) || TII.isSchedulingBoundary(MI, MI.getParent(), *MI.getMF());
}

bool isOrdered(const MachineInstr &MI) {
  return MI.hasOrderedMemoryRef() && !MI.isDereferenceableInvariantLoad();
}

void describeTiming(Writer &Out, MachineFunction &MF, ArrayRef<MachineInstr *> All,
                    AAResults *Aliases, ArrayRef<const TargetRegisterClass *> Classes) {
  TimingWriter(Out, MF, Aliases).timing(All, Classes);
}

} // namespace regatta
