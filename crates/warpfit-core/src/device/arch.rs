//! GPU architectures, and which code runs on which.

use std::fmt;
use std::str::FromStr;

use crate::InvalidInput;
use crate::text::keyword_enum;

keyword_enum! {
    /// Who makes a GPU.
    #[non_exhaustive]
    Vendor, "vendor" {
        /// NVIDIA, through CUDA.
        Nvidia = "nvidia",
        /// AMD, through HIP.
        Amd = "amd",
    }
}

/// An architecture or compilation target: `sm_90`, `sm_90a`, `compute_80`, `gfx942`, `gfx11-generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch(Target);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Target {
    Sm { major: u16, minor: u16, scope: Scope, ptx: bool },
    Gfx { major: u16, minor: u16, stepping: u16 },
    GfxGeneric { major: u16, minor: Option<u16> },
}

/// The suffix of an NVIDIA target: none, `f` or `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Scope {
    Portable,
    Family,
    Exact,
}

/// These share no machine code with the discrete GPUs of their generation, by PyTorch's
/// `DEVICE_REQUIREMENT`.
const JETSON: [(u16, u16); 5] = [(5, 3), (6, 2), (7, 2), (8, 7), (10, 1)];

impl Arch {
    /// The NVIDIA architecture of this compute capability.
    pub const fn sm(major: u16, minor: u16) -> Self {
        Self(Target::Sm { major, minor, scope: Scope::Portable, ptx: false })
    }

    /// The AMD architecture of this version: `gfx90a` is 9, 0, 10.
    pub const fn gfx(major: u16, minor: u16, stepping: u16) -> Self {
        Self(Target::Gfx { major, minor, stepping })
    }

    /// Whose architecture it is.
    pub const fn vendor(self) -> Vendor {
        match self.0 {
            Target::Sm { .. } => Vendor::Nvidia,
            _ => Vendor::Amd,
        }
    }

    /// Whether code compiled for `self` runs on a GPU of architecture `device`.
    #[inline]
    pub fn runs_on(self, device: Self) -> bool {
        self == device || self.runs_on_other(device)
    }

    fn runs_on_other(self, device: Self) -> bool {
        match (self.0, device.0) {
            (Target::Sm { major, minor, scope, ptx }, Target::Sm { major: on, minor: sub, .. }) => {
                let (code, gpu) = ((major, minor), (on, sub));
                match scope {
                    _ if code == gpu => true,
                    // CUDA 13 renamed sm_101 to sm_110.
                    _ if (code, gpu) == ((10, 1), (11, 0)) => true,
                    Scope::Exact => false,
                    Scope::Portable if ptx => code < gpu,
                    _ if JETSON.contains(&code) || JETSON.contains(&gpu) => false,
                    _ => major == on && minor < sub,
                }
            }
            (
                Target::GfxGeneric { major, minor },
                Target::Gfx { major: on, minor: sub, stepping },
            ) => {
                major == on
                    && match (major, minor) {
                        (9, None) => sub == 0 && !matches!(stepping, 8 | 10),
                        (9, Some(4)) => matches!(sub, 4 | 5),
                        (11, None) => matches!(sub, 0 | 5),
                        (12, None) => sub == 0,
                        _ => minor.is_none_or(|minor| minor == sub),
                    }
            }
            (code, device) => code == device,
        }
    }

    /// The major and minor version, such as (9, 4) for `gfx942`.
    pub const fn version(self) -> (u16, u16) {
        match self.0 {
            Target::Sm { major, minor, .. } | Target::Gfx { major, minor, .. } => (major, minor),
            Target::GfxGeneric { major, minor: Some(minor) } => (major, minor),
            Target::GfxGeneric { major, minor: None } => (major, 0),
        }
    }

    /// The GPU that a target is named after: `sm_90` for `compute_90a`.
    pub(crate) const fn hardware(self) -> Self {
        match self.0 {
            Target::Sm { major, minor, .. } => Self::sm(major, minor),
            _ => self,
        }
    }

    /// The limits of this architecture, or of its nearest known relative.
    pub(crate) fn usual_limits(self) -> super::Limits {
        super::architectures::nearest(self)
    }

    /// The digits of the name, for a violation's two numbers.
    pub(crate) fn number(self) -> u64 {
        let (major, minor) = self.version();
        let leading = u64::from(major) * 10 + u64::from(minor);
        match self.0 {
            Target::Sm { .. } => leading,
            Target::Gfx { stepping, .. } => leading * 10 + u64::from(stepping),
            Target::GfxGeneric { .. } => leading * 10,
        }
    }
}

