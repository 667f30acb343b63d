//! The values of a query, read alike from flags and from JSON.

use std::fmt::Display;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::count::{Count, exact};
use crate::text::keyword_enum;
use crate::{Dim3, InvalidInput, Lanes};

/// A size along up to three axes: `4`, `4,2`, `4x2` or `[4, 2]`. Missing axes are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub Dim3);

/// A size, or `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeOrNone(pub Option<Size>);

/// One value, several with commas between them, or a JSON array.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct List<T>(pub Vec<T>);

keyword_enum! {
    /// An [`Indexing`](crate::Indexing), or the short form of two variants.
    #[non_exhaustive]
    IndexingFlag, "indexing" {
        /// [`Indexing::Direct`](crate::Indexing::Direct).
        Direct = "direct",
        /// [`Indexing::Stride`](crate::Indexing::Stride).
        Stride = "stride",
        /// [`Indexing::Offset`](crate::Indexing::Offset).
        Offset = "offset",
        /// [`Indexing::Infer`](crate::Indexing::Infer). Alone, it stands for every axis.
        Infer = "infer",
        /// A direct variant, then one that strides.
        Twin = "twin",
    }
}

impl Size {
    fn from_axes(axes: &[Count]) -> Result<Self, InvalidInput> {
        if !(1..=3).contains(&axes.len()) {
            return Err(InvalidInput::new(format!("a size has 1 to 3 axes, not {}", axes.len())));
        }
        Ok(Self(Dim3::from_fn(|axis| axes.get(axis as usize).map_or(1, |count| count.0))))
    }
}

impl FromStr for Size {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let parts: Vec<_> =
            text.trim().trim_matches(['(', ')', '[', ']']).split([',', 'x', 'X', '×']).collect();
        // `1,000,000` would otherwise be an empty grid of three axes.
        if parts.iter().skip(1).any(|part| part.len() == 3 && part.starts_with('0')) {
            return Err(InvalidInput::new(format!(
                "`{text}` looks like one number, but a comma separates axes: write {}",
                text.replace(',', "")
            )));
        }
        Self::from_axes(&parts.into_iter().map(str::parse).collect::<Result<Vec<_>, _>>()?)
    }
}

impl<T: FromStr> FromStr for List<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.split(',').map(|part| part.trim().parse()).collect::<Result<_, _>>().map(Self)
    }
}

/// Reads a JSON number or string the way that the same text is read from a flag.
pub(super) fn scalar<T: FromStr<Err: Display>>(value: &Value) -> Result<T, String> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number
            .as_f64()
            .and_then(exact)
            .map_or_else(|| format!("{number:.1}"), |whole| whole.to_string()),
        Value::Number(number) => number.to_string(),
        other => return Err(format!("expected a number or a string, found {other}")),
    };
    text.parse().map_err(|error: T::Err| error.to_string())
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Array(axes) => axes
                .iter()
                .map(scalar)
                .collect::<Result<Vec<_>, _>>()
                .and_then(|axes| Self::from_axes(&axes).map_err(|error| error.to_string())),
            other => scalar(&other),
        }
        .map_err(D::Error::custom)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Dim3 { x, y: 1, z: 1 } => x.serialize(serializer),
            size => size.serialize(serializer),
        }
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Array(values) => values.iter().map(scalar).collect::<Result<_, _>>().map(Self),
            other => scalar(&other),
        }
        .map_err(D::Error::custom)
    }
}

impl FromStr for Lanes {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        match text.trim() {
            "32" => Ok(Self::Exactly(32)),
            "64" => Ok(Self::Exactly(64)),
            "any" => Ok(Self::Any),
            _ => Err(InvalidInput::new(format!("unknown lanes `{text}`: use one of 32, 64, any"))),
        }
    }
}

impl<'de> Deserialize<'de> for Lanes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl Serialize for Lanes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unstated => serializer.serialize_none(),
            Self::Any => serializer.serialize_str("any"),
            Self::Exactly(lanes) => serializer.serialize_u64(*lanes),
        }
    }
}

impl FromStr for SizeOrNone {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        match text.trim() {
            "none" => Ok(Self(None)),
            size => size.parse().map(|size| Self(Some(size))),
        }
    }
}

impl<'de> Deserialize<'de> for SizeOrNone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse().map_err(D::Error::custom),
            size => Size::deserialize(size).map(|size| Self(Some(size))).map_err(D::Error::custom),
        }
    }
}

impl Serialize for SizeOrNone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            None => serializer.serialize_str("none"),
            Some(size) => size.serialize(serializer),
        }
    }
}
