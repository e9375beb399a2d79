#include "Apply.h"
#include "Repair.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineJumpTableInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetLowering.h"

namespace regatta {
namespace {

/// The register of a whole variable, for the operand at `Position`.
struct Assignment {
  unsigned Position;
  MCRegister Reg;
  bool IsKilled, IsDead;
};

enum class Edit { Delete, Keep, Move, Swap, Spill, Reload, Recompute, Repeat };
enum class Location { Register, Slot, Constant };

/// Copy propagation must leave such an instruction's registers alone, or it could give it one that
/// the prologue or epilogue writes.
bool bordersFrameCode(const MachineInstr &MI) {
  return MI.isReturn() || MI.isIndirectBranch() || MI.getFlag(MachineInstr::FrameSetup);
}

class Rewriter {
public:
  Rewriter(Reader &In, MachineFunction &MF, const Inventory &Parts)
      : In(In), MF(MF), TII(*MF.getSubtarget().getInstrInfo()),
        TRI(*MF.getSubtarget().getRegisterInfo()), Parts(Parts) {}

  std::vector<const MachineInstr *> run() {
    In.list([&] {
      unsigned Size = In.number();
      Slots.push_back(MF.getFrameInfo().CreateSpillStackObject(Size, Align(In.number())));
      if (/*IsScalable=*/In.number())
        MF.getFrameInfo().setStackID(Slots.back(), TargetStackID::ScalableVector);
    });
    // Copies, because the originals are about to be rewritten or deleted.
    In.list([&] { Remats.push_back(MF.CloneMachineInstr(In.itemOf(Parts.Instructions))); });
    In.list([&] { Repeated.push_back(MF.CloneMachineInstr(In.itemOf(Parts.Instructions))); });
    In.listFor(Parts.DebugUses, [&](const DebugUse &Use) { placeDebugUse(Use); });
    MF.DebugPHIPositions.clear();
    In.list([&] { reorder(*In.itemOf(Parts.Blocks)); });
    In.list([&] { splitEdge(); });
    redirectJumpTables();
    In.listFor(Parts.Blocks, [&](MachineBasicBlock *Block) { fill(*Block); });
    for (MachineInstr *Copy : concat<MachineInstr *>(Remats, Repeated))
      MF.deleteMachineInstr(Copy);
    if (/*PinsFrame=*/In.number())
      pinFrame();
    return std::move(Swaps);
  }

private:
  /// Reads a `FramePin`. Shrink-wrapping leaves the frame around any use of the stack pointer, or
  /// on Hexagon of a callee-saved register.
  void pinFrame() {
    Register SP = MF.getSubtarget().getTargetLowering()->getStackPointerRegisterToSaveRestore();
    const MCPhysReg *Saved = MF.getRegInfo().getCalleeSavedRegs();
    while (*Saved && MF.getRegInfo().isReserved(*Saved))
      ++Saved;
    auto Mark = [&](MachineBasicBlock &Block, MachineBasicBlock::iterator Before) {
      auto Mark = BuildMI(Block, Before, DebugLoc(), TII.get(TargetOpcode::KILL));
      Mark.addReg(SP, RegState::Implicit);
      if (*Saved)
        Mark.addReg(*Saved, RegState::Implicit | RegState::Undef);
      return Mark;
    };
    SmallVector<Register, 2> Saves;
    In.list([&] { Saves.push_back(In.number()); });
    Mark(MF.front(), MF.front().getFirstTerminator());
    // A function that never returns saves them too, since that may move its other objects.
    if (none_of(MF, [](const auto &Block) { return Block.isReturnBlock(); }))
      for (Register Reg : Saves)
        if (!MF.front().isLiveIn(Reg))
          Mark(MF.front(), MF.front().begin())
              .addReg(Reg, RegState::ImplicitDefine | RegState::Dead);
    for (MachineBasicBlock &Block : MF) {
      if (!Block.isReturnBlock())
        continue;
      auto Exit = Mark(Block, Block.getFirstTerminator());
      for (Register Reg : Saves)
        Exit.addReg(Reg, RegState::ImplicitDefine | RegState::Dead);
    }
  }

  /// Debug instructions move with the instruction before them.
  void reorder(MachineBasicBlock &Block) {
    SmallVector<MachineInstr *, 32> Order;
    In.list([&] {
      MachineBasicBlock::iterator Next = In.itemOf(Parts.Instructions);
      do
        Order.push_back(&*Next++);
      while (Next != Block.end() && Next->isDebugInstr());
    });
    for (MachineInstr *MI : Order) {
      Block.splice(Block.end(), &Block, MI);
      // The last read of a fixed register may now be another.
      MI->clearKillInfo();
    }
  }

