//! A launch's arguments as a flag and as a key.

use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Count;
use super::value::scalar;
use crate::reading::{Argument, Arguments};
use crate::{InvalidInput, Kernel};

/// `_,_,40000` or `[null, null, 40000]`: an integer for each parameter, or none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Args(pub Vec<Option<i128>>);

impl Args {
    /// The same in the form that a kernel carries.
    pub fn arguments(&self) -> Vec<Argument> {
        self.0.iter().map(|value| value.map_or(Argument::Other, Argument::Integer)).collect()
    }

    /// Bytes are a number only where the reading says how the code takes them.
    pub(super) fn of(kernel: &Kernel) -> Option<Self> {
        let arguments = kernel.arguments()?;
        let indices = kernel.reading().and_then(|reading| reading.indices.as_ref());
        let inputs = indices.map_or(&[][..], |indices| indices.inputs());
        let value = |(parameter, argument): (usize, &Argument)| match argument {
            Argument::Integer(value) => Some(*value),
            _ => arguments
                .value(inputs.iter().find(|own| own.parameter == parameter && !own.is_field)?),
        };
        let opens_again = |value: &i128| value.unsigned_abs() <= u64::MAX.into();
        Some(Self(arguments.iter().enumerate().map(|own| value(own).filter(opens_again)).collect()))
    }
}

struct Arg(Option<i128>);

impl FromStr for Arg {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let text = text.trim();
        if matches!(text, "_" | "null") {
            return Ok(Self(None));
        }
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
        let size = digits.parse().map(|Count(size)| Self(Some(sign * i128::from(size))));
        size.map_err(|_| {
            InvalidInput::new(format!(
                "the argument `{text}` is not an integer of at most 64 bits: for a pointer or a \
                 float write _, or null in JSON"
            ))
        })
    }
}

impl FromStr for Args {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let parts = text.split(',').filter(|_| !text.trim().is_empty());
        parts.map(|part| part.parse().map(|Arg(value)| value)).collect::<Result<_, _>>().map(Self)
    }
}

impl<'de> Deserialize<'de> for Args {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let one = |value: &Value| match value {
            Value::Null => Ok(None),
            _ => scalar(value).map(|Arg(value)| value),
        };
        match Value::deserialize(deserializer)? {
            Value::Array(values) => values.iter().map(one).collect::<Result<_, _>>().map(Self),
            other => scalar(&other),
        }
        .map_err(D::Error::custom)
    }
}
