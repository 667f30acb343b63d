//! How near the tuned choice comes to an exhaustive sweep, and what a lookup costs.
//!
//! `cargo xtask bench tuner` runs both parts. By hand it takes `lookup` or `quality` for one of them,
//! a seed for each draw of unseen shapes, and a folder for the tuned table and the sweep's timings.

mod lookup;
mod quality;
// The sweep has the timer of `warpfit bench`, so the tuner does not mark its own work.
#[expect(dead_code, reason = "the other workloads' data is not needed")]
#[path = "../../../crates/warpfit-cli/src/bench/rig.rs"]
mod rig;

use std::error::Error;
use std::path::Path;

use warpfit_tests::allocations::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Fit nothing to the shapes of this seed.
const JUDGED_SEED: u64 = 2;

fn main() -> Result<(), Box<dyn Error>> {
    let (mut parts, mut seeds, mut folder) = (Vec::new(), Vec::new(), None);
    for argument in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        match (argument.as_str(), argument.parse()) {
            ("lookup" | "quality", _) => parts.push(argument),
            (_, Ok(seed)) => seeds.push(seed),
            (path, _) if Path::new(path).is_dir() => folder = Some(argument.into()),
            _ => return Err(format!("`{argument}` is no part, seed or folder").into()),
        }
    }
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    if is_wanted("lookup") {
        lookup::run()?;
    }
    if is_wanted("quality") {
        quality::run(if seeds.is_empty() { &[JUDGED_SEED] } else { &seeds }, folder)?;
    }
    Ok(())
}

/// A size from `range`, with each doubling as likely as any other.
fn any_size(random: &mut fastrand::Rng, range: std::ops::RangeInclusive<u32>) -> u64 {
    let (least, most) = (f64::from(*range.start()), f64::from(*range.end()));
    (least * (most / least).powf(random.f64())).round() as u64
}
