//! Twins on an NVIDIA GPU: the same bits as the kernel itself, and grids that it cannot run.

#![allow(clippy::unwrap_used)]

use warpfit::cuda::cudarc::driver::CudaSlice;
use warpfit::cuda::{FitStream, TwinModule};
use warpfit::testing::{ContractError, ContractTest};
use warpfit::{
    Arg, Axis, Binary, Contract, DeclaredKernel, Gpu, IndexWidth, Module, Request, Rule,
};
use warpfit_tests::twins::*;

const GRID: [u64; 3] = [10, 7, 3];
const THREADS: usize = 10 * 7 * 3 * 64;

fn ptx((_, text): File) -> Binary {
    text.as_bytes().to_vec().into()
}

fn toy(kernel: &DeclaredKernel, max_grid: [u64; 3]) -> DeclaredKernel {
    kernel.lowered(|limits| limits.max_grid = max_grid.into()).unwrap()
}

fn input() -> Vec<u32> {
    (1..=THREADS as u32).map(|at| at.wrapping_mul(2_654_435_761) >> 7).collect()
}

fn request() -> Request {
    Request::for_grid(GRID).block(64).smem(256)
}

/// Runs a kernel that takes `out`, `in` and so many `nulls`, whole and then under toy limits.
fn assert_exact(gpu: &Gpu, module: &Module, name: &str, nulls: usize) {
    let (kernel, input) =
        (module.declare(name, Contract::new()).unwrap(), gpu.upload(&input()).unwrap());
    let run = |kernel: &DeclaredKernel| {
        let out = gpu.zeros::<u32>(THREADS).unwrap();
        let args: [&dyn Arg; 4] = [&out, &input, &0_u64, &0_u64];
        // SAFETY: the buffers have a word for each thread, and Triton does not use its two extra pointers.
        let plan = unsafe { gpu.launch(kernel, request(), &args[..2 + nulls]) }.unwrap();
        ((plan.variant(), plan.launch_count()), out.to_vec().unwrap())
    };
    let (how, whole) = run(&kernel);
    assert!(how == (0, 1) && whole.iter().any(|&word| word != 0), "{name}");
    for (max_grid, slices) in
        [([4, 99, 99], 3), ([99, 2, 99], 4), ([99, 99, 1], 3), ([4, 3, 2], 18), ([2, 1, 1], 105)]
    {
        let (how, sliced) = run(&toy(&kernel, max_grid));
        assert_eq!(how, (1, slices), "{name}");
        assert!(sliced == whole, "{name} differs under {max_grid:?}");
    }
    println!("{name}: identical");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn nvcc_kernels_give_the_same_bits_in_slices() {
    let gpu = Gpu::open(0).unwrap();
    let module = gpu.load(nvcc_kernels().try_fold(ptx(EXACT_PTX), Binary::twin).unwrap()).unwrap();
    nvcc_kernels().for_each(|name| assert_exact(&gpu, &module, name, 0));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn triton_kernels_give_the_same_bits_in_slices() {
    let gpu = Gpu::open(0).unwrap();
    for (file, name) in TRITON_PTX {
        assert_exact(&gpu, &gpu.load(ptx(file).twin(name).unwrap()).unwrap(), name, 2);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn source_kernels_give_the_same_bits_in_slices() {
    let gpu = Gpu::open(0).unwrap();
    let module = gpu.compile(&with_twins(EXACT, nvrtc_kernels())).unwrap();
    nvrtc_kernels().for_each(|name| assert_exact(&gpu, &module, name, 0));
    let debug = gpu.compile(&with_twins(EXACT, ["helpers"]).option("-G")).unwrap();
    assert_exact(&gpu, &debug, "helpers", 0);
    if gpu.device().limits().max_cluster > 1 {
        assert_exact(
            &gpu,
            &gpu.compile(&with_twins(CLUSTERS, ["clustered"])).unwrap(),
            "clustered",
            0,
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_and_its_twin_share_the_modules_variables() {
    let gpu = Gpu::open(0).unwrap();
    let module = gpu.load(ptx(EXACT_PTX).twin("module_state").unwrap()).unwrap();
    let (kernel, out) =
        (module.declare("module_state", Contract::new()).unwrap(), gpu.zeros::<u32>(1).unwrap());
    for (launches, kernel) in (1..).zip([&kernel, &toy(&kernel, [3, 3, 3]), &kernel]) {
        // SAFETY: it writes one word, and reads nothing.
        unsafe { gpu.launch(kernel, request(), &[&out, &0_u64]) }.unwrap();
        assert_eq!(out.to_vec().unwrap(), [launches]);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn streams_run_one_twin_at_once_each_with_its_own_slices() {
    let context = warpfit::cuda::context(0).unwrap();
    let module = TwinModule::load(&context, ptx(EXACT_PTX).twin("helpers").unwrap()).unwrap();
    let kernel = module.declare("helpers", Contract::new()).unwrap();
    let run = |kernel: &DeclaredKernel, rows: u64| {
        let stream = context.new_stream().unwrap();
        let input = stream.clone_htod(&input()).unwrap();
        let mut out: CudaSlice<u32> = stream.alloc_zeros(THREADS).unwrap();
        for _ in 0..50 {
            // SAFETY: the buffers have a word for each thread of the largest grid.
            unsafe {
                stream
                    .plan_builder(kernel)
                    .arg(&mut out)
                    .arg(&input)
                    .launch(request().grid([10, rows, 3]))
            }
            .unwrap();
        }
        stream.clone_dtoh(&out).unwrap()
    };
    std::thread::scope(|scope| {
        for rows in 1..=7 {
            let (run, kernel) = (&run, &kernel);
            scope.spawn(move || {
                assert!(run(&toy(kernel, [rows, 2, 2]), rows) == run(kernel, rows), "{rows} rows")
            });
        }
    });
}

/// The kernels of `RANGES` by each route: from source, and from the PTX for `target`.
fn both_routes(gpu: &Gpu, target: &str) -> [Module; 2] {
    let ptx = warpfit::compile(&with_twins(RANGES, []), target.parse().unwrap()).unwrap();
    let from_ptx = gpu.load(RANGE_KERNELS.into_iter().try_fold(ptx, Binary::twin).unwrap());
    [gpu.compile(&with_twins(RANGES, RANGE_KERNELS)).unwrap(), from_ptx.unwrap()]
}

/// What the first three of them write for each row.
const BY_ROW: [fn(u64) -> u64; 3] = [|y| (y < 100_000).into(), |y| y / 12, |y| y * 32_768];

fn assert_200_000_rows(gpu: &Gpu, module: &Module) {
    for (name, expected) in RANGE_KERNELS.into_iter().zip(BY_ROW) {
        let (kernel, out) =
            (module.declare(name, Contract::new()).unwrap(), gpu.zeros::<u64>(200_000).unwrap());
        // SAFETY: the buffer has a word for each row.
        let plan =
            unsafe { gpu.launch(&kernel, Request::for_grid([1, 200_000]).block(1), &[&out]) }
                .unwrap();
        assert_eq!(plan.launch_count(), 4);
        assert!(out.to_vec().unwrap().into_iter().eq((0..200_000).map(expected)), "{name}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn two_hundred_thousand_rows_run_on_y() {
    let gpu = Gpu::open(0).unwrap();
    both_routes(&gpu, "compute_75").iter().for_each(|module| assert_200_000_rows(&gpu, module));
}

/// The newer NVVM starts at compute_100. These kernels use nothing of that target, so with its name
/// changed any GPU runs what that compiler made of them.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_compiler_that_assumes_ranges_is_right_only_by_the_source_route() {
    let gpu = Gpu::open(0).unwrap();
    let for_newer_nvvm = |source| {
        let binary = warpfit::compile(&source, "compute_100".parse().unwrap()).unwrap();
        String::from_utf8_lossy(binary.code())
            .replace(".target sm_100", ".target sm_75")
            .into_bytes()
    };
    let plain = Binary::from(for_newer_nvvm(with_twins(RANGES, [])));
    let divide = gpu
        .load(plain.twin("divide").unwrap())
        .unwrap()
        .declare("divide", Contract::new())
        .unwrap();
    let refused = divide.plan(Request::for_grid([1, 200_000]).block(1)).unwrap_err();
    assert!(refused.to_string().contains("make the twin from the kernel's source"), "{refused}");
    println!("{refused}");

    // The same twins declared by hand, which skips that refusal.
    let are_right = |source, ptx_route: bool| {
        let code = Binary::from(for_newer_nvvm(source));
        let code =
            RANGE_KERNELS.into_iter().filter(|_| ptx_route).try_fold(code, Binary::twin).unwrap();
        let module = gpu.load(code).unwrap();
        std::array::from_fn::<_, 3, _>(|at| {
            let name = format!("{}_warpfit_twin{at}", RANGE_KERNELS[at]);
            let (twin, out) = (
                module.declare(&name, Contract::new().offset(Axis::Y)).unwrap(),
                gpu.zeros::<u64>(200_000).unwrap(),
            );
            // SAFETY: the buffer has a word for each row.
            unsafe { gpu.launch(&twin, Request::for_grid([1, 200_000]).block(1), &[&out]) }
                .unwrap();
            out.to_vec().unwrap().into_iter().eq((0..200_000).map(BY_ROW[at]))
        })
    };
    assert_eq!(are_right(with_twins(RANGES, RANGE_KERNELS), false), [true; 3]);
    assert_eq!(are_right(with_twins(RANGES, []), true), [false; 3]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn more_than_2p31_blocks_run_on_x() {
    const RUN: u64 = 1 << 20;
    let (gpu, blocks) = (Gpu::open(0).unwrap(), (1 << 31) + 5 * RUN + 77);
    let request = Request::for_grid(blocks).block(1);
    let counted = |block: u64| block + u64::from(block >= 1 << 31);
    let expected = (0..blocks.div_ceil(RUN))
        .map(|run| counted(run * RUN) + counted(blocks.min((run + 1) * RUN) - 1));
    for module in both_routes(&gpu, "compute_75") {
        let no_width =
            module.declare("long_x", Contract::new()).unwrap().plan(request).unwrap_err();
        assert!(no_width.report().unwrap().breaks(Rule::IndexWidth), "{no_width}");

        let kernel =
            module.declare("long_x", Contract::new().index_width(IndexWidth::U64)).unwrap();
        assert!(
            kernel
                .plan(request.grid(1 << 32))
                .unwrap_err()
                .to_string()
                .contains("blockIdx has 32 bits")
        );
        let out = gpu.zeros::<u64>(blocks.div_ceil(RUN) as usize).unwrap();
        // SAFETY: the buffer has a word for each run of blocks.
        assert_eq!(unsafe { gpu.launch(&kernel, request, &[&out]) }.unwrap().launch_count(), 2);
        assert!(out.to_vec().unwrap().into_iter().eq(expected.clone()));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_contract_test_passes_a_twin_and_catches_a_false_stride() {
    let gpu = Gpu::open(0).unwrap();
    let (module, input) = (
        gpu.load(ptx(EXACT_PTX).twin("barriers").unwrap()).unwrap(),
        gpu.upload(&input()).unwrap(),
    );
    let test = |name, contract| {
        let kernel = module.declare(name, contract).unwrap();
        ContractTest::new(&kernel, |columns| request().grid([columns, 7, 3])).sizes(1..=10).run(
            |_, plan| {
                let out = gpu.zeros::<u32>(THREADS)?;
                // SAFETY: the buffers have a word for each thread of the largest grid.
                unsafe { gpu.execute(&kernel, plan, &[&out, &input]) }?;
                out.to_vec()
            },
        )
    };
    assert!(test("barriers", Contract::new()).unwrap().untested.is_empty());
    assert!(
        matches!(test("plain", Contract::new().stride(Axis::X)), Err(ContractError::Broken(found)) if found.size == 2)
    );
}
