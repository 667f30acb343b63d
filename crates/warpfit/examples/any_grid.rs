//! Runs a kernel with 200,000 rows on grid.y, where the hardware stops at 65,535, without editing it.
//!
//! ```text
//! cargo run -p warpfit --example any_grid
//! ```

use warpfit::{Contract, Gpu, Request, Source};

const KERNEL: &str = r#"
    extern "C" __global__ void number_rows(unsigned* out) {
        out[blockIdx.y * blockDim.x + threadIdx.x] = blockIdx.y;
    }"#;

fn main() -> warpfit::Result<()> {
    let gpu = Gpu::open(0)?;
    let source = Source::new("rows.cu", KERNEL).twin("number_rows");
    let kernel = gpu.compile(&source)?.declare("number_rows", Contract::new())?;
    for rows in [1000, 200_000] {
        let out = gpu.zeros::<u32>(rows as usize * 64)?;
        // SAFETY: the buffer has a word for each thread of the grid.
        let plan = unsafe { gpu.launch(&kernel, Request::for_grid([1, rows]).block(64), &[&out]) }?;
        assert!(out.to_vec()?.into_iter().eq((0..rows as u32).flat_map(|row| [row; 64])));
        println!("{rows} rows: {}", plan.verdict());
        plan.adjustments().iter().for_each(|adjustment| println!("  {adjustment}"));
    }
    Ok(())
}
