//! What the planner costs. Run by `cargo xtask bench`.

mod judging;
mod overhead;

use std::error::Error;

use warpfit::Source;
use warpfit_tests::allocations::Counting;
use warpfit_tests::median;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let context = warpfit::cuda::context(0)?;
    // SAFETY: there is one stream, so there is nothing to order by events.
    unsafe { context.disable_event_tracking() };
    let device = warpfit::cuda::device(&context)?;
    let source = Source::new("sweep.cu", include_str!("../../data/cuda/sweep.cu"));
    let module = warpfit::cuda::load(&context, warpfit::compile(&source, device.arch())?.code())?;
    let stream = context.new_stream()?;
    println!("{device}");
    overhead::launches(&stream, &module)?;
    judging::run(&stream)?;
    overhead::plans(&stream, &module)
}
