//! Where in a kernel's source a violation or a warning points.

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
}

#[cfg(feature = "serde")]
impl serde::Serialize for Location {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut keys = serializer.serialize_map(None)?;
        keys.serialize_entry("file", &self.file())?;
        keys.serialize_entry("line", &self.line())?;
        let source = self.0.as_ref().and_then(|place| place.text.as_deref());
        source.iter().try_for_each(|text| keys.serialize_entry("source_line", text.trim()))?;
        keys.end()
    }
}
