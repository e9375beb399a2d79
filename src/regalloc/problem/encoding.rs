//! How many bytes code takes, as far as an allocator can change that.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

/// The bytes of what an allocator adds, each in its short form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    pub copy: u8,
    /// Of a spill, and of a reload.
    pub transfer: u8,
    /// What a memory operand adds.
    pub folded: u8,
    /// Of a typical recomputation.
    pub constant: u8,
    pub jump: u8,
    /// Of saving and restoring one more register.
    pub save: u8,
    /// Whether one instruction saves a list of registers, and is short if they all are.
    pub lists_saves: bool,
    /// What a long form adds.
    pub long: u8,
    /// Whether a move is short whichever registers it names.
    pub moves_are_short: bool,
}

impl Sizes {
    /// Typical of x86-64.
    pub const USUAL: Self = Self {
        copy: 3,
        transfer: 5,
        folded: 2,
        constant: 4,
        jump: 4,
        save: 3,
        lists_saves: false,
        long: 1,
        moves_are_short: false,
    };

    /// Where every instruction has `bytes`.
    pub const fn uniform(bytes: u8) -> Self {
        Self {
            copy: bytes,
            transfer: bytes,
            folded: 0,
            constant: bytes,
            jump: bytes,
            save: 2 * bytes,
            lists_saves: false,
            long: 0,
            moves_are_short: true,
        }
    }
}

impl Default for Sizes {
    fn default() -> Self {
        Self::USUAL
    }
}

bitflags! {
    /// The conditions under which an instruction takes fewer bytes. Any one will do.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct ShortForm: u8 {
        /// All its registers are [short](super::Register::is_short).
        const SHORT_REGISTERS = 1;
        /// Its result has the register of its first input.
        const IN_PLACE = 1 << 1;
        /// Both of those.
        const SHORT_IN_PLACE = 1 << 2;
        /// No condition by itself: the second input will do for the first.
        const EITHER_INPUT = 1 << 3;
    }
}

impl ShortForm {
    pub const ANY_IN_PLACE: Self = Self::IN_PLACE.union(Self::SHORT_IN_PLACE);

    /// `shares(n)` says whether operand `n` has the register of operand 0, which is the result.
    pub fn applies(self, has_short_registers: bool, shares: impl Fn(usize) -> bool) -> bool {
        let is_in_place = || shares(1) || (self.contains(Self::EITHER_INPUT) && shares(2));
        match has_short_registers {
            true if self.contains(Self::SHORT_REGISTERS) => true,
            true => self.intersects(Self::ANY_IN_PLACE) && is_in_place(),
            false => self.contains(Self::IN_PLACE) && is_in_place(),
        }
    }
}
