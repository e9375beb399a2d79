//! What a trial may have: shapes of code, and flags that add code around them.

use std::collections::BTreeSet;
use std::fmt;

use clap::ValueEnum;
use fastrand::Rng;

use crate::one_in;
use crate::target::Architecture::{self, AArch64, Arm, Hexagon, I686, Mips, RiscV, X86_64};
use crate::target::System::{Firmware, Linux, Windows};
use crate::target::{Subset, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Feature {
    LargeFunctions,
    ColdFrames,
    VariableFrames,
    CountedLoops,
    LandingPads,
    Setjmp,
    Atomics,
    Freeze,
    Shuffles,
    Extensions,
    Invariants,
    WideExpressions,
    Coalescing,
    ScalableVectors,
    Asm,
    TightAsm,
    Musttail,
    PreserveMost,
    PreserveAll,
    PreserveNone,
    OtherConventions,

    StackClash,
    StackProtector,
    CfProtection,
    BranchProtection,
    SaveRestore,
    ShadowCallStack,
    ZeroCallUsedRegs,
    FramePointer,
    StackRealign,
    UnwindTables,
    Mcount,
    Fentry,
    PatchableEntry,
    Xray,
    Asan,
    Tsan,
    BoundsChecks,
    SafeStack,
    Kcfi,
    Debug,
}

use Feature::*;

/// Each program is aimed at one of these, by weight.
const AIMS: [(Feature, usize); 16] = [
    (LargeFunctions, 3),
    (ColdFrames, 6),
    (CountedLoops, 1),
    (LandingPads, 1),
    (Setjmp, 1),
    (Atomics, 1),
    (Freeze, 1),
    (Shuffles, 2),
    (Extensions, 1),
    (Invariants, 1),
    (WideExpressions, 1),
    (Coalescing, 2),
    (ScalableVectors, 30),
    (TightAsm, 2),
    (Musttail, 2),
    (Asm, 1),
];

pub const CONVENTIONS: [Feature; 4] = [PreserveMost, PreserveAll, PreserveNone, OtherConventions];

/// Nothing on the left of a row goes with anything on its right.
const CONFLICTS: [(&[Feature], &[Feature]); 10] = [
    (&CONVENTIONS, &CONVENTIONS),
    // The unwinder and `longjmp` know only the usual registers and the usual stack.
    (&[LandingPads, Setjmp], &[ShadowCallStack, SafeStack, Asan]),
    (&[LandingPads], &CONVENTIONS),
    // The routine that saves registers is called through one that this convention preserves.
    (&[PreserveMost], &[SaveRestore]),
    // LLVM 19 does not save the base pointer around a call that clobbers it.
    (&[PreserveNone], &[VariableFrames, Asan]),
    (&[Tsan], &[Asan, Atomics, LandingPads]),
    (&[SafeStack], &[Asan]),
    // These passes of LLVM 19 stop at a scalable type.
    (&[ScalableVectors], &[Debug]),
    // The one wants many parameters, the other few.
    (&[Shuffles], &[Musttail]),
    (&[Fentry], &[Mcount, PatchableEntry, Xray]),
];

impl Feature {
    /// Whether it applies to any program, as a flag of the compiler does.
    pub fn is_flag(self) -> bool {
        self >= StackClash
    }

    pub fn exists(self, target: &Target, release: u32) -> bool {
        let (architecture, processor) = (target.architecture(), &target.processors[0]);
        let on = |architectures: &[Architecture]| architectures.contains(&architecture);
        let on_riscv_since = |first| architecture == RiscV && release >= first;
        match self {
            LandingPads => matches!(target.system, Linux | Windows),
            // These need signals, threads, or a hook in the C library.
            Setjmp | SafeStack | Asan => target.system == Linux,
            Tsan | Mcount | Xray if matches!(target.system, Firmware | Windows) => false,
            Kcfi | Fentry | PatchableEntry | StackClash if target.system == Windows => false,
            Xray if processor.subset.is_some() => false,
            Atomics => processor.atomic_bits > 0,
            ScalableVectors => processor.has_sve,
            Shuffles => target.processors.iter().any(|each| !each.vector_bits.is_empty()),
            Musttail => !on(&[Mips]) && processor.subset != Some(Subset::Thumb1),
            PreserveMost => on(&[X86_64, AArch64]) || on_riscv_since(22),
            PreserveAll | PreserveNone => on(&[X86_64, AArch64]),
            OtherConventions | ZeroCallUsedRegs => on(&[X86_64, I686, AArch64]),
            StackClash => on(&[X86_64, I686, AArch64]) || on_riscv_since(20),
            CfProtection => on(&[X86_64, I686]) || on_riscv_since(20),
            Fentry => on(&[X86_64, I686]),
            BranchProtection => on(&[AArch64]),
            SaveRestore => on(&[RiscV]),
            ShadowCallStack => on(&[AArch64, RiscV]),
            PatchableEntry => on(&[X86_64, I686, AArch64, RiscV]),
            // On MIPS a sled spoils the global pointer.
            Xray => on(&[X86_64, AArch64, Arm, Hexagon]),
            Tsan | Kcfi => on(&[X86_64, AArch64, RiscV]),
            _ => true,
        }
    }

    /// Whether the text front end is bound to take it.
    pub fn fits_text(self, architecture: Architecture) -> bool {
        match self {
            // Text loses the size of AArch64's jump tables in a function that has any.
            Asm | TightAsm => architecture != AArch64,
            LargeFunctions | ColdFrames | VariableFrames | CountedLoops | Setjmp | Atomics
            | Shuffles | Extensions | Invariants | WideExpressions | Coalescing | Musttail
            | FramePointer | UnwindTables | Debug => true,
            _ => false,
        }
    }

    /// It joins one in so many of the programs that are aimed at `aim`.
    fn rarity(self, aim: Option<Self>) -> u32 {
        match (aim, self) {
            (Some(ColdFrames), StackClash | SaveRestore) => 2,
            (Some(ColdFrames), VariableFrames | ShadowCallStack) => 4,
            (Some(Musttail), PreserveMost | PreserveAll | PreserveNone | OtherConventions) => 3,
            (Some(Freeze), TightAsm) => 2,
            (Some(LargeFunctions), Asm | LandingPads | CountedLoops | VariableFrames) => 3,
            (_, BranchProtection | UnwindTables) => 3,
            (_, FramePointer | StackClash | SaveRestore | CfProtection) => 5,
            (_, StackProtector | ShadowCallStack | ZeroCallUsedRegs) => 8,
            (Some(ScalableVectors), ColdFrames | LandingPads | VariableFrames | LargeFunctions) => {
                5
            }
            (_, LargeFunctions) => 40,
            _ => 20,
        }
    }

    fn conflicts_with(self, other: Self) -> bool {
        let is_listed =
            |a, b| CONFLICTS.iter().any(|(left, right)| left.contains(a) && right.contains(b));
        self != other && (is_listed(&self, &other) || is_listed(&other, &self))
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[derive(Clone, Default)]
pub struct Features(BTreeSet<Feature>);

impl Features {
    /// The `required` ones, an aim unless that is among them, and a few more.
    pub fn choose(
        rng: &mut Rng,
        required: &[Feature],
        is_possible: impl Fn(Feature) -> bool,
    ) -> Self {
        let mut features = Self::from_iter(required.iter().copied());
        let aims = AIMS.iter().flat_map(|&(aim, weight)| vec![aim; weight]);
        let aims: Vec<_> = aims.filter(|&aim| is_possible(aim) && features.admit(aim)).collect();
        let drawn = rng.choice(&aims).copied();
        let aim = required.iter().copied().find(|feature| aims.contains(feature)).or(drawn);
        features.0.extend(aim);

        let mut others = Feature::value_variants().to_vec();
        rng.shuffle(&mut others);
        for feature in others {
            if one_in(rng, feature.rarity(aim)) && is_possible(feature) && features.admit(feature) {
                features.0.insert(feature);
            }
        }
        features
    }

    fn admit(&self, new: Feature) -> bool {
        !self.iter().any(|feature| feature.conflicts_with(new))
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub fn iter(&self) -> impl Iterator<Item = Feature> {
        self.0.iter().copied()
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self(BTreeSet::from_iter(features))
    }
}
