//! What LLVM's prologues and epilogues destroy without asking whether it is in use.
//!
//! This comes from reading each target's frame lowering. What LLVM takes from its scavenger, or
//! looks for among the live-ins, is safe and is not listed. `docs/frames.md` has the whole survey.

use super::features::has_feature;

/// What decides a function's frame code.
pub struct FrameFacts<'a> {
    pub triple: &'a str,
    /// The value of an attribute, which is empty for a keyword.
    pub attribute: &'a dyn Fn(&str) -> Option<&'a str>,
    pub is_position_independent: bool,
    /// At least the size of the locals and of the arguments to calls.
    pub bytes: u64,
    pub alignment: u64,
}

/// Registers by LLVM's names, in lower case.
#[derive(Default)]
pub struct FrameCode {
    /// Destroyed wherever shrink-wrapping puts the code.
    pub scratch: Vec<&'static str>,
    /// Destroyed only where they are dead, but also if the function's convention preserves them.
    pub unsaved: &'static [&'static str],
    /// Whether the prologue is right only in the entry block.
    pub must_lead: bool,
    /// Destroyed by the check that `-fsanitize=kcfi` puts before an indirect call.
    pub call_check: &'static [&'static str],
}

impl FrameFacts<'_> {
    pub(super) fn has(&self, attribute: &str) -> bool {
        (self.attribute)(attribute).is_some_and(|value| value != "false")
    }

    pub(super) fn has_feature(&self, feature: &str) -> bool {
        has_feature((self.attribute)("target-features").unwrap_or_default(), feature)
    }

    /// Whether the prologue may probe a frame of more than so many pages, or realign by a page.
    pub(super) fn may_probe(&self, pages: u64) -> bool {
        self.probes_to_realign()
            || (self.has("probe-stack") && self.bytes > self.page().saturating_mul(pages))
    }

    pub(super) fn probes_to_realign(&self) -> bool {
        self.has("probe-stack") && self.alignment >= self.page()
    }

    fn page(&self) -> u64 {
        (self.attribute)("stack-probe-size").map_or(4096, |size| size.parse().unwrap_or(0))
    }
}
