//! What goes into a run-time compile, and what comes out.

use std::sync::Arc;

/// CUDA or HIP C++ to compile at run time. It can always include `warpfit.h`, `warpfit_data.h`
/// and `warpfit_matrix.h`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) options: Vec<String>,
    pub(crate) instances: Vec<String>,
    pub(crate) twins: Vec<String>,
    pub(crate) is_cuda: bool,
}

impl Source {
    /// `text`, called `name` in the compiler's messages.
    pub fn new(name: &str, text: &str) -> Self {
        let (name, text) = (name.to_owned(), text.to_owned());
        Self {
            name,
            text,
            headers: Vec::new(),
            options: Vec::new(),
            instances: Vec::new(),
            twins: Vec::new(),
            is_cuda: false,
        }
    }

    /// Adds a header that the text can include as `name`.
    #[must_use]
    pub fn header(mut self, name: &str, text: &str) -> Self {
        self.headers.push((name.to_owned(), text.to_owned()));
        self
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.option(&format!("-D{name}={value}"))
    }

    /// Adds an option for the compiler. NVRTC and hiprtc share few of them.
    #[must_use]
    pub fn option(mut self, option: &str) -> Self {
        self.options.push(option.to_owned());
        self
    }

    /// Makes a kernel that is not `extern "C"`, such as `copy<256>`, loadable by that name.
    #[must_use]
    pub fn instantiate(mut self, kernel: &str) -> Self {
        self.instances.push(kernel.to_owned());
        self
    }

    /// Also makes a sliced twin of `kernel`, such as `scale` or `copy<256>`. Declaring that kernel
    /// then gives both, and the twin takes over where the grid does not fit. If the twin cannot be
    /// made safe, the compile fails with [`Error::NoTwin`](crate::Error::NoTwin).
    #[must_use]
    pub fn twin(mut self, kernel: &str) -> Self {
        self.twins.push(kernel.to_owned());
        if self.instances.iter().any(|instance| instance == kernel) {
            self
        } else {
            self.instantiate(kernel)
        }
    }

    /// States that the text is CUDA, to run unchanged on AMD: it gets CUDA's headers and warp
    /// functions, and each 64-lane wave acts as two 32-lane warps. On NVIDIA it changes nothing.
    ///
    /// A kernel that cannot work there is [left out](Binary::left_out), and the others still
    /// load. The compile fails only if none is left.
    #[must_use]
    pub fn cuda_on_amd(mut self) -> Self {
        self.is_cuda = true;
        self
    }

    /// The name in the compiler's messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text.
    #[doc(hidden)]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Every text that the compiled code depends on.
    #[doc(hidden)]
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().flat_map(|(name, text)| [name, text]);
        let rest = headers.chain(&self.options).chain(&self.instances);
        std::iter::once(&self.text)
            .chain(rest)
            .map(String::as_str)
            .chain(self.is_cuda.then_some("cuda_on_amd"))
    }
}

/// Compiled code: a cubin, PTX, or an AMD code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub(crate) code: Vec<u8>,
    pub(crate) symbols: Vec<(String, String)>,
    pub(crate) twins: Vec<Twin>,
    /// What it was compiled from, if findings can quote that.
    pub(crate) source: Option<Arc<Source>>,
}

/// A kernel that [`Source::cuda_on_amd`] could not give. Loading it is an error that says the same.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Its symbol.
    pub name: String,
    /// The file, the line and the cause.
    pub reason: String,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "left out `{}`: {}", self.name, self.reason)
    }
}

/// A kernel's twin in a [`Binary`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Twin {
    pub kernel: String,
    pub symbol: String,
    /// Its own code object, unless it is in the kernel's.
    pub code: Option<Vec<u8>>,
    pub max_grid: [u64; 3],
    pub untested_compiler: Option<String>,
}

impl Binary {
    /// The bytes that a driver loads.
    pub fn code(&self) -> &[u8] {
        &self.code
    }

    /// The symbol of a kernel that was [instantiated](Source::instantiate); for any other, its name.
    pub fn symbol<'a>(&'a self, kernel: &'a str) -> &'a str {
        self.symbols.iter().find(|(name, _)| name == kernel).map_or(kernel, |(_, symbol)| symbol)
    }
}

/// Code that was compiled elsewhere.
impl From<Vec<u8>> for Binary {
    fn from(code: Vec<u8>) -> Self {
        Self { code, symbols: Vec::new(), twins: Vec::new(), source: None }
    }
}
