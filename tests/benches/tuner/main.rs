//! How near the tuned choice comes to an exhaustive sweep, and what a lookup costs.
//!
//! `cargo xtask bench tuner` runs it. By hand it takes a seed for the unseen shapes, and a folder
//! for the tuned table and the sweep's timings.

mod lookup;
mod quality;
// The sweep has the timer of `warpfit bench`, so the tuner does not mark its own work.
#[expect(dead_code, reason = "the other workloads' data is not needed")]
#[path = "../../../crates/warpfit-cli/src/bench/rig.rs"]
mod rig;

use std::error::Error;

use warpfit_tests::allocations::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let seed = args.next().map_or(Ok(2), |seed| seed.parse())?;
    lookup::run()?;
    Ok(quality::run(seed, args.next().map(Into::into))?)
}

/// A size from `range`, with each doubling as likely as any other.
fn any_size(random: &mut fastrand::Rng, range: std::ops::RangeInclusive<u32>) -> u64 {
    let (least, most) = (f64::from(*range.start()), f64::from(*range.end()));
    (least * (most / least).powf(random.f64())).round() as u64
}
