//! Making kernels from C's facts and contracts.

use std::ffi::c_void;
use std::ptr;

use warpfit_backend::{Error, Result, wrap};
use warpfit_core::{
    Contract, Facts, Kernel, Lanes, LaunchPlanner, Mapping, Request, RequiredBlock,
};

use crate::abi::stated::*;
use crate::abi::{self, CountResident, Text};
use crate::boundary::{self, guard, keyword, optional_text, read, stated, text};

/// `warpfit_kernel`.
pub struct Handle {
    pub kernel: Kernel,
    count_resident: Option<(CountResident, *mut c_void)>,
}

impl Handle {
    /// The kernel with the runtime's count of resident blocks, if it needs one and can get one.
    #[inline]
    pub fn with_residency(
        &self,
        planner: &LaunchPlanner,
        request: &Request,
    ) -> Result<Option<Kernel>> {
        let needed = self.count_resident.filter(|_| self.kernel.contract().cooperative);
        let Some((count, context)) = needed else { return Ok(None) };
        let counted =
            wrap::with_residency(planner, &self.kernel, request, |block, smem, cluster| {
                let (block, cluster) = (<[u64; 3]>::from(block), cluster.map(<[u64; 3]>::from));
                let cluster = cluster.as_ref().map_or(ptr::null(), |cluster| cluster.as_ptr());
                let (mut blocks, mut clusters) = (0, 0);
                // SAFETY: the caller gave both for this, and the pointers live through the call.
                let code = unsafe {
                    count(
                        context,
                        block.as_ptr(),
                        smem,
                        cluster,
                        &raw mut blocks,
                        &raw mut clusters,
                    )
                };
                if code != 0 {
                    let description = "the runtime cannot say what is resident".to_owned();
                    return Err(Error::driver("count_resident", code.cast_unsigned(), description));
                }
                let mut facts = Facts::new().blocks_per_sm(blocks);
                facts.resident_clusters = (!cluster.is_null()).then_some(clusters);
                Ok(facts)
            });
        counted.map(Some)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_kernel_new(
    name: Text,
    facts: *const abi::Facts,
    contract: *const abi::Contract,
    report: *mut *mut abi::Report,
) -> *mut Handle {
    // SAFETY: the pointers are as the header says.
    unsafe {
        guard(report, ptr::null_mut(), |_| {
            let facts = (!facts.is_null()).then(|| read(facts)).transpose()?;
            let contract = (!contract.is_null()).then(|| read(contract)).transpose()?;
            let kernel = Kernel::new(
                text(name, "the kernel's name")?,
                facts.as_ref().map_or(Ok(Facts::new()), |facts| facts_of(facts))?,
                contract.as_ref().map_or(Ok(Contract::new()), |contract| contract_of(contract))?,
            );
            let count_resident =
                facts.and_then(|facts| Some((facts.count_resident?, facts.context)));
            Ok(Box::into_raw(Box::new(Handle { kernel, count_resident })))
        })
    }
}

unsafe fn facts_of(given: &abi::Facts) -> Result<Facts> {
    let known =
        REGISTERS | STATIC_SMEM | MAX_THREADS | PARAM_BYTES | REQUIRED_BLOCK | REQUIRED_CLUSTER;
    let has = stated::<abi::Facts>(given.stated, known | TENSOR_MEMORY | STACK_BYTES)?;
    let mut facts = Facts::new();
    facts.registers = has(REGISTERS).then_some(given.registers);
    facts.static_smem = has(STATIC_SMEM).then_some(given.static_smem);
    facts.max_threads = has(MAX_THREADS).then_some(given.max_threads);
    facts.param_bytes = has(PARAM_BYTES).then_some(given.param_bytes);
    facts.tensor_memory = has(TENSOR_MEMORY).then_some(given.tensor_memory);
    facts.stack_bytes = has(STACK_BYTES).then_some(given.stack_bytes);
    facts.logical_lanes = (given.logical_lanes != 0).then_some(given.logical_lanes);
    if has(REQUIRED_BLOCK) {
        facts.required_block = RequiredBlock::Exactly(given.required_block.into());
    }
    facts.required_cluster = has(REQUIRED_CLUSTER).then_some(given.required_cluster.into());
    facts.large_clusters = given.large_clusters != 0;
    // SAFETY: the string is as the header says.
    facts.arch = unsafe { keyword(given.arch) }?;
    Ok(facts)
}

unsafe fn contract_of(given: &abi::Contract) -> Result<Contract> {
    let has = stated::<abi::Contract>(given.stated, GRANULE | SMEM)?;
    let mut contract = Contract::new();
    let sizes = Vec::from_iter(given.block_sizes.into_iter().filter(|&threads| threads != 0));
    if !sizes.is_empty() {
        contract = contract.block_sizes(&sizes);
    }
    // SAFETY: the strings are as the header says.
    unsafe {
        for axis in 0..3 {
            let mapping = optional_text(given.mapping[axis], "a mapping")?;
            contract.mapping[axis] = mapping_of(mapping, given.items[axis])?;
            contract.indexing[axis] = keyword(given.indexing[axis])?.unwrap_or_default();
        }
        contract.block = keyword(given.block_rule)?.unwrap_or(contract.block);
        contract.block_axis = keyword(given.block_axis)?;
        contract.index_width = keyword(given.index_width)?;
    }
    if has(GRANULE) {
        contract = contract.granule(given.granule);
    }
    if has(SMEM) {
        let [fixed, per_warp, per_thread] = given.smem;
        contract = contract.smem(fixed, per_warp, per_thread);
    }
    contract.lanes = match given.lanes {
        0 => Lanes::Unstated,
        u64::MAX => Lanes::Any,
        lanes => Lanes::Exactly(lanes),
    };
    contract.no_bounds_check = given.no_bounds_check != 0;
    contract.cooperative = given.cooperative != 0;
    Ok(contract)
}

fn mapping_of(word: Option<&str>, items: u64) -> Result<Mapping> {
    match word {
        None if items == 0 => Ok(Mapping::Unstated),
        None => Err(Error::invalid("the contract states items on an axis that has no mapping")),
        Some("per-thread") => Ok(Mapping::PerThread(items)),
        Some("per-block") => Ok(Mapping::PerBlock(items)),
        Some("per-block-row") => Ok(Mapping::PerBlockRow),
        Some(word) => Err(Error::invalid(format!(
            "unknown mapping `{word}`: use one of per-thread, per-block, per-block-row"
        ))),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_kernel_free(handle: *mut Handle) {
    // SAFETY: it is null or one of ours.
    unsafe { boundary::free(handle) }
}
