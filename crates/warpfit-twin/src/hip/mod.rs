//! The route from HIP source.
//!
//! The source is compiled again behind a prelude that turns its kernels into device functions,
//! adds an entry point with the slice as its last argument, and redefines the library functions
//! behind `blockIdx` and `gridDim`. Those find the slice in the kernel's argument segment, which
//! any function can address. No signature is parsed, so templates and macros need no care.
//!
//! What must be refused is turned into a call that does not compile. The compiler then decides
//! whether this kernel can reach it.

mod expression;
mod marks;
mod ranges;

use crate::Refusal;

/// What to give hiprtc for a kernel's sliced twin.
#[derive(Clone, Debug)]
pub struct Twin {
    source: String,
    headers: Vec<String>,
    name: String,
}

impl Twin {
    /// `kernel` names the kernel as C++ does: `scale` or `ops::scale<float>`. `headers` are the
    /// texts that `source` includes. `max_threads` is the launch bound of the compiled kernel.
    pub fn new(source: &str, headers: &[&str], kernel: &str, max_threads: u32) -> Self {
        let source = source.trim_start_matches('\u{feff}');
        let mut marker = marks::Marker::of(headers.iter().copied().chain([source]));
        let headers = headers.iter().map(|header| marker.mark(header)).collect();
        let (prelude, source) = (include_str!("prelude.h"), marker.mark(source));
        let kernel = kernel.trim().trim_start_matches('&');
        Self {
            source: format!(
                "#define WARPFIT_TWIN_MAX_THREADS {max_threads}\n{prelude}#line 1\n{source}"
            ),
            headers,
            name: format!("warpfit_twin::Of<decltype(&{kernel}), &{kernel}>::run"),
        }
    }

    /// The program. It must be compiled with optimisation, which is hiprtc's default.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Compiler options to add. A newer hiprtc reads the block index from the hardware in its own
    /// header, which only a macro from the command line comes before.
    pub fn options(&self) -> impl Iterator<Item = String> + use<> {
        const SLICE_END: &str = "((__attribute__((address_space(4)))__UINT64_TYPE__*)__builtin_amdgcn_implicitarg_ptr())";
        [("x", -6), ("y", -5), ("z", -4)].into_iter().map(|(axis, word)| {
            let read = format!("__builtin_amdgcn_workgroup_id_{axis}()");
            format!("-D{read}=((unsigned){SLICE_END}[{word}]+{read})")
        })
    }

    /// The headers to use instead, in the order given.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// The name expression of the entry point.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Why hiprtc refused a [`Twin`], from its log.
pub fn refusal(log: &str) -> Refusal {
    let evidence = |tag: &str| {
        let (before, what) =
            log.lines().find_map(|line| line.split_once(&format!("attribute: warpfit {tag}: ")))?;
        // Only a mark is reported at the user's own line; the rest are found inside the prelude.
        let is_mark = before.contains("polls") || before.contains("narrows");
        let place = before.split(": ").next()?.rsplit('/').next().filter(|_| is_mark);
        Some(place.map_or_else(|| what.to_owned(), |place| format!("{what}, at {place}")))
    };
    (evidence("waits").map(|evidence| Refusal::BlocksWait { evidence }))
        .or_else(|| evidence("unreachable").map(|evidence| Refusal::UnreachableRead { evidence }))
        .or_else(|| evidence("narrows").map(|evidence| Refusal::NarrowIndex { evidence }))
        .unwrap_or_else(|| Refusal::DoesNotCompile { log: log.trim().to_owned() })
}
