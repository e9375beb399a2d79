// A forward analysis over register units. Each fact says that something may be so on some path, so
// paths are joined by union. A store by frame code saves the registers that it reads, and a load by
// frame code brings back what was saved; which slot each goes through is not followed.

#include "FrameFlow.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

enum Fact : uint8_t {
  /// The body has put a value in it, or received one.
  Holds = 1,
  /// Frame code has overwritten that value.
  Lost = 2,
  /// Frame code has no copy of that value.
  Unstashed = 4,
  /// It no longer has what the caller left in it.
  Modified = 8,
  /// Frame code has no copy of what the caller left in it.
  Unsaved = 16,
};

/// The facts of each unit.
using State = std::vector<uint8_t>;

/// What a call does to each unit.
struct CallEffect {
  State Kept, Gained;
};

/// A library routine that frame code calls, and what its call does not show.
struct Routine {
  StringLiteral Prefix;
  StringLiteral Destroys;
  enum { Nothing, Saves, Restores } Effect;
};

constexpr Routine Routines[] = {
    {"__riscv_save_", "X6", Routine::Saves},
    {"__riscv_restore_", "X6", Routine::Restores},
    {"__rust_probestack", "R11", Routine::Nothing},
};

const Routine *routineOf(const MachineInstr &MI) {
  for (const MachineOperand &MO : MI.operands())
    for (const Routine &Known : Routines)
      if (MO.isSymbol() && StringRef(MO.getSymbolName()).starts_with(Known.Prefix))
        return &Known;
  return nullptr;
}

/// Some functions never give their callers' registers back, or have callers that know better.
bool mustPreserve(const MachineFunction &MF) {
  const Function &F = MF.getFunction();
  return !F.hasFnAttribute(Attribute::Naked) && !(F.doesNotReturn() && F.doesNotThrow()) &&
         !(MF.getTarget().Options.EnableIPRA && TargetFrameLowering::isSafeForNoCSROpt(F));
}

class Flow {
public:
  /// Without `Edits`, any instruction may be frame code.
  Flow(const MachineFunction &MF, const FrameEdits *Edits, bool HasAddedSaves, MaskUnits &Masks)
      : MF(MF), MRI(MF.getRegInfo()), TRI(*MF.getSubtarget().getRegisterInfo()), Edits(Edits),
        Masks(Masks), IsPreserved(TRI.getNumRegUnits()) {
    if (!HasAddedSaves || !mustPreserve(MF))
      return;
    for (const MCPhysReg *Reg = MRI.getCalleeSavedRegs(); *Reg; ++Reg) {
      // A register that the user has reserved may be a global variable.
      if (MRI.isReserved(*Reg) && !isFramesOwn(*Reg))
        continue;
      Preserved.push_back(*Reg);
      for (auto Unit : TRI.regunits(*Reg))
        IsPreserved.set(static_cast<unsigned>(Unit));
    }
  }

  std::optional<std::string> run() {
    ReversePostOrderTraversal<const MachineFunction *> Traversal(&MF);
    std::vector<const MachineBasicBlock *> Order(Traversal.begin(), Traversal.end());
    std::vector<unsigned> Places(MF.getNumBlockIDs());
    for (auto [Place, Block] : enumerate(Order))
      Places[Block->getNumber()] = Place;

    std::vector<State> AtEntry(Order.size());
    BitVector IsPending(Order.size());
    Now.assign(TRI.getNumRegUnits(), Unstashed | Unsaved);
    for (const auto &Argument : MRI.liveins())
      change(Argument.first, Holds, 0);
    AtEntry.front() = Now;
    IsPending.set(0);

    while (IsPending.any() && !Fault) {
      for (int Place = IsPending.find_first(); Place >= 0; Place = IsPending.find_next(Place)) {
        IsPending.reset(Place);
        Now = AtEntry[Place];
        if (!all_of(Order[Place]->instrs(), [&](const MachineInstr &MI) { return step(MI); }))
          continue;
        for (const MachineBasicBlock *Next : Order[Place]->successors())
          if (join(AtEntry[Places[Next->getNumber()]]))
            IsPending.set(Places[Next->getNumber()]);
      }
    }
    return Fault;
  }

private:
  /// Returns whether control goes on.
  bool step(const MachineInstr &MI) {
    if (MI.isDebugInstr() || MI.isBundle())
      return true;
    if (!Edits)
      return anyCode(MI);
    auto Added = Edits->Added.find(&MI);
    bool IsAdded = Added != Edits->Added.end();
    if (IsAdded)
      frameCode(MI, Added->second);
    if (auto Known = Edits->Reads.find(&MI); Known != Edits->Reads.end()) {
      for (MCRegister Reg : Known->second)
        read(MI, Reg);
    } else if (!IsAdded) {
      for (const MachineOperand &MO : MI.all_uses())
        if (MO.getReg() && MO.readsReg())
          read(MI, MO.getReg().asMCReg());
    }
    if (MI.isReturn()) {
      leave(MI);
      return false;
    }
    if (!IsAdded)
      bodyWrites(MI);
    return true;
  }

