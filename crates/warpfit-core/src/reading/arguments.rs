//! The values that a kernel is launched with, as far as its indices depend on them.

use std::ops::RangeInclusive;

/// From here on, 64 bits look like an address.
const LEAST_ADDRESS: u64 = 1 << 44;

/// An integer in a kernel's parameters that some index depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// The parameter, counted from 0.
    pub parameter: usize,
    /// Where the integer starts in the parameter. `offset + bytes` is within the parameter.
    pub offset: usize,
    /// 1, 2, 4 or 8.
    pub bytes: usize,
    /// Whether it is a field of a struct, and not the whole parameter.
    pub is_field: bool,
    /// How the code reads it, where that is only one way.
    pub is_signed: Option<bool>,
}

impl Input {
    /// The value of the bits that were passed for it. There is none if they could mean two
    /// numbers, or look like an address.
    #[inline]
    pub fn decode(&self, bits: u64) -> Option<i128> {
        let spare = 64 - 8 * self.bytes.clamp(1, 8) as u32;
        let (unsigned, signed) = (bits << spare >> spare, (bits << spare) as i64 >> spare);
        if spare == 0 {
            return (signed.unsigned_abs() < LEAST_ADDRESS).then_some(signed.into());
        }
        match self.is_signed {
            _ if signed >= 0 => Some(signed.into()),
            Some(false) => Some(unsigned.into()),
            Some(true) if self.bytes < 4 => Some(signed.into()),
            // Far below 0, it is more likely a size that was too large for its parameter.
            _ => (self.bytes == 4 && signed > -(1 << 24)).then_some(signed.into()),
        }
    }

    /// Bits around `bits` whose values are all within `values`, or all missing if that is `None`.
    /// Those of `bits` must be so, and none is set above the integer's own.
    pub fn bits_alike(
        &self,
        bits: u64,
        values: Option<&RangeInclusive<i128>>,
    ) -> RangeInclusive<u64> {
        let most = match (self.bytes.clamp(1, 8), self.is_signed) {
            (8, _) => LEAST_ADDRESS - 1,
            (bytes, is_signed) => (1 << (8 * bytes - usize::from(is_signed != Some(false)))) - 1,
        };
        let clamp = |value: &i128| (*value).clamp(0, most.into()) as u64;
        match values {
            Some(values) if bits <= most => clamp(values.start())..=clamp(values.end()),
            None if self.bytes == 8 => LEAST_ADDRESS..=LEAST_ADDRESS.wrapping_neg(),
            _ => bits..=bits,
        }
    }

    /// As [`decode`](Self::decode), from the bytes of the whole parameter.
    #[inline]
    pub fn read(&self, parameter: &[u8]) -> Option<i128> {
        let own = parameter.get(self.offset..)?.get(..self.bytes)?;
        self.decode(own.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}

/// One argument of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// A pointer, a float, or a value that is not known.
    Other,
    /// The number that the caller means, even if the parameter is too narrow for it.
    Integer(i128),
    /// The bytes that are passed.
    Bytes(Box<[u8]>),
}

/// Gives the value of each [`Input`].
pub trait Arguments {
    /// `None` if it is not known.
    fn value(&self, input: &Input) -> Option<i128>;
}

/// Arguments that are left out at the end are not known.
impl Arguments for Vec<Argument> {
    fn value(&self, input: &Input) -> Option<i128> {
        match self.get(input.parameter)? {
            Argument::Other => None,
            Argument::Integer(value) => (!input.is_field).then_some(*value),
            Argument::Bytes(bytes) => input.read(bytes),
        }
    }
}

impl<F: Fn(&Input) -> Option<i128>> Arguments for F {
    #[inline]
    fn value(&self, input: &Input) -> Option<i128> {
        self(input)
    }
}

#[cfg(test)]
mod tests {
    use super::Input;

    #[test]
    fn bits_with_two_meanings_have_a_value_only_if_the_code_picks_one() {
        let input =
            |bytes, is_signed| Input { parameter: 0, offset: 0, bytes, is_field: false, is_signed };
        let large = 3_000_000_000;
        assert_eq!(input(4, None).decode(7 | 1 << 40), Some(7));
        assert_eq!(input(4, None).decode(u32::MAX.into()), Some(-1));
        assert_eq!(input(4, None).decode(large), None);
        assert_eq!(input(4, Some(false)).decode(large), Some(3_000_000_000));
        assert_eq!(input(4, Some(true)).decode(large), None);
        assert_eq!(input(8, None).decode(0x7f00_0000_0000), None);
        let field = Input { offset: 2, is_field: true, ..input(2, None) };
        assert_eq!((field.read(&[9, 9, 1, 2]), field.read(&[9, 9, 1])), (Some(513), None));
    }
}
