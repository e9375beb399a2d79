#include "Snapshot.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSymbol.h"
#include "llvm/Support/JSON.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

enum class OperandKind { Physical, Virtual, None, Immediate, Block, Object, Mask, Symbol, Filled };
enum class FormOperandKind { Original, Slot, Literal };

template <typename Kind> void writeTag(Writer &Out, Kind Tag) {
  Out.number(static_cast<unsigned>(Tag));
}

template <typename Key> unsigned intern(MapVector<Key, unsigned> &Table, Key Item) {
  return Table.try_emplace(Item, Table.size()).first->second;
}

bool isImplicitRegister(const MachineOperand &MO) { return MO.isReg() && MO.isImplicit(); }

/// Whether it is there only for debug information or a profile.
bool isAnnotation(const MachineInstr &MI, const TargetInstrInfo &TII) {
  return MI.isDebugOrPseudoInstr() ||
         (MI.isMetaInstruction() && TII.getName(MI.getOpcode()) == "FAKE_USE");
}

/// Whether it does nothing but write its operands.
bool isPure(const MachineInstr &MI) {
  return !MI.mayStore() && !MI.isCall() && !MI.isTerminator() && !MI.isPosition() &&
         !MI.isInlineAsm() && !MI.hasUnmodeledSideEffects() && !MI.mayRaiseFPException() &&
         !MI.getPreInstrSymbol() && !MI.getPostInstrSymbol() &&
         (!MI.mayLoad() || !MI.hasOrderedMemoryRef());
}

/// Whether it gives the same result from the same registers, wherever it runs.
bool isRepeatable(const MachineInstr &MI, const TargetInstrInfo &TII) {
  if (isPure(MI) && !MI.isNotDuplicable() &&
      (!MI.mayLoad() || MI.isDereferenceableInvariantLoad() || loadsArgument(MI)))
    return true;
  return MI.getNumOperands() != 0 && isVariable(MI.getOperand(0)) && MI.getOperand(0).isDef() &&
         TII.isTriviallyReMaterializable(MI);
}

bool returnsTwice(const MachineOperand &MO) {
  const auto *Callee = MO.isGlobal() ? dyn_cast<Function>(MO.getGlobal()) : nullptr;
  return Callee && Callee->hasFnAttribute(Attribute::ReturnsTwice);
}

/// The bytes of a load that a memory form may stand for, or zero.
uint64_t foldableBytes(const MachineInstr &MI) {
  if (!MI.canFoldAsLoad() || !MI.hasOneMemOperand())
    return 0;
  LocationSize Size = (*MI.memoperands_begin())->getSize();
  return Size.hasValue() ? Size.getValue().getKnownMinValue() : 0;
}

/// What later passes count on, and no value shows: tied operands that are one register, and memory
/// operands that tell which slot is accessed.
bool isConsistent(const MachineInstr &MI) {
  const MachineFrameInfo &Frame = MI.getMF()->getFrameInfo();
  auto Describes = [&](int Slot, const MachineMemOperand *Memory) {
    const auto *Named = dyn_cast_or_null<FixedStackPseudoSourceValue>(Memory->getPseudoValue());
    return Named && Named->getFrameIndex() == Slot;
  };
  return all_of(MI.operands(), [&](const MachineOperand &MO) {
    if (MO.isFI() && Frame.isSpillSlotObjectIndex(MO.getIndex()) && !MI.memoperands_empty())
      return any_of(MI.memoperands(), [&](auto *Each) { return Describes(MO.getIndex(), Each); });
    return !MO.isReg() || !MO.isTied() ||
           MO.getReg() == MI.getOperand(MI.findTiedOperandIdx(MO.getOperandNo())).getReg();
  });
}

/// The file was loaded as if it did not track liveness, since llc would refuse a wrong one whole.
bool hasRightLiveness(MachineFunction &MF) {
  constexpr auto TracksLiveness = MachineFunctionProperties::Property::TracksLiveness;
  MF.getProperties().set(TracksLiveness);
  bool Passes = passesVerifier(MF);
  MF.getProperties().reset(TracksLiveness);
  return Passes;
}

size_t countCallsThatReturnTwice(const Function &F) {
  return count_if(instructions(F), [](const Instruction &I) {
    const auto *Call = dyn_cast<CallBase>(&I);
    return Call && Call->hasFnAttr(Attribute::ReturnsTwice);
  });
}

