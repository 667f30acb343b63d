//! The planner against the live CUDA driver, on seeded random launches.

#![cfg(test)]

use std::sync::Arc;

use fastrand::Rng;
use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaFunction, CudaStream, sys};
use warpfit::{
    Axis, BlockRule, Contract, DeclaredKernel, Device, Dim3, GridPolicy, Kernel, Request, Source,
    Verdict,
};
use warpfit_tests::raw_cuda;

const PLAIN: [&str; 12] = [
    "free_form<1, 0>",
    "free_form<20, 1>",
    "free_form<36, 250>",
    "free_form<50, 5000>",
    "free_form<80, 0>",
    "free_form<130, 12288>",
    "free_form<190, 1024>",
    "bounded<8, 0, 96>",
    "bounded<30, 1024, 256>",
    "bounded<100, 3, 384>",
    "bounded<16, 12288, 1024>",
    "clustered<2>",
];
const SLICEABLE: [&str; 2] = ["sliceable<4, 0>", "sliceable<100, 4000>"];

/// Larger legal grids take the GPU too long to launch thousands of.
const MOST_BLOCKS: u128 = 300_000;

fn load(names: &[&str]) -> (Arc<CudaStream>, Vec<CudaFunction>) {
    let context = warpfit::cuda::context(0).unwrap();
    let source = Source::new("idle.cu", include_str!("../data/cuda/idle.cu"));
    let source = names.iter().fold(source, |source, name| source.instantiate(name));
    let binary =
        warpfit::compile(&source, warpfit::cuda::device(&context).unwrap().arch()).unwrap();
    let module = warpfit::cuda::load(&context, binary.code()).unwrap();
    let functions =
        names.iter().map(|name| module.load_function(binary.symbol(name)).unwrap()).collect();
    (context.new_stream().unwrap(), functions)
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn near(rng: &mut Rng, limit: u64) -> u64 {
    (limit + rng.u64(0..3)).saturating_sub(1)
}

fn random_block(rng: &mut Rng, kernel: &Kernel) -> Dim3 {
    let most = kernel.facts().max_threads.unwrap();
    match rng.u8(..12) {
        0 => near(rng, most).into(),
        1 => near(rng, 1024).into(),
        2 => [1, 1, near(rng, 64)].into(),
        3 => [rng.u64(0..40), rng.u64(1..20), rng.u64(1..4)].into(),
        4 => [1, near(rng, most)].into(),
        5 => rng.u64(1..=1024).into(),
        _ => (32 * rng.u64(1..=most / 32)).into(),
    }
}

fn random_smem(rng: &mut Rng, device: &Device, kernel: &Kernel) -> u64 {
    let (limits, fixed) = (device.limits(), kernel.facts().static_smem.unwrap());
    match rng.u8(..8) {
        0 => near(rng, limits.max_smem_per_block - fixed),
        1 => near(rng, limits.default_smem_per_block - fixed),
        2 | 3 => rng.u64(..limits.max_smem_per_block + 4096),
        _ => 0,
    }
}

fn facts_of(stream: &CudaStream, function: &CudaFunction, device: &Device) -> Kernel {
    let kernel =
        stream.declare(function, Contract::new()).unwrap().kernels().next().unwrap().clone();
    let most = device.limits().max_smem_per_block - kernel.facts().static_smem.unwrap();
    function
        .set_attribute(
            sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            most as i32,
        )
        .unwrap();
    kernel
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_query_equals_the_catalogue() {
    let live = warpfit::cuda::device(&warpfit::cuda::context(0).unwrap()).unwrap();
    assert_eq!(live.warnings(), [""; 0]);
    assert_eq!(live.limits(), Device::named(live.name()).unwrap().limits());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn check_and_occupancy_agree_with_the_driver() {
    let (stream, functions) = load(&PLAIN);
    let device = warpfit::cuda::device(stream.context()).unwrap();
    let planner = warpfit::LaunchPlanner::new(device.clone());
    let kernels: Vec<_> =
        functions.iter().map(|function| facts_of(&stream, function, &device)).collect();
    let (mut rng, mut verdicts, mut disagreements) = (Rng::with_seed(2), [0; 2], Vec::new());
    while verdicts[0] + verdicts[1] < 10_000 {
        let which = rng.usize(..functions.len());
        let (function, kernel) = (&functions[which], &kernels[which]);
        let (block, smem) =
            (random_block(&mut rng, kernel), random_smem(&mut rng, &device, kernel));
        let per_sm = planner.occupancy(kernel, block, smem).blocks_per_sm;
        let has_own_cluster = kernel.facts().required_cluster.is_some();
        let cooperative = rng.u8(..6) == 0 && !has_own_cluster;
        let grid: Dim3 = match rng.u8(..10) {
            _ if cooperative && rng.bool() => {
                near(&mut rng, per_sm * device.limits().sm_count.unwrap()).into()
            }
            0 => [1, near(&mut rng, 65_535)].into(),
            1 => [2, 1, near(&mut rng, 65_535)].into(),
            2 => ((1 << 31) + rng.u64(..9)).into(),
            3 => [rng.u64(..3), rng.u64(..3), rng.u64(..3)].into(),
            _ => {
                [rng.u64(1..40) * pick(&mut rng, &[1, 6, 48]), pick(&mut rng, &[1, 1, 2, 4])].into()
            }
        };
        let mut request = Request::for_grid(grid).block(block).smem(smem);
        if !cooperative && rng.u8(..5) == 0 {
            request = request
                .cluster([pick(&mut rng, &[2, 2, 3, 4, 8, 9, 16]), pick(&mut rng, &[1, 1, 2])]);
        }
        let kernel = &if cooperative {
            kernel.with_contract(Contract::new().cooperative())
        } else {
            kernel.clone()
        };
        let report = planner.check(kernel, &request);
        // SAFETY: the kernel returns at once when its second argument is 0.
        let status = unsafe { raw_cuda::launch(&stream, function, &request, block, cooperative) };
        let accepted = status.result().is_ok();
        verdicts[usize::from(accepted)] += 1;
        if report.verdict() != if accepted { Verdict::Fits } else { Verdict::Fails } {
            disagreements.push(format!(
                "{} accepted={accepted} cooperative={cooperative} {request:?}: {report}",
                PLAIN[which]
            ));
        }
        if accepted {
            let theirs = function.occupancy_max_active_blocks_per_multiprocessor(
                block.product() as u32,
                smem as usize,
                None,
            );
            if theirs != Ok(per_sm as u32) {
                disagreements.push(format!(
                    "{} {request:?}: {per_sm} blocks an SM, the driver says {theirs:?}",
                    PLAIN[which]
                ));
            }
        }
    }
    stream.synchronize().unwrap();
    println!(
        "{device}: {} refused, {} accepted, {} disagreements",
        verdicts[0],
        verdicts[1],
        disagreements.len()
    );
    assert!(disagreements.is_empty(), "{:#?}", &disagreements[..disagreements.len().min(12)]);
    assert!(verdicts.iter().all(|&count| count > 2_000), "both verdicts must be common");
}

fn random_contract(rng: &mut Rng, sliceable: bool) -> Contract {
    let block = pick(
        rng,
        &[BlockRule::Fixed, BlockRule::AnyWarps, BlockRule::AnyWarps, BlockRule::Pow2Warps],
    );
    let mut contract =
        Contract::new().items_per_thread(rng.u64(1..4)).block(block).granule(rng.u64(1..4));
    for axis in [Axis::X, Axis::Y, Axis::Z].into_iter().filter(|_| rng.u8(..3) != 0) {
        contract = contract.stride(axis);
    }
    if sliceable {
        contract = contract.offset(pick(rng, Axis::ALL));
    }
    if rng.u8(..4) == 0 {
        contract = contract.smem(rng.u64(..50_000), rng.u64(..4_000), rng.u64(..300));
    }
    if rng.u8(..5) == 0 { contract.cooperative() } else { contract }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_driver_accepts_every_launch_of_every_plan() {
    let (stream, functions) = load(&[&PLAIN[..], &SLICEABLE, &SLICEABLE].concat());
    let (mut rng, mut plans, mut repaired, mut launches, mut refusals) =
        (Rng::with_seed(3), 0, 0, 0, Vec::new());
    while plans < 5_000 {
        let which = rng.usize(..functions.len());
        let contract = random_contract(&mut rng, which >= PLAIN.len());
        let declared: DeclaredKernel = stream.declare(&functions[which], contract).unwrap();
        let kernel = declared.kernels().next().unwrap();
        let items: Dim3 = match rng.u8(..4) {
            0 => [1, rng.u64(60_000..200_000)].into(),
            1 => [1, 1, rng.u64(60_000..200_000)].into(),
            2 => (1 << rng.u8(20..50)).into(),
            _ => [rng.u64(1..300_000), rng.u64(1..4)].into(),
        };
        let mut request = Request::for_items(items).policy(pick(&mut rng, GridPolicy::ALL));
        match rng.u8(..4) {
            0 => {}
            1 => request = request.num_warps(1 << rng.u8(..8)),
            _ => request = request.block(random_block(&mut rng, kernel)),
        }
        if contract.smem.is_none() {
            request = request.smem(random_smem(&mut rng, declared.planner().device(), kernel));
        }
        if rng.u8(..6) == 0 {
            request = request.cluster(pick(&mut rng, &[2, 3, 4, 8]));
        }
        let plan = match declared.plan(request) {
            Ok(plan) if plan.grid().product() <= MOST_BLOCKS => plan,
            Ok(_) => continue,
            Err(error) => {
                assert!(error.report().is_some(), "{error} for {contract:?} {request:?}");
                continue;
            }
        };
        let builder = stream.plan_builder(&declared).arg(&0_u64).arg(&0_i32);
        // SAFETY: the kernel returns at once when its second argument is 0.
        let result = unsafe { builder.execute(&plan) };
        if let Err(error) = result {
            refusals.push(format!(
                "{error} for {:?}: {:?}",
                kernel.facts(),
                plan.launches().next()
            ));
        }
        plans += 1;
        repaired += u32::from(plan.verdict() == Verdict::Repaired);
        launches += plan.launch_count();
    }
    stream.synchronize().unwrap();
    println!("{plans} plans, {repaired} repaired, {launches} launches, {} refused", refusals.len());
    assert!(refusals.is_empty(), "{:#?}", &refusals[..refusals.len().min(12)]);
    assert!(repaired > 1_000 && launches > plans, "repairs and slices must be common");
}
