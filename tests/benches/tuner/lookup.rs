//! The time of one lookup. It needs no GPU.

use std::hint::black_box;
use std::time::{Duration, Instant};

use warpfit::tune::{Lookup, Outcome, Space, Table};
use warpfit::{Device, Result};
use warpfit_kernels::workloads::GroupedGemm;
use warpfit_tests::allocations;

const LOOKUPS: usize = 100_000;

pub fn run() -> Result<()> {
    let (device, mut random) = (Device::named("h200")?, fastrand::Rng::with_seed(0));
    let space = Space::new("gemm", ["groups", "rows", "k", "n"], 0..20)?;
    let mut draw = |count| {
        Vec::from_iter(
            (0..count).map(|_| [(); 4].map(|()| super::any_size(&mut random, 1..=65_536))),
        )
    };
    let (unseen, all_new) = (draw(500), draw(LOOKUPS));

    println!("A lookup, in ns: tuned shapes; 500 unseen shapes in turn; 100,000 unseen shapes");
    for tuned in [GroupedGemm::tuning_shapes().collect(), draw(1000)] {
        let mut table = Table::new();
        for &shape in &tuned {
            table.record(
                &device,
                &space,
                shape,
                [(0, Outcome::Timed(Duration::from_micros(1)))],
            )?;
        }
        let lookup = table.lookup(&device, &space);
        let mut times = [0.0; 3];
        let allocated = allocations::during(|| {
            times = [&tuned, &unseen, &all_new].map(|shapes| time(&lookup, shapes))
        });
        println!("  {:>5} tuned shapes: {times:.1?}, {allocated} allocations", tuned.len());
    }
    Ok(())
}

/// The median of seven runs.
fn time(lookup: &Lookup<4>, shapes: &[[u64; 4]]) -> f64 {
    let mut runs = [(); 7].map(|()| {
        let start = Instant::now();
        for &shape in shapes.iter().cycle().take(LOOKUPS) {
            black_box(lookup.choose(black_box(shape)).order()[0]);
        }
        start.elapsed()
    });
    runs.sort_unstable();
    runs[3].as_nanos() as f64 / LOOKUPS as f64
}
