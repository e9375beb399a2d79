#include "Packets.h"
#include "Describe.h"
#include "Hook.h"
#include "PacketEdits.h"
#include "Repair.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/Target/TargetMachine.h"

namespace regatta {
namespace {

constexpr const char *PacketiserName = "hexagon-packetizer";

/// What the two passes share.
class PacketRound {
public:
  PacketRound(LastRound &Round, const FunctionSet &Ours) : Round(Round), Ours(Ours) {}

  void begin(MachineFunction &MF, AAResults &Aliases);

  /// `Packetise` runs LLVM's packetiser again.
  void finish(MachineFunction &MF, const MachineBlockFrequencyInfo &Frequencies,
              function_ref<void()> Packetise);

private:
  void describe(MachineFunction &MF, AAResults &Aliases);

  LastRound &Round;
  const FunctionSet &Ours;
  std::vector<MachineInstr *> Fences;
  std::vector<UnpackedBlock> Blocks;
  Writer Description;
};

class BeforePacketiser : public MachineFunctionPass {
public:
  static inline char ID;
  explicit BeforePacketiser(PacketRound &Round) : MachineFunctionPass(ID), Round(Round) {}

  StringRef getPassName() const override { return "Regatta: describe finished code"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<AAResultsWrapperPass>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Round.begin(MF, getAnalysis<AAResultsWrapperPass>().getAAResults());
    return true;
  }

private:
  PacketRound &Round;
};

/// It has a packetiser of its own, which no pass manager knows of.
class AfterPacketiser : public MachineFunctionPass {
public:
  static inline char ID;
  AfterPacketiser(LastRound &Round, const FunctionSet &Ours)
      : MachineFunctionPass(ID), Round(Round, Ours),
        Packetiser(static_cast<FunctionPass *>(passNamed(PacketiserName).createPass())) {}

  StringRef getPassName() const override { return "Regatta: packets"; }
  PacketRound &round() { return Round; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Packetiser->getAnalysisUsage(Usage);
    Usage.addRequired<MachineBlockFrequencyInfoWrapperPass>();
  }

  bool doInitialization(Module &M) override {
    MachineFunctionPass::doInitialization(M);
    return Packetiser->doInitialization(M);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Round.finish(MF, getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI(),
                 [&] { packetise(MF); });
    return true;
  }

private:
  void packetise(MachineFunction &MF) {
    if (!Packetiser->getResolver()) {
      Packetiser->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
      AnalysisUsage Usage;
      Packetiser->getAnalysisUsage(Usage);
      for (AnalysisID Each : Usage.getRequiredSet())
        Packetiser->getResolver()->addAnalysisImplsPair(Each, getResolver()->findImplPass(Each));
    }
    Packetiser->runOnFunction(MF.getFunction());
  }

  PacketRound Round;
  std::unique_ptr<FunctionPass> Packetiser;
};

void PacketRound::begin(MachineFunction &MF, AAResults &Aliases) {
  if (Round.Wanted == &MF)
    describe(MF, Aliases);
  if (Ours.contains(&MF.getFunction()))
    Fences = fenceLoadsFromStores(MF, Aliases);
}

void PacketRound::describe(MachineFunction &MF, AAResults &Aliases) {
  for (MachineBasicBlock &Block : MF)
    Blocks.emplace_back(Block);
  DenseMap<const MachineBasicBlock *, unsigned> Places;
  for (const MachineBasicBlock &Block : MF)
    Places.try_emplace(&Block, Places.size());
  for (UnpackedBlock &Each : Blocks) {
    Description.list(Each.Block->successors(), [&](auto *To) { Description.number(Places[To]); });
    describeFinished(Description, *Each.Block, Each.Originals, Aliases);
  }
}

void PacketRound::finish(MachineFunction &MF, const MachineBlockFrequencyInfo &Frequencies,
                         function_ref<void()> Packetise) {
  for (MachineInstr *Fence : std::exchange(Fences, {}))
    Fence->eraseFromParent();
  if (std::exchange(Round.Wanted, nullptr) != &MF)
    return;
  Writer Out = beginRequest(Request::Finished);
  Out.number(Blocks.size());
  Out.append(Description);
  Out.list(Blocks, [&](const UnpackedBlock &Each) { Out.numbers(Each.bundling()); });
  Out.list(Blocks, [&](const UnpackedBlock &Each) {
    Out.number(Frequencies.getBlockFreq(Each.Block).getFrequency());
  });
  BitVector Pristine = MF.getFrameInfo().getPristineRegs(MF);
  Out.numbers(Pristine.set_bits());

  std::vector<Proposal> Proposals;
  Reader Asked = Round.Process->ask(Out).Rest;
  Asked.list([&] { Proposals.emplace_back(Asked, Blocks); });
  if (!Proposals.empty())
    form(MF, Proposals, Packetise);
  Out = beginRequest(Request::Formed);
  Out.list(Proposals, [&](const Proposal &Each) { Each.describe(Out); });
  Reader Kept = Round.Process->ask(Out).Rest;
  Kept.listFor(Proposals, [&](Proposal &Each) {
    if (Kept.number())
      Each.commit();
  });
  Blocks.clear();
  Description.clear();
}

} // namespace

bool schedulePackets(TargetPassConfig &Config, LastRound &Round, const FunctionSet &Ours) {
  if (!hasPackets(Config.getTM<TargetMachine>()))
    return false;
  auto *After = new AfterPacketiser(Round, Ours);
  Config.insertPass(passNamed("hexagon-gen-mux").getTypeInfo(),
                    new BeforePacketiser(After->round()));
  Config.insertPass(passNamed(PacketiserName).getTypeInfo(), After);
  return true;
}

} // namespace regatta