  void splitEdge() {
    MachineBasicBlock *From = In.itemOf(Parts.Blocks), *To = In.itemOf(Parts.Blocks);
    bool FallsThrough = In.number(), ByJumpTable = In.number();
    MachineBasicBlock *Middle = MF.CreateMachineBasicBlock();
    MF.insert(FallsThrough ? To->getIterator() : MF.end(), Middle);
    Middle->setCallFrameSize(To->getCallFrameSize());
    for (const auto &LiveIn : To->liveins())
      Middle->addLiveIn(LiveIn);
    From->ReplaceUsesOfBlockWith(To, Middle);
    if (ByJumpTable)
      TabledSplits.try_emplace(To, Middle);
    Middle->addSuccessor(To, BranchProbability::getOne());
    fill(*Middle);
    if (!FallsThrough)
      TII.insertUnconditionalBranch(*Middle, To, DebugLoc());
  }

  /// In one walk, since LLVM would search all the tables for each edge.
  void redirectJumpTables() {
    if (TabledSplits.empty())
      return;
    for (const MachineJumpTableEntry &Table : MF.getJumpTableInfo()->getJumpTables())
      for (MachineBasicBlock *&Entry : const_cast<MachineJumpTableEntry &>(Table).MBBs)
        if (MachineBasicBlock *Middle = TabledSplits.lookup(Entry))
          Entry = Middle;
  }

  /// Reads a `Code`. New instructions go after any debug ones, so that those stay true.
  void fill(MachineBasicBlock &Block) {
    In.list([&] { Block.addLiveIn(MCRegister(In.number())); });
    MachineBasicBlock::iterator Next = Block.begin();
    In.list([&] {
      Next = skipDebugInstructionsForward(Next, Block.end(), /*SkipPseudoOp=*/false);
      auto Kind = static_cast<Edit>(In.number());
      if (Kind == Edit::Repeat) {
        MachineInstr *Again = MF.CloneMachineInstr(In.itemOf(Repeated));
        Again->setDebugLoc(DebugLoc());
        return keep(*Block.insert(Next, Again));
      }
      if (Kind != Edit::Delete && Kind != Edit::Keep)
        return insert(Kind, {Block, Next});
      if (Next == Block.end())
        Reader::malformed();
      MachineInstr &MI = *Next++;
      Kind == Edit::Keep ? keep(MI) : MI.eraseFromParent();
    });
  }

  void insert(Edit Kind, Point At) {
    MachineInstrSpan Inserted(At.Before, &At.Block);
    Assignment First = assignment();
    switch (Kind) {
    case Edit::Move: {
      Assignment From = assignment();
      BuildMI(At.Block, At.Before, DebugLoc(), TII.get(TargetOpcode::COPY))
          .addReg(First.Reg, RegState::Define | getDeadRegState(First.IsDead))
          .addReg(From.Reg, getKillRegState(From.IsKilled));
      markRenamable(*Inserted.begin(), From.Reg);
      break;
    }
    case Edit::Swap: {
      // What goes to a dead register may be nothing that LLVM takes for set.
      Assignment Second = assignment();
      BuildMI(At.Block, At.Before, DebugLoc(), opcodeNamed(In.string()), First.Reg)
          .addDef(Second.Reg)
          .addReg(First.Reg, getUndefRegState(Second.IsDead))
          .addReg(Second.Reg, getUndefRegState(First.IsDead));
      Swaps.push_back(&*Inserted.begin());
      return;
    }
    case Edit::Spill:
    case Edit::Reload: {
      int Slot = In.itemOf(Slots);
      const TargetRegisterClass *RC = TRI.getRegClass(In.number());
      Kind == Edit::Spill ? emitSpill(At, First.Reg, First.IsKilled, Slot, RC)
                          : emitReload(At, First.Reg, Slot, RC);
      splitUndeclaredTuple(*std::prev(At.Before));
      break;
    }
    case Edit::Recompute: {
      const MachineInstr &Remat = *In.itemOf(Remats);
      MachineInstr &MI = recompute(At, Remat, /*Quiet=*/In.number());
      MI.setDebugLoc(DebugLoc());
      SmallVector<Assignment, 2> Results;
      for (const MachineOperand &MO : make_filter_range(MI.operands(), isVariable))
        Results.push_back({MO.getOperandNo(), First.Reg, false, First.IsDead});
      return assign(MI, Results);
    }
    default:
      Reader::malformed();
    }
    for (MachineInstr &MI : make_range(Inserted.begin(), At.Before)) {
      // A target that has no spill code for a class may answer with opcode 0.
      if (MI.isPHI())
        stop("in function `" + MF.getName() + "`: the target cannot spill " +
             TRI.getName(First.Reg) + ", which is a bug in Regatta");
      markRenamable(MI, First.Reg);
    }
  }

