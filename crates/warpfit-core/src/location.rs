//! Where in a kernel's source a violation or a warning points.

use std::fmt;

use crate::reading::Place;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Location(pub Option<Box<Place>>);

impl Location {
    pub fn of(place: Option<&Place>) -> Self {
        Self(place.cloned().map(Box::new))
    }

    pub fn file(&self) -> Option<&str> {
        self.0.as_ref().map(|place| place.file.as_str())
    }

    pub fn line(&self) -> Option<u32> {
        self.0.as_ref().map(|place| place.line)
    }

    fn source(&self) -> Option<&str> {
        self.0.as_ref()?.text.as_deref().map(str::trim)
    }
}

/// The lines that follow a message, as a compiler shows them.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|place| write!(f, "\n  --> {place}"))?;
        self.source().iter().try_for_each(|text| write!(f, "\n   | {text}"))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Location {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut keys = serializer.serialize_map(None)?;
        keys.serialize_entry("file", &self.file())?;
        keys.serialize_entry("line", &self.line())?;
        self.source().iter().try_for_each(|text| keys.serialize_entry("source_line", text))?;
        keys.end()
    }
}
