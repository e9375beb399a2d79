#include "Describe.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/CodeGen/MachineBranchProbabilityInfo.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {

Inventory::Inventory(MachineFunction &MF) {
  DenseMap<MachineBasicBlock *, SmallVector<unsigned, 2>> Phis;
  for (auto &[Number, Phi] : MF.DebugPHIPositions)
    Phis[Phi.MBB].push_back(Number);
  for (MachineBasicBlock &Block : MF) {
    Blocks.push_back(&Block);
    for (unsigned Number : Phis.lookup(&Block)) {
      const auto &Phi = MF.DebugPHIPositions.find(Number)->second;
      DebugUses.push_back({&Block, 0, Phi.Reg, Phi.SubReg, nullptr, Number});
    }
    unsigned After = 0;
    for (MachineInstr &MI : Block) {
      if (!MI.isDebugInstr()) {
        Instructions.push_back(&MI);
        ++After;
        continue;
      }
      for (MachineOperand &MO : make_filter_range(MI.operands(), isVariable))
        DebugUses.push_back({&Block, After, MO.getReg(), MO.getSubReg(), &MO, 0});
    }
  }
}

namespace {

bool namesRegister(const MachineOperand &MO) { return MO.isReg() && MO.getReg(); }

const GlobalValue *stackGuardOf(const Module &M) {
  StringRef Name = M.getStackProtectorGuardSymbol();
  return M.getNamedValue(Name.empty() ? "__stack_chk_guard" : Name);
}

class BodyWriter {
public:
  BodyWriter(Writer &Out, MachineFunction &MF, const MachineBlockFrequencyInfo *Frequencies,
             ProbeCache &Probes)
      : Out(Out), MF(MF), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), Frequencies(Frequencies), Probe(MF, Probes) {}

  void body(const Inventory &Parts) {
    for (auto [Index, Block] : enumerate(Parts.Blocks))
      BlockIndex[Block] = Index;
    if (const MachineJumpTableInfo *Tables = MF.getJumpTableInfo())
      for (const MachineJumpTableEntry &Table : Tables->getJumpTables())
        Tabled.insert(Table.MBBs.begin(), Table.MBBs.end());

    Out.bits({ReturnsTwice, MF.getFrameInfo().hasTailCall(), MF.hasEHFunclets(),
              MF.getFunction().hasOptSize(), MF.getTarget().isPositionIndependent()});
    attributes();
    frame(Parts);
    Out.list(Parts.Blocks, [&](MachineBasicBlock *Block) { block(*Block); });
    Out.list(Parts.DebugUses, [&](const DebugUse &Use) {
      Out.number(BlockIndex[Use.Block]);
      Out.number(Use.After);
      Out.number(Use.Reg.virtRegIndex());
      Out.number(Use.SubReg);
    });
    Out.option(maskIndex(TRI.getCustomEHPadPreservedMask(MF)));
    Out.list(make_first_range(Masks), [&](const uint32_t *Mask) {
      Out.numbers(ArrayRef(Mask, MachineOperand::getRegMaskSize(TRI.getNumRegs())));
    });
  }

private:
  bool isDetailed() const { return Frequencies; }

  void attributes() {
    SmallVector<std::pair<StringRef, StringRef>, 16> All = {
        {"target-features", MF.getSubtarget().getFeatureString()}};
    for (const Attribute &A : MF.getFunction().getAttributes().getFnAttrs())
      if (A.isEnumAttribute())
        All.emplace_back(Attribute::getNameFromAttrKind(A.getKindAsEnum()), "");
      else if (A.isStringAttribute() && A.getKindAsString() != All.front().first)
        All.emplace_back(A.getKindAsString(), A.getValueAsString());
    Out.list(All, [&](const auto &Entry) {
      Out.string(Entry.first);
      Out.string(Entry.second);
    });
  }

  void frame(const Inventory &Parts) {
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    uint64_t Bytes = 0, Arguments = 0;
    for (int Object : seq(0, Frame.getObjectIndexEnd())) {
      if (Frame.isDeadObjectIndex(Object))
        continue;
      // Nobody knows how large a scalable vector is.
      uint64_t Size = Frame.getStackID(Object) ? UINT32_MAX : Frame.getObjectSize(Object);
      Bytes = SaturatingAdd(Bytes, Size + Frame.getObjectAlign(Object).value());
    }
    for (const MachineInstr *MI : Parts.Instructions)
      if (TII.isFrameSetup(*MI))
        Arguments = std::max<uint64_t>(Arguments, TII.getFrameTotalSize(*MI));
    Out.number(SaturatingAdd(Bytes, Arguments));
    Out.number(
        std::max(Frame.getMaxAlign(), MF.getFunction().getFnStackAlign().valueOrOne()).value());
  }

