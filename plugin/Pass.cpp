// Registers `-regalloc=regatta` and its options, and schedules the passes:
//
//   [BeginTrial -> greedy ->] Allocate -> greedy -> Finish -> LLVM's rewriter
//
// The first greedy works on a copy, whose result `Allocate` sends along as the one to beat.
// Greedy finds nothing to do in a function that Regatta has allocated, and allocates the others.

#include "Apply.h"
#include "DebugValues.h"
#include "FrameSeal.h"
#include "Repeat.h"
#include "Server.h"
#include "Trial.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/RegAllocRegistry.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/IR/Module.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"

// Without this the library may get a registry of its own, which LLVM would never look in.
extern template llvm::MachinePassRegistry<llvm::RegisterRegAlloc::FunctionPassCtor>
    llvm::RegisterRegAllocBase<llvm::RegisterRegAlloc>::Registry;

namespace regatta {
namespace {

cl::opt<std::string> AllocatorName("regatta-allocator", cl::value_desc("name"),
                                   cl::desc("The allocator, from `regatta list`"));
cl::opt<bool> Strict("regatta-strict",
                     cl::desc("Fail on a function that Regatta cannot take, instead of leaving it "
                              "to greedy with a warning"));
cl::list<std::string> Only("regatta-only", cl::value_desc("pattern"),
                           cl::desc("Allocate only these functions, and annotated ones"));
cl::opt<std::string> StatsFile("regatta-stats", cl::value_desc("file"),
                               cl::desc("Append a line of JSON for each function"));
cl::list<std::string> Reserve("regatta-reserve", cl::value_desc("registers"),
                              cl::desc("Keep the allocator from these registers"));
cl::opt<unsigned> MaxRegisters("regatta-max-registers", cl::value_desc("count"),
                               cl::desc("Use at most this many registers of each kind"));
cl::opt<std::string> Effort("regatta-effort", cl::value_desc("level"),
                            cl::desc("How hard the allocator searches, from 0 to 9"));
cl::opt<std::string> Goal("regatta-goal", cl::value_desc("speed|size"),
                          cl::desc("What `best` and `exact` make small"));
cl::opt<bool> NoIncumbent("regatta-no-incumbent",
                          cl::desc("Leave greedy's own result out of `best`'s choice"));
cl::opt<std::string> TimeLimit("regatta-time-limit", cl::value_desc("seconds"),
                               cl::desc("How long a solver may take for each function"));
cl::opt<std::string> Gap("regatta-gap", cl::value_desc("percent"),
                         cl::desc("How near to its lower bound a solver may stop"));
cl::opt<std::string> CacheDirectory("regatta-cache", cl::value_desc("directory"),
                                    cl::desc("Keep solvers' results, and use them again"));
cl::opt<std::string> EmitModel("regatta-emit-model", cl::value_desc("directory"),
                               cl::desc("Write `exact`'s models as MiniZinc"));
cl::opt<bool> Progress("regatta-progress", cl::desc("Show solvers' progress"));
cl::opt<std::string> UnrollLoops("regatta-unroll-loops", cl::value_desc("times"),
                                 cl::desc("Unroll loops at most this often, to remove moves"));
cl::list<std::string> Without("regatta-without", cl::value_desc("passes"),
                              cl::desc("Leave these shared passes out"));
cl::list<std::string> OtherOptions("regatta-option", cl::Hidden, cl::value_desc("option"),
                                   cl::desc("Pass an option to the allocator's process"));

enum class Request { Options, Machine, Function };

Writer beginRequest(Request Kind) {
  Writer Out;
  Out.number(static_cast<unsigned>(Kind));
  return Out;
}

Writer optionsRequest() {
  std::vector<std::string> Options(OtherOptions.begin(), OtherOptions.end());
  if (AllocatorName.getNumOccurrences())
    Options.push_back("--allocator=" + AllocatorName);
  if (Strict)
    Options.push_back("--strict");
  auto Forward = [&](const cl::Option &Option, const std::string &Value) {
    Options.push_back("--" + Option.ArgStr.split('-').second.str() + "=" + Value);
  };
  for (const cl::list<std::string> &Option :
       {std::cref(Only), std::cref(Reserve), std::cref(Without)})
    for (const std::string &Value : Option)
      Forward(Option, Value);
  if (MaxRegisters.getNumOccurrences())
    Options.push_back("--max-registers=" + std::to_string(MaxRegisters));
  for (const auto *Option :
       {&Effort, &Goal, &TimeLimit, &Gap, &CacheDirectory, &EmitModel, &UnrollLoops})
    if (Option->getNumOccurrences())
      Forward(*Option, Option->getValue());
  if (Progress)
    Options.push_back("--progress");
  if (!StatsFile.empty())
    Options.push_back("--stats=" + StatsFile);
  Writer Out = beginRequest(Request::Options);
  Out.list(Options, [&](StringRef Option) { Out.string(Option); });
  return Out;
}

/// Live-ins that are kept out of LLVM's sight from `Allocate` to `Finish`. In between it computes
/// the live range of each that the entry or a landing pad has, and expects every unit that is read
/// to have been written, which need not hold after a wide swap of narrow values.
using HiddenLiveIns =
    std::vector<std::pair<MachineBasicBlock *, MachineBasicBlock::RegisterMaskPair>>;

/// Greedy would not keep to a restriction on registers, and at -O0 LLVM has not prepared for it.
bool wantsTrial(const TargetMachine &Target) {
  return is_contained({"", "best", "exact"}, AllocatorName.getValue()) && !NoIncumbent &&
         Reserve.empty() && !MaxRegisters.getNumOccurrences() &&
         Target.getOptLevel() != CodeGenOptLevel::None;
}

class BeginTrial : public MachineFunctionPass {
public:
  static char ID;
  explicit BeginTrial(std::optional<Trial> &Current) : MachineFunctionPass(ID), Current(Current) {}