  /// By now a return may be conditional, and restore registers only if it is taken.
  bool anyCode(const MachineInstr &MI) {
    if (MI.isMetaInstruction())
      return true;
    if (MI.isReturn()) {
      State Otherwise = Now;
      frameCode(MI, {});
      leave(MI);
      Now = std::move(Otherwise);
      return !MI.isBarrier() || TII.isPredicated(MI);
    }
    if (any_of(MI.operands(), [](const MachineOperand &MO) { return MO.isRegMask(); }))
      bodyWrites(MI);
    else
      frameCode(MI, {});
    return true;
  }

  void read(const MachineInstr &MI, MCRegister Reg) {
    // Signing changes the return address on purpose.
    if (has(Reg, Lost) && !MRI.isReserved(Reg) && Reg != TRI.getRARegister())
      fail("a prologue or epilogue overwrites " + nameOf(Reg) + ", which " + nameOf(MI) + " needs");
  }

  void leave(const MachineInstr &MI) {
    for (MCRegister Reg : Preserved) {
      bool PopsReturnAddress = Reg == TRI.getRARegister() && MI.mayLoad();
      if (has(Reg, Modified) && !PopsReturnAddress)
        fail(nameOf(Reg) + " is callee-saved, and is not restored before " + nameOf(MI));
    }
  }

  void bodyWrites(const MachineInstr &MI) {
    for (const MachineOperand &MO : MI.operands())
      if (MO.isRegMask())
        clobber(MO.getRegMask());
    for (const MachineOperand &MO : MI.all_defs()) {
      MCRegister Reg = MO.getReg().asMCReg();
      if (!Reg)
        continue;
      // A call that never returns may destroy the link register unsaved.
      if (!MI.isCall() && isPreserved(Reg) && has(Reg, Unsaved))
        fail(nameOf(Reg) + " is callee-saved, and " + nameOf(MI) + " writes it before it is saved");
      change(Reg, Holds | Unstashed | Modified, Lost);
    }
  }

  void clobber(const uint32_t *Mask) {
    auto [Entry, IsNew] = CallEffects.try_emplace(Mask);
    if (IsNew)
      Entry->second = effectOf(Mask);
    const uint8_t *Kept = Entry->second.Kept.data(), *Gained = Entry->second.Gained.data();
    for (uint8_t &Facts : Now)
      Facts = (Facts & *Kept++) | *Gained++;
  }

  CallEffect effectOf(const uint32_t *Mask) const {
    CallEffect Effect{State(Now.size(), ~(Holds | Lost)), State(Now.size(), Unstashed)};
    for (unsigned Unit : unitsKeptBy(Mask)) {
      Effect.Kept[Unit] = ~0;
      Effect.Gained[Unit] = 0;
    }
    // By register, since a call may keep D8 and destroy Q8.
    for (MCRegister Reg : Preserved)
      if (MachineOperand::clobbersPhysReg(Mask, Reg))
        for (auto Unit : TRI.regunits(Reg))
          Effect.Gained[static_cast<unsigned>(Unit)] |= Modified;
    return Effect;
  }

  ArrayRef<unsigned> unitsKeptBy(const uint32_t *Mask) const {
    auto [Entry, IsNew] =
        Masks.try_emplace({Mask, Mask + MachineOperand::getRegMaskSize(TRI.getNumRegs())});
    if (IsNew) {
      BitVector IsKept(TRI.getNumRegUnits());
      for (unsigned Reg : seq(1u, TRI.getNumRegs()))
        if (!MachineOperand::clobbersPhysReg(Mask, Reg))
          for (auto Unit : TRI.regunits(Reg))
            IsKept.set(static_cast<unsigned>(Unit));
      Entry->second.assign(IsKept.set_bits_begin(), IsKept.set_bits_end());
    }
    return Entry->second;
  }

  /// `Results` are what it writes on behalf of the body.
  void frameCode(const MachineInstr &MI, ArrayRef<MCRegister> Results) {
    // A pseudo-instruction may stand for either, and MIPS moves HI and LO on their way to memory.
    bool IsOpaque = MI.isCall() || MI.hasUnmodeledSideEffects() ||
                    TII.getName(MI.getOpcode()).starts_with("HOM_") ||
                    (MI.isMoveReg() && !MI.readsRegister(SP, &TRI));
    if (MI.mayStore() || IsOpaque)
      for (const MachineOperand &MO : MI.all_uses())
        if (MO.getReg() && MO.readsReg())
          save(MO.getReg().asMCReg());
    for (const MachineOperand &MO : MI.all_defs()) {
      MCRegister Reg = MO.getReg().asMCReg();
      // The return address is signed in place, and Swift marks the frame pointer so.
      bool IsTaggable = Reg == TRI.getRARegister() || (Reg && MRI.isReserved(Reg));
      if (!Reg || (IsTaggable && !MI.mayLoad() && MI.readsRegister(Reg, &TRI)))
        continue;
      if (any_of(Results, [&](MCRegister Result) { return TRI.regsOverlap(Result, Reg); }))
        change(Reg, Holds | Unstashed | Modified, Lost);
      else
        overwrite(Reg, MI.mayLoad() || IsOpaque);
    }
    if (const Routine *Called = routineOf(MI))
      call(*Called);
  }

