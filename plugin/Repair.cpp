#include "Repair.h"
#include "Hook.h"
#include "Probe.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineInstrBundle.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Triple.h"

namespace regatta {
namespace {

/// Whether no path gives `Root` a value.
bool isNeverDefined(const Value *Root) {
  SmallVector<const Value *, 8> Pending = {Root};
  SmallPtrSet<const Value *, 8> Seen = {Root};
  while (!Pending.empty()) {
    const Value *V = Pending.pop_back_val();
    if (isa<UndefValue>(V))
      continue;
    if (!isa<PHINode, FreezeInst, BitCastInst, TruncInst>(V))
      return false;
    for (const Value *Input : cast<User>(V)->operand_values())
      if (Seen.insert(Input).second)
        Pending.push_back(Input);
  }
  return true;
}

/// Machine code has no `freeze`. LLVM makes it a copy, takes a copy of an undefined value for
/// undefined, and then lets each use read what it likes.
bool isLostFreeze(const Instruction &I) {
  return isa<FreezeInst>(I) && !I.use_empty() && isNeverDefined(&I);
}

/// These conventions preserve registers that a tail call needs after the epilogue has restored
/// them: one for KCFI's check, and on x86 and RISC-V those of the arguments.
bool losesPreservedRegisters(const Instruction &I) {
  const auto *Call = dyn_cast<CallInst>(&I);
  if (!Call || !Call->isTailCall() ||
      !is_contained({CallingConv::PreserveMost, CallingConv::PreserveAll},
                    I.getFunction()->getCallingConv()))
    return false;
  if (Call->getOperandBundle(LLVMContext::OB_kcfi))
    return true;
  Triple Target(I.getModule()->getTargetTriple());
  if (!Call->isMustTailCall() || !(Target.isX86() || Target.isRISCV()))
    return false;
  bool KeepsVectors = Call->getCallingConv() == CallingConv::PreserveAll;
  return any_of(I.getFunction()->args(), [&](const Argument &Own) {
    bool IsKept = KeepsVectors || Own.getType()->isIntOrPtrTy() || Own.getType()->isAggregateType();
    return IsKept && Call->getArgOperand(Own.getArgNo()) != &Own;
  });
}

/// Whether an argument may arrive in the register that x86's probing loop takes.
bool losesArgumentToProbes(const Function &F) {
  Triple Target(F.getParent()->getTargetTriple());
  if (!Target.isX86() || !F.hasFnAttribute("probe-stack"))
    return false;
  if (Target.isArch64Bit())
    return F.getCallingConv() == CallingConv::PreserveNone && F.arg_size() > 10;
  return F.getCallingConv() != CallingConv::X86_FastCall &&
         any_of(F.args(), [](const Argument &Own) { return Own.hasInRegAttr(); });
}

/// The locals that make a frame large enough for that loop.
SmallVector<Instruction *, 2> largeLocals(Function &F) {
  constexpr uint64_t LargeLocal = 256, LargeFrame = 6 * 4096;
  SmallVector<Instruction *, 2> Found;
  uint64_t Total = 0;
  for (Instruction &I : F.getEntryBlock()) {
    auto *Local = dyn_cast<AllocaInst>(&I);
    if (!Local || !Local->isStaticAlloca())
      continue;
    uint64_t Size = Local->getAllocationSize(F.getDataLayout())->getKnownMinValue();
    Total += Size;
    if (Size >= LargeLocal)
      Found.push_back(Local);
  }
  if (Total < LargeFrame)
    Found.clear();
  return Found;
}

void repair(Instruction &I) {
  // A local whose size is no constant is probed by the body, in allocated registers.
  if (auto *Local = dyn_cast<AllocaInst>(&I))
    return Local->setOperand(0, new FreezeInst(Local->getArraySize(), "", Local->getIterator()));
  if (isa<FreezeInst>(I))
    return I.replaceAllUsesWith(Constant::getNullValue(I.getType()));
  auto &Call = cast<CallInst>(I);
  bool WasPromised = Call.isMustTailCall();
  Call.setTailCallKind(CallInst::TCK_NoTail);
  if (!WasPromised)
    return;
  errs() << ("regatta: warning: " + I.getModule()->getModuleIdentifier() + ": in function `" +
             I.getFunction()->getName() +
             "`: a `musttail` call changes a register that its convention must preserve, so it is "
             "compiled as an ordinary call\n")
                .str();
}

const MCInstrDesc &instructionNamed(const TargetInstrInfo &TII, StringRef Name) {
  return TII.get(*find_if(seq(0u, TII.getNumOpcodes()),
                          [&](unsigned Opcode) { return TII.getName(Opcode) == Name; }));
}

/// Whether some register is read and written whole, and written in part too.
bool mixesWholeAndPart(const MachineFunction &MF) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  return any_of(seq(1u, TRI.getNumRegs()), [&](unsigned Whole) {
    return !MRI.use_nodbg_empty(Whole) && !MRI.def_empty(Whole) &&
           any_of(TRI.subregs(Whole), [&](MCRegister Part) { return !MRI.def_empty(Part); });
  });
}

/// Makes two accesses of an AArch64 pair whose offset is out of range.
void splitDistantPair(MachineInstr &MI) {
  constexpr int64_t FarthestPair = 63;
  const TargetInstrInfo &TII = *MI.getMF()->getSubtarget().getInstrInfo();
  if (!is_contained({"STPXi", "LDPXi"}, TII.getName(MI.getOpcode())) ||
      MI.getOperand(3).getImm() <= FarthestPair)
    return;
  const MCInstrDesc &Single = instructionNamed(TII, MI.mayStore() ? "STRXui" : "LDRXui");
  for (unsigned Half : {0, 1})
    BuildMI(*MI.getParent(), MI, MI.getDebugLoc(), Single)
        .add(MI.getOperand(Half))
        .add(MI.getOperand(2))
        .addImm(MI.getOperand(3).getImm() + Half)
        .setMIFlags(MI.getFlags());
  MI.eraseFromParent();
}

} // namespace

