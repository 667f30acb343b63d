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

pub fn run(seed: u64, folder: Option<PathBuf>) -> Result<()> {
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
    let mut random = fastrand::Rng::with_seed(seed);
    let unseen: Vec<_> = (0..UNSEEN_SHAPES).map(|_| unseen(&mut random)).collect();
    println!("The fastest variant's time over the choice's: geometric mean, worst");
    for (name, shapes) in [("unseen", unseen), ("tuned", tuned)] {
        println!("  {} {name} shapes", shapes.len());
        save(&sweep(&rig, &gemm, &shapes)?, &format!("sweep-{name}.json"))?;
    }
    Ok(())
}

fn sweep(rig: &Rig, gemm: &GroupedGemm, shapes: &[Sizes]) -> Result<Table> {
    let (untuned, mut table) = (GroupedGemm::new(&rig.gpu), Table::new());
    let mut shares: Vec<Vec<f64>> = Vec::new();
    for sizes in shapes {
        let Product { shape, a, b, mut c } = Product::new(rig, sizes)?;
        let mut times = Vec::new();
        for variant in GemmVariant::all() {
            times.push(match rig.time(|| gemm.run_first_of(&[variant], &shape, &a, &b, &mut c)) {
                Err(refused) if refused.report().is_some() => Duration::MAX,
                timed => timed?.0,
            });
        }
        let fastest = times.iter().min().map_or(0.0, Duration::as_secs_f64);
        let mut share = |order: &[GemmVariant]| -> Result<f64> {
            let (taken, _) = gemm.run_first_of(order, &shape, &a, &b, &mut c)?;
            let position = GemmVariant::all().take_while(|&variant| variant != taken).count();
            Ok(fastest / times[position].as_secs_f64())
        };
        let chosen = [share(&gemm.preference(&shape))?, share(&untuned.preference(&shape))?];
        shares.push(
            chosen
                .into_iter()
                .chain(times.iter().map(|time| fastest / time.as_secs_f64()))
                .collect(),
        );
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
    let fixed = (2..2 + GemmVariant::all().count()).map(summary).max_by(|a, b| a.0.total_cmp(&b.0));
    for (way, (mean, worst)) in [
        ("the table", summary(0)),
        ("the rule of thumb", summary(1)),
        ("the best single variant", fixed.unwrap_or_default()),
    ] {
        println!("    {way:<24}{mean:.3}  {worst:.3}");
    }
    Ok(table)
}
