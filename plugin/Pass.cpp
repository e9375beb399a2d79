// Registers `-regalloc=regatta` and its options.

#include "Pipeline.h"
#include "Reach.h"
#include "Wire.h"
#include "llvm/CodeGen/RegAllocRegistry.h"
#include "llvm/Support/CommandLine.h"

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

/// As `regatta serve` spells them.
std::vector<std::string> serverOptions() {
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
  if (NoIncumbent)
    Options.push_back("--no-incumbent");
  if (Progress)
    Options.push_back("--progress");
  if (!StatsFile.empty())
    Options.push_back("--stats=" + StatsFile);
  return Options;
}

FunctionPass *createRegatta() { return createAllocatorPass(serverOptions()); }

RegisterRegAlloc Registration("regatta", "Regatta's checked register allocators", createRegatta);

void withdraw(const Triple &Target) {
  std::string Cause = "the target `" + Target.str() + "` is not supported";
  if (Strict)
    stop(Cause);
  if (!is_contained(OtherOptions, "--supervised"))
    errs() << "regatta: warning: left to LLVM: " + Cause + "\n";
  RegisterRegAlloc::setDefault(nullptr);
}

/// Given any `-regalloc=`, LLVM leaves some passes out, and at -O0 refuses to go on. So Regatta
/// becomes its default allocator instead, and the option is put back as it was.
struct BecomeDefault {
  BecomeDefault() {
    using Constructor = RegisterRegAlloc::FunctionPassCtor;
    using Choice = cl::opt<Constructor, false, RegisterPassParser<RegisterRegAlloc>>;
    auto &Options = cl::getRegisteredOptions();
    auto *Allocator = static_cast<Choice *>(Options.lookup("regalloc"));
    auto *TileRound = static_cast<cl::opt<bool> *>(Options.lookup("x86-tile-ra"));
    Allocator->setCallback([=](const Constructor &Chosen) {
      bool IsRegatta = Chosen == createRegatta;
      RegisterRegAlloc::setDefault(IsRegatta ? createRegatta : nullptr);
      if (!IsRegatta)
        return;
      Allocator->reset();
      // The pipeline has a round of its own for AMX tiles.
      if (TileRound)
        *TileRound = false;
      onTargetBeyondReach(withdraw);
    });
  }
} Installation;

} // namespace
} // namespace regatta
