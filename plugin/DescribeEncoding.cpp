// An instruction as the tables of a VLIW target have it.

#include "Describe.h"
#include "llvm/MC/MCInstrItineraries.h"

namespace regatta {
namespace {

enum class EncodedKind { Register, Immediate, Block, Address, Mask, Other };
enum class Origin { Explicit, Opcode, Added };

EncodedKind kindOf(const MachineOperand &MO) {
  bool IsAddress = MO.isGlobal() || MO.isSymbol() || MO.isBlockAddress() || MO.isJTI() ||
                   MO.isCPI() || MO.isFPImm();
  return MO.isReg()       ? EncodedKind::Register
         : MO.isImm()     ? EncodedKind::Immediate
         : MO.isMBB()     ? EncodedKind::Block
         : IsAddress      ? EncodedKind::Address
         : MO.isRegMask() ? EncodedKind::Mask
                          : EncodedKind::Other;
}

void describeRegister(Writer &Out, const MachineOperand &MO, const TargetRegisterInfo &TRI) {
  const MachineInstr &MI = *MO.getParent();
  const MCInstrDesc &Desc = MI.getDesc();
  unsigned Position = MO.getOperandNo();
  bool HasClass = !MO.isImplicit() && Position < Desc.getNumOperands() &&
                  Desc.operands()[Position].RegClass >= 0;
  const TargetRegisterClass *RC =
      HasClass ? TRI.getRegClass(Desc.operands()[Position].RegClass) : nullptr;
  Out.number(MO.getReg().isPhysical() ? MO.getReg().id() : 0);
  Out.number(MO.isDef());
  Out.number(static_cast<unsigned>(!MO.isImplicit() ? Origin::Explicit
                                   : isAdded(MO)    ? Origin::Added
                                                    : Origin::Opcode));
  Out.option(RC ? std::optional(RC->getID()) : std::nullopt);
  Out.number(RC && TRI.isTypeLegalForClass(*RC, MVT::i1));
  Out.number(RC ? TRI.getSpillSize(*RC) : 0);
  int Tie = HasClass && MO.isUse() ? Desc.getOperandConstraint(Position, MCOI::TIED_TO) : -1;
  Out.option(Tie >= 0 ? std::optional<unsigned>(Tie) : std::nullopt);
}

} // namespace

bool isAdded(const MachineOperand &MO) {
  const MCInstrDesc &Desc = MO.getParent()->getDesc();
  return MO.isReg() && MO.isImplicit() &&
         !is_contained(MO.isDef() ? Desc.implicit_defs() : Desc.implicit_uses(), MO.getReg());
}

void describeEncoding(Writer &Out, const MachineInstr &MI, const MachineFunction &MF) {
  const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
  const TargetRegisterInfo &TRI = *Subtarget.getRegisterInfo();
  const InstrItineraryData &Itineraries = *Subtarget.getInstrItineraryData();
  const MCInstrDesc &Desc = MI.getDesc();
  Out.string(Subtarget.getInstrInfo()->getName(MI.getOpcode()));
  Out.number(Desc.TSFlags);
  Out.list(make_range(Itineraries.beginStage(Desc.getSchedClass()),
                      Itineraries.endStage(Desc.getSchedClass())),
           [&](const InstrStage &Stage) { Out.number(Stage.getUnits()); });
  for (bool Flag : {Desc.mayLoad(), Desc.mayStore(), Desc.isCall(), Desc.isTerminator()})
    Out.number(Flag);
  Out.list(MI.operands(), [&](const MachineOperand &MO) {
    Out.number(MO.getTargetFlags());
    Out.number(static_cast<unsigned>(kindOf(MO)));
    if (MO.isReg())
      describeRegister(Out, MO, TRI);
    else if (MO.isImm())
      Out.signedNumber(MO.getImm());
    else if (MO.isRegMask())
      Out.numbers(ArrayRef(MO.getRegMask(), MachineOperand::getRegMaskSize(TRI.getNumRegs())));
  });
}

} // namespace regatta