  StringRef getPassName() const override { return "Regatta: begin greedy's trial"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Current.emplace(MF);
    return true;
  }

private:
  std::optional<Trial> &Current;
};

/// One for each module, so threads share nothing.
class Allocate : public MachineFunctionPass {
public:
  static char ID;
  /// `CurrentTrial` is null if there are no trials.
  Allocate(HiddenLiveIns &Hidden, FrameSeal &Seal, std::optional<Trial> *CurrentTrial)
      : MachineFunctionPass(ID), Hidden(Hidden), Seal(Seal), CurrentTrial(CurrentTrial) {}

  StringRef getPassName() const override { return "Regatta"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<MachineBlockFrequencyInfoWrapperPass>();
    Usage.addRequired<AAResultsWrapperPass>();
    if (CurrentTrial)
      Usage.addRequired<RegisterMapPass>();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  MachineFunctionProperties getClearedProperties() const override {
    return MachineFunctionProperties().set(MachineFunctionProperties::Property::IsSSA);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    const Module &M = *MF.getFunction().getParent();
    Writer Incumbent = endTrial();
    if (!Process)
      start(M);
    MF.getRegInfo().freezeReservedRegs();
    Inventory Parts(MF);
    Writer Out = functionRequest(MF, Parts, Incumbent);
    Server::Answer Reply = Process->ask(withTiming(Out, MF, Parts, nullptr));
    if (Reply.Kind == Server::Answer::Repeat) {
      repeatLoops(Reply.Rest, MF, Parts);
      Parts = Inventory(MF);
      Out = functionRequest(MF, Parts, Incumbent);
      Reply = Process->ask(withTiming(Out, MF, Parts, nullptr));
    }
    if (Reply.Kind == Server::Answer::Time)
      Reply = Process->ask(withTiming(Out, MF, Parts, &Reply.Rest));
    if (Reply.Kind == Server::Answer::Apply) {
      applyRewrite(Reply.Rest, MF, Parts);
      hideLiveIns(MF);
      if (Reply.Rest.number())
        Seal.request(MF);
    }
    // Even if nothing changed, since the analyses that follow are scheduled to run afresh.
    return true;
  }

  bool doFinalization(Module &) override {
    Process.reset();
    Machines.clear();
    Annotations.clear();
    return false;
  }

private:
  struct Machine {
    unsigned Index;
    ProbeCache Probes;
  };

  Writer functionRequest(MachineFunction &MF, const Inventory &Parts, const Writer &Incumbent) {
    Machine &Known = machineOf(MF);
    Writer Out = beginRequest(Request::Function);
    Out.string(MF.getFunction().getParent()->getModuleIdentifier());
    Out.string(MF.getName());
    Out.list(Annotations.lookup(&MF.getFunction()), [&](StringRef Text) { Out.string(Text); });
    Out.number(Known.Index);
    describeBody(Out, MF, Parts, getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI(),
                 Known.Probes);
    Out.append(Incumbent);
    return Out;
  }

  /// Completes `Request` with an optional `Timing`, of the classes that `Wanted` lists.
  Writer withTiming(Writer Request, MachineFunction &MF, const Inventory &Parts, Reader *Wanted) {
    Request.number(Wanted != nullptr);
    if (Wanted) {
      SmallVector<const TargetRegisterClass *, 8> Classes;
      const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
      Wanted->list([&] { Classes.push_back(TRI.getRegClass(Wanted->number())); });
      describeTiming(Request, MF, Parts, getAnalysis<AAResultsWrapperPass>().getAAResults(),
                     Classes);
    }
    return Request;
  }

  /// Returns an optional `Trial`, encoded.
  Writer endTrial() {
    Writer Out;
    Out.number(CurrentTrial != nullptr);
    if (CurrentTrial) {
      (*CurrentTrial)->describe(Out, resultOf(getAnalysis<RegisterMapPass>()));
      (*CurrentTrial)->undo();
      CurrentTrial->reset();
    }
    return Out;
  }

  void start(const Module &M) {
    Process.emplace().ask(optionsRequest());
    const GlobalVariable *List = M.getNamedGlobal("llvm.global.annotations");
    if (!List || !List->hasInitializer())
      return;
    for (const Value *Item : List->getInitializer()->operand_values()) {
      const auto *Entry = dyn_cast<ConstantStruct>(Item);
      StringRef Text;
      if (Entry && Entry->getNumOperands() >= 2 &&
          getConstantStringInfo(Entry->getOperand(1), Text))
        Annotations[Entry->getOperand(0)->stripPointerCasts()].push_back(Text);
    }
  }

  Machine &machineOf(const MachineFunction &MF) {
    auto [Entry, IsNew] = Machines.try_emplace(machineKey(MF));
    if (IsNew) {
      Entry->second.Index = Machines.size() - 1;
      Writer Out = beginRequest(Request::Machine);
      describeMachine(Out, MF);
      Process->ask(Out);
    }
    return Entry->second;
  }

  void hideLiveIns(MachineFunction &MF) {
    for (MachineBasicBlock &Block : MF) {
      if (!Block.isEntryBlock() && !Block.isEHPad())
        continue;
      for (const auto &LiveIn : Block.liveins())
        Hidden.push_back({&Block, LiveIn});
      Block.clearLiveIns();
    }
  }

  HiddenLiveIns &Hidden;
  FrameSeal &Seal;
  std::optional<Trial> *CurrentTrial;
  std::optional<Server> Process;
  StringMap<Machine> Machines;
  DenseMap<const Value *, SmallVector<StringRef, 1>> Annotations;
};

/// The one pass that LLVM lets an allocator add. It brings the others with it.
class Finish : public MachineFunctionPass {
public:
  static char ID;
  Finish() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "Regatta: finish"; }

