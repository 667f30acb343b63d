//! [proptest](mod@proptest) strategies that aim at the edges: each limit and one either side, 2^31,
//! 2^32, zero and partial warps. A number shrinks to the smallest that still fails, and an
//! optional part shrinks away.
//!
//! ```
//! use proptest::prelude::*;
//! use warpfit_core::testing::strategy::{devices, sizes};
//! use warpfit_core::{Kernel, LaunchPlanner, Request};
//!
//! fn my_launch(items: u64) -> Request {
//!     Request::for_grid(items.div_ceil(256)).block(256)
//! }
//!
//! proptest!(|(device in devices(), items in sizes(1..=1 << 31))| {
//!     let planner = LaunchPlanner::new(device.into_inner());
//!     let report = planner.check(&Kernel::default(), &my_launch(items).items(items));
//!     prop_assert!(report.violations().is_empty(), "{report}");
//! });
//! ```

use std::ops::RangeInclusive;

use proptest::num::u64::BinarySearch;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

pub use super::brief::Brief;
use super::edges::{block_edges, catalogue_limits, edges, grid_edges, item_edges};
use crate::{
    Block, BlockRule, Contract, Device, Dim3, Facts, GridPolicy, IndexWidth, Indexing, Kernel,
    Lanes, Limits, Mapping, Request, RequiredBlock, SmemFormula,
};

/// Problem sizes. They favour the ends of `range`, 2^31, 2^32, and the sizes at which a block of a
/// usual size runs into a catalogue device's limit.
///
/// An empty `range` fails the test that uses it.
pub fn sizes(range: RangeInclusive<u64>) -> impl Strategy<Value = u64> {
    near(range, item_edges(&catalogue_limits()))
}

/// Any catalogue device.
pub fn devices() -> impl Strategy<Value = Brief<Device>> {
    select(Device::catalogue().map(|(_, device)| device).collect::<Vec<_>>()).prop_map(Brief)
}

/// A catalogue device with some limits lowered to toy sizes, so that small work needs repairs.
pub fn toy_devices() -> impl Strategy<Value = Brief<Device>> {
    let toy = |most: u64| weighted(0.5, 1..=most);
    let lowered = (devices(), [toy(8), toy(8), toy(8)], toy(8), toy(4096), toy(16_384));
    lowered.prop_filter_map(
        "the limits must be valid",
        |(device, [x, y, z], warps, per_axis, per_launch)| {
            let device = device.lowered(|limits| {
                let or_real = |limit: Option<u64>| limit.unwrap_or(u64::MAX);
                limits.max_grid = Dim3::new(or_real(x), or_real(y), or_real(z));
                limits.max_threads_per_block = or_real(warps).saturating_mul(limits.lanes);
                (limits.max_threads_per_axis, limits.max_threads_per_launch) =
                    (per_axis, per_launch);
            });
            device.ok().map(Brief)
        },
    )
}

/// Kernels with any mix of facts and contract items.
pub fn kernels() -> impl Strategy<Value = Brief<Kernel>> {
    (facts(&catalogue_limits()), contracts())
        .prop_map(|(facts, contract)| Brief(Kernel::new("kernel", facts, contract)))
}

/// Requests near the limits of the catalogue's devices. Each states a grid, or items, or both.
/// Some have no meaning for some kernels, as warps with items do without a mapping.
pub fn requests() -> impl Strategy<Value = Brief<Request>> {
    requests_near(&catalogue_limits())
}

/// Requests near the limits of one device, which may be live or lowered.
pub fn requests_for(device: &Device) -> impl Strategy<Value = Brief<Request>> + use<> {
    requests_near(&[*device.limits()])
}

fn requests_near(limits: &[Limits]) -> impl Strategy<Value = Brief<Request>> + use<> {
    let (grid, items) = (dims(1 << 34, &grid_edges(limits)), dims(1 << 44, &item_edges(limits)));
    let work = prop_oneof![
        3 => grid.clone().prop_map(Request::for_grid),
        3 => items.clone().prop_map(Request::for_items),
        1 => (grid, items).prop_map(|(grid, items)| Request::for_grid(grid).items(items)),
    ];
    let warps = edges(limits, |limits| [limits.max_threads_per_block / limits.lanes]);
    let block = prop_oneof![
        1 => Just(Block::Open),
        5 => dims(2048, &block_edges(limits)).prop_map(Block::Threads),
        2 => near(0..=64, warps).prop_map(Block::Warps),
    ];
    let clusters = edges(limits, |limits| [limits.max_cluster, limits.max_large_cluster]);
    let cluster = weighted(0.1, near(0..=32, clusters).prop_map(Dim3::from));
    let row_len = weighted(0.1, near(0..=1 << 20, block_edges(limits)));
    let policy = weighted(0.3, select(GridPolicy::ALL)).prop_map(Option::unwrap_or_default);
    (work, block, weighted(0.3, smem(limits)), cluster, row_len, policy).prop_map(
        |(work, block, smem, cluster, row_len, policy)| {
            Brief(Request { block, smem, cluster, row_len, policy, ..work })
        },
    )
}

