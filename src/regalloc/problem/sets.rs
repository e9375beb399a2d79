//! Small bit sets of registers and register units, cheap enough to pass by value.

use std::iter::Sum;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

use serde::{Deserialize, Serialize};

/// Some registers of one class: bit `i` is the `i`th register of the class's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegMask(u64);

impl RegMask {
    /// The most registers that a class may have.
    pub const CAPACITY: usize = 64;
    pub const EMPTY: Self = Self(0);

    /// The positions below `count`.
    pub fn first_n(count: usize) -> Self {
        (0..count).collect()
    }

    pub fn only(position: usize) -> Self {
        Self(1 << position)
    }

    pub fn contains(self, position: usize) -> bool {
        self.0 >> position & 1 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The positions, in allocation order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        ones(self.0)
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(combine(self.0, other.0))
    }
}

impl FromIterator<usize> for RegMask {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        positions.into_iter().fold(Self::EMPTY, |mask, position| mask | Self::only(position))
    }
}

/// A set of register units. Two registers alias when they share a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UnitSet([u64; 4]);

impl UnitSet {
    /// The most units that a machine may have.
    pub const CAPACITY: usize = 256;
    pub const EMPTY: Self = Self([0; 4]);

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).flat_map(move |word| ones(self.0[word]).map(move |bit| word * 64 + bit))
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }
}

impl FromIterator<usize> for UnitSet {
    fn from_iter<I: IntoIterator<Item = usize>>(units: I) -> Self {
        let mut set = Self::EMPTY;
        for unit in units {
            set.0[unit / 64] |= 1 << (unit % 64);
        }
        set
    }
}

/// The union.
impl Sum for UnitSet {
    fn sum<I: Iterator<Item = Self>>(sets: I) -> Self {
        sets.fold(Self::EMPTY, BitOr::bitor)
    }
}

/// A set of [areas](super::Areas).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AreaSet(u128);

impl AreaSet {
    /// The most areas that a machine may have.
    pub const CAPACITY: usize = 128;
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);

    /// The areas before `area`.
    pub fn before(area: usize) -> Self {
        Self((1 << area) - 1)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn only(area: usize) -> Self {
        Self(1 << area)
    }

    pub fn contains(self, area: usize) -> bool {
        self.overlaps(Self::only(area))
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        ones(self.0 as u64).chain(ones((self.0 >> 64) as u64).map(|bit| bit + 64))
    }

    fn zip(self, other: Self, combine: impl Fn(u128, u128) -> u128) -> Self {
        Self(combine(self.0, other.0))
    }
}

impl FromIterator<usize> for AreaSet {
    fn from_iter<I: IntoIterator<Item = usize>>(areas: I) -> Self {
        areas.into_iter().fold(Self::EMPTY, |set, area| set | Self::only(area))
    }
}

fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

macro_rules! set_operator {
    ($operator:ident::$method:ident, $assign:ident::$assign_method:ident, $combine:expr) => {
        set_operator!(RegMask, $operator::$method, $assign::$assign_method, $combine);
        set_operator!(UnitSet, $operator::$method, $assign::$assign_method, $combine);
        set_operator!(AreaSet, $operator::$method, $assign::$assign_method, $combine);
    };
    ($set:ty, $operator:ident::$method:ident, $assign:ident::$assign_method:ident, $combine:expr) => {
        impl $operator for $set {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.zip(other, $combine)
            }
        }
        impl $assign for $set {
            fn $assign_method(&mut self, other: Self) {
                *self = self.zip(other, $combine);
            }
        }
    };
}

set_operator!(BitOr::bitor, BitOrAssign::bitor_assign, |a, b| a | b);
set_operator!(BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| a & b);
set_operator!(Sub::sub, SubAssign::sub_assign, |a, b| a & !b);