  void call(const Routine &Called) {
    for (const CalleeSavedInfo &Saved : MF.getFrameInfo().getCalleeSavedInfo()) {
      if (!MF.getFrameInfo().isFixedObjectIndex(Saved.getFrameIdx()))
        continue;
      if (Called.Effect == Routine::Saves)
        save(Saved.getReg());
      else if (Called.Effect == Routine::Restores)
        overwrite(Saved.getReg(), /*Loads=*/true);
    }
    for (unsigned Reg : seq(1u, TRI.getNumRegs()))
      if (Called.Destroys == TRI.getName(Reg))
        overwrite(Reg, /*Loads=*/false);
  }

  void save(MCRegister Reg) {
    for (auto Unit : TRI.regunits(Reg)) {
      uint8_t &Facts = Now[static_cast<unsigned>(Unit)];
      Facts &= ~((Facts & Lost ? 0 : Unstashed) | (Facts & Modified ? 0 : Unsaved));
    }
  }

  void overwrite(MCRegister Reg, bool Loads) {
    for (auto Unit : TRI.regunits(Reg)) {
      uint8_t &Facts = Now[static_cast<unsigned>(Unit)];
      bool IsLost = (Facts & Holds) && (!Loads || (Facts & Unstashed));
      bool IsModified = !Loads || (Facts & Unsaved);
      Facts = (Facts & ~(Lost | Modified)) | (IsLost ? Lost : 0) | (IsModified ? Modified : 0);
    }
  }

  void change(MCRegister Reg, uint8_t Gained, uint8_t Dropped) {
    for (auto Unit : TRI.regunits(Reg))
      Now[static_cast<unsigned>(Unit)] = (Now[static_cast<unsigned>(Unit)] & ~Dropped) | Gained;
  }

  bool has(MCRegister Reg, Fact Wanted) const {
    return any_of(TRI.regunits(Reg),
                  [&](auto Unit) { return Now[static_cast<unsigned>(Unit)] & Wanted; });
  }

  bool isPreserved(MCRegister Reg) const {
    return all_of(TRI.regunits(Reg),
                  [&](auto Unit) { return IsPreserved.test(static_cast<unsigned>(Unit)); });
  }

  /// Whether the frame has a use for `Reg`, as for its frame or base pointer.
  bool isFramesOwn(MCRegister Reg) const {
    return Reg == TRI.getFrameRegister(MF).asMCReg() ||
           any_of(MF.getFrameInfo().getCalleeSavedInfo(),
                  [&](const CalleeSavedInfo &Saved) { return Saved.getReg() == Reg; });
  }

  /// Returns whether `Into` has grown.
  bool join(State &Into) const {
    if (Into.empty()) {
      Into = Now;
      return true;
    }
    // In this form, and likewise in `clobber`, compilers take many units at a time.
    const uint8_t *New = Now.data();
    uint8_t Growth = 0;
    for (uint8_t &Old : Into) {
      Growth |= *New & ~Old;
      Old |= *New++;
    }
    return Growth != 0;
  }

  std::string nameOf(MCRegister Reg) const { return "$" + StringRef(TRI.getName(Reg)).lower(); }

  std::string nameOf(const MachineInstr &MI) const {
    return ("`" + TII.getName(MI.getOpcode()) + "` in bb." + Twine(MI.getParent()->getNumber()))
        .str();
  }

  void fail(std::string Reason) { Fault = Fault.value_or(Reason); }

  const MachineFunction &MF;
  const MachineRegisterInfo &MRI;
  const TargetRegisterInfo &TRI;
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  Register SP = MF.getSubtarget().getTargetLowering()->getStackPointerRegisterToSaveRestore();
  const FrameEdits *Edits;
  MaskUnits &Masks;
  /// The callee-saved registers that are checked, and their units.
  SmallVector<MCRegister, 32> Preserved;
  BitVector IsPreserved;
  SmallDenseMap<const uint32_t *, CallEffect, 4> CallEffects;
  State Now;
  std::optional<std::string> Fault;
};

} // namespace

std::optional<std::string> findFrameFault(const MachineFunction &MF, const FrameEdits &Edits,
                                          bool HasAddedSaves, MaskUnits &Masks) {
  return Flow(MF, &Edits, HasAddedSaves, Masks).run();
}

std::optional<std::string> findSaveFault(const MachineFunction &MF, MaskUnits &Masks) {
  return Flow(MF, nullptr, /*HasAddedSaves=*/true, Masks).run();
}

} // namespace regatta