/// What instructions name by number, and so must be alike in two files.
std::array<std::vector<std::string>, 3> tablesOf(const MachineFunction &MF) {
  std::vector<std::string> Fixed, Objects, Constants;
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  for (int Index : seq(Frame.getObjectIndexBegin(), Frame.getObjectIndexEnd())) {
    std::string Size = itostr(Frame.getObjectSize(Index)) + " ";
    if (Index < 0)
      Fixed.push_back(Size + itostr(Frame.getObjectOffset(Index)));
    else
      Objects.push_back(Size + utostr(Frame.getObjectAlign(Index).value()));
  }
  for (const MachineConstantPoolEntry &Entry : MF.getConstantPool()->getConstants()) {
    raw_string_ostream Text(Constants.emplace_back());
    if (!Entry.isMachineConstantPoolEntry())
      Entry.Val.ConstVal->printAsOperand(Text);
  }
  return {Fixed, Objects, Constants};
}

} // namespace

void writeRegisterFile(Writer &Out, const MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  std::vector<unsigned> Bytes(TRI.getNumRegs());
  BitVector IsAllocatable(TRI.getNumRegs());
  for (const TargetRegisterClass *RC : TRI.regclasses()) {
    for (MCPhysReg Reg : RC->isAllocatable() ? RC->getRegisters() : ArrayRef<MCPhysReg>()) {
      Bytes[Reg] = std::max(Bytes[Reg], TRI.getSpillSize(*RC));
      IsAllocatable.set(Reg);
    }
  }
  Out.string(MF.getTarget().getTargetTriple().str());
  Out.list(seq(0u, TRI.getNumRegs()), [&](unsigned Reg) {
    SmallVector<MCPhysReg, 8> Parts, Cover;
    if (Reg)
      append_range(Parts, TRI.subregs(Reg));
    // Each part is listed before its own parts, and lower ones first.
    for (MCPhysReg Part : Parts)
      if (IsAllocatable[Part] &&
          none_of(Cover, [&](MCPhysReg Taken) { return TRI.regsOverlap(Taken, Part); }))
        Cover.push_back(Part);
    Out.string(StringRef(TRI.getName(Reg)).lower());
    Out.number(Bytes[Reg]);
    Out.number(Reg && TRI.isConstantPhysReg(Reg));
    Out.numbers(Cover);
    Out.list(Parts, [&](MCPhysReg Part) {
      Out.number(TRI.getSubRegIndex(Reg, Part));
      Out.number(Part);
    });
  });
  Out.list(TRI.regclasses(), [&](const TargetRegisterClass *RC) {
    Out.string(StringRef(TRI.getRegClassName(RC)).lower());
    Out.number(TRI.getSpillSize(*RC));
    Out.number(RC->getNumRegs() ? RC->getRegisters().front() : 0);
  });
  Out.list(seq(0u, TRI.getNumSubRegIndices()),
           [&](unsigned Index) { Out.string(Index ? TRI.getSubRegIndexName(Index) : ""); });
}

