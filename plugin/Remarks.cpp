#include "Remarks.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineOptimizationRemarkEmitter.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include <array>

namespace regatta {
namespace {

constexpr const char *RemarkPass = "regalloc";

enum class Overhead { Spill, FoldedSpill, Reload, FoldedReload, Copy };

/// For each `Overhead`, in the order of a remark's arguments. Greedy also has reloads that are
/// folded into stack maps, which Regatta never makes.
constexpr struct {
  const char *CountKey, *CountText, *CostKey, *CostText;
} Wordings[] = {
    {"NumSpills", " spills ", "TotalSpillsCost", " total spills cost "},
    {"NumFoldedSpills", " folded spills ", "TotalFoldedSpillsCost", " total folded spills cost "},
    {"NumReloads", " reloads ", "TotalReloadsCost", " total reloads cost "},
    {"NumFoldedReloads", " folded reloads ", "TotalFoldedReloadsCost",
     " total folded reloads cost "},
    {"NumVRCopies", " virtual registers copies ", "TotalCopiesCost", " total copies cost "},
};

struct Total {
  unsigned Count = 0;
  /// The count, weighted by frequency.
  float Cost = 0;
};
using Tally = std::array<Total, std::size(Wordings)>;

class Reporter {
public:
  Reporter(MachineFunction &MF, MachineOptimizationRemarkEmitter &Emitter,
           const MachineLoopInfo &Loops, const MachineBlockFrequencyInfo &Frequencies,
           ArrayRef<const MachineInstr *> Swaps)
      : MF(MF), TII(*MF.getSubtarget().getInstrInfo()), Emitter(Emitter), Loops(Loops),
        Frequencies(Frequencies), Swaps(Swaps.begin(), Swaps.end()) {}

  void run() {
    for (const MachineBasicBlock &Block : MF)
      for (const MachineInstr &MI : Block)
        if (std::optional<Overhead> Kind = classify(MI))
          charge(*Kind, Block);
    for (const MachineLoop *Loop : Loops)
      reportNest(*Loop);
    DebugLoc Start;
    if (DISubprogram *Source = MF.getFunction().getSubprogram())
      Start = DILocation::get(Source->getContext(), Source->getLine(), /*Column=*/1, Source);
    report(nullptr, {RemarkPass, "SpillReloadCopies", Start, &MF.front()});
  }

private:
  std::optional<Overhead> classify(const MachineInstr &MI) const {
    if (Swaps.contains(&MI))
      return Overhead::Copy;
    if (std::optional<DestSourcePair> Copy = TII.isCopyInstr(MI)) {
      // An operand that was a virtual register is renamable. Other copies owe nothing to
      // allocation.
      const MachineOperand &To = *Copy->Destination, &From = *Copy->Source;
      if (To.getReg() != From.getReg() && (To.isRenamable() || From.isRenamable()))
        return Overhead::Copy;
      return std::nullopt;
    }
    int Slot;
    if (accessesSpillSlot(MI, MachineMemOperand::MOLoad))
      return TII.isLoadFromStackSlot(MI, Slot) ? Overhead::Reload : Overhead::FoldedReload;
    if (accessesSpillSlot(MI, MachineMemOperand::MOStore))
      return TII.isStoreToStackSlot(MI, Slot) ? Overhead::Spill : Overhead::FoldedSpill;
    return std::nullopt;
  }

  bool accessesSpillSlot(const MachineInstr &MI, MachineMemOperand::Flags Direction) const {
    return any_of(MI.memoperands(), [&](const MachineMemOperand *Access) {
      const auto *Object = dyn_cast_or_null<FixedStackPseudoSourceValue>(Access->getPseudoValue());
      return Object && (Access->getFlags() & Direction) &&
             MF.getFrameInfo().isSpillSlotObjectIndex(Object->getFrameIndex());
    });
  }

  /// Adds one to each loop around `Block`, and to the function.
  void charge(Overhead Kind, const MachineBasicBlock &Block) {
    for (const MachineLoop *Loop = Loops.getLoopFor(&Block);; Loop = Loop->getParentLoop()) {
      Total &Sum = Tallies[Loop][static_cast<unsigned>(Kind)];
      ++Sum.Count;
      Sum.Cost += Frequencies.getBlockFreqRelativeToEntryBlock(&Block);
      if (!Loop)
        return;
    }
  }

  void reportNest(const MachineLoop &Loop) {
    for (const MachineLoop *Inner : Loop)
      reportNest(*Inner);
    report(&Loop, {RemarkPass, "LoopSpillReloadCopies", Loop.getStartLoc(), Loop.getHeader()});
  }

  void report(const MachineLoop *Loop, MachineOptimizationRemarkMissed Remark) {
    auto Found = Tallies.find(Loop);
    if (Found == Tallies.end())
      return;
    using Named = MachineOptimizationRemarkMissed::Argument;
    for (auto [Sum, Words] : zip_equal(Found->second, Wordings))
      if (Sum.Count != 0)
        Remark << Named(Words.CountKey, Sum.Count) << Words.CountText
               << Named(Words.CostKey, Sum.Cost) << Words.CostText;
    Remark << (Loop ? "generated in loop" : "generated in function");
    Emitter.emit(Remark);
  }

  MachineFunction &MF;
  const TargetInstrInfo &TII;
  MachineOptimizationRemarkEmitter &Emitter;
  const MachineLoopInfo &Loops;
  const MachineBlockFrequencyInfo &Frequencies;
  DenseSet<const MachineInstr *> Swaps;
  /// Null stands for the whole function. What has no overhead is absent.
  DenseMap<const MachineLoop *, Tally> Tallies;
};

} // namespace

void emitRemarks(MachineFunction &MF, const MachineLoopInfo &Loops,
                 MachineBlockFrequencyInfo &Frequencies, ArrayRef<const MachineInstr *> Swaps) {
  bool WantsHotness = MF.getFunction().getContext().getDiagnosticsHotnessRequested();
  MachineOptimizationRemarkEmitter Emitter(MF, WantsHotness ? &Frequencies : nullptr);
  if (Emitter.allowExtraAnalysis(RemarkPass))
    Reporter(MF, Emitter, Loops, Frequencies, Swaps).run();
}

} // namespace regatta
