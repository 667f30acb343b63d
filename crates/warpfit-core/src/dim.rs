//! Sizes along three axes.

use std::fmt;
use std::ops::{Index, IndexMut};

use crate::text::{Grouped, keyword_enum};

keyword_enum! {
    /// An axis of a grid or a block.
    Axis, "axis" {
        /// The first axis.
        X = "x",
        /// The second axis.
        Y = "y",
        /// The third axis.
        Z = "z",
    }
}

pub(crate) const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

/// `for axis in AXES`, unrolled: the rules run on every launch, and a constant axis halves their cost.
macro_rules! each_axis {
    (|$axis:ident| $body:expr) => {
        each_axis!(@ $axis, $body, X Y Z)
    };
    (@ $axis:ident, $body:expr, $($name:ident)+) => {{
        $({
            let $axis = crate::Axis::$name;
            $body;
        })+
    }};
}
pub(crate) use each_axis;

/// A size along three axes. It converts from a number, a pair or a triple; missing axes are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(from = "[u64; 3]", into = "[u64; 3]"))]
pub struct Dim3 {
    /// The size along x.
    pub x: u64,
    /// The size along y.
    pub y: u64,
    /// The size along z.
    pub z: u64,
}

impl Dim3 {
    /// One along every axis.
    pub const ONE: Self = Self::new(1, 1, 1);

    /// A size from its three axes.
    pub const fn new(x: u64, y: u64, z: u64) -> Self {
        Self { x, y, z }
    }

    /// x × y × z. Three `u64` axes can overflow even `u128`, so it saturates.
    #[inline]
    pub const fn product(self) -> u128 {
        times(self.x as u128 * self.y as u128, self.z as u128)
    }

    #[inline]
    pub(crate) fn from_fn(mut size: impl FnMut(Axis) -> u64) -> Self {
        Self::new(size(Axis::X), size(Axis::Y), size(Axis::Z))
    }

    #[inline]
    pub(crate) fn with(mut self, axis: Axis, size: u64) -> Self {
        self[axis] = size;
        self
    }

    #[inline]
    pub(crate) fn has_zero(self) -> bool {
        self.x == 0 || self.y == 0 || self.z == 0
    }
}

/// A saturating product that takes one instruction where both factors fit `u64`.
#[inline]
pub(crate) const fn times(a: u128, b: u128) -> u128 {
    if (a | b) >> 64 == 0 { (a as u64 as u128) * (b as u64 as u128) } else { wide_times(a, b) }
}

#[cold]
const fn wide_times(a: u128, b: u128) -> u128 {
    a.saturating_mul(b)
}

/// `value`, or `u64::MAX` if it is larger.
#[inline]
pub(crate) fn saturate(value: u128) -> u64 {
    u64::try_from(value).unwrap_or(u64::MAX)
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The least common multiple of two positive numbers, saturating.
pub(crate) fn lcm(a: u64, b: u64) -> u64 {
    (a / gcd(a, b)).saturating_mul(b)
}

pub(crate) fn round_down(value: u64, unit: u64) -> u64 {
    value - value % unit
}

/// The next multiple of a positive `unit`, saturating.
#[inline]
pub(crate) fn round_up(value: u64, unit: u64) -> u64 {
    value.div_ceil(unit).saturating_mul(unit)
}

impl Index<Axis> for Dim3 {
    type Output = u64;

    #[inline]
    fn index(&self, axis: Axis) -> &u64 {
        match axis {
            Axis::X => &self.x,
            Axis::Y => &self.y,
            Axis::Z => &self.z,
        }
    }
}

impl IndexMut<Axis> for Dim3 {
    #[inline]
    fn index_mut(&mut self, axis: Axis) -> &mut u64 {
        match axis {
            Axis::X => &mut self.x,
            Axis::Y => &mut self.y,
            Axis::Z => &mut self.z,
        }
    }
}

impl From<u64> for Dim3 {
    fn from(x: u64) -> Self {
        Self::new(x, 1, 1)
    }
}

impl From<[u64; 2]> for Dim3 {
    fn from([x, y]: [u64; 2]) -> Self {
        Self::new(x, y, 1)
    }
}

impl From<[u64; 3]> for Dim3 {
    fn from([x, y, z]: [u64; 3]) -> Self {
        Self::new(x, y, z)
    }
}

/// The form that cudarc's `LaunchConfig` uses.
impl From<(u32, u32, u32)> for Dim3 {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self::new(x.into(), y.into(), z.into())
    }
}

impl From<Dim3> for [u64; 3] {
    fn from(size: Dim3) -> Self {
        [size.x, size.y, size.z]
    }
}

/// `4,096 × 8`: trailing axes of 1 are left out.
impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Grouped(self.x))?;
        if self.y != 1 || self.z != 1 {
            write!(f, " × {}", Grouped(self.y))?;
        }
        if self.z != 1 {
            write!(f, " × {}", Grouped(self.z))?;
        }
        Ok(())
    }
}