  void keep(MachineInstr &MI) {
    if (/*HasNewOpcode=*/In.number())
      MI.setDesc(opcodeNamed(In.string()));
    if (OperandSet Pair = In.number(); Pair && !commute(MI, Pair))
      changedItsMind(MI);
    In.list([&] { MI.getOperand(In.number()).setIsKill(false); });
    In.list([&] {
      MachineOperand &Part = MI.getOperand(In.number());
      Part.setSubReg(In.number());
      if (Part.isDef())
        Part.setIsUndef(false);
    });
    SmallVector<Assignment, 4> Registers;
    In.list([&] { Registers.push_back(assignment()); });
    if (/*Folds=*/In.number() == 0)
      return assign(MI, Registers);
    OperandSet InMemory = In.number();
    if (static_cast<Location>(In.number()) == Location::Slot)
      return (void)fold(MI, InMemory, In.itemOf(Slots), Registers);

    const MachineInstr &Load = *In.itemOf(Remats);
    TrialSlot Slot(MF, *MF.getRegInfo().getRegClass(Load.getOperand(0).getReg()));
    MachineInstr &Folded = fold(MI, InMemory, Slot, Registers);
    redirect(Folded, *positionOfSlot(Folded, Slot), Load);
  }

  /// Replaces `MI` by its memory form, with `Registers` for the other operands.
  MachineInstr &fold(MachineInstr &MI, OperandSet InMemory, int Slot,
                     ArrayRef<Assignment> Registers) {
    isolate(MI, InMemory);
    SmallDenseMap<std::pair<Register, unsigned>, Assignment, 4> ByName;
    for (const Assignment &A : Registers)
      ByName[{MI.getOperand(A.Position).getReg(), MI.getOperand(A.Position).isDef()}] = A;
    MachineInstr *Folded = foldIntoSlot(MI, InMemory, Slot);
    if (!Folded)
      changedItsMind(MI);
    SmallVector<Assignment, 4> Moved;
    for (const MachineOperand &MO : make_filter_range(Folded->operands(), isVariable)) {
      Moved.push_back(ByName.lookup({MO.getReg(), MO.isDef()}));
      Moved.back().Position = MO.getOperandNo();
    }
    assign(*Folded, Moved);

    moveCallInfo(MI, *Folded);
    if (unsigned Number = MI.peekDebugInstrNum()) {
      if (!(InMemory & 1))
        MF.substituteDebugValuesForInst(MI, *Folded, countr_zero(InMemory));
      else if (MI.getOperand(0).isDef())
        MF.makeDebugValueSubstitution(
            {Number, 0}, {Folded->getDebugInstrNum(), MachineFunction::DebugOperandMemNumber});
    }
    MI.eraseFromParent();
    return *Folded;
  }

  /// Makes the address that starts at operand `Start` of `MI` the one that `Load` reads.
  void redirect(MachineInstr &MI, unsigned Start, const MachineInstr &Load) {
    SmallVector<MachineOperand, 8> Tail(drop_begin(Load.explicit_operands()));
    append_range(Tail, drop_begin(MI.operands(), Start + Tail.size()));
    while (MI.getNumOperands() != Start)
      MI.removeOperand(MI.getNumOperands() - 1);
    for (const MachineOperand &MO : Tail)
      MI.addOperand(MF, MO);
    MI.setMemRefs(MF, Load.memoperands());
  }