void SnapshotWriter::write(Writer &Out, MachineFunction &Function, bool IsInput) {
  ProbeCache Unused;
  Prober InputProbe(Function, Unused);
  MF = &Function;
  Probe = IsInput ? &InputProbe : nullptr;
  BlockIndex.clear();
  Masks.clear();
  Forms.clear();
  Files.clear();
  for (const MachineBasicBlock &Block : *MF)
    BlockIndex.try_emplace(&Block, BlockIndex.size());
  if (IsFromFile && Nameless.empty())
    for (const GlobalValue &Global : MF->getFunction().getParent()->global_values())
      Nameless.try_emplace(&Global, Nameless.size());

  const TargetRegisterInfo &TRI = *MF->getSubtarget().getRegisterInfo();
  const MachineFrameInfo &Frame = MF->getFrameInfo();
  bool IsInconsistent = !IsInput && any_of(*MF, [](const MachineBasicBlock &Block) {
    return !all_of(Block.instrs(), isConsistent);
  });
  Out.number(
      std::max<size_t>(MF->exposesReturnsTwice(), countCallsThatReturnTwice(MF->getFunction())));
  Out.bits({MF->hasEHFunclets(), IsInconsistent, IsFromFile && !IsInput && !hasRightLiveness(*MF)});
  Out.list(*MF, [&](const MachineBasicBlock &Block) { block(Out, Block); });
  const MachineRegisterInfo &MRI = MF->getRegInfo();
  BitVector Reserved = MRI.reservedRegsFrozen() ? MRI.getReservedRegs() : TRI.getReservedRegs(*MF);
  Out.numbers(Reserved.getData());
  Out.list(seq(0, Frame.getObjectIndexEnd()), [&](int Object) {
    Out.number(Frame.isSpillSlotObjectIndex(Object) ? Frame.getObjectSize(Object) : 0);
  });
  const MachineJumpTableInfo *Tables = MF->getJumpTableInfo();
  Out.list(Tables ? ArrayRef(Tables->getJumpTables()) : ArrayRef<MachineJumpTableEntry>(),
           [&](const MachineJumpTableEntry &Table) {
             Out.list(Table.MBBs, [&](auto *Target) { Out.number(BlockIndex[Target]); });
           });
  for (const auto &Table : IsFromFile ? tablesOf(*MF) : decltype(tablesOf(*MF))())
    Out.list(Table, [&](StringRef Entry) { Out.string(Entry); });
  const uint32_t *UnwindMask = TRI.getCustomEHPadPreservedMask(*MF);
  Out.option(UnwindMask ? std::optional(intern(Masks, UnwindMask)) : std::nullopt);
  Out.list(make_first_range(Masks), [&](const uint32_t *Mask) {
    Out.numbers(ArrayRef(Mask, MachineOperand::getRegMaskSize(TRI.getNumRegs())));
  });
  Out.list(make_first_range(Forms), [&](const Writer *List) { Out.append(*List); });
  Out.list(make_first_range(Files), [&](StringRef File) {
    Out.string(json::isUTF8(File) ? File.str() : json::fixUTF8(File));
  });
}

void SnapshotWriter::block(Writer &Out, const MachineBasicBlock &Block) {
  const TargetInstrInfo &TII = *MF->getSubtarget().getInstrInfo();
  Out.number(Block.getNumber());
  Out.bits({Block.isEHPad(), Block.isInlineAsmBrIndirectTarget()});
  Out.list(Block.liveins_dbg(), [&](const auto &LiveIn) { Out.number(LiveIn.PhysReg); });
  Out.list(Block.successors(), [&](auto *To) { Out.number(BlockIndex[To]); });
  Out.list(make_filter_range(Block.instrs(), [&](auto &MI) { return !isAnnotation(MI, TII); }),
           [&](const MachineInstr &MI) { instruction(Out, MI); });
}

void SnapshotWriter::instruction(Writer &Out, const MachineInstr &MI) {
  const TargetInstrInfo &TII = *MF->getSubtarget().getInstrInfo();
  bool NamesObject = any_of(MI.operands(), [](const MachineOperand &MO) { return MO.isFI(); });
  std::optional<unsigned> Transfer = !Probe && NamesObject ? transferredBytes(MI) : std::nullopt;
  Out.string(TII.getName(MI.getOpcode()));
  Out.bits({MI.isTerminator(), MI.isBarrier(), MI.isUnconditionalBranch() && !TII.isPredicated(MI),
            MI.isCall(), MI.isBundled(), MI.mayStore(), Transfer.has_value(), Probe && isPure(MI),
            Probe && isRepeatable(MI, TII), MI.isCall() && any_of(MI.operands(), returnsTwice)});
  Out.list(MI.operands(), [&](const MachineOperand &MO) { operand(Out, MO); });
  Out.number(Probe ? foldableBytes(MI) : Transfer.value_or(0));
  Out.option(Probe ? forms(MI) : std::nullopt);
  const DILocation *Source = MI.getDebugLoc();
  Out.number(Source && Source->getLine());
  if (Source && Source->getLine()) {
    Out.number(intern(Files, Source->getFilename()));
    Out.number(Source->getLine());
  }
}

