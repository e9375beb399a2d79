#include "Record.h"
#include "Hook.h"
#include "Snapshot.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"

namespace regatta {
namespace {

/// A function, so that it exists whichever file is initialised first.
cl::opt<std::string> &recordDirectory() {
  static cl::opt<std::string> Option("regatta-record", cl::Hidden, cl::value_desc("directory"),
                                     cl::desc("Record what LLVM's allocator does"));
  return Option;
}

/// As in `src/frontend/validation/record.rs`.
enum class Stage { Before, Between, After };

/// Writes one module's records to a file of their own, so that threads share nothing.
class Recorder {
public:
  explicit Recorder(bool IsFromFile) : Snapshots(IsFromFile) {}

  void record(MachineFunction &MF, Stage When) {
    enum { MachineRecord, FunctionRecord };
    if (const TargetSubtargetInfo *Now = &MF.getSubtarget(); std::exchange(Last, Now) != Now) {
      Writer Out;
      Out.number(MachineRecord);
      writeRegisterFile(Out, MF);
      write(Out);
    }
    Writer Out;
    Out.number(FunctionRecord);
    Out.string(MF.getFunction().getParent()->getModuleIdentifier());
    Out.string(MF.getName());
    Out.number(static_cast<unsigned>(When));
    Snapshots.write(Out, MF, When == Stage::Before);
    write(Out);
  }

private:
  void write(const Writer &Record) {
    const std::string &Directory = recordDirectory();
    if (!File) {
      int Descriptor;
      SmallString<128> Path;
      if (std::error_code Error =
              sys::fs::createUniqueFile(Directory + "/%%%%%%%%%%%%", Descriptor, Path))
        stop("cannot write in " + Directory + ": " + Error.message());
      File.emplace(Descriptor, /*shouldClose=*/true);
    }
    char Length[4];
    support::endian::write32le(Length, Record.bytes().size());
    *File << StringRef(Length, sizeof Length) << Record.bytes();
    // A compiler need not destroy its passes.
    File->flush();
    if (File->has_error())
      stop("cannot write in " + Directory + ": " + File->error().message());
  }

  SnapshotWriter Snapshots;
  const TargetSubtargetInfo *Last = nullptr;
  std::optional<raw_fd_ostream> File;
};

bool isNamed(const Pass *P, std::initializer_list<StringRef> Names) {
  const PassInfo *Info = Pass::lookupPassInfo(P->getPassID());
  return Info && is_contained(Names, Info->getPassArgument());
}

bool allocates(const Pass *P) { return isNamed(P, {"greedy", "regallocbasic", "regallocfast"}); }
bool rewrites(const Pass *P) { return isNamed(P, {"virtregrewriter", "regallocfast"}); }

/// Only RISC-V finishes a round early, for its vector registers.
bool hasEarlyRound(const MachineFunction &MF) { return MF.getSubtarget().checkFeatures("+zve32x"); }

/// The passes that are scheduled so far.
class Timeline {
public:
  explicit Timeline(PMStack &Stack)
      : Manager(*Stack.top()->getTopLevelManager()), Passes(Access::passesOf(*Stack.top())) {}

  size_t end() const { return Passes.size(); }
  size_t find(size_t From, bool (*Test)(const Pass *)) const {
    return std::find_if(Passes.begin() + From, Passes.end(), Test) - Passes.begin();
  }
  size_t afterLast(bool (*Test)(const Pass *)) const {
    return Passes.rend() - std::find_if(Passes.rbegin(), Passes.rend(), Test);
  }
  void append(Pass *P) { Manager.schedulePass(P); }
  /// `P` may need no analysis.
  void insert(size_t Place, Pass *P) {
    append(P);
    std::rotate(Passes.begin() + Place, Passes.end() - 1, Passes.end());
  }
  TargetPassConfig &config() const {
    return *static_cast<TargetPassConfig *>(Manager.findAnalysisPass(&TargetPassConfig::ID));
  }

private:
  /// A target may have added passes on both sides of the allocator, and no interface reaches
  /// between.
  struct Access : PMDataManager {
    static SmallVectorImpl<Pass *> &passesOf(PMDataManager &Manager) {
      return Manager.*&Access::PassVector;
    }
  };

  PMTopLevelManager &Manager;
  SmallVectorImpl<Pass *> &Passes;
};

/// A pass that does nothing but schedule others when its own turn comes.
class Placeholder : public Hook {
public:
  explicit Placeholder(std::function<void(Timeline)> Schedule)
      : Hook("Regatta: record", [](MachineFunction &) {}), Schedule(std::move(Schedule)) {}

  void preparePassManager(PMStack &Stack) override { Schedule(Timeline(Stack)); }

private:
  std::function<void(Timeline)> Schedule;
};

void scheduleRecording(Timeline Passes, FunctionPass *Allocator) {
  auto Records = std::make_shared<Recorder>(/*IsFromFile=*/false);
  auto Snapshot = [=](Stage When, bool (*Applies)(const MachineFunction &) = nullptr) {
    return new Hook("Regatta: snapshot", [=](MachineFunction &MF) {
      if (!Applies || Applies(MF))
        Records->record(MF, When);
    });
  };
  size_t Start = Passes.find(0, allocates);
  if (size_t End = Passes.find(Start, rewrites); End != Passes.end()) {
    Passes.insert(End + 1, Snapshot(Stage::Between, hasEarlyRound));
    Passes.insert(Start, Snapshot(Stage::Before, hasEarlyRound));
    Start = Passes.end();
  }
  Passes.insert(Start, Snapshot(Stage::Before));
  if (!Passes.config().getOptimizeRegAlloc()) {
    Passes.append(Allocator ? Allocator : createFastRegisterAllocator());
    return Passes.append(Snapshot(Stage::After));
  }
  Passes.append(Allocator ? Allocator : createGreedyRegisterAllocator());
  Passes.config().insertPass(&VirtRegRewriterID, new Placeholder([=](Timeline Later) {
    Later.insert(Later.afterLast(rewrites), Snapshot(Stage::After));
  }));
}

/// For `llc -run-pass=`: records a MIR file as it is.
template <Stage When> class FileSnapshot : public MachineFunctionPass {
public:
  static inline char ID;
  FileSnapshot() : MachineFunctionPass(ID) {}

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!MF.empty())
      Records.record(MF, When);
    return false;
  }

private:
  Recorder Records{/*IsFromFile=*/true};
};

RegisterPass<FileSnapshot<Stage::Before>> BeforeFile("regatta-before", "Regatta: record input");
RegisterPass<FileSnapshot<Stage::After>> AfterFile("regatta-after", "Regatta: record output");

} // namespace

bool isRecording() { return !recordDirectory().empty(); }

FunctionPass *createRecordingPass(FunctionPass *Allocator) {
  return new Placeholder([=](Timeline Passes) { scheduleRecording(Passes, Allocator); });
}

void onRecording(std::function<void()> Action) {
  recordDirectory().setCallback([=](const std::string &) { Action(); });
}

} // namespace regatta
