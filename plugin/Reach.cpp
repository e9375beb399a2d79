#include "Reach.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#include <map>

namespace regatta {

void onTargetBeyondReach(void (*Notify)(const Triple &)) {
  // LLVM has no hook for this, so the registry's constructors are replaced until their first use.
  static auto *const Callback = Notify;
  static std::map<const Target *, Target> Originals;
  Target::TargetMachineCtorTy Intercept = [](const Target &T, const Triple &TT, StringRef CPU,
                                             StringRef Features, const TargetOptions &Options,
                                             auto... Rest) {
    if (auto Original = Originals.extract(&T)) {
      const_cast<Target &>(T) = Original.mapped();
      Callback(TT);
    }
#if LLVM_VERSION_MAJOR < 21
    return T.createTargetMachine(TT.str(), CPU, Features, Options, Rest...);
#else
    return T.createTargetMachine(TT, CPU, Features, Options, Rest...);
#endif
  };
  for (const Target &T : TargetRegistry::targets())
    for (StringRef Start : {"amdgcn", "dxil", "nvptx", "spir", "wasm"})
      if (StringRef(T.getName()).starts_with(Start) && Originals.emplace(&T, T).second)
        TargetRegistry::RegisterTargetMachine(const_cast<Target &>(T), Intercept);
}

} // namespace regatta
