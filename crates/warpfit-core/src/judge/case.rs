//! One request for one kernel on one device, and the geometry that follows from it.

use crate::dim::{each_axis, round_up, saturate};
use crate::{
    Axis, Block, BlockRule, Contract, Device, Dim3, Facts, Indexing, Kernel, Limits, Mapping,
    Request, Rule, occupancy,
};

#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub device: &'a Device,
    pub limits: &'a Limits,
    pub kernel: &'a Kernel,
    pub facts: &'a Facts,
    pub contract: &'a Contract,
    pub request: &'a Request,
    /// As the source counts them. Registers and occupancy go by [`real_lanes`](Self::real_lanes).
    pub lanes: u64,
    cluster: Option<&'a Dim3>,
}

/// A block, with what follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub block: Dim3,
    pub threads: u128,
    /// Dynamic shared memory.
    pub smem: u64,
    /// The items that one block takes along each axis; never zero.
    pub tile: Dim3,
}

impl<'a> Case<'a> {
    #[inline(always)]
    pub fn new(device: &'a Device, kernel: &'a Kernel, request: &'a Request) -> Self {
        let (limits, facts, contract) = (device.limits(), kernel.facts(), kernel.contract());
        let cluster = request
            .cluster
            .as_ref()
            .or(facts.required_cluster.as_ref())
            .filter(|&&cluster| cluster != Dim3::ONE);
        Self {
            device,
            limits,
            kernel,
            facts,
            contract,
            request,
            lanes: occupancy::logical_lanes(limits, facts),
            cluster,
        }
    }

    #[inline(always)]
    pub fn real_lanes(&self) -> u64 {
        occupancy::lanes(self.limits, self.facts)
    }

    #[inline(always)]
    pub fn enforces(&self, rule: Rule) -> bool {
        !self.request.allowed.contains(rule)
    }

    /// The same kernel and device, with another contract or other allowed rules.
    pub fn under(self, contract: &'a Contract, request: &'a Request) -> Self {
        Self { contract, request, ..self }
    }

    /// The same under other facts and another request, whose cluster may differ too.
    pub fn changed(self, facts: &'a Facts, request: &'a Request) -> Self {
        let Self { device, kernel, contract, .. } = self;
        Self { facts, contract, ..Self::new(device, kernel, request) }
    }

    #[inline(always)]
    pub fn counts_warps(&self) -> bool {
        matches!(self.request.block, Block::Warps(_))
    }

    #[inline(always)]
    pub fn has_tritons_rule(&self) -> bool {
        self.counts_warps() && self.contract.block == BlockRule::Recompile
    }

    /// Whether the kernel is compiled as Triton's are: for its warps, with the shared memory that
    /// the compiler wants.
    pub fn is_triton(&self) -> bool {
        self.contract.triton || self.has_tritons_rule()
    }

    #[inline(always)]
    pub fn indexing(&self, axis: Axis) -> Indexing {
        self.contract.indexing[axis as usize]
    }

    /// The contract's mapping, or the one that a row length or Triton's rule implies.
    #[inline(always)]
    pub fn mapping(&self, axis: Axis) -> Mapping {
        match self.contract.mapping[axis as usize] {
            Mapping::Unstated
                if self.request.row_len.is_some()
                    || (axis == Axis::X && self.has_tritons_rule()) =>
            {
                Mapping::PerBlock(1)
            }
            stated => stated,
        }
    }

    #[inline(always)]
    pub fn tile_follows_block(&self, axis: Axis) -> bool {
        !matches!(self.mapping(axis), Mapping::PerBlock(_))
    }

    /// The cluster, if it has more than one block.
    #[inline(always)]
    pub fn cluster(&self) -> Option<Dim3> {
        self.cluster.copied()
    }

    /// The cluster's blocks along `axis`; never zero.
    #[inline(always)]
    pub fn cluster_along(&self, axis: Axis) -> u64 {
        self.cluster.map_or(1, |cluster| cluster[axis].max(1))
    }

    #[inline(always)]
    pub fn shape(&self, block: Dim3) -> Shape {
        let threads = block.product();
        let smem = match self.contract.smem {
            Some(formula) => formula.bytes(saturate(threads), self.lanes),
            None => self.request.smem.unwrap_or(0),
        };
        let mut tile = Dim3::ONE;
        each_axis!(|axis| {
            tile[axis] = match self.mapping(axis) {
                Mapping::Unstated => block[axis],
                Mapping::PerThread(items) => block[axis].saturating_mul(items),
                Mapping::PerBlock(items) => items,
                Mapping::PerBlockRow => block.y,
            }
            .max(1)
        });
        Shape { block, threads, smem, tile }
    }

    #[inline(always)]
    pub fn written_shape(&self) -> Option<Shape> {
        let block = match self.request.block {
            Block::Open => return None,
            Block::Threads(block) => block,
            Block::Warps(warps) => warps.saturating_mul(self.lanes).into(),
        };
        let mut shape = self.shape(block);
        shape.smem = self.request.smem.unwrap_or(shape.smem);
        if let Block::Warps(warps) = self.request.block {
            shape.threads = u128::from(warps) * u128::from(self.lanes);
        }
        Some(shape)
    }

    /// The work along `axis`: the items, or else what the grid covers as written.
    #[inline(always)]
    pub fn work(&self, shape: &Shape, axis: Axis) -> u128 {
        match (self.request.items, self.request.grid) {
            (Some(items), _) => items[axis].into(),
            (None, Some(grid)) => {
                u128::from(grid[axis]) * u128::from(self.written_tile(shape, axis))
            }
            (None, None) => 0,
        }
    }

    #[inline(never)]
    pub fn written_tile(&self, shape: &Shape, axis: Axis) -> u64 {
        self.written_shape().map_or(shape.tile, |written| written.tile)[axis]
    }

    /// The fewest blocks along `axis`, in whole clusters, that cover the work.
    #[inline(always)]
    pub fn covering(&self, shape: &Shape, axis: Axis) -> u64 {
        let (work, tile) = (self.work(shape, axis), shape.tile[axis]);
        let blocks = match u64::try_from(work) {
            Ok(work) if tile == 1 => work,
            Ok(work) => work.div_ceil(tile),
            Err(_) => saturate(work.div_ceil(tile.into())),
        };
        match self.cluster_along(axis) {
            1 => blocks,
            cluster => round_up(blocks, cluster),
        }
    }

    #[inline(always)]
    pub fn covering_grid(&self, shape: &Shape) -> Dim3 {
        let mut grid = Dim3::ONE;
        each_axis!(|axis| grid[axis] = self.covering(shape, axis));
        grid
    }

    /// The grid as written, or else the smallest that covers the items.
    #[inline(always)]
    pub fn grid_for(&self, shape: &Shape) -> Option<Dim3> {
        match (self.request.grid, self.request.items) {
            (None, Some(_)) => Some(self.covering_grid(shape)),
            (grid, _) => grid,
        }
    }
}
