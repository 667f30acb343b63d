//! The workloads compile, load and dispatch on AMD's runtime. The stand-in executes none of them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use warpfit::{Gpu, Plan, Rule};
use warpfit_kernels::workloads::{
    BiasGradient, CrossEntropy, GemmShape, GemmVariant, GroupedGemm, SparseAdagrad,
};
use warpfit_tests::standin::{self, Dispatch};

/// The packets since the last call, the first of which must be `plan`, for `kernel`.
fn dispatched(gpu: &Gpu, kernel: &str, plan: &Plan) -> Vec<Dispatch> {
    gpu.synchronize().unwrap();
    let packets = standin::take_dispatches();
    assert!(packets[0].kernel.contains(kernel), "{packets:?}");
    assert_eq!((packets[0].grid().into(), packets[0].block.into()), (plan.grid(), plan.block()));
    assert!((plan.smem()..=65_536).contains(&packets[0].shared_memory), "{packets:?}");
    packets
}

fn on_each(test: impl Fn(&Gpu)) {
    standin::on_each(|_| test(&Gpu::all().unwrap().pop().unwrap()));
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn cross_entropy_takes_the_warps_that_the_device_has() {
    on_each(|gpu| {
        let planned = CrossEntropy::new(gpu).unwrap();
        for workload in [planned.clone(), planned.num_warps(32)] {
            let (mut logits, mut losses) = (gpu.zeros(3 * 128_256).unwrap(), gpu.zeros(3).unwrap());
            let plan = workload.run(&mut logits, 128_256, &gpu.zeros(3).unwrap(), 1.0, &mut losses);
            let plan = plan.unwrap();
            dispatched(gpu, "cross_entropy", &plan);
            assert_eq!(plan.num_warps(), 1024 / gpu.device().limits().lanes);
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_sparse_update_switches_to_its_twin_at_the_cap() {
    on_each(|gpu| {
        let capped = gpu.lowered(|limits| limits.max_threads_per_launch = Some(10_000)).unwrap();
        for (gpu, kernel) in [(gpu, "adagrad_direct"), (&capped, "adagrad_strided")] {
            let [mut weights, mut moments, gradients] =
                [128 * 1000, 1000, 128 * 1000].map(|len| gpu.zeros(len).unwrap());
            let workload = SparseAdagrad::new(gpu, 0.1, 1e-8).unwrap();
            let indices = gpu.zeros(1000).unwrap();
            let plan = workload.run(&mut weights, &mut moments, 128, &indices, &gradients).unwrap();
            assert_eq!(dispatched(gpu, kernel, &plan)[0].block, [32, 32, 1]);
        }
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_product_takes_the_stages_that_fit() {
    on_each(|gpu| {
        let shape = GemmShape::new(gpu, &[100, 0, 1], 64, 130).unwrap();
        let [a, b, mut c] = [101 * 64, 3 * 130 * 64, 101 * 130].map(|len| gpu.zeros(len).unwrap());
        let variants: Vec<_> =
            GemmVariant::all().filter(|variant| variant.tile() == [64, 64, 64]).collect();
        let gemm = GroupedGemm::new(gpu);
        let (variant, plan) = gemm.run_first_of(&variants, &shape, &a, &b, &mut c).unwrap();
        assert_eq!((variants[0].stages(), variant.stages()), (8, 4));
        assert_eq!(plan.passed_over()[0].violations[0].rule(), Rule::SharedMemory);
        let packet = &dispatched(gpu, "grouped_gemm", &plan)[0];
        assert_eq!((packet.grid()[0], packet.block[0]), (9, 4 * gpu.device().limits().lanes));

        let (_, plan) = gemm.run(&shape, &a, &b, &mut c).unwrap();
        dispatched(gpu, "grouped_gemm", &plan);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_planner_passes_over_the_product_for_hopper() {
    on_each(|gpu| {
        let shape = GemmShape::new(gpu, &[256], 64, 256).unwrap();
        let [a, b, mut c] = [256 * 64, 256 * 64, 256 * 256].map(|len| gpu.zeros(len).unwrap());
        let variants = ["128x256x64s4-wgmma", "64x64x64s2"].map(|name| name.parse().unwrap());
        let (variant, plan) =
            GroupedGemm::new(gpu).run_first_of(&variants, &shape, &a, &b, &mut c).unwrap();
        assert_eq!(variant, variants[1]);
        assert!(plan.passed_over()[0].violations.iter().any(|it| it.rule() == Rule::Arch));
        dispatched(gpu, "grouped_gemm", &plan);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_bias_gradient_sums_as_many_rows_as_its_grid_wrote() {
    on_each(|gpu| {
        let (gradient, mut sums) = (gpu.zeros(8192 * 768).unwrap(), gpu.zeros(768).unwrap());
        let plan = BiasGradient::new(gpu).unwrap().run(&gradient, 8192, &mut sums).unwrap();
        let packets = dispatched(gpu, "bias_partial", &plan);
        assert!(plan.grid().product() >= gpu.device().limits().sm_count.unwrap().into());
        assert_eq!((packets.len(), packets[1].word(2)), (2, plan.grid().y));
    });
}
