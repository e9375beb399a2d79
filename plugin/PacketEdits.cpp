#include "PacketEdits.h"
#include "Describe.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

namespace regatta {
namespace {

/// The server has its own liveness, and LLVM's hints would be wrong in the new order.
void dropHints(MachineInstr &MI, const MachineRegisterInfo &MRI) {
  for (unsigned Position = MI.getNumOperands(); Position-- != 0;) {
    MachineOperand &MO = MI.getOperand(Position);
    if (MO.isReg() && MO.isTied() && MO.isImplicit())
      MI.untieRegOperand(Position);
    if (isAdded(MO) && !MI.isCall() && !MI.isTerminator() && !MRI.isReserved(MO.getReg()))
      MI.removeOperand(Position);
    else if (MO.isReg() && MO.isUse())
      MO.setIsKill(false);
  }
}

} // namespace

UnpackedBlock::UnpackedBlock(MachineBasicBlock &Block) : Block(&Block) {
  for (MachineInstr &MI : Block) {
    if (MI.isDebugInstr()) {
      DebugInstructions.push_back({&MI, Originals.size()});
    } else if (!MI.isKill() && !MI.isImplicitDef()) {
      Originals.push_back(&MI);
      Copies.push_back(Block.getParent()->CloneMachineInstr(&MI));
    }
  }
}

std::vector<bool> UnpackedBlock::bundling() const {
  std::vector<bool> IsBundled;
  const MachineInstr *Last = nullptr;
  for (const MachineInstr *MI : Originals) {
    const MachineInstr *Start = &*getBundleStart(MI->getIterator());
    IsBundled.push_back(std::exchange(Last, Start) == Start);
  }
  return IsBundled;
}

Proposal::Proposal(Reader &In, std::vector<UnpackedBlock> &Blocks)
    : Source(&In.itemOf(Blocks)), First(In.number()) {
  In.list([&] {
    Packet &New = Packets.emplace_back();
    In.list([&] {
      unsigned Offset = In.number();
      if (First + Offset >= Source->Copies.size())
        Reader::malformed();
      PacketOf.resize(std::max<size_t>(PacketOf.size(), Offset + 1));
      PacketOf[Offset] = Packets.size() - 1;
      Member &Own = New.Members.emplace_back(Member{First + Offset, In.number() != 0, {}});
      MutableArrayRef<MachineOperand> Operands(copyOf(Own).operands_begin(),
                                               copyOf(Own).operands_end());
      In.list([&] {
        MachineOperand &MO = In.itemOf(Operands);
        Own.Registers.push_back({MO.getOperandNo(), In.number()});
        MO.setReg(/*StandIn=*/In.number());
      });
    });
  });
}

void Proposal::show() {
  MachineBasicBlock &Block = *Source->Block;
  MachineFunction &MF = *Block.getParent();
  for (const Packet &Each : Packets) {
    for (const Member &Own : Each.Members) {
      if (Own.IsShown) {
        Block.push_back(&copyOf(Own));
        dropHints(copyOf(Own), MF.getRegInfo());
      }
    }
    // No packet reaches past this.
    const MCInstrDesc &End = MF.getSubtarget().getInstrInfo()->get(TargetOpcode::CFI_INSTRUCTION);
    BuildMI(&Block, DebugLoc(), End).addCFIIndex(0);
  }
}

void Proposal::collect() {
  for (Packet &Each : Packets) {
    MachineInstr &Start = *getBundleStart(copyOf(Each.Members.front()).getIterator());
    if (Start.isBundle() && Start.getNumOperands() != 0 && Start.getOperand(0).isImm())
      Each.OrderMark = Start.getOperand(0).getImm();
    for (const Member &Own : Each.Members)
      Each.IsWhole &= !Own.IsShown || &*getBundleStart(copyOf(Own).getIterator()) == &Start;
    for (const Member &Own : Each.Members) {
      MachineInstr &MI = copyOf(Own);
      if (Own.IsShown)
        MI.removeFromBundle();
      for (auto [Position, Reg] : Own.Registers)
        MI.getOperand(Position).setReg(Reg);
    }
  }
}

void Proposal::describe(Writer &Out) const {
  Out.list(Packets, [&](const Packet &Each) {
    Out.number(Each.IsWhole);
    Out.number(Each.OrderMark != 0);
    Out.list(Each.Members, [&](const Member &Own) {
      describeEncoding(Out, copyOf(Own), *Source->Block->getParent());
    });
  });
}

void Proposal::commit() {
  MachineBasicBlock &Block = *Source->Block;
  std::vector<SmallVector<MachineInstr *, 2>> Debug = takeDebugInstructions();
  ArrayRef<MachineInstr *> Old = ArrayRef(Source->Originals).slice(First, PacketOf.size());
  MachineBasicBlock::iterator Begin = getBundleStart(Old.front()->getIterator());
  MachineBasicBlock::iterator End = getBundleStart(Old.back()->getIterator());
  ++End;
  for (auto [Each, Followers] : zip(Packets, Debug)) {
    for (const Member &Own : Each.Members) {
      Block.insert(Begin, &copyOf(Own));
      moveCallInfo(*Source->Originals[Own.Index], copyOf(Own));
    }
    if (Each.Members.size() > 1) {
      auto Start = copyOf(Each.Members.front()).getIterator();
      finalizeBundle(Block, Start, Begin.getInstrIterator());
      if (Each.OrderMark)
        std::prev(Start)->addOperand(MachineOperand::CreateImm(Each.OrderMark));
    }
    for (MachineInstr *Follower : Followers)
      Block.insert(Begin, Follower);
  }
  Block.erase(Begin, End);
}

std::vector<SmallVector<MachineInstr *, 2>> Proposal::takeDebugInstructions() {
  std::vector<SmallVector<MachineInstr *, 2>> Debug(Packets.size());
  unsigned End = First + PacketOf.size(), After = 0;
  // Nothing follows a branch.
  auto Branches = [&](const Packet &Each) { return copyOf(Each.Members.back()).isTerminator(); };
  unsigned Open = find_if(Packets, Branches) - Packets.begin();
  for (auto [MI, Earlier] : Source->DebugInstructions) {
    if (Earlier <= First || Earlier > End)
      continue;
    MI->removeFromBundle();
    if (Open == 0)
      continue;
    After = std::min(std::max(After, PacketOf[Earlier - 1 - First]), Open - 1);
    if (MI->isDebugValue())
      for (MachineOperand &Value : MI->debug_operands())
        if (Value.isReg() && Value.getReg())
          follow(Value, Earlier, After);
    Debug[After].push_back(MI);
  }
  return Debug;
}

void Proposal::follow(MachineOperand &Value, unsigned Earlier, unsigned After) const {
  const TargetRegisterInfo *TRI = Source->Block->getParent()->getSubtarget().getRegisterInfo();
  auto LastWriter = [&](auto Indexes, ArrayRef<MachineInstr *> Code, Register Reg) {
    std::optional<unsigned> Last;
    for (unsigned Index : Indexes)
      if (Code[Index]->modifiesRegister(Reg, TRI))
        Last = Index;
    return Last;
  };
  Register Reg = Value.getReg();
  std::optional<unsigned> Writer = LastWriter(seq(First, Earlier), Source->Originals, Reg);
  if (Writer) {
    auto Results = Source->Originals[*Writer]->defs();
    auto *Result = find_if(Results, [&](const MachineOperand &MO) { return MO.getReg() == Reg; });
    Reg = Result == Results.end()
              ? Register()
              : Source->Copies[*Writer]->getOperand(Result->getOperandNo()).getReg();
  }
  SmallVector<unsigned, 32> Run;
  for (const Packet &Each : ArrayRef(Packets).take_front(After + 1))
    for (const Member &Own : Each.Members)
      Run.push_back(Own.Index);
  Value.setReg(Reg && LastWriter(ArrayRef(Run), Source->Copies, Reg) == Writer ? Reg : Register());
}

void form(MachineFunction &MF, MutableArrayRef<Proposal> Proposals,
          function_ref<void()> Packetise) {
  SmallVector<MachineBasicBlock *, 16> Aside;
  for (MachineBasicBlock &Block : MF) {
    MachineBasicBlock *Holder = Aside.emplace_back(MF.CreateMachineBasicBlock());
    Holder->splice(Holder->end(), &Block, Block.begin(), Block.end());
  }
  for (Proposal &Each : Proposals)
    Each.show();
  Packetise();
  for (Proposal &Each : Proposals)
    Each.collect();
  for (auto [Block, Holder] : zip(MF, Aside)) {
    Block.clear();
    Block.splice(Block.end(), Holder, Holder->begin(), Holder->end());
    MF.deleteMachineBasicBlock(Holder);
  }
}

} // namespace regatta
