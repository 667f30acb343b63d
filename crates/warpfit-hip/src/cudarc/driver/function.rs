//! A kernel, and what can be asked about it.

use std::ffi::c_int;

use warpfit_backend::runtime::Function;
use warpfit_core::Dim3;

use super::Result;
use super::sys::{self, CUfunction_attribute::*};
use crate::sys::abi::FunctionAttribute;
use crate::sys::call;
use crate::{Error, HipFunction};

/// A loaded kernel, which keeps its module.
#[derive(Clone, Debug)]
pub struct CudaFunction(pub(crate) HipFunction);

impl CudaFunction {
    /// The `hipFunction_t`, valid while this lives.
    pub fn cu_function(&self) -> sys::CUfunction {
        self.0.as_raw()
    }

    /// One of its figures. AMD has no opt-in, so it may always use all the shared memory.
    pub fn get_attribute(&self, attribute: sys::CUfunction_attribute) -> Result<i32> {
        let asked = match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => FunctionAttribute::MaxThreadsPerBlock,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => FunctionAttribute::StaticSharedMemory,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => FunctionAttribute::LocalMemory,
            CU_FUNC_ATTRIBUTE_NUM_REGS => FunctionAttribute::Registers,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let all = self.0.0.planner().device().limits().max_smem_per_block as i32;
                return Ok(all - self.shared_size_bytes()?);
            }
            // CUDA's word for no preference.
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => return Ok(-1),
        };
        let (hip, mut value) = (self.0.0.context.bind()?, 0);
        // SAFETY: the function is loaded, and it writes one integer.
        unsafe { call!(&hip, hipFuncGetAttribute(&mut value, asked, self.cu_function())) }?;
        Ok(value)
    }

    /// Changes nothing, since AMD has no opt-in and no carve-out.
    ///
    /// # Errors
    /// The GPU has less shared memory than that, or the attribute cannot be set.
    pub fn set_attribute(&self, attribute: sys::CUfunction_attribute, value: i32) -> Result<()> {
        let (name, most) = (self.0.kernel().name(), self.get_attribute(attribute)?);
        let problem = match attribute {
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => return Ok(()),
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES if (0..=most).contains(&value) => {
                return Ok(());
            }
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                format!("`{name}` can have {most} bytes of dynamic shared memory here, not {value}")
            }
            _ => format!("{attribute:?} cannot be set"),
        };
        Err(Error::invalid(problem).into())
    }

    /// The vector registers of a thread.
    pub fn num_regs(&self) -> Result<i32> {
        self.get_attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)
    }

    /// Its static shared memory.
    pub fn shared_size_bytes(&self) -> Result<i32> {
        self.get_attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    }

    /// The scratch memory of a thread.
    pub fn local_size_bytes(&self) -> Result<i32> {
        self.get_attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
    }

    /// The largest block that it was compiled for.
    pub fn max_threads_per_block(&self) -> Result<i32> {
        self.get_attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
    }

    /// HIP's count of such blocks on one multiprocessor.
    pub fn occupancy_max_active_blocks_per_multiprocessor(
        &self,
        block_size: u32,
        dynamic_smem_size: usize,
        _flags: Option<sys::CUoccupancy_flags>,
    ) -> Result<u32> {
        if block_size == 0 {
            return Err(Error::invalid("a block of no threads has no occupancy").into());
        }
        let block = Dim3::new(block_size.into(), 1, 1);
        let facts = self.0.0.resident_facts(block, dynamic_smem_size as u64, None)?;
        Ok(facts.blocks_per_sm.unwrap_or(0) as u32)
    }

    /// The grid that fills the GPU, and the largest block that keeps the most threads resident.
    /// `smem_of` gives a block's dynamic shared memory, and a `block_size_limit` of 0 is none.
    pub fn occupancy_max_potential_block_size(
        &self,
        smem_of: extern "C" fn(block_size: c_int) -> usize,
        _dynamic_smem_size: usize,
        block_size_limit: u32,
        flags: Option<sys::CUoccupancy_flags>,
    ) -> Result<(u32, u32)> {
        let limits = self.0.0.planner().device().limits();
        let (wave, own) = (limits.lanes as u32, self.max_threads_per_block()?.cast_unsigned());
        let most = if block_size_limit == 0 { own } else { own.min(block_size_limit) };
        let (mut blocks, mut threads) = (0, 0);
        for size in (1..=most.div_ceil(wave)).map(|waves| most.min(waves * wave)) {
            let smem = smem_of(size.cast_signed());
            let count = self.occupancy_max_active_blocks_per_multiprocessor(size, smem, flags)?;
            if count > 0 && count * size >= blocks * threads {
                (blocks, threads) = (count, size);
            }
        }
        Ok((blocks * limits.sm_count.unwrap_or(1) as u32, threads))
    }
}
