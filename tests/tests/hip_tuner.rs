//! Tables and the tuner on AMD's runtime. The stand-in executes nothing, so its times mean nothing.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::collections::BTreeSet;
use std::time::Duration;

use warpfit::tune::{Origin, Outcome, Space, Table, Tunable, Tuner};
use warpfit::{Buffer, Device, Gpu};
use warpfit_kernels::workloads::{
    BiasGradient, CrossEntropy, GemmShape, GemmVariant, GroupedGemm, bf16,
};
use warpfit_tests::standin;

fn on_mi300x(test: impl FnOnce(&Gpu)) {
    standin::on("mi300x", || test(&Gpu::all().unwrap().pop().unwrap()));
}

/// A table in which the variants are as fast as their order in `ranking`.
fn table<const N: usize>(
    device: &Device,
    space: &Space<N>,
    shape: [u64; N],
    ranking: impl IntoIterator<Item: ToString>,
) -> Table {
    let outcomes = ranking.into_iter().zip(1..).map(|(name, rank)| {
        (space.position(&name.to_string()).unwrap(), Outcome::Timed(Duration::from_micros(rank)))
    });
    let mut table = Table::new();
    table.record(device, space, shape, outcomes).unwrap();
    table
}

fn product(gpu: &Gpu) -> (GemmShape, [Buffer<bf16>; 3]) {
    let buffers = [79 * 64, 3 * 40 * 64, 79 * 40].map(|len| gpu.zeros(len).unwrap());
    (GemmShape::new(gpu, &[70, 0, 9], 64, 40).unwrap(), buffers)
}

/// The variants by falling shared memory, and those of them that an MI300X has room for.
fn largest_first() -> (Vec<GemmVariant>, Vec<GemmVariant>) {
    let mut all: Vec<_> = GemmVariant::all().collect();
    all.sort_by_key(|variant| std::cmp::Reverse(variant.smem()));
    let fitting: Vec<_> = all.iter().copied().filter(|variant| variant.smem() <= 65_536).collect();
    assert_ne!(all[0], fitting[0]);
    (all, fitting)
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn an_h100s_table_seeds_the_search_with_the_best_that_fit() {
    on_mi300x(|gpu| {
        let (gemm, (shape, [a, b, mut c])) = (GroupedGemm::new(gpu), product(gpu));
        let (all, fitting) = largest_first();
        let h100 = table(&Device::named("h100").unwrap(), gemm.space(), [4, 64, 512, 64], &all);

        let mut tuner = Tuner::new(gpu).seed(&h100, 2).flush_bytes(4096);
        let trial = gemm.trial(&shape, &a, &b, &mut c).compare(|c| c, |a, b| a == b);
        let outcomes = tuner.tune(&gemm, trial).unwrap().outcomes();
        let (timed, dropped) = outcomes.split_at(2);
        let timed = BTreeSet::from_iter(timed.iter().map(|(name, _)| name.to_string()));
        assert_eq!(timed, fitting[..2].iter().map(ToString::to_string).collect());
        assert_eq!(dropped.len(), all.len() - fitting.len());
        assert!(dropped.iter().all(|(_, why)| why.to_string().contains("65,536")), "{dropped:?}");

        gpu.synchronize().unwrap();
        let packets = standin::take_dispatches();
        let sizes = BTreeSet::from_iter(packets.iter().map(|packet| packet.shared_memory));
        assert_eq!(sizes, fitting[..2].iter().map(|variant| variant.smem()).collect());
        let choice = gemm.tuned(tuner.table()).choice(&shape).map(|choice| choice.origin());
        assert_eq!(choice, Some(Origin::Tuned));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_tuned_tile_that_does_not_fit_gives_way_to_the_next() {
    on_mi300x(|gpu| {
        let (gemm, (shape, [a, b, mut c])) = (GroupedGemm::new(gpu), product(gpu));
        let (all, fitting) = largest_first();
        let table = table(gpu.device(), gemm.space(), shape.dimensions(), &all);
        let (variant, plan) = gemm.tuned(&table).run(&shape, &a, &b, &mut c).unwrap();
        assert_eq!((variant, plan.passed_over().len()), (fitting[0], all.len() - fitting.len()));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_table_overrides_the_planner_only_at_its_own_shapes() {
    on_mi300x(|gpu| {
        let mut both =
            table(gpu.device(), CrossEntropy::space(), [3, 32_000], ["warps=2", "planned"]);
        both.merge(&table(gpu.device(), BiasGradient::space(), [3, 32_000], ["row_blocks=4"]));
        let cross_entropy = CrossEntropy::new(gpu).unwrap().tuned(&both);
        let mut bias = BiasGradient::new(gpu).unwrap().tuned(&both);
        for (columns, is_tuned) in [(32_000, true), (64_000, false)] {
            let [mut losses, mut sums] = [3, columns].map(|len| gpu.zeros(len).unwrap());
            let (mut logits, targets) = (gpu.zeros(3 * columns).unwrap(), gpu.zeros(3).unwrap());
            let plan = cross_entropy.run(&mut logits, columns, &targets, 1.0, &mut losses).unwrap();
            assert_eq!(plan.num_warps() == 2, is_tuned);
            assert_eq!(bias.run(&logits, 3, &mut sums).unwrap().grid().y == 4, is_tuned);
        }
    });
}
