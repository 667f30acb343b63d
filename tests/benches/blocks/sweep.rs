//! One case at every block, and how near each chooser comes to the best.

use std::fmt::Write;
use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaFunction, CudaModule, LaunchConfig};
use warpfit::{BlockRule, Dim3, GridPolicy, Indexing, Kernel, Request};
use warpfit_tests::median;

use crate::Result;
use crate::cases::Case;
use crate::scores::Score;
use crate::timer::Timer;

pub fn score(
    timer: &mut Timer,
    module: &Arc<CudaModule>,
    case: &Case,
    log: &mut String,
) -> Result<Score> {
    let (function, stream) = (module.load_function(case.kernel)?, timer.stream.clone());
    let declared = stream.declare(&function, case.contract)?;
    let read = declared.kernels().next().ok_or("no kernel")?;
    if read.reading().is_none() {
        return Err(format!("`{}` was not read", case.kernel).into());
    }
    let unread = Kernel::new(case.kernel, *read.facts(), case.contract);
    let plan = |request: Request| -> Result<_> {
        let plan = declared.planner().plan(&unread, &request)?;
        let dim = |size: Dim3| (size.x as u32, size.y as u32, size.z as u32);
        Ok(LaunchConfig {
            grid_dim: dim(plan.grid()),
            block_dim: dim(plan.block()),
            shared_mem_bytes: 0,
        })
    };
    // Where the kernel cannot take that block, the planner gives the next smaller that it can.
    let with_block =
        |threads: u32| plan(case.request.policy(GridPolicy::Never).block(u64::from(threads)));

    let (sm_count, strides) = (
        declared.planner().device().limits().sm_count,
        case.contract.indexing[0] == Indexing::Stride,
    );
    let most = read.facts().max_threads.unwrap_or(1024) as u32;
    let mut candidates = Vec::new();
    for threads in (32..=most).step_by(32) {
        if threads.is_power_of_two() || case.contract.block == BlockRule::AnyWarps {
            let covering = with_block(threads)?;
            candidates.push(covering);
            if strides {
                candidates.extend(smaller_grids(
                    &function,
                    covering,
                    sm_count.unwrap_or(1) as u32,
                )?);
            }
        }
    }
    let best = fastest(timer, &function, case, &candidates, log)?;

    extern "C" fn no_smem(_: std::ffi::c_int) -> usize {
        0
    }
    let (filling_grid, suggested) =
        function.occupancy_max_potential_block_size(no_smem, 0, 0, None)?;
    let mut by_occupancy = with_block(suggested)?;
    if strides {
        by_occupancy.grid_dim.0 = by_occupancy.grid_dim.0.min(filling_grid);
    }
    // The best of many noisy timings is lucky, so the finalists are timed afresh, in turns.
    let finalists = [
        stream.fit_config(&function, case.contract, case.request)?.ok_or("no work")?,
        plan(case.request)?,
        with_block(LaunchConfig::for_num_elems(1).block_dim.0)?,
        by_occupancy,
        best,
    ];
    let mut times = finalists.map(|_| Vec::new());
    for _ in 0..3 {
        for (config, times) in finalists.iter().zip(&mut times) {
            times.push(timer.time(&function, case, *config, 5)?);
        }
    }
    let times = times.map(median);
    let least = times.into_iter().fold(f64::INFINITY, f64::min);
    let (rows, size, block) = (case.elements / case.size, case.size, finalists[0].block_dim.0);
    Ok(Score {
        kernel: case.kernel,
        shares: std::array::from_fn(|chooser| least / times[chooser]),
        detail: format!("{rows} × {size}: block {block}, best {}", best.block_dim.0),
    })
}

/// Multiples of what is resident, for a kernel that strides.
fn smaller_grids(
    function: &CudaFunction,
    covering: LaunchConfig,
    sm_count: u32,
) -> Result<Vec<LaunchConfig>> {
    let per_sm =
        function.occupancy_max_active_blocks_per_multiprocessor(covering.block_dim.0, 0, None)?;
    let grids = [1, 2, 4, 16, 64].map(|waves| waves * sm_count * per_sm).into_iter();
    let grids = grids.filter(|&grid| grid < covering.grid_dim.0);
    Ok(grids.map(|grid| LaunchConfig { grid_dim: (grid, 1, 1), ..covering }).collect())
}

/// One launch of each shows which are hopeless, and only the others are timed with care.
fn fastest(
    timer: &mut Timer,
    function: &CudaFunction,
    case: &Case,
    candidates: &[LaunchConfig],
    log: &mut String,
) -> Result<LaunchConfig> {
    timer.probe(function, case, candidates[candidates.len() - 1])?;
    let probes = candidates.iter().map(|&config| timer.probe(function, case, config));
    let probes = probes.collect::<Result<Vec<_>>>()?;
    let hopeless = 1.5 * probes.iter().copied().fold(f64::INFINITY, f64::min) + 50.0;
    let (items, mut best) = (case.request.items.ok_or("no items")?, (f64::INFINITY, candidates[0]));
    for (&config, probe) in candidates.iter().zip(probes) {
        let time = if probe < hopeless { timer.time(function, case, config, 3)? } else { probe };
        let (Case { kernel, size, .. }, grid, block) =
            (case, config.grid_dim.0, config.block_dim.0);
        writeln!(log, "{kernel},{},{},{size},{grid},{block},{time:.3}", items.x, items.y)?;
        if time < best.0 {
            best = (time, config);
        }
    }
    Ok(best.1)
}
