//! A kernel's facts as keys, in both directions. Each names every field, so that a new fact does
//! not compile until it has a key.

use super::{Count, Query, Size, SizeOrNone};
use crate::{Facts, RequiredBlock};

impl Query {
    /// The keys that state `facts`.
    pub(super) fn stating(facts: &Facts) -> Self {
        let Facts {
            registers,
            scalar_registers,
            static_smem,
            max_threads,
            required_block,
            required_cluster,
            large_clusters,
            arch,
            lanes,
            logical_lanes,
            param_bytes,
            tensor_memory,
            stack_bytes,
            blocks_per_sm,
            resident_clusters,
            max_logical_grid,
            smem_opt_in,
        } = *facts;
        Self {
            registers: registers.map(Count),
            scalar_registers: scalar_registers.map(Count),
            static_smem: static_smem.map(Count),
            max_threads: max_threads.map(Count),
            required_block: match required_block {
                RequiredBlock::Unknown => None,
                RequiredBlock::None => Some(SizeOrNone(None)),
                RequiredBlock::Exactly(block) => Some(SizeOrNone(Some(Size(block)))),
            },
            required_cluster: required_cluster.map(Size),
            large_clusters: large_clusters.then_some(true),
            arch,
            compiled_lanes: lanes.map(Count),
            logical_lanes: logical_lanes.map(Count),
            param_bytes: param_bytes.map(Count),
            tensor_memory: tensor_memory.map(Count),
            stack_bytes: stack_bytes.map(Count),
            blocks_per_sm: blocks_per_sm.map(Count),
            resident_clusters: resident_clusters.map(Count),
            max_logical_grid: max_logical_grid.map(Size),
            smem_opt_in: smem_opt_in.map(Count),
            ..Self::default()
        }
    }

    /// The facts that the keys state, and those of `known` where they state none.
    pub(super) fn facts_over(&self, known: &Facts) -> Facts {
        let count = |key: Option<Count>| key.map(|count| count.0);
        let size = |key: Option<Size>| key.map(|size| size.0);
        Facts {
            registers: count(self.registers).or(known.registers),
            scalar_registers: count(self.scalar_registers).or(known.scalar_registers),
            static_smem: count(self.static_smem).or(known.static_smem),
            max_threads: count(self.max_threads).or(known.max_threads),
            required_block: match self.required_block {
                None => known.required_block,
                Some(SizeOrNone(None)) => RequiredBlock::None,
                Some(SizeOrNone(Some(Size(block)))) => RequiredBlock::Exactly(block),
            },
            required_cluster: size(self.required_cluster).or(known.required_cluster),
            large_clusters: self.large_clusters.unwrap_or(known.large_clusters),
            arch: self.arch.or(known.arch),
            lanes: count(self.compiled_lanes).or(known.lanes),
            logical_lanes: count(self.logical_lanes).or(known.logical_lanes),
            param_bytes: count(self.param_bytes).or(known.param_bytes),
            tensor_memory: count(self.tensor_memory).or(known.tensor_memory),
            stack_bytes: count(self.stack_bytes).or(known.stack_bytes),
            blocks_per_sm: count(self.blocks_per_sm).or(known.blocks_per_sm),
            resident_clusters: count(self.resident_clusters).or(known.resident_clusters),
            max_logical_grid: size(self.max_logical_grid).or(known.max_logical_grid),
            smem_opt_in: count(self.smem_opt_in).or(known.smem_opt_in),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Contract, Device, Dim3, Kernel, Request};

    #[test]
    fn every_fact_survives_a_record() {
        // No two are equal, so that two keys cannot be swapped unseen.
        let all = Facts {
            registers: Some(40),
            scalar_registers: Some(24),
            static_smem: Some(512),
            max_threads: Some(256),
            required_block: RequiredBlock::Exactly(Dim3::new(64, 2, 1)),
            required_cluster: Some(Dim3::new(2, 4, 1)),
            large_clusters: true,
            arch: "sm_90a".parse().ok(),
            lanes: Some(64),
            logical_lanes: Some(32),
            param_bytes: Some(48),
            tensor_memory: Some(128),
            stack_bytes: Some(96),
            blocks_per_sm: Some(6),
            resident_clusters: Some(15),
            max_logical_grid: Some(Dim3::new(1 << 32, 7, 9)),
            smem_opt_in: Some(49_152),
        };
        let device = Device::named("h100").unwrap();
        let no_block = Facts { required_block: RequiredBlock::None, ..Facts::new() };
        for facts in [all, no_block, Facts::new().static_smem(0), Facts::new()] {
            let kernel = Kernel::new("k", facts, Contract::new());
            let record = Query::describing(&device, &kernel, &Request::for_grid(8).block(128));
            let line = serde_json::to_string(&record).unwrap();
            let read = Query::from_json(&line).unwrap().launches().unwrap();
            assert_eq!(read[0].0, kernel, "{line}");
        }
        assert_eq!(Query::default().facts_over(&all), all);
    }
}
