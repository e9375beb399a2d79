//! The choices that the shared passes leave open, and that `best` searches over.

use std::borrow::Cow;

use bitflags::bitflags;
use cranelift_entity::SecondaryMap;

use crate::regalloc::problem::{Block, Frequency, InstKind, Problem, UnitSet};

bitflags! {
    /// The shared passes that can be left out, to see an algorithm bare.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Passes: u8 {
        const CLEANING = 1;
        const FOLDING = 1 << 1;
        const REMATERIALISATION = 1 << 2;
        const SPLITTING = 1 << 3;
    }
}

#[derive(Clone, Default)]
pub struct PassOptions {
    pub without: Passes,
    /// Whether slots stay as the allocator made them: none is shared, and no store dropped.
    pub keeps_slots: bool,
    /// By block: registers that no variable may have there, since that would mean saving them.
    pub withheld: SecondaryMap<Block, UnitSet>,
    /// The blocks that are to run without a frame, and so should use no slot.
    pub is_frameless: SecondaryMap<Block, bool>,
    /// How often the prologue runs if they do.
    pub prologue_frequency: Option<Frequency>,
}

impl PassOptions {
    pub fn runs(&self, pass: Passes) -> bool {
        !self.without.contains(pass)
    }

    /// `problem` as the allocator is to see it. Many passes fold and recompute, so those are
    /// switched off by taking the options away. An allocation of the result is one of `problem`.
    pub fn view<'a>(&self, problem: &'a Problem) -> Cow<'a, Problem> {
        let mut view = Cow::Borrowed(problem);
        if !self.runs(Passes::FOLDING) {
            view.to_mut().insts.values_mut().for_each(|data| data.folds.clear());
        }
        if !self.runs(Passes::REMATERIALISATION) {
            for data in view.to_mut().insts.values_mut() {
                // An undefined value has nothing to store.
                if matches!(data.kind, InstKind::Constant(r) if !problem.remats[r].undefined) {
                    data.kind = InstKind::Plain;
                }
            }
        }
        view
    }
}
