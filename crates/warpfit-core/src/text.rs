//! How numbers and keywords are read and written.

use std::fmt;

/// Shows a number as warpfit's messages do: `65,535`.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<T>(pub T);

impl<T: Into<u128> + Copy> fmt::Display for Grouped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value: u128 = self.0.into();
        if value == u128::MAX {
            return f.pad("2^128 or more");
        }
        let mut digits = value.to_string();
        for at in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(at, ',');
        }
        f.pad(&digits)
    }
}

/// Declares an enum whose variants have fixed names in flags, JSON and messages.
macro_rules! keyword_enum {
    (
        $(#[$meta:meta])*
        $type:ident, $what:literal { $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $type {
            $($(#[$variant_meta])* #[cfg_attr(feature = "serde", serde(rename = $name))] $variant,)+
        }

        impl $type {
            /// Every value, in order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The name used in flags, JSON and messages.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::InvalidInput;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
                Self::ALL.iter().copied().find(|value| value.name() == wanted).ok_or_else(|| {
                    let names = [$($name),+].join(", ");
                    crate::InvalidInput::new(format!("unknown {} `{text}`: use one of {names}", $what))
                })
            }
        }
    };
}
pub(crate) use keyword_enum;

#[cfg(test)]
mod tests {
    use super::Grouped;

    #[test]
    fn digits_group_in_threes() {
        let shown =
            [0_u64, 999, 1_000, 65_535, 100_000, 4_294_967_295].map(|n| Grouped(n).to_string());
        assert_eq!(shown, ["0", "999", "1,000", "65,535", "100,000", "4,294,967,295"]);
    }
}
