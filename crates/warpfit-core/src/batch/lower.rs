//! Turns a query into kernels and requests, filling in what its keys imply.

use super::{Args, Count, IndexingFlag, Query};
use crate::{Block, BlockRule, Contract, Indexing, InvalidInput, Kernel, Mapping, Request};

fn count(value: Option<Count>) -> Option<u64> {
    value.map(|count| count.0)
}

impl Query {
    /// Each variant's kernel and request, in order of preference. There is at least one.
    ///
    /// # Errors
    /// Keys contradict each other, or one lacks another that it needs.
    pub fn launches(&self) -> Result<Vec<(Kernel, Request)>, InvalidInput> {
        self.launches_with(&Kernel::default())
    }

    /// The same for a kernel whose facts and reading are `known`. The keys override the facts.
    ///
    /// # Errors
    /// As there.
    pub fn launches_with(&self, known: &Kernel) -> Result<Vec<(Kernel, Request)>, InvalidInput> {
        let Some(variants) = &self.variants else { return self.with_twin(known) };
        if variants.is_empty() {
            return Err(InvalidInput::new("the list of variants is empty"));
        }
        let base = Self { variants: None, ..self.clone() };
        let mut launches = Vec::new();
        for (position, variant) in variants.iter().enumerate() {
            let in_variant = |problem: &dyn std::fmt::Display| {
                InvalidInput::new(format!("variant {}: {problem}", position + 1))
            };
            if variant.name.is_none() {
                return Err(in_variant(&"it has no name"));
            }
            if variant.variants.is_some() || variant.device.is_some() || variant.also.is_some() {
                return Err(in_variant(
                    &"it cannot have a device, extra targets or variants of its own",
                ));
            }
            launches.extend(
                variant.clone().over(&base).with_twin(known).map_err(|error| in_variant(&error))?,
            );
        }
        Ok(launches)
    }

    /// Whether there is a choice of variants, so that the answer names one.
    pub(super) fn has_variants(&self) -> bool {
        self.variants.is_some() || self.has_twin()
    }

    fn has_twin(&self) -> bool {
        self.indexing.as_ref().is_some_and(|flags| flags.0.contains(&IndexingFlag::Twin))
    }

    fn with_twin(&self, known: &Kernel) -> Result<Vec<(Kernel, Request)>, InvalidInput> {
        let request = self.request()?;
        let launch = |name: &str, twin| {
            let mut kernel =
                Kernel::new(name, self.facts_over(known.facts()), self.contract(twin)?);
            // A twin that strides is other code than what was read.
            if let Some(reading) = known.reading().filter(|_| twin == Indexing::Direct) {
                kernel = kernel.with_reading(reading.clone());
            }
            if let Some(arguments) = self.args.as_ref().map(Args::arguments) {
                kernel = kernel.with_arguments(arguments);
            }
            request.validate(&kernel).map(|()| (kernel, request))
        };
        match (&self.name, self.has_twin()) {
            (name, false) => vec![launch(name.as_deref().unwrap_or("kernel"), Indexing::Direct)],
            (None, true) => {
                vec![launch("direct", Indexing::Direct), launch("stride", Indexing::Stride)]
            }
            (Some(name), true) => vec![
                launch(name, Indexing::Direct),
                launch(&format!("{name}-stride"), Indexing::Stride),
            ],
        }
        .into_iter()
        .collect()
    }

    fn has_smem_formula(&self) -> bool {
        self.smem_per_warp.is_some() || self.smem_per_thread.is_some()
    }

    fn request(&self) -> Result<Request, InvalidInput> {
        let block = match (self.block, self.num_warps) {
            (Some(_), Some(_)) => {
                return Err(InvalidInput::new("state the block or num_warps, not both"));
            }
            (Some(block), None) => Block::Threads(block.0),
            (None, Some(warps)) => Block::Warps(warps.0),
            (None, None) => Block::Open,
        };
        let request = Request {
            grid: self.grid.map(|grid| grid.0),
            items: self.items.map(|items| items.0),
            block,
            row_len: count(self.row_len),
            smem: count(self.smem).filter(|_| !self.has_smem_formula()),
            cluster: self.cluster.map(|cluster| cluster.0),
            policy: self.policy.unwrap_or_default(),
            ..Request::new()
        };
        Ok(self
            .allow
            .iter()
            .flat_map(|rules| &rules.0)
            .fold(request, |request, &rule| request.allow(rule)))
    }

    /// `twin` is what the indexing `twin` stands for in this variant.
    fn contract(&self, twin: Indexing) -> Result<Contract, InvalidInput> {
        let implies_per_thread =
            self.items.is_some() && self.num_warps.is_none() && self.row_len.is_none();
        let mut contract = match (self.items_per_thread, self.items_per_block) {
            (Some(_), Some(_)) => {
                return Err(InvalidInput::new("state the items per thread or per block, not both"));
            }
            (Some(items), None) => Contract::new().items_per_thread(items.0),
            (None, Some(items)) => Contract::new().items_per_block(items.0),
            (None, None) if implies_per_thread => Contract::new().items_per_thread(1),
            (None, None) => Contract::new(),
        };
        if let Some(axis) = self.item_per_block_row {
            // The rows take items along that axis, so no other axis of the grid follows them.
            if self.items_per_thread.is_none() && self.items_per_block.is_none() {
                contract = contract.items_per_block(1);
            }
            contract = contract.mapping(axis, Mapping::PerBlockRow);
        }
        let flags = self.indexing.as_ref().map_or(&[][..], |flags| &flags.0);
        if flags.len() > 3 {
            return Err(InvalidInput::new(format!(
                "indexing has at most 3 axes, not {}",
                flags.len()
            )));
        }
        for (indexing, flag) in contract.indexing.iter_mut().zip(flags) {
            *indexing = match flag {
                IndexingFlag::Direct => Indexing::Direct,
                IndexingFlag::Stride => Indexing::Stride,
                IndexingFlag::Offset => Indexing::Offset,
                IndexingFlag::Infer => Indexing::Infer,
                IndexingFlag::Twin => twin,
            };
        }
        if flags == [IndexingFlag::Infer] {
            contract = contract.infer();
        }
        if self.has_smem_formula() {
            let [fixed, per_warp, per_thread] =
                [self.smem, self.smem_per_warp, self.smem_per_thread]
                    .map(|bytes| count(bytes).unwrap_or(0));
            contract = contract.smem(fixed, per_warp, per_thread);
        }
        if let Some(sizes) = &self.block_sizes {
            contract = contract.block_sizes(&Vec::from_iter(sizes.0.iter().map(|size| size.0)));
        }
        let implied_rule =
            if self.num_warps.is_some() { BlockRule::Recompile } else { contract.block };
        Ok(Contract {
            granule: self.granule.map_or(contract.granule, |granule| granule.0),
            block: self.block_rule.unwrap_or(implied_rule),
            block_axis: self.block_axis,
            index_width: self.index_width,
            lanes: self.lanes.unwrap_or_default(),
            no_bounds_check: self.no_bounds_check.unwrap_or(false),
            cooperative: self.cooperative.unwrap_or(false),
            rewritten: self.rewritten.unwrap_or(false),
            triton: self.triton.unwrap_or(false),
            ..contract
        })
    }
}
