//! Non-negative numbers with `f64`'s precision and a far greater range. Two hundred nested loops
//! overflow an `f64`, yet the block after them must still come out as running once.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul};

/// 2^256. Scaling by it is exact, and the product of two mantissas is finite.
const RADIX: f64 = f64::from_bits((1023 + 256) << 52);

/// `mantissa * RADIX^exponent`, with the mantissa in `1.0..RADIX` unless it is zero.
#[derive(Clone, Copy, Debug)]
pub struct Magnitude {
    mantissa: f64,
    exponent: i32,
}

impl Magnitude {
    /// Its exponent is below any other, and can still be added to itself.
    pub const ZERO: Self = Self { mantissa: 0.0, exponent: i32::MIN / 4 };
    pub const ONE: Self = Self { mantissa: 1.0, exponent: 0 };

    /// The nearest number between `1 / RADIX` and `RADIX`.
    pub fn saturate(self) -> f64 {
        match self.exponent {
            ..-1 => 1.0 / RADIX,
            -1 => self.mantissa / RADIX,
            0 => self.mantissa,
            1.. => RADIX,
        }
    }

    /// `mantissa` must be within one factor of `RADIX` of its range.
    fn new(mantissa: f64, exponent: i32) -> Self {
        match mantissa {
            0.0 => Self::ZERO,
            ..1.0 => Self { mantissa: mantissa * RADIX, exponent: exponent - 1 },
            RADIX.. => Self { mantissa: mantissa / RADIX, exponent: exponent + 1 },
            _ => Self { mantissa, exponent },
        }
    }
}

impl Default for Magnitude {
    fn default() -> Self {
        Self::ZERO
    }
}

impl From<f64> for Magnitude {
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl Add for Magnitude {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) =
            if self.exponent >= other.exponent { (self, other) } else { (other, self) };
        match large.exponent - small.exponent {
            0 => Self::new(large.mantissa + small.mantissa, large.exponent),
            1 => Self::new(large.mantissa + small.mantissa / RADIX, large.exponent),
            _ => large,
        }
    }
}

impl AddAssign for Magnitude {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Magnitude {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl Mul for Magnitude {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Magnitude {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}