  void block(MachineBasicBlock &Block) {
    MachineBasicBlock *Taken = nullptr, *NotTaken = nullptr;
    SmallVector<MachineOperand, 4> Condition;
    auto Last = Block.getLastNonDebugInstr(/*SkipPseudoOp=*/false);
    Out.number(Block.getNumber());
    Out.number(isDetailed() ? Frequencies->getBlockFreq(&Block).getFrequency() : 1);
    Out.bits({Block.isEHPad(), Block.isInlineAsmBrIndirectTarget(),
              Block.isMachineBlockAddressTaken(), Block.isIRBlockAddressTaken(),
              Tabled.contains(&Block), !TII.analyzeBranch(Block, Taken, NotTaken, Condition),
              Last == Block.end() || !Last->isBarrier()});
    Out.list(Block.liveins(), [&](const auto &LiveIn) { Out.number(LiveIn.PhysReg); });
    Out.number(Block.succ_size());
    for (auto To = Block.succ_begin(); To != Block.succ_end(); ++To) {
      Out.number(BlockIndex[*To]);
      Out.number(MachineBranchProbabilityInfo().getEdgeProbability(&Block, To).getNumerator());
      Out.number(any_of(Block.terminators(), [&](const MachineInstr &MI) {
        return any_of(MI.operands(), [&](auto &MO) { return MO.isMBB() && MO.getMBB() == *To; });
      }));
    }
    Out.list(make_filter_range(Block, [](auto &MI) { return !MI.isDebugInstr(); }),
             [&](MachineInstr &MI) { instruction(MI); });
  }

  void instruction(MachineInstr &MI) {
    auto IsMask = [](const MachineOperand &MO) { return MO.isRegMask(); };
    bool IsConstant = (isDetailed() || mentionsGuard(MI)) && isConstant(MI);
    Out.string(TII.getName(MI.getOpcode()));
    Out.bits({MI.isTerminator(), MI.isCall(), MI.isReturn(), MI.isIndirectBranch(), MI.isBundled(),
              any_of(MI.operands(), [](auto &MO) { return MO.isFI(); }), MI.mayLoad(),
              IsConstant && Probe.standsInForSlot(MI),
              MI.isNotDuplicable() || MI.isConvergent() || MI.isInlineAsm() || MI.isPosition(),
              isUnnoticedSetjmp(MI), MI.getFlag(MachineInstr::FrameSetup), MI.getCFIType() != 0,
              MI.mayStore(), isDetailed() && isMovable(MI)});
    Out.list(make_filter_range(MI.operands(), namesRegister), [&](auto &MO) { operand(MO); });
    const auto *Immediate = find_if(MI.operands(), [](auto &MO) { return MO.isImm(); });
    Out.number(Immediate != MI.operands_end());
    if (Immediate != MI.operands_end())
      Out.signedNumber(Immediate->getImm());
    Out.list(make_filter_range(MI.operands(), IsMask),
             [&](auto &MO) { Out.number(*maskIndex(MO.getRegMask())); });
    Out.number(MI.isSubregToReg() ? MI.getOperand(MI.getNumExplicitOperands() - 1).getImm() : 0);
    Out.option(IsConstant ? std::optional(valueNumber(MI)) : std::nullopt);
    const Alternatives &Found = isDetailed() ? Probe.alternatives(MI) : NoAlternatives;
    Out.numbers(Found.Folds);
    Out.number(Found.Commutes);
  }

  void operand(const MachineOperand &MO) {
    Register Reg = MO.getReg();
    unsigned Position = MO.getOperandNo();
    Out.number(Position);
    Out.bits({MO.isDef(), MO.isUndef(), MO.isEarlyClobber(), MO.isDead(), MO.isKill()});
    Out.number(Reg.isVirtual());
    if (!Reg.isVirtual())
      return Out.number(Reg.id());
    const TargetRegisterClass *Demand = demandedClass(MO);
    Out.number(Reg.virtRegIndex());
    Out.number(MO.getSubReg());
    Out.number(MF.getRegInfo().getRegClass(Reg)->getID());
    Out.option(Demand ? std::optional(Demand->getID()) : std::nullopt);
    Out.option(MO.isUse() && MO.isTied()
                   ? std::optional(MO.getParent()->findTiedOperandIdx(Position))
                   : std::nullopt);
  }

