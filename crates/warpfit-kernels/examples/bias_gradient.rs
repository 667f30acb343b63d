//! A bias gradient with one block for each run of columns leaves most of a GPU idle. llm.c splits
//! the rows too, until the grid fills the GPU; here the planner's `fill` policy does that.

use warpfit::{Gpu, Result};
use warpfit_kernels::workloads::{BiasGradient, bf16};

const ROWS: usize = 65_536;
const COLUMNS: usize = 768;

fn main() -> Result<()> {
    let gpu = Gpu::open(0)?;
    let gradient = gpu.upload(&vec![bf16::ONE; ROWS * COLUMNS])?;
    let (naive, planned) = (BiasGradient::new(&gpu)?.row_blocks(1), BiasGradient::new(&gpu)?);
    println!("{ROWS} rows of {COLUMNS} on {}:", gpu.device().name());
    for (name, mut workload) in [("naive", naive), ("planned", planned)] {
        let mut sums = gpu.zeros(COLUMNS)?;
        let grid = workload.run(&gradient, ROWS, &mut sums)?.grid();
        let time = gpu.time(|| workload.run(&gradient, ROWS, &mut sums))?;
        assert!(sums.to_vec()?.iter().all(|&sum| sum == ROWS as f32));
        println!("  {name}: {} × {} blocks, {time:.1?}, every sum right", grid.x, grid.y);
    }
    Ok(())
}
