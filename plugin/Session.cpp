#include "Session.h"
#include "Apply.h"
#include "Packets.h"
#include "Prepare.h"
#include "Repair.h"
#include "Repeat.h"
#include "Reschedule.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace regatta {
namespace {

/// LLVM writes each of `llvm.ident` to the object's `.comment`, after the last function.
void addIdent(Module &M, StringRef Text) {
  // MIR names metadata by number, and a new node would renumber it under the functions printed so
  // far.
  if (!TargetPassConfig::willCompleteCodeGenPipeline())
    return;
  MDNode *Ident = MDNode::get(M.getContext(), MDString::get(M.getContext(), Text));
  NamedMDNode &Idents = *M.getOrInsertNamedMetadata("llvm.ident");
  if (!is_contained(Idents.operands(), Ident))
    Idents.addOperand(Ident);
}

} // namespace

void Session::schedule(TargetPassConfig &Config) {
  Optimises = Config.getOptLevel() != CodeGenOptLevel::None;
  Privacy.schedule(Config);
  // Hooks on one pass run in this order, so the check sees what has been repaired.
  scheduleLateRepairs(Config, Allocated);
  Check.schedule(Config);
  // MIR from a pipeline that stops early could be taken up again, without this session.
  CanFinish =
      Optimises && TargetPassConfig::willCompleteCodeGenPipeline() &&
      (schedulePackets(Config, Finishing, Allocated) || scheduleReordering(Config, Finishing));
}

bool Session::isSelected(const Function &F) {
  Server &Process = server(*F.getParent());
  Writer Out = beginRequest(Request::Select);
  writeIdentity(Out, F);
  return Process.ask(Out).Kind == Server::Answer::Take;
}

Session::Verdict Session::open(MachineFunction &MF, const Analyses &Known) {
  MF.getRegInfo().freezeReservedRegs();
  Frequencies = wantsDetail(MF.getFunction()) ? &Known.Frequencies() : nullptr;
  describe(MF, Known);
  return Reply->Kind == Server::Answer::Continue ? Verdict::Leave
         : Reply->Kind == Server::Answer::Try    ? Verdict::TakeAfterTrial
                                                 : Verdict::Take;
}

bool Session::close(MachineFunction &MF, const Analyses &Known, std::optional<Writer> Trial) {
  if (Trial)
    ask(MF, Known, Trial);
  while (Reply->Kind == Server::Answer::Prepare || Reply->Kind == Server::Answer::Repeat) {
    Reply->Kind == Server::Answer::Prepare ? prepare(Reply->Rest, *Parts)
                                           : repeatLoops(Reply->Rest, MF, *Parts);
    describe(MF, Known);
  }
  if (Reply->Kind != Server::Answer::Apply)
    return false;
  Swaps = applyRewrite(Reply->Rest, MF, *Parts);
  if (/*CountsOnShrinkWrapping=*/Reply->Rest.number())
    Privacy.request(MF);
  addIdent(*MF.getFunction().getParent(), Reply->Rest.string());
  if (/*WantsFinished=*/Reply->Rest.number())
    Finishing = {&MF, &*Process};
  Allocated.insert(&MF.getFunction());
  return true;
}

void Session::end() {
  Process.reset();
  Machines.clear();
  Annotations.clear();
}

Server &Session::server(const Module &M) {
  if (Process)
    return *Process;
  Writer Out = beginRequest(Request::Options);
  Out.list(Options, [&](StringRef Option) { Out.string(Option); });
  AlwaysWantsDetail = Process.emplace().ask(Out).Kind == Server::Answer::Detail;
  const GlobalVariable *List = M.getNamedGlobal("llvm.global.annotations");
  if (!List || !List->hasInitializer())
    return *Process;
  for (const Value *Item : List->getInitializer()->operand_values()) {
    const auto *Entry = dyn_cast<ConstantStruct>(Item);
    StringRef Text;
    if (Entry && Entry->getNumOperands() >= 2 && getConstantStringInfo(Entry->getOperand(1), Text))
      Annotations[Entry->getOperand(0)->stripPointerCasts()].push_back(Text);
  }
  return *Process;
}

bool Session::wantsDetail(const Function &F) {
  server(*F.getParent());
  // An annotation may name any allocator.
  return AlwaysWantsDetail || !isUnoptimised(F) || Annotations.contains(&F);
}

Session::Machine &Session::machineOf(const MachineFunction &MF) {
  auto [Entry, IsNew] = Machines.try_emplace(machineKey(MF));
  if (IsNew) {
    Entry->second.Index = Machines.size() - 1;
    Writer Out = beginRequest(Request::Machine);
    describeMachine(Out, MF);
    server(*MF.getFunction().getParent()).ask(Out);
  }
  return Entry->second;
}

void Session::writeIdentity(Writer &Out, const Function &F) const {
  Out.string(F.getParent()->getModuleIdentifier());
  Out.string(F.getName());
  Out.list(Annotations.lookup(&F), [&](StringRef Text) { Out.string(Text); });
  Out.number(isUnoptimised(F));
}

void Session::describe(MachineFunction &MF, const Analyses &Known) {
  Machine &Target = machineOf(MF);
  Parts.emplace(MF);
  Description = beginRequest(Request::Function);
  writeIdentity(Description, MF.getFunction());
  Description.number(Target.Index);
  Description.number(Known.HasGreedy);
  Description.number(CanFinish);
  describeBody(Description, MF, *Parts, Frequencies, Target.Probes);
  ask(MF, Known, std::nullopt);
}

void Session::ask(MachineFunction &MF, const Analyses &Known, const std::optional<Writer> &Trial) {
  auto Sequel = [&](bool HasTiming) {
    Writer Out;
    Out.number(Trial.has_value());
    if (Trial)
      Out.append(*Trial);
    Out.number(HasTiming);
    return Out;
  };
  Reply = Process->ask(Description, Sequel(false));
  if (Reply->Kind != Server::Answer::Time)
    return;
  SmallVector<const TargetRegisterClass *, 8> Classes;
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  Reply->Rest.list([&] { Classes.push_back(TRI.getRegClass(Reply->Rest.number())); });
  Writer Out = Sequel(true);
  describeTiming(Out, MF, Parts->Instructions, Known.Aliases, Classes);
  Reply = Process->ask(Description, Out);
}

} // namespace regatta
