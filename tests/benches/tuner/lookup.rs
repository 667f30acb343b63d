//! The time of one lookup. It needs no GPU.

use std::hint::black_box;
use std::time::{Duration, Instant};

use warpfit::tune::{Estimate, Outcome, Space, Table};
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

    println!(
        "A lookup, in ns: tuned shapes; 500 unseen shapes in turn; 100,000 unseen shapes; 500 by a rule"
    );
    for tuned in [GroupedGemm::tuning_shapes().collect(), draw(1000)] {
        let mut table = Table::new();
        for &shape in &tuned {
            let time =
                |variant| Duration::from_nanos(1000 + shape[variant % 4] * (20 + variant as u64));
            table.record(
                &device,
                &space,
                shape,
                (0..20).map(|at| (at, Outcome::Timed(time(at)))),
            )?;
        }
        let rule = |shape: [u64; 4], variant: usize| {
            Some(Estimate::new(variant as f64).terms(shape.map(|size| size as f64)))
        };
        let (lookup, start) = (table.lookup(&device, &space), Instant::now());
        let (ruled, prepared) = (table.lookup_by(&device, &space, rule), start.elapsed());
        let plain = |shapes| time(shapes, |shape| lookup.choose(shape).order()[0]);
        let by_rule = |shape| ruled.choose_by(shape, |variant| rule(shape, variant)).order()[0];
        let mut times = [0.0; 4];
        let allocated = allocations::during(|| {
            times = [plain(&tuned), plain(&unseen), plain(&all_new), time(&unseen, by_rule)]
        });
        println!(
            "  {:>5} tuned shapes: {times:.1?}, {allocated} allocations; fitted in {prepared:.0?}",
            tuned.len()
        );
    }
    Ok(())
}

/// The median of seven runs.
fn time(shapes: &[[u64; 4]], first: impl Fn([u64; 4]) -> usize) -> f64 {
    let mut runs = [(); 7].map(|()| {
        let start = Instant::now();
        for &shape in shapes.iter().cycle().take(LOOKUPS) {
            black_box(first(black_box(shape)));
        }
        start.elapsed()
    });
    runs.sort_unstable();
    runs[3].as_nanos() as f64 / LOOKUPS as f64
}
