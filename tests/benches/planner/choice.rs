//! The planner's own block against an exhaustive sweep, and against two common defaults.

use std::fmt::Write;
use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, sys,
};
use warpfit::{Axis, BlockRule, Contract, GridPolicy, Indexing, Request};

use crate::{Result, median};

const FLOATS: u64 = 1 << 28;
/// Names a file that gets every timing, as CSV.
const LOG_VARIABLE: &str = "WARPFIT_SWEEP_CSV";
const CHOOSERS: [&str; 3] = ["warpfit", "for_num_elems", "MaxPotentialBlockSize"];

struct Case {
    kernel: &'static str,
    contract: Contract,
    request: Request,
    floats: u64,
    /// The kernel's last argument.
    size: u64,
}

fn cases() -> Vec<Case> {
    let any_warps = Contract::new().block(BlockRule::AnyWarps);
    let mut cases = Vec::new();
    for (kernel, contract) in [
        ("axpy", any_warps.items_per_thread(1)),
        ("axpy_float4", any_warps.items_per_thread(4)),
        ("axpy_strided", any_warps.items_per_thread(1).stride(Axis::X)),
        ("gelu", any_warps.items_per_thread(1)),
    ] {
        for floats in [4_096, 50_000, 300_000, 1 << 20, 5_000_000, 40_000_000, FLOATS] {
            let request = Request::for_items(floats).policy(GridPolicy::Always);
            cases.push(Case { kernel, contract, request, floats, size: floats });
        }
    }
    for kernel in ["row_sum", "rms_norm", "softmax"] {
        for columns in [64, 128, 384, 1_024, 2_048, 4_096, 12_288, 32_768, 131_072] {
            for rows in [16, 128, 512, 2_048, 8_192, 65_536, 500_000]
                .into_iter()
                .filter(|rows| rows * columns <= FLOATS)
            {
                let request = Request::for_rows(rows, columns);
                cases.push(Case {
                    kernel,
                    contract: any_warps,
                    request,
                    floats: rows * columns,
                    size: columns,
                });
            }
        }
    }
    cases
}

struct Timer<'a> {
    stream: &'a Arc<CudaStream>,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Timer<'_> {
    /// Microseconds a launch. Replaying a graph keeps the host's launch time out of small cases.
    fn time(
        &mut self,
        function: &CudaFunction,
        case: &Case,
        config: LaunchConfig,
        samples: usize,
    ) -> Result<f64> {
        let repeats = ((1 << 25) / case.floats).clamp(1, 16);
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        for _ in 0..repeats {
            // SAFETY: every kernel of sweep.cu takes these, and stays within `floats` of each.
            unsafe {
                self.stream
                    .fit_builder(function)
                    .arg(&mut self.y)
                    .arg(&self.x)
                    .arg(&case.size)
                    .launch(config)
            }?;
        }
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = self.stream.end_capture(flags)?.ok_or("nothing was captured")?;
        let mut events = Vec::new();
        for _ in 0..=samples {
            graph.launch()?;
            events.push(self.stream.record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?);
        }
        let times = events
            .windows(2)
            .map(|pair| Ok(f64::from(pair[0].elapsed_ms(&pair[1])?)))
            .collect::<Result<_>>()?;
        Ok(median(times) * 1e3 / repeats as f64)
    }
}

