use std::{fmt, io};

/// Why a file could not be read. Messages leave out the file's name, which the caller knows.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The content is in none of the formats that the reader knows.
    #[error("{0}")]
    Unrecognised(String),
    /// The format is known, but does not hold what is needed. The message says how to get that.
    #[error("{0}")]
    Unsupported(String),
    /// The format is known and the content breaks it.
    #[error("truncated or corrupt {format}: {detail}")]
    Corrupt {
        /// The format's name.
        format: &'static str,
        /// What is wrong, and where.
        detail: String,
    },
    /// The content exceeds one of the [`limits`](crate::limits).
    #[error("{0}")]
    OverLimit(String),
    /// The operating system could not deliver the bytes.
    #[error(transparent)]
    Io(io::Error),
}

/// The result of a reader.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Content that breaks `format`.
    pub fn corrupt(format: &'static str, detail: impl fmt::Display) -> Self {
        Self::Corrupt { format, detail: detail.to_string() }
    }
}

// An `Error` raised inside a `Read` implementation travels as an `io::Error` and comes out unchanged.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::new(io::ErrorKind::InvalidData, other),
        }
    }
}