  void assign(MachineInstr &MI, ArrayRef<Assignment> Registers) {
    auto Continues = [&](const MachineOperand &Def) {
      return Def.isTied() && !MI.getOperand(MI.findTiedOperandIdx(Def.getOperandNo())).isUndef();
    };
    SmallVector<std::pair<Assignment, bool>, 2> Partial;
    SmallVector<Assignment, 2> Started;
    for (const Assignment &A : Registers) {
      if (!A.Reg || A.Position >= MI.getNumOperands() || !isVariable(MI.getOperand(A.Position)))
        Reader::malformed();
      MachineOperand &MO = MI.getOperand(A.Position);
      // Where LLVM tracks parts by themselves, later passes do not expect the whole to be
      // mentioned too: Hexagon's packetizer crashes, and its data flow loses a live half. A first
      // write defines the other parts instead. A tied one must not, or the scheduler renames its
      // input apart from it.
      if (MO.getSubReg() && !MF.getRegInfo().subRegLivenessEnabled())
        Partial.push_back({A, MO.isDef()});
      else if (MO.getSubReg() && MO.isDef() && MO.isUndef() && !Continues(MO))
        Started.push_back(A);
      MO.substPhysReg(A.Reg, TRI);
      MO.setIsRenamable(!bordersFrameCode(MI));
      MO.isDef() ? MO.setIsDead(A.IsDead) : MO.setIsKill(A.IsKilled);
    }
    for (const Assignment &A : Started)
      for (MCRegister Part : TRI.subregs(A.Reg))
        if (!MI.modifiesRegister(Part, &TRI))
          MI.addOperand(MachineOperand::CreateReg(Part, /*isDef=*/true, /*isImp=*/true,
                                                  /*isKill=*/false, A.IsDead));
    // A variable lives and dies whole, so an operand that names a part also mentions the rest.
    for (auto [A, IsDef] : Partial) {
      if (A.IsKilled)
        MI.addRegisterKilled(A.Reg, &TRI, /*AddIfNotFound=*/true);
      if (A.IsDead)
        MI.addRegisterDead(A.Reg, &TRI, /*AddIfNotFound=*/true);
      else if (IsDef)
        MI.addRegisterDefined(A.Reg, &TRI);
    }
  }

  void placeDebugUse(const DebugUse &Use) {
    MCRegister Reg;
    std::optional<int> Slot;
    if (/*IsSomewhere=*/In.number()) {
      if (static_cast<Location>(In.number()) == Location::Register)
        Reg = In.number();
      else
        Slot = In.itemOf(Slots);
    }
    unsigned Size = 0, Offset = 0;
    if (Slot && (!TII.getStackSlotRange(MF.getRegInfo().getRegClass(Use.Reg), Use.SubReg, Size,
                                        Offset, MF) ||
                 Offset != 0))
      Slot.reset();

    if (MachineOperand *MO = Use.Operand) {
      // Spilling one operand of a list spills all that name the same register.
      if (!MO->isReg())
        return;
      if (Slot && MO->getParent()->isDebugValue())
        return updateDbgValueForSpill(*MO->getParent(), *Slot, Use.Reg);
      MO->setReg(Reg);
      MO->setSubReg(0);
    } else if (Reg || Slot) {
      auto Phi =
          BuildMI(*Use.Block, Use.Block->begin(), DebugLoc(), TII.get(TargetOpcode::DBG_PHI));
      Slot ? Phi.addFrameIndex(*Slot).addImm(Use.PhiNumber).addImm(Size * 8)
           : Phi.addReg(Reg).addImm(Use.PhiNumber);
    }
  }

  Assignment assignment() { return {In.number(), In.number(), In.number() != 0, In.number() != 0}; }

  static void markRenamable(MachineInstr &MI, MCRegister Reg) {
    for (MachineOperand &MO : MI.explicit_operands())
      if (MO.isReg() && MO.getReg() == Reg)
        MO.setIsRenamable();
  }

  const MCInstrDesc &opcodeNamed(StringRef Name) {
    unsigned &Opcode = Opcodes[Name];
    if (!Opcode)
      Opcode = instructionNamed(TII, Name).getOpcode();
    return TII.get(Opcode);
  }

  [[noreturn]] void changedItsMind(const MachineInstr &MI) {
    stop("in function `" + MF.getName() + "`: the target refuses a form of " +
         TII.getName(MI.getOpcode()) + " that it had offered, which is a bug in Regatta");
  }

  Reader &In;
  MachineFunction &MF;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  const Inventory &Parts;
  std::vector<int> Slots;
  std::vector<MachineInstr *> Remats, Repeated;
  std::vector<const MachineInstr *> Swaps;
  /// The new block before each one that jump tables name.
  DenseMap<const MachineBasicBlock *, MachineBasicBlock *> TabledSplits;
  StringMap<unsigned> Opcodes;
};

} // namespace

std::vector<const MachineInstr *> applyRewrite(Reader &In, MachineFunction &MF,
                                               const Inventory &Parts) {
  return Rewriter(In, MF, Parts).run();
}

} // namespace regatta
