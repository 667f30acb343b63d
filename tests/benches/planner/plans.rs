//! Host time of a plan in a loop, with nothing remembered.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaModule, CudaStream};
use warpfit::{Axis, BlockRule, Contract, IndexWidth, Kernel, Request};
use warpfit_core::memo::Survey;
use warpfit_tests::allocations;

use crate::{Result, median, ratio};

const PLANS: u32 = 1_000;
const ROUNDS: usize = 300;

fn nanoseconds(calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / f64::from(calls))
}

fn contract() -> Contract {
    Contract::new().items_per_thread(1).block(BlockRule::AnyWarps).index_width(IndexWidth::U64)
}

pub fn run(stream: &Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<()> {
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
    println!("\nHost time of the survey that a thread makes when it first meets a region");
    for (name, request) in cases.iter().filter_map(|(name, own)| Some((name, own.as_ref()?))) {
        let (survey, plan) =
            (Survey { planner, kernel, request, amend: &Some }, planner.plan(kernel, request)?);
        let time = nanoseconds(20, || {
            black_box(survey.region(plan.clone()));
            Ok(())
        })?;
        println!("  {name:<28} {:>6.0} µs", time / 1e3);
    }
    Ok(())
}

fn row(name: &str, times: &[f64], baseline: &[f64]) -> String {
    let ratio = ratio(times, baseline);
    format!("  {name:<28} {:>6.0} ns  {ratio:.3} of the first", median(times.to_vec()))
}