void SnapshotWriter::operand(Writer &Out, const MachineOperand &MO) {
  if (MO.isReg() && MO.getReg()) {
    Register Reg = MO.getReg();
    writeTag(Out, Reg.isVirtual() ? OperandKind::Virtual : OperandKind::Physical);
    Out.number(Reg.isVirtual() ? Reg.virtRegIndex() : Reg.id());
    if (Reg.isVirtual()) {
      const TargetRegisterClass *RC = MF->getRegInfo().getRegClassOrNull(Reg);
      if (!RC)
        stop("in function `" + MF->getName() + "`: a virtual register has no class");
      Out.number(RC->getID());
      Out.number(MO.getSubReg());
    }
    return Out.bits(
        {MO.isDef(), MO.isImplicit(), MO.isUndef(), MO.isEarlyClobber(), MO.isDead(), MO.isTied()});
  }
  if (MO.isReg())
    return writeTag(Out, OperandKind::None);
  if (MO.isImm() || MO.isFI()) {
    writeTag(Out, MO.isImm() ? OperandKind::Immediate : OperandKind::Object);
    return Out.signedNumber(MO.isImm() ? MO.getImm() : MO.getIndex());
  }
  if (MO.isMBB() || MO.isRegMask()) {
    writeTag(Out, MO.isMBB() ? OperandKind::Block : OperandKind::Mask);
    return Out.number(MO.isMBB() ? BlockIndex[MO.getMBB()] : intern(Masks, MO.getRegMask()));
  }
  if (MO.isCPI() && !MO.getOffset() && !MO.getTargetFlags()) {
    const MachineConstantPoolEntry &Entry = MF->getConstantPool()->getConstants()[MO.getIndex()];
    const Constant *Value = Entry.isMachineConstantPoolEntry() ? nullptr : Entry.Val.ConstVal;
    if (Value && (Value->isNullValue() || Value->isAllOnesValue())) {
      writeTag(Out, OperandKind::Filled);
      Out.number(MO.getIndex());
      Out.number(Entry.getSizeInBytes(MF->getDataLayout()));
      return Out.number(Value->isAllOnesValue());
    }
  }
  writeTag(Out, OperandKind::Symbol);
  Out.string(symbol(MO));
}

std::string SnapshotWriter::symbol(const MachineOperand &MO) {
  std::string Text;
  raw_string_ostream Out(Text);
  auto Name = [&](const void *Named, StringRef Own) {
    if (Own.empty())
      Out << '#' << Nameless.try_emplace(Named, Nameless.size()).first->second;
    printEscapedString(Own, Out);
  };
  // LLVM would number the whole module to print these.
  if (MO.isMetadata())
    return "!metadata";
  if (!MO.isGlobal() && !MO.isMCSymbol()) {
    MO.print(Out);
    return Text;
  }
  Out << '@';
  MO.isGlobal() ? Name(MO.getGlobal(), MO.getGlobal()->getName())
                : Name(MO.getMCSymbol(), MO.getMCSymbol()->getName());
  if (MO.getOffset() || MO.getTargetFlags())
    Out << " + " << MO.getOffset() << " \"flags " << MO.getTargetFlags() << '"';
  return Text;
}

std::optional<unsigned> SnapshotWriter::forms(const MachineInstr &MI) {
  if (!Probe->mayHaveForms(MI, IsFromFile))
    return std::nullopt;
  auto [Entry, IsNew] = KnownForms[&MF->getSubtarget()].try_emplace(Probe->keyOf(MI));
  if (IsNew) {
    Writer Each;
    unsigned Count = 0;
    Probe->withForms(MI, IsFromFile, [&](const Prober::Form &Form) {
      ++Count;
      Each.string(MF->getSubtarget().getInstrInfo()->getName(Form.MI.getOpcode()));
      Each.number(Form.Folded);
      Each.list(make_filter_range(Form.MI.operands(), std::not_fn(isImplicitRegister)),
                [&](const MachineOperand &MO) {
                  if (std::optional<unsigned> Origin = Form.Origins[MO.getOperandNo()]) {
                    writeTag(Each, FormOperandKind::Original);
                    return Each.number(*Origin);
                  }
                  writeTag(Each, MO.isFI() ? FormOperandKind::Slot : FormOperandKind::Literal);
                  if (!MO.isFI())
                    operand(Each, MO);
                });
    });
    if (Count) {
      Entry->second.number(Count);
      Entry->second.append(Each);
    }
  }
  if (Entry->second.bytes().empty())
    return std::nullopt;
  return intern<const Writer *>(Forms, &Entry->second);
}

} // namespace regatta
