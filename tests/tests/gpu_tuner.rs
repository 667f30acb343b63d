//! The tuner on a real GPU.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use warpfit::tune::{Candidate, Origin, Outcome, Table, Trial, Tunable, TunedKernel, Tuner};
use warpfit::{Contract, Gpu, Request, Source};
use warpfit_kernels::workloads::{BiasGradient, CrossEntropy, GemmShape, GroupedGemm, bf16};

/// Adds `STEP` to each value, after waiting for `CYCLES`.
const ADD: &str = r#"
#include "warpfit.h"
extern "C" __global__ void add(int* x, warpfit::u64 n) {
    for (const long long start = clock64(); clock64() - start < CYCLES;) {}
    if (warpfit::thread_index() < n) x[warpfit::thread_index()] += STEP;
}"#;

fn adding(name: &str, step: &str, cycles: u32, smem: u64) -> Candidate<1> {
    let source = Source::new("add.cu", ADD).define("STEP", step).define("CYCLES", cycles);
    let request = move |[n]: [u64; 1]| Request::for_items(n).block(256).smem(smem);
    Candidate::new(name, source, Contract::new().items_per_thread(1), request)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_fastest_right_variant_wins_and_the_data_is_restored() {
    let gpu = Gpu::open(0).unwrap();
    let candidates = [
        adding("slow", "1", 400_000, 0),
        adding("runner-up", "1", 100_000, 65_536),
        adding("fast", "1", 50_000, 0).needs("an even n", |[n]| n % 2 == 0),
        adding("wrong", "2", 0, 0),
        adding("too large", "1", 0, 1 << 20),
        adding("broken", "undeclared", 0, 0),
    ];
    let add = TunedKernel::new(&gpu, "add", ["n"], candidates).unwrap();
    let values = Vec::from_iter(0..1000);
    let mut x = gpu.upload(&values).unwrap();
    // SAFETY: the arguments are the kernel's, and the buffer has 1,000 values.
    let trial = Trial::new([1000], &mut x, |variant, x| unsafe {
        add.launch_variant(variant, [1000], &[x, &1000_u64])
    });
    let mut tuner = Tuner::new(&gpu);
    let outcomes = tuner.tune(&add, trial.compare(|x| x, |a, b| a == b)).unwrap().outcomes();
    println!("{outcomes:#?}");
    let names = Vec::from_iter(outcomes.iter().map(|(name, _)| *name));
    assert_eq!(names[..3], ["fast", "runner-up", "slow"]);
    assert!(outcomes[3..5].iter().all(|(_, found)| matches!(found, Outcome::Dropped(_))));
    assert_eq!(
        outcomes[5],
        ("wrong", &Outcome::Wrong("value 0 is 2, not 1 as with `slow`".into()))
    );
    assert_eq!(x.to_vec().unwrap(), values);

    let add = add.tuned(&tuner.table().to_string().parse().unwrap());
    for (n, name, origin) in [(1000_u64, "fast", Origin::Tuned), (11, "runner-up", Origin::Nearest)]
    {
        // SAFETY: as above.
        let chosen = unsafe { add.launch([n], &[&x, &n]) }.unwrap();
        assert_eq!((chosen.kernel.name(), chosen.choice.origin()), (name, origin));
    }
    assert_eq!(x.read(9..13).unwrap(), [11, 12, 12, 13]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_tuned_kernels_first_launch_is_captured_into_a_graph() {
    let gpu = Gpu::open(0).unwrap();
    let candidates = [adding("first", "1", 0, 0), adding("winner", "7", 0, 65_536)];
    let add = TunedKernel::new(&gpu, "add", ["n"], candidates).unwrap();
    let mut table = Table::new();
    let outcome = Outcome::Timed(std::time::Duration::from_micros(1));
    table.record(gpu.device(), add.space(), [64], [(1, outcome)]).unwrap();
    let (add, x) = (add.tuned(&table), gpu.upload(&[0; 3]).unwrap());

    let stream = warpfit::cuda::context(0).unwrap().new_stream().unwrap();
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let (chosen, address) = (add.plan([3]).unwrap(), x.address());
    // SAFETY: the arguments are the kernel's, and the buffer has three values.
    unsafe { stream.plan_builder(chosen.kernel).arg(&address).arg(&3_u64).execute(&chosen.plan) }
        .unwrap();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags).unwrap().unwrap();
    (0..2).for_each(|_| graph.launch().unwrap());
    stream.synchronize().unwrap();
    assert_eq!(x.to_vec().unwrap(), [14; 3]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_products_tile_follows_the_tuned_table() {
    let gpu = Gpu::open(0).unwrap();
    let (k, n) = (256, 40);
    let shape = GemmShape::new(&gpu, &[70, 0, 9], k, n).unwrap();
    let [a, b] = [79 * k, 3 * n * k].map(|len| gpu.upload(&vec![bf16::ONE; len]).unwrap());
    let mut c = gpu.zeros(79 * n).unwrap();

    let gemm = GroupedGemm::new(&gpu);
    let mut tuner = Tuner::new(&gpu);
    let trial = gemm.trial(&shape, &a, &b, &mut c).compare(|c| c, |a, b| a == b);
    let outcomes = tuner.tune(&gemm, trial).unwrap().outcomes();
    assert_eq!(outcomes.len(), gemm.space().variants().len());
    assert!(!outcomes.iter().any(|(_, found)| matches!(found, Outcome::Wrong(_))));
    let timed = outcomes.iter().filter(|(_, found)| found.time().is_some());
    let ranking = Vec::from_iter(timed.map(|(_, found)| found.time()));

    let gemm = gemm.tuned(tuner.table());
    let entry = tuner.table().entries().next().unwrap().outcomes();
    let time_of = |name: String| entry.iter().find(|(known, _)| *known == name).unwrap().1.time();
    let preferred = gemm.preference(&shape).into_iter().map(|variant| time_of(variant.to_string()));
    assert_eq!(Vec::from_iter(preferred.take(ranking.len())), ranking);
    let (variant, _) = gemm.run(&shape, &a, &b, &mut c).unwrap();
    assert_eq!(time_of(variant.to_string()), ranking[0]);
    assert!(c.to_vec().unwrap().iter().all(|value| value.to_f32() == k as f32));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn tuning_cross_entropy_and_the_bias_gradient_leaves_their_data_as_it_was() {
    let gpu = Gpu::open(0).unwrap();
    let ones = vec![bf16::ONE; 512 * 1024];
    let mut data = (gpu.upload(&ones).unwrap(), gpu.zeros(512).unwrap());
    let (targets, mut sums) = (gpu.zeros(512).unwrap(), gpu.zeros(1024).unwrap());
    let mut tuner = Tuner::new(&gpu);

    let trial = CrossEntropy::new(&gpu).unwrap().trial(&mut data, 1024, &targets);
    tuner.tune(CrossEntropy::space(), trial).unwrap();
    assert_eq!(data.0.to_vec().unwrap(), ones);

    let mut bias = BiasGradient::new(&gpu).unwrap();
    let trial = bias.trial(&data.0, 512, &mut sums).compare(|sums| sums, |a, b| a == b);
    tuner.tune(BiasGradient::space(), trial).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [0.0; 1024]);

    let table: &Table = tuner.table();
    assert!(
        table.entries().flat_map(|entry| entry.outcomes()).all(|(_, found)| found.time().is_some())
    );
    bias.tuned(table).run(&data.0, 512, &mut sums).unwrap();
    assert_eq!(sums.to_vec().unwrap(), [512.0; 1024]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_trial_on_the_callers_own_stream_is_refused() {
    let gpu = Gpu::open(0).unwrap();
    let candidates = [adding("slow", "1", 4_000_000, 0), adding("fast", "1", 0, 0)];
    let add = TunedKernel::new(&gpu, "add", ["n"], candidates).unwrap();
    let (stream, x) =
        (warpfit::cuda::context(0).unwrap().new_stream().unwrap(), gpu.upload(&[0; 3]).unwrap());
    let (chosen, mut address) = (add.plan([3]).unwrap(), x.address());
    // SAFETY: the arguments are the kernel's, and the buffer has three values.
    let trial = Trial::new([3], &mut address, |_, address| unsafe {
        stream.plan_builder(chosen.kernel).arg(&*address).arg(&3_u64).execute(&chosen.plan)
    });
    let mut tuner = Tuner::new(&gpu);
    let error = tuner.tune(&add, trial).unwrap_err().to_string();
    stream.synchronize().unwrap();
    assert!(error.contains("launched nothing on the tuner's `Gpu`"), "{error}");
    assert_eq!(tuner.table().entries().count(), 0);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_contract_test_passes_only_if_the_kernel_writes() {
    let gpu = Gpu::open(0).unwrap();
    let test = |step: &str| {
        let source = Source::new("add.cu", ADD).define("STEP", step).define("CYCLES", 0);
        let contract = Contract::new().items_per_thread(1).block(warpfit::BlockRule::Any);
        let kernel = gpu.compile(&source)?.declare("add", contract)?;
        warpfit::testing::ContractTest::new(&kernel, Request::for_items).run(|n, plan| {
            let x = gpu.zeros::<i32>(n as usize)?;
            // SAFETY: the arguments are the kernel's, and the buffer has `n` values.
            unsafe { gpu.execute(&kernel, plan, &[&x, &n]) }?;
            x.to_vec()
        })
    };
    assert!(test("1").unwrap().trials > 100);
    assert!(test("0").unwrap_err().to_string().contains("the output never changed"));
}