fn facts(limits: &[Limits]) -> impl Strategy<Value = Facts> + use<> {
    let registers = edges(limits, |limits| {
        [limits.max_registers_per_thread, limits.registers_per_sm / limits.max_threads_per_block]
    });
    let bound = near(1..=1024, block_edges(limits));
    let param_bytes = near(0..=1 << 16, edges(limits, |limits| limits.max_param_bytes));
    let parts = (
        weighted(0.5, near(1..=520, registers)),
        weighted(0.3, smem(limits)),
        weighted(0.3, bound.clone()),
        weighted(0.05, bound),
        weighted(0.1, param_bytes),
        weighted(0.03, near(0..=1024, vec![512])),
        weighted(0.05, near(0..=1 << 20, vec![512 << 10])),
    );
    parts.prop_map(
        |(
            registers,
            static_smem,
            max_threads,
            required,
            param_bytes,
            tensor_memory,
            stack_bytes,
        )| {
            let required_block = required
                .map_or(RequiredBlock::Unknown, |threads| RequiredBlock::Exactly(threads.into()));
            Facts {
                registers,
                static_smem,
                max_threads,
                required_block,
                param_bytes,
                tensor_memory,
                stack_bytes,
                ..Facts::new()
            }
        },
    )
}

fn contracts() -> impl Strategy<Value = Contract> {
    let mapping = || {
        prop_oneof![
            Just(Mapping::Unstated),
            (1..=8_u64).prop_map(Mapping::PerThread),
            (1..=4096_u64).prop_map(Mapping::PerBlock)
        ]
    };
    let indexing = || select(&[Indexing::Direct, Indexing::Stride, Indexing::Offset][..]);
    let smem = (0..=8192_u64, 0..=1024_u64, 0..=128_u64)
        .prop_map(|(fixed, per_warp, per_thread)| SmemFormula { fixed, per_warp, per_thread });
    let lanes = weighted(0.2, select(&[Lanes::Any, Lanes::Exactly(32), Lanes::Exactly(64)]));
    let axes = (
        [mapping(), mapping(), mapping()],
        [indexing(), indexing(), indexing()],
        weighted(0.1, 2..=8_u64),
    );
    let rest = (
        select(BlockRule::ALL),
        weighted(0.5, select(IndexWidth::ALL)),
        weighted(0.2, smem),
        lanes,
        proptest::bool::weighted(0.05),
        proptest::bool::weighted(0.2),
    );
    let sizes = weighted(0.05, select(vec![&[32, 1024][..], &[8, 64, 96, 256]]));
    (axes, rest, sizes, proptest::bool::weighted(0.05)).prop_map(
        |((mapping, indexing, granule), rest, sizes, no_bounds_check)| {
            let (block, index_width, smem, lanes, cooperative, triton) = rest;
            let (granule, lanes) = (granule.unwrap_or(1).into(), lanes.unwrap_or_default());
            Contract {
                mapping,
                indexing,
                granule,
                block,
                index_width,
                smem,
                lanes,
                cooperative,
                triton,
                no_bounds_check,
                ..sizes.map_or(Contract::new(), |sizes| Contract::new().block_sizes(sizes))
            }
        },
    )
}

fn smem(limits: &[Limits]) -> Near {
    near(
        0..=1 << 19,
        edges(limits, |limits| [limits.default_smem_per_block, limits.max_smem_per_block]),
    )
}

/// Mostly one long axis, since three edges at once would break nearly every launch.
fn dims(most: u64, edges: &[u64]) -> BoxedStrategy<Dim3> {
    let (edge, small) = (
        near(0..=most, edges.to_vec()),
        weighted(0.2, 1..=8_u64).prop_map(|size| size.unwrap_or(1)).boxed(),
    );
    let mostly_flat = prop_oneof![
        6 => (edge.clone(), small.clone(), small.clone()),
        2 => (small.clone(), edge.clone(), small.clone()),
        1 => (small.clone(), small, edge.clone()),
        1 => (edge.clone(), edge.clone(), edge),
    ];
    mostly_flat.prop_map(|(x, y, z)| Dim3::new(x, y, z)).boxed()
}

/// Numbers in a range, most of them at or next to an edge. Whichever way a number was drawn, it
/// shrinks by bisection, and so past other edges to the exact point of failure.
#[derive(Clone, Debug)]
struct Near {
    range: RangeInclusive<u64>,
    edges: Vec<u64>,
}

fn near(range: RangeInclusive<u64>, mut edges: Vec<u64>) -> Near {
    edges.extend([*range.start(), *range.end()]);
    edges.retain(|edge| range.contains(edge));
    edges.sort_unstable();
    edges.dedup();
    Near { range, edges }
}

impl Strategy for Near {
    type Tree = BinarySearch;
    type Value = u64;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let (least, most) = (*self.range.start(), *self.range.end());
        if least > most {
            return Err(format!("there is no size from {least} to {most}").into());
        }
        let draw = (
            proptest::bool::weighted(0.6),
            0..self.edges.len(),
            -1..=1_i64,
            least..=most,
            0..=u64::BITS - most.leading_zeros(),
        );
        let (at_edge, edge, side, anywhere, halvings) = draw.new_tree(runner)?.current();
        let value = match at_edge {
            true => self.edges[edge].saturating_add_signed(side),
            // Every magnitude is as likely as another.
            false => least + (anywhere - least).checked_shr(halvings).unwrap_or(0),
        };
        Ok(BinarySearch::new_above(least, value.clamp(least, most)))
    }
}
