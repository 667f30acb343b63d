//! Random data on the GPU, and timings from a cold cache.

use std::time::Duration;

use warpfit::{
    Arg, Axis, BlockRule, Buffer, Contract, DeclaredKernel, Gpu, IndexWidth, Request, Result,
    Source,
};
use warpfit_kernels::workloads::bf16;

/// Twice the largest last-level cache, an MI300X's. Reading it also gives the host time to enqueue
/// the timed work, so that no launch latency is counted.
const EVICTION_BYTES: usize = 512 << 20;

pub struct Rig {
    pub gpu: Gpu,
    timings: u32,
    random_bf16: DeclaredKernel,
    random_f32: DeclaredKernel,
    scatter: DeclaredKernel,
    read_all: DeclaredKernel,
    eviction: Buffer<[u32; 4]>,
}

impl Rig {
    /// Each figure is the median of `timings`, which is at least 1.
    pub fn new(gpu: Gpu, timings: u32) -> Result<Self> {
        let module = gpu.compile(&Source::new("rig.cu", include_str!("rig.cu")))?;
        let contract = Contract::new().items_per_thread(1).stride(Axis::X);
        let contract = contract.block(BlockRule::AnyWarps).index_width(IndexWidth::U64);
        Ok(Self {
            random_bf16: module.declare("random_bf16", contract)?,
            random_f32: module.declare("random_f32", contract)?,
            scatter: module.declare("scatter", contract)?,
            read_all: module.declare("read_all", contract)?,
            eviction: gpu.zeros(EVICTION_BYTES / size_of::<[u32; 4]>())?,
            timings,
            gpu,
        })
    }

    pub fn random_bf16(&self, len: usize) -> Result<Buffer<bf16>> {
        // SAFETY: the kernel takes bfloat16 and nothing more.
        unsafe { self.filled(&self.random_bf16, len, &[]) }
    }

    pub fn random_f32(&self, len: usize) -> Result<Buffer<f32>> {
        // SAFETY: the kernel takes floats and nothing more.
        unsafe { self.filled(&self.random_f32, len, &[]) }
    }

    /// Values below `limit`, all different if `len` is at most that.
    pub fn scattered(&self, len: usize, limit: usize) -> Result<Buffer<u32>> {
        // SAFETY: the kernel takes 32-bit values and a 64-bit limit.
        unsafe { self.filled(&self.scatter, len, &[&(limit as u64)]) }
    }

    /// # Safety
    /// `kernel` must take a pointer to `T`, the count of the values that it may touch, then `more`.
    unsafe fn filled<T: bytemuck::Pod>(
        &self,
        kernel: &DeclaredKernel,
        len: usize,
        more: &[&dyn Arg],
    ) -> Result<Buffer<T>> {
        let (values, count) = (self.gpu.zeros(len)?, len as u64);
        let args = [&[&values as &dyn Arg, &count], more].concat();
        // SAFETY: the caller vouches for the parameters, and the buffer has `count` values.
        unsafe { self.gpu.launch(kernel, Request::for_items(count), &args) }?;
        Ok(values)
    }

    /// One timing of `work`, with none of its data in the cache.
    pub fn time_once<T>(&self, work: impl FnMut() -> Result<T>) -> Result<Duration> {
        let (zeros, count) = (&self.eviction, self.eviction.len() as u64);
        // SAFETY: the arguments are the kernel's, and the buffer has `count` chunks.
        unsafe { self.gpu.launch(&self.read_all, Request::for_items(count), &[zeros, &count]) }?;
        self.gpu.time(work)
    }

    /// The median of what `time_once` returns, after one call to warm up.
    pub fn median(&self, mut time_once: impl FnMut() -> Result<Duration>) -> Result<Duration> {
        time_once()?;
        let mut times = (0..self.timings).map(|_| time_once()).collect::<Result<Vec<_>>>()?;
        times.sort_unstable();
        Ok(times[times.len() / 2])
    }

    /// The median time of `work`, and what one call of it returns.
    pub fn time<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<(Duration, T)> {
        let result = work()?;
        Ok((self.median(|| self.time_once(&mut work))?, result))
    }
}