bool repairModule(Module &M, function_ref<bool(const Function &)> IsOurs) {
  bool HasChanged = false;
  for (Function &F : M) {
    SmallVector<Instruction *, 2> Faulty;
    if (!F.isDeclaration() && losesArgumentToProbes(F))
      Faulty = largeLocals(F);
    for (Instruction &I : instructions(F))
      if (isLostFreeze(I) || losesPreservedRegisters(I))
        Faulty.push_back(&I);
    if (Faulty.empty() || !IsOurs(F))
      continue;
    for (Instruction *I : Faulty)
      repair(*I);
    HasChanged = true;
  }
  return HasChanged;
}

void repairSaves(MachineFunction &MF) {
  if (MF.getFunction().getCallingConv() != CallingConv::PreserveAll)
    return;
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : make_early_inc_range(Block)) {
      if (!MI.getFlag(MachineInstr::FrameSetup) && !MI.getFlag(MachineInstr::FrameDestroy))
        continue;
      MI.clearKillInfo();
      splitDistantPair(MI);
    }
  }
}

void extendExpectedValues(MachineFunction &MF, function_ref<bool(const Function &)> IsOurs) {
  constexpr unsigned ExpectedOperand = 3, Always = 14;
  if (!MF.getTarget().getTargetTriple().isARM() && !MF.getTarget().getTargetTriple().isThumb())
    return;
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  MachineRegisterInfo &MRI = MF.getRegInfo();
  for (MachineBasicBlock &Block : MF) {
    for (MachineInstr &MI : Block) {
      StringRef Name = TII.getName(MI.getOpcode());
      bool IsThumb = Name.consume_front("t");
      if (!is_contained({"CMP_SWAP_8", "CMP_SWAP_16"}, Name) || !IsOurs(MF.getFunction()))
        continue;
      std::string Opcode =
          (Twine(IsThumb ? "tUXT" : "UXT") + (Name.back() == '8' ? "B" : "H")).str();
      MachineOperand &Expected = MI.getOperand(ExpectedOperand);
      Register Extended = MRI.cloneVirtualRegister(Expected.getReg());
      auto Extension = BuildMI(Block, MI, MI.getDebugLoc(), instructionNamed(TII, Opcode), Extended)
                           .addReg(Expected.getReg(), getUndefRegState(Expected.isUndef()));
      if (!IsThumb)
        Extension.addImm(/*Rotation=*/0);
      Extension.addImm(Always).addReg(0);
      for (const MachineOperand &MO :
           {std::cref(Extension->getOperand(0)), std::cref(Extension->getOperand(1))})
        MRI.constrainRegClass(MO.getReg(), demandedClass(MO));
      Expected.ChangeToRegister(Extended, /*isDef=*/false);
    }
  }
}

void scheduleDataFlowGuard(TargetPassConfig &Config,
                           std::function<bool(const MachineFunction &)> IsOurs) {
  if (LLVM_VERSION_MAJOR > 19 ||
      Config.getTM<TargetMachine>().getTargetTriple().getArch() != Triple::hexagon)
    return;
  // An optional pass leaves an `optnone` function alone.
  auto IsGuarded = std::make_shared<bool>(false);
  Config.insertPass(&MachineLICMID, new Hook("Regatta: guard pairs", [=](MachineFunction &MF) {
    *IsGuarded = IsOurs(MF) && !MF.getFunction().hasOptNone() && mixesWholeAndPart(MF);
    if (*IsGuarded)
      MF.getFunction().addFnAttr(Attribute::OptimizeNone);
  }));
  Config.insertPass(&RemoveRedundantDebugValuesID,
                    new Hook("Regatta: release pairs", [=](MachineFunction &MF) {
                      if (std::exchange(*IsGuarded, false))
                        MF.getFunction().removeFnAttr(Attribute::OptimizeNone);
                    }));
}

void exposeBundledClobbers(MachineFunction &MF) {
  if (!MF.getTarget().getTargetTriple().isRISCV())
    return;
  for (MachineBasicBlock &Block : MF)
    for (MachineInstr &MI : Block.instrs())
      for (const MachineOperand &MO : MI.operands())
        if (MO.isRegMask() && MI.isBundledWithPred())
          getBundleStart(MI.getIterator())->addOperand(MF, MO);
}

void raiseLandingPadLabels(MachineFunction &MF, SlotIndexes &Indexes) {
  for (const LandingPadInfo &Pad : MF.getLandingPads()) {
    if (!Pad.LandingPadBlock)
      continue;
    MachineBasicBlock &Block = *Pad.LandingPadBlock;
    auto Label = find_if(Block, [&](const MachineInstr &MI) {
      return MI.isEHLabel() && MI.getOperand(0).getMCSymbol() == Pad.LandingPadLabel;
    });
    if (Label == Block.end() || Label == Block.begin())
      continue;
    Indexes.removeMachineInstrFromMaps(*Label);
    Block.splice(Block.begin(), &Block, Label);
    Indexes.insertMachineInstrInMaps(*Label);
  }
}

} // namespace regatta
