//! Host time of a wrapped launch, and of a plan.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaModule, CudaStream, LaunchConfig, PushKernelArg};
use warpfit::{Axis, BlockRule, Contract, IndexWidth, Kernel, Request};
use warpfit_tests::allocations;

use crate::{Result, median};

/// Few enough that the driver's queue never fills, which would time the GPU.
pub const LAUNCHES: u32 = 200;
const PLANS: u32 = 1_000;
pub const ROUNDS: usize = 600;

pub fn nanoseconds(calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(calls))
}

fn contract() -> Contract {
    Contract::new().items_per_thread(1).block(BlockRule::AnyWarps).index_width(IndexWidth::U64)
}

pub fn launches(stream: &Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<()> {
    let function = module.load_function("tiny")?;
    let contract = contract();
    let kernel = stream.declare(&function, contract)?;
    let (mut y, x, n) = (stream.alloc_zeros::<f32>(256)?, stream.alloc_zeros::<f32>(1)?, 256_u64);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    let request = Request::for_items(n).block(256);
    let kept = kernel.plan(request)?;

    let names = [
        "raw cudarc",
        "raw cudarc again",
        "A: fit_builder",
        "B: fit_config",
        "C: plan, launch",
        "C: a kept plan",
    ];
    let mut times = names.map(|_| Vec::new());
    let mut blocks = 0;
    for round in 0..ROUNDS {
        for way in (0..names.len()).map(|step| (step + round) % names.len()) {
            let time = nanoseconds(LAUNCHES, || {
                // The grid varies, so that no way gains from seeing one launch again and again.
                blocks = blocks % 8 + 1;
                let config = black_box(LaunchConfig { grid_dim: (blocks, 1, 1), ..config });
                let request = black_box(request.items(u64::from(blocks) * n));
                // SAFETY: `tiny` takes these arguments, and writes `n` floats.
                unsafe {
                    match way {
                        0 | 1 => drop(
                            stream
                                .launch_builder(&function)
                                .arg(&mut y)
                                .arg(&x)
                                .arg(&n)
                                .launch(config)?,
                        ),
                        2 => drop(
                            stream
                                .fit_builder(&function)
                                .arg(&mut y)
                                .arg(&x)
                                .arg(&n)
                                .launch(config)?,
                        ),
                        3 => {
                            let config = stream
                                .fit_config(&function, contract, request)?
                                .ok_or("no config")?;
                            stream
                                .launch_builder(&function)
                                .arg(&mut y)
                                .arg(&x)
                                .arg(&n)
                                .launch(config)?;
                        }
                        5 => stream
                            .plan_builder(&kernel)
                            .arg(&mut y)
                            .arg(&x)
                            .arg(&n)
                            .execute(&kept)?,
                        _ => drop(
                            stream
                                .plan_builder(&kernel)
                                .arg(&mut y)
                                .arg(&x)
                                .arg(&n)
                                .launch(request)?,
                        ),
                    }
                }
                Ok(())
            })?;
            stream.synchronize()?;
            times[way].push(time);
        }
    }
    println!("\nHost time of a launch: medians of {ROUNDS} interleaved rounds of {LAUNCHES}");
    for (name, own) in names.iter().zip(&times) {
        println!("{}", row(name, own, &times[0]));
    }

    Ok(())
}

pub fn plans(stream: &Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<()> {
    let function = module.load_function("tiny")?;
    let declared = stream.declare(&function, contract())?;
    let (planner, read) = (declared.planner(), declared.kernels().next().ok_or("no kernel")?);
    // Its facts alone: the code would refute the stride.
    let kernel = &Kernel::new(read.name(), *read.facts(), contract().stride(Axis::X));
    let cases = [
        ("driver's occupancy query", None),
        ("stated block, items", Some(Request::for_items(1_000_003).block(256))),
        ("stated block and grid", Some(Request::for_grid([64, 64]).block(256).smem(1024))),
        ("stated block, grid capped", Some(Request::for_items(1 << 40).block(256))),
        ("stated block, block clamped", Some(Request::for_items(1_000_003).block(2048))),
        ("open block", Some(Request::for_items(1_000_003))),
    ];
    let call = |case: usize| -> Result<()> {
        let succeeded = match black_box(&cases[case].1) {
            Some(request) => {
                black_box(&black_box(planner).plan(black_box(kernel), request)).is_ok()
            }
            None => function.occupancy_max_active_blocks_per_multiprocessor(256, 0, None).is_ok(),
        };
        if succeeded { Ok(()) } else { Err(cases[case].0.into()) }
    };
    let mut times = cases.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (case, times) in times.iter_mut().enumerate() {
            times.push(nanoseconds(PLANS, || call(case))?);
        }
    }
    println!("\nHost time of a plan: medians of {ROUNDS} interleaved rounds of {PLANS}");
    for (case, own) in times.iter().enumerate() {
        let allocations = allocations::during(|| drop(call(case)));
        println!("{}  {allocations} allocations", row(cases[case].0, own, &times[0]));
    }
    Ok(())
}

/// The host's speed drifts, so the ratio is taken round by round.
pub fn row(name: &str, times: &[f64], baseline: &[f64]) -> String {
    let ratio = median(times.iter().zip(baseline).map(|(own, base)| own / base).collect());
    format!("  {name:<28} {:>6.0} ns  {ratio:.3} of the first", median(times.to_vec()))
}
