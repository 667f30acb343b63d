//! The device file: a query saved as versioned JSON.

use serde::{Deserialize, Serialize};

use crate::{Arch, Device, InvalidInput, Limits};

const FORMAT: &str = "warpfit-device";
const VERSION: u64 = 1;

/// Read on its own first, so that a newer file is called newer and not malformed.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    version: u64,
    name: String,
    arch: Arch,
    limits: Limits,
}

impl Serialize for Device {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, arch, limits) = (self.name().to_owned(), self.arch, self.limits);
        File { format: FORMAT.to_owned(), version: VERSION, name, arch, limits }
            .serialize(serializer)
    }
}

impl Device {
    /// Reads a device file, which is what serializing a `Device` writes.
    ///
    /// # Errors
    /// The text is not a device file, is from a newer warpfit, or holds a limit out of range.
    pub fn from_json(text: &str) -> Result<Self, InvalidInput> {
        let text = text.trim_start_matches('\u{feff}');
        // A file that was saved from a terminal may start with other output.
        let banner: usize = text
            .split_inclusive('\n')
            .take_while(|line| !line.trim_start().starts_with('{'))
            .map(str::len)
            .sum();
        let text = &("\n".repeat(text[..banner].lines().count()) + &text[banner..]);
        let malformed = |error| InvalidInput::new(format!("not a valid device file: {error}"));
        let header: Header = serde_json::from_str(text).map_err(malformed)?;
        if header.format.as_deref() != Some(FORMAT) {
            return Err(InvalidInput::new(
                "not a device file: `warpfit devices NAME --json` writes one",
            ));
        }
        if let Some(version) = header.version.filter(|&version| version != VERSION) {
            return Err(InvalidInput::new(format!(
                "the device file has version {version}, and this warpfit reads version {VERSION}; \
                 a newer file needs a newer warpfit"
            )));
        }
        let file: File = serde_json::from_str(text).map_err(malformed)?;
        Self::new(&file.name, file.arch, file.limits)
    }
}
