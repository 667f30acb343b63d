//! Turns a kernel and a request back into a query, for launch records.

use super::{Args, Count, IndexingFlag, List, Query, Size};
use crate::dim::AXES;
use crate::judge::Case;
use crate::{
    Axis, Block, BlockRule, Contract, Device, Dim3, GridPolicy, Indexing, Kernel, Lanes, Mapping,
    Request,
};

impl Query {
    /// The query that asks about this launch on `device`.
    ///
    /// The keys cannot state items per thread on one axis and per block on another. Such a
    /// mapping is recorded per block, for the block of the request.
    pub fn describing(device: &Device, kernel: &Kernel, request: &Request) -> Self {
        let (facts, contract) = (kernel.facts(), kernel.contract());
        let case = Case::new(device, kernel, request);
        let nonzero = |bytes: u64| (bytes != 0).then_some(Count(bytes));
        let formula = contract.smem.filter(|_| request.smem.is_none());
        let indexing = contract.indexing.map(|indexing| match indexing {
            Indexing::Direct => IndexingFlag::Direct,
            Indexing::Stride => IndexingFlag::Stride,
            Indexing::Offset => IndexingFlag::Offset,
            Indexing::Infer => IndexingFlag::Infer,
        });
        let is_listed = contract.block_sizes.is_stated();
        let mut query = Self {
            name: Some(kernel.name().to_owned()),
            device: Some(catalogue_name(device)),
            grid: request.grid.map(Size),
            items: request.items.map(Size),
            args: Args::of(kernel),
            row_len: request.row_len.map(Count),
            smem: nonzero(request.smem.or(formula.map(|formula| formula.fixed)).unwrap_or(0)),
            smem_per_warp: formula.and_then(|formula| nonzero(formula.per_warp)),
            smem_per_thread: formula.and_then(|formula| nonzero(formula.per_thread)),
            // Without the key, `port` takes whatever has Triton's block rule for Triton's.
            triton: case.is_triton().then_some(contract.triton),
            rewritten: contract.rewritten.then_some(true),
            cooperative: contract.cooperative.then_some(true),
            cluster: request.cluster.or(facts.required_cluster).map(Size),
            indexing: (contract.indexing != Contract::new().indexing)
                .then(|| List(indexing.into())),
            granule: (contract.granule != Dim3::ONE).then_some(Size(contract.granule)),
            block_rule: (contract.block != BlockRule::Fixed || case.counts_warps() || is_listed)
                .then_some(contract.block),
            block_sizes: is_listed.then(|| List(contract.listed_blocks().map(Count).collect())),
            no_bounds_check: contract.no_bounds_check.then_some(true),
            block_axis: contract.block_axis,
            index_width: contract.index_width,
            lanes: (contract.lanes != Lanes::Unstated).then_some(contract.lanes),
            policy: (request.policy != GridPolicy::default()).then_some(request.policy),
            allow: (!request.allowed.is_empty()).then(|| List(request.allowed.iter().collect())),
            ..Self::stating(facts)
        };
        match request.block {
            Block::Open => {}
            Block::Threads(block) => query.block = Some(Size(block)),
            Block::Warps(warps) => query.num_warps = Some(Count(warps)),
        }
        if contract.mapping != Contract::new().mapping {
            query.describe_mapping(&case);
        }
        query
    }

    fn describe_mapping(&mut self, case: &Case) {
        let per_thread = |axis: Axis| match case.mapping(axis) {
            Mapping::PerThread(items) => Some(items),
            Mapping::Unstated => Some(1),
            _ => None,
        };
        self.item_per_block_row =
            AXES.into_iter().find(|&axis| case.mapping(axis) == Mapping::PerBlockRow);
        if let [Some(x), Some(y), Some(z)] = AXES.map(per_thread) {
            self.items_per_thread = Some(Size(Dim3::new(x, y, z)));
        } else {
            let shape = case.written_shape().unwrap_or_else(|| case.shape(Dim3::ONE));
            self.items_per_block = Some(Size(shape.tile));
        }
    }
}

/// A name that opens on any machine: the product's if the catalogue has it, else the architecture's.
fn catalogue_name(device: &Device) -> String {
    let listed = Device::named(device.name())
        .ok()
        .filter(|listed| listed.limits().sm_count == device.limits().sm_count);
    let key = listed.and_then(|listed| Device::catalogue().find(|(_, entry)| *entry == listed));
    key.map_or_else(|| device.arch().to_string(), |(key, _)| key)
}