pub fn run(stream: &Arc<CudaStream>, module: &Arc<CudaModule>) -> Result<()> {
    let mut timer = Timer {
        stream,
        x: stream.alloc_zeros(FLOATS as usize)?,
        y: stream.alloc_zeros(FLOATS as usize)?,
    };
    let scramble = module.load_function("scramble")?;
    // SAFETY: it writes that many floats, and does not read its second argument.
    unsafe {
        stream
            .fit_builder(&scramble)
            .arg(&mut timer.x)
            .arg(&0_u64)
            .arg(&FLOATS)
            .launch(LaunchConfig::for_num_elems(1 << 20))
    }?;

    let mut log = "kernel,floats,size,grid,block,microseconds\n".to_owned();
    let mut scores = Vec::new();
    for case in cases() {
        let function = module.load_function(case.kernel)?;
        let config = |request| -> Result<_> {
            Ok(stream.fit_config(&function, case.contract, request)?.ok_or("no work")?)
        };
        let with_block =
            |threads: u32| config(case.request.policy(GridPolicy::Never).block(u64::from(threads)));
        let mut best = (f64::INFINITY, with_block(32)?);
        for threads in (32..=1024).step_by(32) {
            for candidate in grids(stream, &function, &case, with_block(threads)?)? {
                let time = timer.time(&function, &case, candidate, 3)?;
                writeln!(
                    log,
                    "{},{},{},{},{threads},{time:.3}",
                    case.kernel, case.floats, case.size, candidate.grid_dim.0
                )?;
                if time < best.0 {
                    best = (time, candidate);
                }
            }
        }
        extern "C" fn no_smem(_: std::ffi::c_int) -> usize {
            0
        }
        let (filling_grid, suggested) =
            function.occupancy_max_potential_block_size(no_smem, 0, 0, None)?;
        let mut by_occupancy = with_block(suggested)?;
        if case.contract.indexing[0] == Indexing::Stride {
            by_occupancy.grid_dim.0 = by_occupancy.grid_dim.0.min(filling_grid);
        }
        // The best of many noisy timings is lucky, so the finalists are timed afresh, in turns.
        let finalists = [
            config(case.request)?,
            with_block(LaunchConfig::for_num_elems(1).block_dim.0)?,
            by_occupancy,
            best.1,
        ];
        let mut times = finalists.map(|_| Vec::new());
        for _ in 0..3 {
            for (config, times) in finalists.iter().zip(&mut times) {
                times.push(timer.time(&function, &case, *config, 5)?);
            }
        }
        let times = times.map(median);
        let least = times.into_iter().fold(f64::INFINITY, f64::min);
        let detail = format!(
            "{} floats, size {}: block {}, best {}",
            case.floats, case.size, finalists[0].block_dim.0, best.1.block_dim.0
        );
        scores.push((case.kernel, [0, 1, 2].map(|chooser| least / times[chooser]), detail));
    }
    if let Some(path) = std::env::var_os(LOG_VARIABLE) {
        std::fs::write(path, log)?;
    }
    print_scores(&scores);
    Ok(())
}

/// The grids to sweep: the covering one and, for a kernel that strides, multiples of what is resident.
fn grids(
    stream: &CudaStream,
    function: &CudaFunction,
    case: &Case,
    covering: LaunchConfig,
) -> Result<Vec<LaunchConfig>> {
    let mut configs = vec![covering];
    if case.contract.indexing[0] == Indexing::Stride {
        let sm_count =
            warpfit::cuda::device(stream.context())?.limits().sm_count.unwrap_or(1) as u32;
        let resident = sm_count
            * function.occupancy_max_active_blocks_per_multiprocessor(
                covering.block_dim.0,
                0,
                None,
            )?;
        let grids = [1, 2, 4, 16, 64]
            .map(|waves| waves * resident)
            .into_iter()
            .filter(|&grid| grid < covering.grid_dim.0);
        configs.extend(grids.map(|grid| LaunchConfig { grid_dim: (grid, 1, 1), ..covering }));
    }
    Ok(configs)
}

fn print_scores(scores: &[(&str, [f64; 3], String)]) {
    println!("\nSpeed as a share of the sweep's best: geometric mean (worst)");
    println!(
        "  {:<13} {:>5}  {:<15} {:<15} {}",
        "kernel", "cases", CHOOSERS[0], CHOOSERS[1], CHOOSERS[2]
    );
    let mut kernels: Vec<_> = scores.iter().map(|score| score.0).collect();
    kernels.dedup();
    for kernel in kernels.into_iter().chain(["all"]) {
        let own: Vec<_> =
            scores.iter().filter(|score| kernel == "all" || score.0 == kernel).collect();
        let [ours, fixed, by_occupancy] = [0, 1, 2].map(|chooser| {
            let shares = || own.iter().map(|score| score.1[chooser]);
            let mean = (shares().map(f64::ln).sum::<f64>() / own.len() as f64).exp();
            format!("{mean:.3} ({:.3})", shares().fold(1.0, f64::min))
        });
        println!("  {kernel:<13} {:>5}  {ours:<15} {fixed:<15} {by_occupancy}", own.len());
    }
    let mut worst: Vec<_> = scores.iter().collect();
    worst.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    println!("warpfit's worst cases:");
    for (kernel, shares, detail) in worst.into_iter().take(5) {
        println!("  {:.3}  {kernel}, {detail}", shares[0]);
    }
}
