//! Host time of a wrapped launch, and of a plan.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaModule, CudaStream, LaunchConfig, PushKernelArg};
use warpfit::{Axis, BlockRule, Contract, IndexWidth, Request};
use warpfit_tests::allocations;

use crate::{Result, median};

/// Few enough that the driver's queue never fills, which would time the GPU.
const LAUNCHES: u32 = 200;
const ROUNDS: usize = 600;

fn nanoseconds(calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(calls))
}

pub fn run(stream: &Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<()> {
    let function = module.load_function("tiny")?;
    let contract =
        Contract::new().items_per_thread(1).block(BlockRule::AnyWarps).index_width(IndexWidth::U64);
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
        let ratio = median(own.iter().zip(&times[0]).map(|(own, raw)| own / raw).collect());
        println!("  {name:<18} {:>6.0} ns  {ratio:.3} of raw", median(own.clone()));
    }

    println!("\nHost time of a plan: medians of 31 rounds of 20,000");
    let time = |name: &str, call: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        let times = (0..31).map(|_| nanoseconds(20_000, &mut *call)).collect::<Result<_>>()?;
        let allocations = allocations::during(|| drop(call()));
        println!("  {name:<34} {:>6.1} ns  {allocations} allocations", median(times));
        Ok(())
    };
    time("driver's occupancy query", &mut || {
        black_box(function.occupancy_max_active_blocks_per_multiprocessor(
            black_box(256),
            0,
            None,
        )?);
        Ok(())
    })?;
    let facts = kernel.kernels().next().ok_or("no kernel")?;
    let strided = facts.with_contract(contract.stride(Axis::X));
    for (name, kernel_facts, request) in [
        ("plan, stated block", facts, Request::for_items(1_000_003).block(256)),
        ("plan, stated block and grid", facts, Request::for_grid([64, 64]).block(256).smem(1024)),
        ("plan, stated block, grid capped", &strided, Request::for_items(1 << 40).block(256)),
        ("plan, stated block, block clamped", facts, Request::for_items(1_000_003).block(2048)),
        ("plan, open block", facts, Request::for_items(1_000_003)),
    ] {
        time(name, &mut || {
            let plan =
                black_box(kernel.planner()).plan(black_box(kernel_facts), black_box(&request));
            black_box(&plan).as_ref().map(drop).map_err(|error| error.to_string().into())
        })?;
    }
    Ok(())
}
