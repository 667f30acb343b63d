//! The route from CUDA source.
//!
//! The [PTX rewriter](crate::ptx) reaches every read of the block index, in helpers, headers and
//! inline assembly alike. What it cannot undo is a compiler's use of the hardware's ranges, such
//! as deleting `if (blockIdx.y < 100000)`. So the source is first made to read the index through
//! inline assembly, of whose result no compiler assumes anything.

/// `source`, with every read of the block index and the grid hidden from the optimiser. It
/// behaves as before and keeps its line numbers. Hand its PTX to
/// [`Module::parse_hidden`](crate::ptx::Module::parse_hidden).
///
/// The result does not compile if the source declares something of its own named `blockIdx` or
/// `gridDim`.
pub fn hide_index_ranges(source: &str) -> String {
    format!("{}#line 1\n{}", include_str!("cuda_prelude.h"), source.trim_start_matches('\u{feff}'))
}
