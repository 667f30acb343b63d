//! FBGEMM gave each row of a sparse update its own group of lanes, and large batches passed AMD's
//! cap of 2^32 threads. With a strided twin declared, the planner switches to it beyond the cap.

use warpfit::{Device, Gpu, Kernel, LaunchPlanner, Request, Result};
use warpfit_kernels::workloads::SparseAdagrad;

const ROWS: usize = 100_000;
const WIDTH: usize = 128;

fn main() -> Result<()> {
    let naive = Request::for_grid(150_000_000 / 32).block([32, 32]);
    let mi300x = LaunchPlanner::new(Device::named("mi300x")?);
    println!("150 million rows on an MI300X:\n{}\n", mi300x.check(&Kernel::default(), &naive));

    // A lower cap shows the same switch on megabytes instead of gigabytes.
    let native = Gpu::open(0)?;
    let capped = native.lowered(|limits| limits.max_threads_per_launch = Some(1 << 20))?;
    let indices = native.upload(&(0..ROWS as u32).rev().collect::<Vec<_>>())?;
    let gradients = native.upload(&vec![2.0; ROWS * WIDTH])?;
    for gpu in [native, capped] {
        let (mut weights, mut moments) = (gpu.zeros(ROWS * WIDTH)?, gpu.zeros(ROWS)?);
        let update = SparseAdagrad::new(&gpu, 0.5, 0.0)?;
        let plan = update.run(&mut weights, &mut moments, WIDTH, &indices, &gradients)?;

        // One step moves each weight by the learning rate; a second would move it further.
        assert!(weights.to_vec()?.iter().all(|weight| (weight + 0.5).abs() < 1e-5));
        let (name, blocks) = (gpu.device().name(), plan.grid().x);
        println!("{ROWS} rows on {name}: {blocks} blocks, every row updated once");
        plan.passed_over().iter().for_each(|variant| println!("  {variant}"));
    }
    Ok(())
}
