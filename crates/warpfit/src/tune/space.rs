//! What is tuned: a kernel, its source, its variants and the dimensions of its shapes.

use std::hash::Hasher;

use fnv::FnvHasher;

use crate::{Error, Result, Source};

/// Identifies a kernel in a [`Table`](super::Table). Its shapes have `N` dimensions.
///
/// ```
/// use warpfit::{Source, tune::Space};
///
/// let source = Source::new("transpose.cu", "/* ... */");
/// let space = Space::new("transpose", ["rows", "columns"], ["32x32", "64x64"])?.source(&source);
/// assert_eq!(space.position("64x64"), Some(1));
/// # Ok::<(), warpfit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Space<const N: usize> {
    name: String,
    dimensions: [String; N],
    variants: Vec<String>,
    digest: u64,
}

impl<const N: usize> Space<N> {
    /// The kernel called `name`, with its `variants` in the author's order of preference.
    ///
    /// # Errors
    /// There is no variant, or two have one name.
    pub fn new(
        name: &str,
        dimensions: [&str; N],
        variants: impl IntoIterator<Item: ToString>,
    ) -> Result<Self> {
        let variants: Vec<_> = variants.into_iter().map(|name| name.to_string()).collect();
        if variants.is_empty() {
            return Err(Error::invalid(format!("`{name}` has no variant")));
        }
        if let Some(at) = (1..variants.len()).find(|&at| variants[..at].contains(&variants[at])) {
            let twice = &variants[at];
            return Err(Error::invalid(format!("`{name}` has two variants called `{twice}`")));
        }
        let (name, dimensions) = (name.to_owned(), dimensions.map(str::to_owned));
        Ok(Self { name, dimensions, variants, digest: FnvHasher::default().finish() })
    }

    /// Ties the timings to `source`: its text, headers and options, but not its line endings.
    #[must_use]
    pub fn source(self, source: &Source) -> Self {
        source.inputs().fold(self, |space, text| space.code(text.replace("\r\n", "\n")))
    }

    /// Ties the timings to `code`: a compiled kernel, or a version that you raise yourself.
    #[must_use]
    pub fn code(self, code: impl AsRef<[u8]>) -> Self {
        // The digest is stored, so it takes bytes alone: what `Hash` feeds a hasher may change.
        let mut hasher = FnvHasher::with_key(self.digest);
        hasher.write(&(code.as_ref().len() as u64).to_le_bytes());
        hasher.write(code.as_ref());
        Self { digest: hasher.finish(), ..self }
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of each dimension.
    pub fn dimensions(&self) -> &[String; N] {
        &self.dimensions
    }

    /// The variants' names. Elsewhere a variant is its position here.
    pub fn variants(&self) -> &[String] {
        &self.variants
    }

    /// The position of the variant called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.variants.iter().position(|variant| variant == name)
    }

    pub(super) fn variant(&self, position: usize) -> Result<&str> {
        self.variants.get(position).map(String::as_str).ok_or_else(|| {
            let (name, count) = (&self.name, self.variants.len());
            Error::invalid(format!("`{name}` has {count} variants, so none is at {position}"))
        })
    }

    pub(super) fn digest(&self) -> String {
        format!("{:016x}", self.digest)
    }
}