  /// Whether it gives the same value wherever it runs, and can do so with no other effect. An
  /// undefined value does not: it may have been frozen.
  bool isConstant(const MachineInstr &MI) {
    return MI.getNumOperands() != 0 && isVariable(MI.getOperand(0)) && MI.getOperand(0).isDef() &&
           none_of(MI.all_uses(), isVariable) && !MI.isImplicitDef() && !MI.getPreInstrSymbol() &&
           !MI.getPostInstrSymbol() &&
           (TII.isTriviallyReMaterializable(MI) || loadsArgument(MI) || isThumbConstant(MI)) &&
           Probe.hasQuietForm(MI);
  }

  /// Whether its operands, and whether it loads or stores, are all that orders it among others.
  bool isMovable(const MachineInstr &MI) const {
    return !isBarrier(MI) && !isOrdered(MI) && !MI.getPreInstrSymbol() &&
           !MI.getPostInstrSymbol() && !MI.isNotDuplicable() &&
           !MI.getFlag(MachineInstr::FrameSetup) && !mentionsGuard(MI);
  }

  bool mentionsGuard(const MachineInstr &MI) const {
    auto NamesGuard = [&](const MachineOperand &MO) {
      return MO.isGlobal() && MO.getGlobal() == StackGuard;
    };
    return MI.getOpcode() == TargetOpcode::LOAD_STACK_GUARD ||
           (StackGuard && any_of(MI.operands(), NamesGuard));
  }

  /// The stack guard's check must not rely on anything that has been kept since the prologue,
  /// which an overflow could have reached. So no two mentions of the guard are equal.
  unsigned valueNumber(MachineInstr &MI) {
    if (mentionsGuard(MI))
      return ValueCount++;
    auto [Entry, IsNew] = Values.try_emplace(&MI, ValueCount);
    ValueCount += IsNew;
    return Entry->second;
  }

  /// Whether it may be a call of `setjmp` that the coalescer did not know of.
  bool isUnnoticedSetjmp(const MachineInstr &MI) {
    if (!ReturnsTwice || MF.exposesReturnsTwice() || !MI.isCall())
      return false;
    const BasicBlock *Source = MI.getParent()->getBasicBlock();
    auto [Entry, IsNew] = CallsSetjmp.try_emplace(Source);
    if (IsNew)
      Entry->second = !Source || any_of(*Source, [](const Instruction &I) {
        const auto *Call = dyn_cast<CallBase>(&I);
        return Call && Call->hasFnAttr(Attribute::ReturnsTwice);
      });
    return Entry->second;
  }

  std::optional<unsigned> maskIndex(const uint32_t *Mask) {
    if (!Mask)
      return std::nullopt;
    return Masks.try_emplace(Mask, Masks.size()).first->second;
  }

  Writer &Out;
  MachineFunction &MF;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  const MachineBlockFrequencyInfo *Frequencies;
  Prober Probe;
  DenseMap<const MachineBasicBlock *, unsigned> BlockIndex;
  DenseSet<const MachineBasicBlock *> Tabled;
  MapVector<const uint32_t *, unsigned> Masks;
  /// Whether each block has a call that may return twice.
  DenseMap<const BasicBlock *, bool> CallsSetjmp;
  DenseMap<MachineInstr *, unsigned, MachineInstrExpressionTrait> Values;
  unsigned ValueCount = 0;
  /// GlobalISel does not note it in the machine function.
  bool ReturnsTwice = MF.exposesReturnsTwice() || MF.getFunction().callsFunctionThatReturnsTwice();
  const GlobalValue *StackGuard = stackGuardOf(*MF.getFunction().getParent());
};

} // namespace

void describeBody(Writer &Out, MachineFunction &MF, const Inventory &Parts,
                  const MachineBlockFrequencyInfo *Frequencies, ProbeCache &Probes) {
  BodyWriter(Out, MF, Frequencies, Probes).body(Parts);
}

} // namespace regatta
