//! Many launches and many modules, on a real GPU. Each test has a process, and so a cache, to itself.

#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaContext, CudaFunction, LaunchConfig, PushKernelArg};
use warpfit::{Binary, Contract, Request, Rule, Source};
use warpfit_tests::allocations::{self, Counting};
use warpfit_tests::child::in_child;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn compile(context: &Arc<CudaContext>, text: &str) -> Binary {
    let arch = warpfit::cuda::device(context).unwrap().arch();
    warpfit::compile(&Source::new("stress.cu", text), arch).unwrap()
}

fn config(grid: u32, block: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (grid, 1, 1), block_dim: (block, 1, 1), shared_mem_bytes: 0 }
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_million_launches_all_run_and_keep_no_memory() {
    const WARM_UP: u32 = 10_000;
    const ROUNDS: u32 = 500_000;
    in_child("launches", &[], || {
        let context = warpfit::cuda::context(0).unwrap();
        let binary = compile(&context, include_str!("../data/cuda/wrap.cu"));
        let module = warpfit::cuda::load(&context, binary.code()).unwrap();
        let (stream, function) =
            (context.default_stream(), module.load_function("add_one").unwrap());
        let kernel = stream.declare(&function, Contract::new()).unwrap();
        let mut counts = stream.alloc_zeros::<u32>(32).unwrap();
        let mut run = |rounds| {
            for round in 0..rounds {
                let (grid, block) = (1 + round % 5, 32 * (1 + round % 32));
                let request = Request::for_grid(u64::from(grid)).block(u64::from(block));
                // SAFETY: it takes counts and their number, and stays within them.
                unsafe {
                    let mut checked = stream.fit_builder(&function);
                    checked.arg(&mut counts).arg(&32_u64).launch(config(grid, block)).unwrap();
                }
                // SAFETY: as above.
                let _ = unsafe {
                    stream.plan_builder(&kernel).arg(&mut counts).arg(&32_u64).launch(request)
                }
                .unwrap();
            }
            stream.synchronize().unwrap();
        };
        run(WARM_UP);
        let before = resident_kib();
        let kept = allocations::kept(|| run(ROUNDS));
        let grown = resident_kib().saturating_sub(before);
        println!("kept {kept} bytes of heap; the process grew by {grown} KiB");
        assert_eq!(stream.clone_dtoh(&counts).unwrap(), [2 * (WARM_UP + ROUNDS); 32]);
        // The driver's own memory shows only in the second figure, where this is 8 bytes a launch.
        assert!(kept == 0 && grown < 8 * 1024);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_full_cache_lets_modules_go_and_no_function_inherits_a_verdict() {
    const KERNELS: usize = 32;
    /// Enough to fill the cache's 4,096 entries twice.
    const MODULES: usize = 260;
    in_child("modules", &[], || {
        let context = warpfit::cuda::context(0).unwrap();
        let stream = context.default_stream();
        let binaries = [512, 64].map(|bound| {
            let kernel = |k| {
                format!("extern \"C\" __global__ void __launch_bounds__({bound}) k{k}() {{}}\n")
            };
            compile(&context, &(0..KERNELS).map(kernel).collect::<String>())
        });
        let load = |is_bounded| {
            warpfit::cuda::load(&context, binaries[usize::from(is_bounded)].code()).unwrap()
        };
        let judge = |function: &CudaFunction, is_bounded: bool| {
            // SAFETY: it has no parameters and does nothing.
            match unsafe { stream.fit_builder(function).launch(config(1, 512)) } {
                Ok(_) => assert!(!is_bounded),
                Err(error) => assert!(
                    is_bounded
                        && error.report().is_some_and(|report| report.breaks(Rule::LaunchBounds)),
                    "{error}"
                ),
            }
        };
        let reload = |round: usize| {
            let is_bounded = round.count_ones() % 2 == 1;
            let module = load(is_bounded);
            (0..KERNELS)
                .for_each(|k| judge(&module.load_function(&format!("k{k}")).unwrap(), is_bounded));
            Arc::downgrade(&module)
        };
        let (lasting, is_done) = (load(false).load_function("k0").unwrap(), AtomicBool::new(false));
        let modules: Vec<_> = thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    judge(&lasting, false);
                    thread::sleep(std::time::Duration::from_micros(100));
                }
            });
            let modules = scope.spawn(|| (0..MODULES).map(reload).collect()).join();
            is_done.store(true, Ordering::Relaxed);
            modules.unwrap()
        });
        assert_eq!(modules.iter().filter(|module| module.strong_count() > 0).count(), 0);
        stream.synchronize().unwrap();
    });
}
