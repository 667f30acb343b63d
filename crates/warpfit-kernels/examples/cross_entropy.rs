//! Liger-Kernel launched its cross entropy with 32 warps, whatever the row and the device. That is
//! too many threads for an MI300X, and slow for short rows anywhere.

use warpfit::{Device, Gpu, Kernel, LaunchPlanner, Request, Result};
use warpfit_kernels::workloads::{CrossEntropy, bf16};

const ROWS: usize = 32_768;
const COLUMNS: usize = 1000;

fn main() -> Result<()> {
    let naive = Request::for_grid(ROWS as u64).num_warps(32);
    let mi300x = LaunchPlanner::new(Device::named("mi300x")?);
    println!("32 warps on an MI300X:\n{}\n", mi300x.check(&Kernel::default(), &naive));

    let gpu = Gpu::open(0)?;
    let planned = CrossEntropy::new(&gpu)?;
    let equal_logits = gpu.upload(&vec![bf16::ONE; ROWS * COLUMNS])?;
    let (targets, mut losses) = (gpu.upload(&vec![7; ROWS])?, gpu.zeros(ROWS)?);
    println!("{ROWS} rows of {COLUMNS} on {}:", gpu.device().name());
    for (name, workload) in [("naive", planned.clone().num_warps(32)), ("planned", planned)] {
        let mut logits = equal_logits.try_clone()?;
        let mut run = || workload.run(&mut logits, COLUMNS, &targets, 1.0, &mut losses);
        let plan = run()?;
        let time = gpu.time(run)?;

        workload.run(&mut equal_logits.try_clone()?, COLUMNS, &targets, 1.0, &mut losses)?;
        let wanted = (COLUMNS as f32).ln();
        assert!(losses.to_vec()?.iter().all(|loss| (loss - wanted).abs() < 1e-4));
        println!("  {name}: num_warps = {}, {time:.1?}, every loss right", plan.num_warps());
    }
    Ok(())
}
