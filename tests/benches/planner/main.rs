//! What the planner costs. Run by `cargo xtask bench`.

mod launches;
mod plans;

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
    let module = || warpfit::cuda::load(&context, warpfit::compile(&source, device.arch())?.code());
    let stream = context.new_stream()?;
    println!("{device}");
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] => {
            launches::run(&stream, "")?;
            plans::run(&stream, &module()?)
        }
        ["launches"] => launches::run(&stream, ""),
        ["launches", case] => launches::run(&stream, case),
        ["plans"] => plans::run(&stream, &module()?),
        _ => Err("usage: planner [launches [CASE] | plans]".into()),
    }
}

/// The host's speed drifts, so a ratio is taken round by round.
fn ratio(times: &[f64], baseline: &[f64]) -> f64 {
    median(times.iter().zip(baseline).map(|(own, base)| own / base).collect())
}
