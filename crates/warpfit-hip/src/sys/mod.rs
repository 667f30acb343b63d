//! The HIP runtime, loaded when first used.

pub mod abi;
pub mod locate;

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use warpfit_backend::library::copy_text;

use self::abi::{Api, Status};
use crate::{Error, Result};

/// Calls one of HIP's functions, and turns its status into an error that names it.
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let hip: &$crate::sys::Hip = $hip;
        hip.check(stringify!($name), (hip.api.$name)($($argument),*))
    }};
}
pub(crate) use call;

/// The major versions whose interface we know.
const KNOWN_MAJORS: std::ops::RangeInclusive<c_int> = 6..=7;

/// HIP's entry points.
pub struct Hip {
    pub api: Api,
    /// HIP's major and minor version.
    pub version: (c_int, c_int),
}

impl Hip {
    pub fn get() -> Result<&'static Self> {
        static HIP: LazyLock<Result<Hip, String>> = LazyLock::new(Hip::load);
        HIP.as_ref().map_err(|cause| Error::Unavailable(cause.clone()))
    }

    fn load() -> Result<Self, String> {
        let library = locate::open(&locate::RUNTIME)?;
        // SAFETY: the library is HIP.
        let api = unsafe { Api::resolve(library) }
            .map_err(|cause| format!("warpfit needs ROCm 6 or 7, but {cause}"))?;
        let mut number = 0;
        // SAFETY: it writes one integer. It does so even where it then fails for want of a GPU.
        unsafe { (api.hipRuntimeGetVersion)(&mut number) };
        let (major, minor) = (number / 10_000_000, number / 100_000 % 100);
        let level =
            if KNOWN_MAJORS.contains(&major) { log::Level::Debug } else { log::Level::Warn };
        log::log!(level, "loaded HIP {major}.{minor}; warpfit knows HIP 6 and 7");
        Ok(Self { api, version: (major, minor) })
    }

    #[inline]
    pub fn check(&self, call: &'static str, status: Status) -> Result<()> {
        if status == abi::SUCCESS { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &'static str, status: Status) -> Error {
        let api = &self.api;
        // SAFETY: these take any code, and return static text.
        let (name, words) = unsafe {
            // Otherwise the application's next `hipGetLastError` would report it as its own.
            (api.hipGetLastError)();
            (copy_text((api.hipGetErrorName)(status)), copy_text((api.hipGetErrorString)(status)))
        };
        Error::driver(call, status, describe(status, name.zip(words)))
    }
}

/// HIP gives the name of its catch-all code to any that it has no name for.
fn describe(status: Status, name_and_words: Option<(String, String)>) -> String {
    match name_and_words {
        Some((name, words)) if name != "hipErrorUnknown" || status == abi::UNKNOWN => {
            format!("{name}, {words}")
        }
        _ => "an error that this HIP runtime has no name for".to_owned(),
    }
}

/// A pointer that HIP gave out and that we never read through.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: HIP's objects belong to the process, and it locks them itself.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(status: Status, name: Option<&str>) -> String {
        let named = name.map(|name| (name.to_owned(), "its words".to_owned()));
        Error::driver("hipMalloc", status, describe(status, named)).to_string()
    }

    #[test]
    fn every_code_gets_a_clear_message() {
        assert_eq!(
            message(2, Some("hipErrorOutOfMemory")),
            "hipMalloc failed: hipErrorOutOfMemory, its words (code 2)"
        );
        assert!(message(999, Some("hipErrorUnknown")).contains("hipErrorUnknown"));
        for name in [Some("hipErrorUnknown"), None] {
            assert_eq!(
                message(916, name),
                "hipMalloc failed: an error that this HIP runtime has no name for (code 916)"
            );
        }
    }
}
