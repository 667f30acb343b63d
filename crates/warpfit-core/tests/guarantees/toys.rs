//! Problems small enough to search exhaustively.

use fastrand::Rng;
use warpfit_core::{
    Axis, BlockRule, Contract, Device, Dim3, Facts, GridPolicy, IndexWidth, Indexing, Kernel,
    Mapping, Request, Rule,
};

use crate::model::{AXES, Problem};

const LANES: u64 = 2;

fn size(rng: &mut Rng, most: [u64; 3]) -> Dim3 {
    most.map(|most| rng.u64(1..=most)).into()
}

/// Like `size`, but y and z are often unused.
fn flattish(rng: &mut Rng, most: [u64; 3]) -> Dim3 {
    let axes = rng.usize(1..=3);
    size(rng, std::array::from_fn(|axis| if axis < axes { most[axis] } else { 1 }))
}

fn sometimes<T>(rng: &mut Rng, one_in: u8, value: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..one_in) == 0).then(|| value(rng))
}

fn device(rng: &mut Rng) -> Device {
    let base = Device::named("h100").unwrap();
    let mut limits = *base.limits();
    limits.lanes = LANES;
    limits.max_threads_per_block = rng.u64(4..=12);
    limits.max_block = Dim3::new(rng.u64(6..=12), 4, 2);
    limits.max_grid = Dim3::new(rng.u64(3..=16), rng.u64(2..=7), rng.u64(2..=5));
    limits.max_threads_per_axis = sometimes(rng, 2, |rng| rng.u64(8..80));
    limits.max_threads_per_launch = sometimes(rng, 2, |rng| rng.u64(10..300));
    (
        limits.max_smem_per_block,
        limits.smem_per_sm,
        limits.reserved_smem_per_block,
        limits.smem_granule,
    ) = (64, 128, 0, 4);
    (limits.sm_count, limits.max_threads_per_sm, limits.cooperative_threads_per_sm) =
        (Some(rng.u64(1..5)), 24, 24);
    (
        limits.partitions_per_sm,
        limits.cooperative_partitions_per_sm,
        limits.registers_per_sm,
        limits.register_granule,
    ) = (2, 2, 256, 4);
    limits.max_cluster = 4;
    Device::new("toy", base.arch(), limits).unwrap()
}

/// `scale` multiplies the items of each tile on x, which brings the index widths within reach.
fn kernel(rng: &mut Rng, scale: u64) -> Kernel {
    let mut facts = Facts::new();
    facts.registers = sometimes(rng, 2, |rng| rng.u64(1..40));
    facts.static_smem = sometimes(rng, 2, |rng| rng.u64(0..20));
    facts.max_threads = sometimes(rng, 5, |rng| rng.u64(2..12));
    let mut contract = Contract::new().block(*rng.choice(BlockRule::ALL).unwrap());
    for axis in AXES {
        let items = rng.u64(1..=2) * if axis == Axis::X { scale } else { 1 };
        let mapping = [
            Mapping::PerThread(items),
            Mapping::PerThread(items),
            Mapping::PerBlock(items),
            Mapping::Unstated,
            Mapping::PerBlockRow,
        ];
        contract.mapping[axis as usize] =
            mapping[rng.usize(..if axis == Axis::X && scale == 1 { 5 } else { 3 })];
        contract.indexing[axis as usize] =
            rng.choice([Indexing::Direct, Indexing::Stride, Indexing::Offset]).unwrap();
        contract.granule[axis] = sometimes(rng, 4, |rng| rng.u64(2..=3)).unwrap_or(1);
    }
    contract.block_axis = sometimes(rng, 3, |rng| AXES[rng.usize(..2)]);
    contract.index_width = (scale > 1).then(|| *rng.choice(IndexWidth::ALL).unwrap());
    contract.no_bounds_check = rng.u8(..10) == 0;
    contract.rewritten = scale > 1 && rng.u8(..4) == 0;
    if rng.u8(..10) == 0 {
        contract = contract.block_sizes(&[rng.u64(1..=4), rng.u64(4..=12)]);
    }
    contract.cooperative = rng.u8(..6) == 0;
    if rng.u8(..4) == 0 {
        contract = contract.smem(rng.u64(..30), rng.u64(..6), rng.u64(..5));
    }
    Kernel::new("toy", facts, contract)
}

pub fn problem(rng: &mut Rng) -> Problem {
    let scale = if rng.u8(..4) == 0 { 1 << rng.u8(23..29) } else { 1 };
    let (device, kernel) = (device(rng), kernel(rng, scale));
    let mut request = match rng.u8(..5) {
        0 => Request::new(),
        1 => Request::new().num_warps(rng.u64(1..=8)),
        2 => Request::new().block(flattish(rng, [6, 5, 2])),
        _ => Request::new().block(rng.u64(1..=16)),
    };
    let stated = rng.u8(..5);
    request.grid = (stated < 2).then(|| flattish(rng, [24, 10, 7]));
    request.items =
        (stated > 0).then(|| flattish(rng, [if stated == 1 { 30 } else { 120 } * scale, 14, 9]));
    request.smem =
        sometimes(rng, 4, |rng| rng.u64(..70)).filter(|_| kernel.contract().smem.is_none());
    request.cluster = sometimes(rng, 6, |rng| flattish(rng, [3, 2, 1]));
    request.policy =
        sometimes(rng, 3, |rng| *rng.choice(GridPolicy::ALL).unwrap()).unwrap_or_default();
    if rng.u8(..8) == 0 {
        request = request.allow(Rule::ThreadsPerLaunch);
    }
    Problem {
        device,
        kernel,
        request,
        max_launches: sometimes(rng, 2, |rng| rng.u64(1..40)).unwrap_or(1 << 20),
    }
}

/// Every axis can be sliced, under a limit on the whole launch and on the count of slices.
pub fn slicing_puzzle(rng: &mut Rng) -> Problem {
    let device =
        device(rng).lowered(|limits| limits.max_threads_per_launch = Some(rng.u64(4..60))).unwrap();
    let contract = Contract::new()
        .offset(Axis::X)
        .offset(Axis::Y)
        .offset(Axis::Z)
        .granule(size(rng, [2, 2, 1]));
    let request = Request::for_grid(size(rng, [14, 9, 6])).block(2);
    Problem {
        device,
        kernel: Kernel::new("toy", Facts::new(), contract),
        request,
        max_launches: rng.u64(2..30),
    }
}
