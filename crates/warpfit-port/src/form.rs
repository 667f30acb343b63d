//! The forms in which a report is saved.

use std::io;
use std::path::Path;

use crate::report::Report;

/// What a report's file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The JSON report, on one line.
    Json,
    /// One self-contained web page.
    Html,
}

impl Form {
    /// The form that the extension of `path` names.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Self::Json),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }
}

impl Report {
    /// The contents of its file.
    ///
    /// # Errors
    /// It cannot be serialised.
    pub fn to_bytes(&self, form: Form) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match form {
            Form::Json => bytes.extend((serde_json::to_string(self)? + "\n").into_bytes()),
            Form::Html => self.write_html(&mut bytes)?,
        }
        Ok(bytes)
    }
}
