// Registers `-regalloc=regatta` and its options.

#include "Pipeline.h"
#include "Reach.h"
#include "Record.h"
#include "Wire.h"
#include "llvm/CodeGen/RegAllocRegistry.h"
#include "llvm/Support/CommandLine.h"

// Without this the library may get a registry of its own, which LLVM would never look in.
extern template llvm::MachinePassRegistry<llvm::RegisterRegAlloc::FunctionPassCtor>
    llvm::RegisterRegAllocBase<llvm::RegisterRegAlloc>::Registry;

namespace regatta {
namespace {

/// A flag that `regatta serve` gets under another name.
template <typename Option> struct Forwarded : Option {
  Forwarded(StringRef Name, StringRef ServerName, StringRef ValueName, StringRef Help)
      : Option(Name, cl::value_desc(ValueName), cl::desc(Help)), ServerName(ServerName) {}

  std::string ServerName;
};

// `regatta plugin` makes both tables from `src/driver/options.rs`.
Forwarded<cl::opt<bool>> Switches[] = {REGATTA_SWITCHES};
Forwarded<cl::list<std::string>> ValuedFlags[] = {REGATTA_VALUED_FLAGS};
cl::list<std::string> OtherOptions("regatta-option", cl::Hidden, cl::value_desc("option"),
                                   cl::desc("Pass an option to the allocator's process"));

std::vector<std::string> serverOptions() {
  std::vector<std::string> Options(OtherOptions.begin(), OtherOptions.end());
  for (const auto &Switch : Switches)
    if (Switch)
      Options.push_back(Switch.ServerName);
  for (const auto &Flag : ValuedFlags)
    for (const std::string &Value : Flag)
      Options.push_back(Flag.ServerName + "=" + Value);
  return Options;
}

FunctionPass *createRegatta() { return createAllocatorPass(serverOptions()); }

RegisterRegAlloc Registration("regatta", "Regatta's checked register allocators", createRegatta);

void withdraw(const Triple &Target) {
  std::string Cause = "the target `" + Target.str() + "` is not supported";
  if (is_contained(serverOptions(), "--strict"))
    stop(Cause);
  if (!is_contained(OtherOptions, "--supervised"))
    errs() << "regatta: warning: left to LLVM: " + Cause + "\n";
  RegisterRegAlloc::setDefault(nullptr);
}

using Constructor = RegisterRegAlloc::FunctionPassCtor;

auto *allocatorOption() {
  using Choice = cl::opt<Constructor, false, RegisterPassParser<RegisterRegAlloc>>;
  return static_cast<Choice *>(cl::getRegisteredOptions().lookup("regalloc"));
}

FunctionPass *createRecorded() { return createRecordingPass(allocatorOption()->getValue()()); }

/// Given any `-regalloc=`, LLVM leaves some passes out, and at -O0 refuses to go on. So Regatta
/// becomes its default allocator instead, and the option is put back as it was.
struct BecomeDefault {
  BecomeDefault() {
    auto *Allocator = allocatorOption();
    auto *TileRound =
        static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("x86-tile-ra"));
    onRecording([] { RegisterRegAlloc::setDefault(createRecorded); });
    Allocator->setCallback([=](const Constructor &Chosen) {
      if (isRecording())
        return;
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
