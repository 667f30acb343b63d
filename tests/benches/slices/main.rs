//! The throughput of a sliced twin against that of its kernel. Run by `cargo xtask bench slices`.

use std::error::Error;

use warpfit::{Contract, DeclaredKernel, Gpu, Request};
use warpfit_tests::twins::{THROUGHPUT, with_twins};

const COLUMNS: u64 = 4096;
/// The most that the kernel itself can take, and what the twin takes in four slices.
const ROWS: [u64; 2] = [65_535, 200_000];
/// Each kernel with its blocks a row, and how often it reads or writes a float of the row.
const KERNELS: [(&str, u64, u64); 3] = [("axpy4", 4, 3), ("axpy", 16, 3), ("unit_rows", 1, 2)];
const ROUNDS: usize = 15;
const LAUNCHES: u32 = 8;
const TARGET: f64 = 0.97;

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Gpu::open(0)?;
    let names = KERNELS.map(|(name, ..)| name);
    let ptx = warpfit::compile(&with_twins(THROUGHPUT, []), "compute_75".parse()?)?;
    let modules = [
        gpu.compile(&with_twins(THROUGHPUT, []))?,
        gpu.load(names.into_iter().try_fold(ptx, warpfit::Binary::twin)?)?,
        gpu.compile(&with_twins(THROUGHPUT, names))?,
    ];
    let floats = (ROWS[1] * COLUMNS) as usize;
    let (y, x) = (gpu.zeros::<f32>(floats)?, gpu.zeros::<f32>(floats)?);

    println!("{}: {} rows in slices against {} unsliced, in TB/s", gpu.device(), ROWS[1], ROWS[0]);
    println!(
        "{:<10} {:>8} {:>16} {:>16}",
        "kernel", "original", "twin from PTX", "twin from source"
    );
    let mut worst = f64::INFINITY;
    for (name, blocks, passes) in KERNELS {
        let rate = |kernel: &DeclaredKernel, rows: u64| -> warpfit::Result<f64> {
            let request = Request::for_grid([blocks, rows]).block(256);
            // SAFETY: the buffers hold the most rows, and the grid covers each row exactly.
            let launch = || unsafe { gpu.launch(kernel, request, &[&y, &x, &(COLUMNS as i32)]) };
            // The first keeps the GPU busy while the timed ones are planned.
            launch()?;
            let time = gpu.time(|| (0..LAUNCHES).try_for_each(|_| launch().map(drop)))? / LAUNCHES;
            Ok((rows * COLUMNS * 4 * passes) as f64 / time.as_secs_f64() / 1e12)
        };
        let mut rates = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            for (at, module) in modules.iter().enumerate() {
                rates[at].push(rate(&module.declare(name, Contract::new())?, ROWS[at.min(1)])?);
            }
        }
        let [original, twins @ ..] = rates.map(warpfit_tests::median);
        let [from_ptx, from_source] =
            twins.map(|twin| format!("{twin:.3} ({:.3})", twin / original));
        println!("{name:<10} {original:>8.3} {from_ptx:>16} {from_source:>16}");
        worst = twins.into_iter().fold(worst, |worst, twin| worst.min(twin / original));
    }
    println!("worst ratio {worst:.3}; the target is {TARGET}");
    Ok(())
}