  void preparePassManager(PMStack &Stack) override {
    PMTopLevelManager &Manager = *Stack.top()->getTopLevelManager();
    scheduleDebugValueReturn(Manager);
    auto *Config = static_cast<TargetPassConfig *>(Manager.findAnalysisPass(&TargetPassConfig::ID));
    const auto &Target = Config->getTM<TargetMachine>();
    if (wantsTrial(Target)) {
      Manager.schedulePass(new BeginTrial(CurrentTrial));
      Manager.schedulePass(createGreedyRegisterAllocator());
    }
    Manager.schedulePass(new Allocate(Hidden, Seal, wantsTrial(Target) ? &CurrentTrial : nullptr));
    if (Target.getTargetTriple().isX86())
      scheduleTileRound(Manager);
    Manager.schedulePass(createGreedyRegisterAllocator());
    Seal.schedule(*Config);
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &) override {
    for (auto &[Block, LiveIn] : Hidden)
      Block->addLiveIn(LiveIn);
    Hidden.clear();
    return true;
  }

private:
  /// x86 drops its round for AMX tiles under any `-regalloc=`, and then miscompiles them.
  static void scheduleTileRound(PMTopLevelManager &Manager) {
    const PassInfo *Configure =
        PassRegistry::getPassRegistry()->getPassInfo(StringRef(TileConfigPassName));
    if (!Configure)
      stop(Twine("this LLVM has no pass named ") + TileConfigPassName);
    Manager.schedulePass(createGreedyRegisterAllocator(
        [](const TargetRegisterInfo &TRI, const MachineRegisterInfo &MRI, Register Reg) {
          return StringRef(TRI.getRegClassName(MRI.getRegClass(Reg))).starts_with("TILE");
        }));
    Manager.schedulePass(Configure->createPass());
  }

  HiddenLiveIns Hidden;
  FrameSeal Seal;
  std::optional<Trial> CurrentTrial;
};

char BeginTrial::ID, Allocate::ID, Finish::ID;

FunctionPass *createRegatta() { return new Finish(); }

RegisterRegAlloc Registration("regatta", "Regatta's checked register allocators", createRegatta);

void withdraw(const Triple &Target) {
  std::string Cause = "the target `" + Target.str() + "` is not supported";
  if (Strict)
    stop(Cause);
  if (!is_contained(OtherOptions, "--supervised"))
    errs() << "regatta: warning: left to LLVM: " + Cause + "\n";
  for (StringRef Name : {"regalloc", "optimize-regalloc"})
    cl::getRegisteredOptions().lookup(Name)->reset();
}

/// At -O0 LLVM takes no allocator but its fast one, unless it is told to prepare for a real one.
struct ImplyOptimizeRegAlloc {
  ImplyOptimizeRegAlloc() {
    using Constructor = RegisterRegAlloc::FunctionPassCtor;
    using Choice = cl::opt<Constructor, false, RegisterPassParser<RegisterRegAlloc>>;
    auto &Options = cl::getRegisteredOptions();
    cl::Option *Optimize = Options.lookup("optimize-regalloc");
    static_cast<Choice *>(Options.lookup("regalloc"))->setCallback([=](const Constructor &Chosen) {
      if (Chosen == createRegatta)
        onTargetBeyondReach(withdraw);
      if (Chosen == createRegatta && Optimize->getNumOccurrences() == 0)
        Optimize->addOccurrence(0, Optimize->ArgStr, "true");
    });
  }
} Implication;

} // namespace
} // namespace regatta
