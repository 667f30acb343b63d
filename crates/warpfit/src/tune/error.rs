//! Why a table could not be read or saved.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::format::VERSION;
use crate::Error;

/// Why a [`Table`](super::Table) could not be read or saved. The file is as it was.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The file system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// What was tried, such as `read` or `lock`.
        action: &'static str,
        /// The file that it was tried on.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// The text is no tuning table, or a damaged one.
    #[error("{} is not a valid tuning table: {problem}", subject(path))]
    #[non_exhaustive]
    Damaged {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// What is wrong, and where.
        problem: String,
    },
    /// A later warpfit wrote it.
    #[error(
        "{} is a tuning table of version {version}, and this warpfit reads version {VERSION}: \
         upgrade warpfit, or use another file",
        subject(path)
    )]
    #[non_exhaustive]
    Newer {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// The table's version.
        version: u64,
    },
}

fn subject(path: &Option<PathBuf>) -> String {
    path.as_ref().map_or_else(|| "the text".to_owned(), |path| path.display().to_string())
}

impl TableError {
    pub(super) fn damaged(problem: impl fmt::Display) -> Self {
        Self::Damaged { path: None, problem: problem.to_string() }
    }

    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(super) fn in_file(mut self, file: &Path) -> Self {
        if let Self::Damaged { path, .. } | Self::Newer { path, .. } = &mut self {
            *path = Some(file.to_owned());
        }
        self
    }
}

/// The same as `Display`, because `unwrap` and `main` show errors this way.
impl fmt::Debug for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        match error {
            TableError::Io { .. } => Self::io(error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}
