//! The one error type of both backends.

use std::panic::Location;

use warpfit_core::{InvalidInput, PlanError, Report};

/// A result with warpfit's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query, a compile or a launch did not happen.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The planner refused the launch, so nothing ran.
    #[error("cannot launch `{kernel}` at {site}\n{cause}")]
    #[non_exhaustive]
    Refused {
        /// The kernel's name.
        kernel: String,
        /// The call that asked for the launch.
        site: &'static Location<'static>,
        /// What the planner found.
        cause: PlanError,
    },
    /// A driver, a runtime, a compiler or a GPU is not there.
    #[error("{0}")]
    Unavailable(String),
    /// A call to the vendor's library failed.
    #[error("{call} failed: {description} (code {code})")]
    #[non_exhaustive]
    Driver {
        /// The function that was called.
        call: &'static str,
        /// The vendor's code, whose meaning can differ between versions.
        code: u32,
        /// The vendor's name and words for the code.
        description: String,
    },
    /// The compiler refused the source.
    #[error("cannot compile {name} for {target}:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The source's name.
        name: String,
        /// The architecture.
        target: String,
        /// The compiler's messages.
        log: String,
    },
    /// A sliced twin was asked for, and could not be made safe.
    #[error("`{kernel}` can have no sliced twin: {reason}")]
    #[non_exhaustive]
    NoTwin {
        /// The kernel's name.
        kernel: String,
        /// What stands in the way.
        reason: crate::TwinRefusal,
    },
    /// A slice failed after others had been launched, so part of the work is done.
    #[error("`{kernel}` stopped after {launched} of its {total} slices were launched: {cause}")]
    #[non_exhaustive]
    Interrupted {
        /// The kernel's name.
        kernel: String,
        /// How many of the plan's launches, from its first on, the driver accepted.
        launched: u64,
        /// How many the plan has.
        total: u64,
        /// Why the next one failed.
        cause: Box<Error>,
    },
    /// A file could not be read or written, such as the one that `WARPFIT_RECORD` names.
    #[error("{message}")]
    #[non_exhaustive]
    Io {
        /// The file and the system's error.
        message: String,
    },
    /// The call has no meaning: a plan for another device, arguments of the wrong size, and so on.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
}

impl Error {
    /// The violations, if the planner refused the launch.
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Refused { cause, .. } => cause.report(),
            _ => None,
        }
    }

    #[doc(hidden)]
    #[cold]
    pub fn compile(name: &str, target: &str, log: String) -> Self {
        Self::Compile { name: name.to_owned(), target: target.to_owned(), log }
    }

    #[doc(hidden)]
    #[cold]
    pub fn driver(call: &'static str, code: u32, description: String) -> Self {
        Self::Driver { call, code, description }
    }

    #[doc(hidden)]
    #[cold]
    pub fn invalid(message: impl Into<Box<str>>) -> Self {
        InvalidInput::new(message).into()
    }

    #[doc(hidden)]
    #[cold]
    pub fn captured_buffer() -> Self {
        Self::invalid(
            "a graph could outlive this buffer, so it cannot be made, copied or cleared during capture",
        )
    }

    #[doc(hidden)]
    #[cold]
    pub fn io(message: String) -> Self {
        Self::Io { message }
    }

    #[doc(hidden)]
    #[cold]
    pub fn refused(kernel: &str, site: &'static Location<'static>, cause: PlanError) -> Self {
        Self::Refused { kernel: kernel.to_owned(), site, cause }
    }
}

/// The same as `Display`, because `unwrap` and `main` show errors this way.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
