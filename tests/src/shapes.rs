//! Kernels with assorted facts, loaded on the stand-in.

use warpfit::Source;
use warpfit::hip::{self, HipModule, HipStream};

/// Each takes one `u64`, and has a twin `NAME_sliced` that takes a slice too.
pub const NAMES: [&str; 7] = ["plain", "bounds192", "lds13k", "lds40k", "v81", "v200", "s100"];

/// Their source.
pub fn source() -> Source {
    Source::new("shapes.hip", include_str!("../data/hip/shapes.hip"))
}

/// A new stream of the first AMD GPU, and `source` loaded there.
pub fn load(source: &Source) -> warpfit::Result<(HipStream, HipModule)> {
    let context = hip::context(0)?;
    let binary = hip::compile(source, hip::device(&context)?.arch())?;
    Ok((context.new_stream()?, hip::load(&context, binary.code())?))
}

/// The kernels at the GPU's own warp size, and at 64 lanes too where it has both.
pub fn load_at_each_warp_size() -> warpfit::Result<(HipStream, Vec<HipModule>)> {
    let (stream, native) = load(&source())?;
    let mut modules = vec![native];
    if hip::device(stream.context())?.limits().lanes == 32 {
        modules.push(load(&source().option("-mwavefrontsize64"))?.1);
    }
    Ok((stream, modules))
}
