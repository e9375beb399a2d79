//! What an architecture's instructions take in bytes, where that depends on the allocator.

use super::Features;
use crate::regalloc::problem::{ShortForm, Sizes};

pub struct Encodings {
    pub sizes: fn(&Features) -> Sizes,
    /// Whether short forms can name a register.
    pub is_short: fn(&str) -> bool,
    /// Whether the spills and reloads of a class are short only with such a register.
    pub has_short_transfers: fn(&str) -> bool,
    pub short_form: fn(&Shape) -> ShortForm,
    /// The bytes of an instruction that can be recomputed, if it is not typical.
    pub constant_bytes: fn(&Shape) -> Option<u8>,
}

/// What decides an instruction's encoding, apart from its variables' registers.
pub struct Shape<'a> {
    pub opcode: &'a str,
    /// The first that it has. An address that the linker fills in is none.
    pub immediate: Option<i64>,
    pub names_stack_object: bool,
    /// Whether it names a register that no variable can have, such as the one that is always zero.
    pub names_reserved: bool,
    pub features: &'a Features,
}

impl Encodings {
    /// Every instruction has four bytes.
    pub(super) const WORDS: Self = Self {
        sizes: |_| Sizes::uniform(4),
        is_short: |_| false,
        has_short_transfers: |_| false,
        short_form: |_| ShortForm::empty(),
        constant_bytes: |_| None,
    };
}

impl Shape<'_> {
    /// Whether its immediate is `scale` times a number of so many bits.
    pub(super) fn fits_unsigned(&self, bits: u32, scale: i64) -> bool {
        self.immediate
            .is_some_and(|value| value % scale == 0 && (0..scale << bits).contains(&value))
    }

    pub(super) fn fits_signed(&self, bits: u32) -> bool {
        self.immediate.is_some_and(|value| (-1 << (bits - 1)..1 << (bits - 1)).contains(&value))
    }
}
