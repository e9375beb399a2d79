//! The types of a random program's values.

use std::ops::Range;

use fastrand::Rng;

use crate::pick;
use crate::target::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub is_float: bool,
    /// Of one lane.
    pub bits: u32,
    /// One for a scalar.
    pub lanes: u32,
}

impl Type {
    pub const I32: Self = Self::int(32);
    pub const X87: Self = Self::float(80);

    pub const fn int(bits: u32) -> Self {
        Self { is_float: false, bits, lanes: 1 }
    }

    pub const fn float(bits: u32) -> Self {
        Self { is_float: true, bits, lanes: 1 }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// Whether it is what a comparison gives.
    pub fn is_mask(self) -> bool {
        self.bits == 1
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes
    }

    /// The integers that stand for it in memory.
    pub fn in_memory(self) -> Self {
        let bits = match self {
            Self::X87 => 64,
            _ if self.is_mask() => 32,
            _ => self.bits,
        };
        Self::int(bits).with_lanes(self.lanes)
    }

    /// The types of one function. They are few, so that many variables compete for each class.
    pub fn palette(rng: &mut Rng, processor: &Processor, extra: Range<u32>) -> Vec<Self> {
        let mut types = vec![Self::int(processor.word_bits)];
        types.extend((0..rng.u32(extra)).map(|_| Self::random(rng, processor)));
        types
    }

    /// Most often four floats, for which x86 has the most ways to shuffle.
    pub fn for_shuffles(rng: &mut Rng, processor: &Processor) -> Self {
        let lane = *pick(rng, &[Self::float(32), Self::float(64), Self::I32, Self::int(16)]);
        let bits = (*pick(rng, processor.vector_bits)).max(128);
        if rng.bool() { Self::float(32).with_lanes(4) } else { lane.with_lanes(bits / lane.bits) }
    }

    fn random(rng: &mut Rng, processor: &Processor) -> Self {
        let int = Self::int(*pick(rng, &[8, 16, 32, 64]));
        let float = Self::float(*pick(rng, &[32, 64]));
        match rng.u32(..32) {
            0 => Self::int(2 * processor.word_bits),
            1 if processor.has_x87 => Self::X87,
            // AVX-512 keeps these in registers of their own.
            2..5 if processor.vector_bits.contains(&512) => {
                Self::int(1).with_lanes(*pick(rng, &[8, 16]))
            }
            5..16 if !processor.vector_bits.is_empty() => {
                let lane = *pick(rng, &[int, int, float]);
                lane.with_lanes(pick(rng, processor.vector_bits) / lane.bits)
            }
            14..21 => float,
            _ => int,
        }
    }
}
