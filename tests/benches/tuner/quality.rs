//! Tunes the grouped product, then times every variant afresh on the tuned shapes and on others.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use warpfit::tune::{Outcome, Table, Tunable, Tuner};
use warpfit::{Buffer, Gpu, Result};
use warpfit_kernels::workloads::{GemmShape, GemmVariant, GroupedGemm, bf16};

use super::any_size;
use super::rig::Rig;

const UNSEEN_SHAPES: usize = 120;
const TIMINGS: u32 = 7;
/// A variant whose first timing is this far behind gets no more, unless it is chosen.
const HOPELESS: f64 = 1.25;

struct Product {
    shape: GemmShape,
    a: Buffer<bf16>,
    b: Buffer<bf16>,
    c: Buffer<bf16>,
}

/// The rows of each group, k and n.
type Sizes = (Vec<usize>, usize, usize);

impl Product {
    fn new(rig: &Rig, (group_rows, k, n): &Sizes) -> Result<Self> {
        let rows: usize = group_rows.iter().sum();
        Ok(Self {
            shape: GemmShape::new(&rig.gpu, group_rows, *k, *n)?,
            a: rig.random_bf16(rows * k)?,
            b: rig.random_bf16(group_rows.len() * n * k)?,
            c: rig.gpu.zeros(rows * n)?,
        })
    }
}

/// Ragged groups, between and beyond the tuned sizes.
fn unseen(random: &mut fastrand::Rng) -> Sizes {
    loop {
        let ranges = [1..=128, 2..=4096, 256..=8192, 16..=8192];
        let [groups, rows, k, n] = ranges.map(|range| any_size(random, range) as usize);
        if groups * rows * n <= 1 << 26 && groups * k * (rows + n) <= 1 << 29 {
            let group_rows = (0..groups).map(|_| random.usize(rows / 2..=rows * 3 / 2)).collect();
            return (group_rows, k.next_multiple_of(8), n.next_multiple_of(8));
        }
    }
}

pub fn run(seeds: &[u64], folder: Option<PathBuf>) -> Result<()> {
    let rig = Rig::new(Gpu::open(0)?, TIMINGS)?;
    let even = |[groups, rows, k, n]: [usize; 4]| (vec![rows; groups], k, n);
    let tuned: Vec<_> =
        GroupedGemm::tuning_shapes().map(|shape| even(shape.map(|size| size as usize))).collect();
    let save = |table: &Table, name: &str| {
        folder.as_ref().map_or(Ok(()), |folder| table.save(folder.join(name)))
    };

    let (gemm, start) = (GroupedGemm::new(&rig.gpu), Instant::now());
    let mut tuner = Tuner::new(&rig.gpu).on_progress(|_| {});
    for sizes in &tuned {
        let Product { shape, a, b, mut c } = Product::new(&rig, sizes)?;
        tuner.tune(&gemm, gemm.trial(&shape, &a, &b, &mut c))?;
    }
    let variants = gemm.space().variants().len();
    println!(
        "{}: {variants} variants tuned in {:.1?}, compiling included",
        rig.gpu.device(),
        start.elapsed()
    );
    save(tuner.table(), "tuned.json")?;

    let gemm = gemm.tuned(tuner.table());
    println!("The fastest variant's time over the choice's: geometric mean, worst");
    for &seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let unseen: Vec<_> = (0..UNSEEN_SHAPES).map(|_| unseen(&mut random)).collect();
        println!("  {} unseen shapes, of seed {seed}", unseen.len());
        save(&sweep(&rig, &gemm, &unseen)?, &format!("sweep-unseen-{seed}.json"))?;
    }
    println!("  {} tuned shapes", tuned.len());
    Ok(save(&sweep(&rig, &gemm, &tuned)?, "sweep-tuned.json")?)
}

fn sweep(rig: &Rig, gemm: &GroupedGemm, shapes: &[Sizes]) -> Result<Table> {
    let (untuned, mut table) = (GroupedGemm::new(&rig.gpu), Table::new());
    let variants = Vec::from_iter(GemmVariant::on(rig.gpu.device()));
    let mut shares: Vec<Vec<f64>> = Vec::new();
    for sizes in shapes {
        let Product { shape, a, b, mut c } = Product::new(rig, sizes)?;
        let mut run = |order: &[GemmVariant]| gemm.run_first_of(order, &shape, &a, &b, &mut c);
        let chosen = [run(&gemm.preference(&shape))?.0, run(&untuned.preference(&shape))?.0];
        let mut times = Vec::new();
        for &variant in &variants {
            // A first launch at new sizes may wait for its indices to be judged.
            times.push(match run(&[variant]).and_then(|_| rig.time_once(|| run(&[variant]))) {
                Err(refused) if refused.report().is_some() => Duration::MAX,
                timed => timed?,
            });
        }
        let hopeless = times.iter().min().map_or(Duration::MAX, |least| least.mul_f64(HOPELESS));
        for (variant, time) in variants.iter().zip(&mut times) {
            if *time < hopeless || chosen.contains(variant) {
                *time = rig.median(|| rig.time_once(|| run(&[*variant])))?;
            }
        }
        let fastest = times.iter().min().map_or(0.0, Duration::as_secs_f64);
        let all = Vec::from_iter(times.iter().map(|time| fastest / time.as_secs_f64()));
        let share = |taken| all[variants.iter().take_while(|&&variant| variant != taken).count()];
        shares.push([&chosen.map(share)[..], &all].concat());
        let outcomes = times.into_iter().map(Outcome::Timed).enumerate();
        table.record(rig.gpu.device(), gemm.space(), shape.dimensions(), outcomes)?;
    }

    let summary = |column: usize| {
        let shares = || shares.iter().map(|row| row[column]);
        (
            (shares().map(f64::ln).sum::<f64>() / shapes.len() as f64).exp(),
            shares().fold(1.0, f64::min),
        )
    };
    let fixed = (2..2 + variants.len()).map(summary).max_by(|a, b| a.0.total_cmp(&b.0));
    for (way, (mean, worst)) in [
        ("the table", summary(0)),
        ("the rule of thumb", summary(1)),
        ("the best single variant", fixed.unwrap_or_default()),
    ] {
        println!("    {way:<24}{mean:.3}  {worst:.3}");
    }
    Ok(table)
}