fn parse_sm(text: &str, ptx: bool) -> Option<Target> {
    let text = text.trim_start_matches(['_', '-', ' ']);
    let (digits, scope) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
        (Some(digits), _) => (digits, Scope::Exact),
        (_, Some(digits)) => (digits, Scope::Family),
        _ => (text, Scope::Portable),
    };
    let number: u16 = digits.parse().ok().filter(|&number| number >= 10)?;
    Some(Target::Sm { major: number / 10, minor: number % 10, scope, ptx })
}

fn parse_gfx(text: &str) -> Option<Target> {
    // Features such as `:xnack-` change no launch limit.
    let text = text.split(':').next()?.trim_start_matches(['_', '-', ' ']);
    let text = text.strip_suffix("strict").map_or(text, |rest| rest.trim_end_matches('-'));
    if let Some(version) = text.strip_suffix("-generic") {
        let (major, minor) = match version.split_once('-') {
            Some((major, minor)) => (major, Some(minor.parse().ok()?)),
            None => (version, None),
        };
        return Some(Target::GfxGeneric { major: major.parse().ok()?, minor });
    }
    let (major, last_two) = text.split_at_checked(text.len().checked_sub(2)?)?;
    let last_two = u16::from_str_radix(last_two, 16).ok()?;
    Some(Target::Gfx { major: major.parse().ok()?, minor: last_two / 16, stepping: last_two % 16 })
}

impl FromStr for Arch {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let name = text.trim().to_ascii_lowercase();
        (name.strip_prefix("sm").and_then(|rest| parse_sm(rest, false)))
            .or_else(|| parse_sm(name.strip_prefix("compute")?, true))
            .or_else(|| parse_gfx(name.strip_prefix("gfx")?))
            .map(Self)
            .ok_or_else(|| {
                InvalidInput::new(format!(
                    "`{text}` is not an architecture: write it like sm_90, compute_80 or gfx942"
                ))
            })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0 {
            Target::Sm { major, minor, scope, ptx } => {
                let suffix = ["", "f", "a"][scope as usize];
                format!("{}_{major}{minor}{suffix}", if ptx { "compute" } else { "sm" })
            }
            Target::Gfx { major, minor, stepping } => format!("gfx{major}{minor:x}{stepping:x}"),
            Target::GfxGeneric { major, minor: Some(minor) } => {
                format!("gfx{major}-{minor}-generic")
            }
            Target::GfxGeneric { major, minor: None } => format!("gfx{major}-generic"),
        })
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Arch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Arch {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::Arch;

    #[test]
    fn code_runs_where_the_vendors_say() {
        for (code, device, runs) in [
            ("sm_80", "sm_86", true),
            ("sm_86", "sm_80", false),
            ("sm_90", "sm_120", false),
            ("compute_90", "sm_120", true),
            ("compute_90", "sm_89", false),
            ("sm_90a", "sm_90", true),
            ("compute_90a", "sm_100", false),
            ("sm_100a", "sm_103", false),
            ("compute_100f", "sm_103", true),
            ("compute_100f", "sm_120", false),
            ("gfx942:sramecc+:xnack-", "gfx942", true),
            ("gfx90a", "gfx942", false),
            ("gfx9-4-generic", "gfx950", true),
            ("gfx9-generic", "gfx90a", false),
            ("gfx11-generic", "gfx1151", true),
            ("gfx10-3-generic", "gfx1100", false),
            ("sm_90", "gfx90a", false),
            ("sm_80", "sm_87", false),
            ("sm_87", "sm_89", false),
            ("sm_70", "sm_72", false),
            ("sm_100", "sm_101", false),
            ("sm_101", "sm_103", false),
            ("sm_101", "sm_110", true),
            ("sm_100f", "sm_107", true),
            ("compute_80", "sm_87", true),
            ("gfx11-generic", "gfx1170", false),
            ("gfx1250-strict", "gfx1250", true),
        ] {
            let [code, device] = [code, device].map(|name| name.parse::<Arch>().unwrap());
            assert_eq!(code.runs_on(device), runs, "{code} on {device}");
        }
    }

    #[test]
    fn names_round_trip_and_nonsense_is_refused() {
        for name in ["sm_121", "sm_90a", "compute_100f", "gfx90a", "gfx1201", "gfx9-4-generic"] {
            assert_eq!(name.parse::<Arch>().unwrap().to_string(), name);
        }
        for name in ["", "sm", "sm_9", "gfx", "gfx9", "gfxé1", "h100", "sm_999999"] {
            assert!(name.parse::<Arch>().is_err(), "{name}");
        }
    }
}
