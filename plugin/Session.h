// One module's conversation with `regatta serve`. Each module has its own, so threads share
// nothing.

#ifndef REGATTA_SESSION_H
#define REGATTA_SESSION_H

#include "Describe.h"
#include "FrameCheck.h"
#include "PrivateFrame.h"
#include "Server.h"

namespace regatta {

class Session {
public:
  struct Analyses {
    /// Called at most once for a function, and only if they are wanted.
    std::function<const MachineBlockFrequencyInfo &()> Frequencies;
    /// Null at -O0.
    AAResults *Aliases;
    /// Whether greedy can be given a trial.
    bool HasGreedy;
  };

  enum class Verdict {
    /// LLVM's allocator is to have the function.
    Leave,
    Take,
    /// Take it, with greedy's result as the one to beat.
    TakeAfterTrial,
  };

  /// `Options` are those of `regatta serve`, which is started when first needed.
  explicit Session(std::vector<std::string> Options) : Options(std::move(Options)) {}

  /// Adds the passes that come after allocation. This must outlive their runs.
  void schedule(TargetPassConfig &Config);

  /// Whether the options and its annotations give `F` to Regatta.
  bool isSelected(const Function &F);

  /// Describes `MF`, and leaves it as it is.
  Verdict open(MachineFunction &MF, const Analyses &Known);

  /// Allocates the function that was opened and taken. Returns false if it is refused after all.
  /// `Trial` is greedy's encoded result, if that was asked for.
  bool close(MachineFunction &MF, const Analyses &Known, std::optional<Writer> Trial);

  /// Those of the function that was allocated last.
  ArrayRef<const MachineInstr *> swaps() const { return Swaps; }

  void end();

private:
  struct Machine {
    unsigned Index;
    ProbeCache Probes;
  };

  Server &server(const Module &M);
  Machine &machineOf(const MachineFunction &MF);
  void writeIdentity(Writer &Out, const Function &F) const;
  bool isUnoptimised(const Function &F) const { return !Optimises || F.hasOptNone(); }
  /// Whether `F`'s allocator may need more than a brief description.
  bool wantsDetail(const Function &F);
  /// Describes `MF` as it is now, and sends that.
  void describe(MachineFunction &MF, const Analyses &Known);
  /// Sends the description, and the timing too if the server asks for it.
  void ask(MachineFunction &MF, const Analyses &Known, const std::optional<Writer> &Trial);

  std::vector<std::string> Options;
  bool Optimises = true;
  std::optional<Server> Process;
  bool AlwaysWantsDetail = false;
  StringMap<Machine> Machines;
  DenseMap<const Value *, SmallVector<StringRef, 1>> Annotations;
  PrivateFrame Privacy;
  LastRound Finishing;
  /// Whether that round has a place among the passes.
  bool CanFinish = false;
  /// The functions that Regatta has allocated.
  FunctionSet Allocated;
  FrameCheck Check{Allocated};

  // Of the function that is open.
  /// Null while its description is brief.
  const MachineBlockFrequencyInfo *Frequencies = nullptr;
  std::optional<Inventory> Parts;
  Writer Description;
  std::optional<Server::Answer> Reply;
  std::vector<const MachineInstr *> Swaps;
};

} // namespace regatta

#endif
