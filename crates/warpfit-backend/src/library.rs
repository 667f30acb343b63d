//! Opens a vendor's library when it is first needed, so that building needs no toolkit.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};

/// A library that stays loaded for the life of the process, so its functions never dangle.
#[derive(Clone, Copy, Debug)]
pub struct Library(&'static libloading::Library);

impl Library {
    /// Opens the first of `candidates` that loads. The error names `what`, and why each candidate
    /// that exists did not load.
    ///
    /// # Safety
    /// Loading a library runs its code, so each candidate must be one that is sound to load.
    ///
    /// ```compile_fail,E0133
    /// warpfit_backend::library::Library::open("anything", &["./anything.so".into()]);
    /// ```
    pub unsafe fn open(what: &str, candidates: &[PathBuf]) -> Result<Self, String> {
        let mut causes = Vec::new();
        for candidate in candidates {
            // SAFETY: the caller vouches for the library, and it is never unloaded.
            match unsafe { libloading::Library::new(candidate) } {
                Ok(library) => return Ok(Self(Box::leak(Box::new(library)))),
                Err(error) => {
                    let cause = std::error::Error::source(&error)
                        .map_or(error.to_string(), ToString::to_string);
                    if is_present(candidate, &cause) {
                        causes.push(format!("{} does not load: {cause}", candidate.display()));
                    }
                }
            }
        }
        if !causes.is_empty() {
            return Err(format!("{what} was found, but {}", causes.join("; ")));
        }
        let mut names: Vec<_> =
            candidates.iter().filter_map(|path| path.file_name()?.to_str()).collect();
        names.sort_unstable();
        names.dedup();
        Err(format!("{what} was not found (looked for {})", names.join(", ")))
    }

    /// The function called `name`.
    ///
    /// # Safety
    /// `F` must be a function pointer type with that function's signature.
    pub unsafe fn function<F: Copy>(self, name: &str) -> Result<F, String> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.0.get::<F>(name) };
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| format!("the library is too old: it has no function {name}"))
    }
}

/// Whether a library that failed to load exists. For a bare name only the loader knows, and it
/// then blames a file by its path, or a library that this one needs.
fn is_present(candidate: &Path, cause: &str) -> bool {
    let is_bare = candidate.components().count() == 1;
    let name = candidate.to_string_lossy();
    let is_blamed = cause.starts_with(&format!("{name}:")) || cause.contains(&format!(" {name}:"));
    candidate.is_file() && !is_bare || cfg!(target_os = "linux") && is_bare && !is_blamed
}

/// Each of `names` in the folders `under` the `roots`, in that order. An empty root, as from a
/// variable that is set to nothing, is left out: it would stand for the working directory.
pub fn candidates(
    roots: impl IntoIterator<Item = PathBuf>,
    under: &[&str],
    names: &[&str],
) -> Vec<PathBuf> {
    let roots = roots.into_iter().filter(|root| !root.as_os_str().is_empty());
    let folders = roots.flat_map(|root| under.iter().map(move |folder| root.join(folder)));
    folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))).collect()
}

/// Copies a string that a library owns; a null pointer gives `None`.
///
/// # Safety
/// `text` must be null, or point to a string that ends in NUL.
pub unsafe fn copy_text(text: *const c_char) -> Option<String> {
    // SAFETY: not null, so by the caller's promise a terminated string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_library_that_is_absent_is_called_not_found() {
        // SAFETY: neither is a library, so no code runs.
        let open = |name: &str| unsafe { Library::open("it", &[name.into()]) }.unwrap_err();
        assert_eq!(open("libabsent.so.1"), "it was not found (looked for libabsent.so.1)");
        assert!(open(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")).contains("does not load"));
        for cause in [
            "libneeded.so.2: cannot open shared object file: No such file or directory",
            "/lib/libc.so.6: version `GLIBC_2.38' not found (required by /lib/libit.so.1)",
            "/lib/libit.so.1: invalid ELF header",
        ] {
            assert!(is_present(Path::new("libit.so.1"), cause), "{cause}");
        }
    }
}
