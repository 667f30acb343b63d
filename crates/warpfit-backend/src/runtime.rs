//! What a backend provides. The code above it is written once, against these traits.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use warpfit_core::{Dim3, Facts, Kernel, Launch, LaunchPlanner, PlainLaunch};

use crate::{Binary, Error, Result, Source};

/// A vendor's stream handle, with what tells its context from all others.
#[derive(Clone, Copy, Debug)]
pub struct RawStream {
    /// Equal to [`Function::context`] for the functions that it can launch.
    pub context: usize,
    /// The `CUstream` or `hipStream_t`.
    pub handle: *mut c_void,
}

/// The bytes of one kernel argument.
#[derive(Clone, Copy, Debug)]
pub struct RawArg<'a> {
    pointer: *const c_void,
    pub(crate) size: usize,
    borrow: PhantomData<&'a ()>,
}

impl<'a> RawArg<'a> {
    /// `value`, passed by value.
    #[inline]
    pub fn new<T: ?Sized>(value: &'a T) -> Self {
        Self {
            pointer: std::ptr::from_ref(value).cast(),
            size: size_of_val(value),
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// `pointer` must be that of a value of `size` bytes, which is borrowed for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn from_parts(pointer: *mut c_void, size: usize) -> Self {
        Self { pointer, size, borrow: PhantomData }
    }

    /// The number of its bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.size
    }

    /// Its entry in a launch's parameter array, which drivers only read through.
    #[inline]
    pub fn pointer(self) -> *mut c_void {
        self.pointer.cast_mut()
    }
}

/// Every size in a plan fits `u32`.
#[inline]
pub fn narrow(size: Dim3) -> [u32; 3] {
    [size.x as u32, size.y as u32, size.z as u32]
}

/// A loaded kernel.
///
/// # Safety
/// Its module must be loaded whenever it can be called. [`context`](Self::context) and the sizes of
/// its parameters must be true: a launch relies on them.
pub unsafe trait Function: Send + Sync {
    /// The planner of its device, from [`hooks::planner`](crate::hooks::planner).
    fn planner(&self) -> &LaunchPlanner;

    /// Its name and facts, with an empty contract.
    fn kernel(&self) -> &Kernel;

    /// Identifies the context that it is loaded in.
    fn context(&self) -> usize;

    /// The size of each explicit parameter, if the driver or the binary says.
    fn param_sizes(&self) -> Option<&[usize]>;

    /// The same where only the count is not known: it may then stop after `count` parameters.
    fn leading_param_sizes(&self, _count: usize) -> Option<Cow<'_, [usize]>> {
        self.param_sizes().map(Cow::Borrowed)
    }

    /// Its facts, with the driver's own count of what is resident for this shape.
    fn resident_facts(&self, block: Dim3, smem: u64, cluster: Option<Dim3>) -> Result<Facts>;

    /// Makes any opt-in that `smem` bytes of dynamic shared memory need.
    fn prepare(&self, smem: u64) -> Result<()>;

    /// The dynamic shared memory up to which [`prepare`](Self::prepare) has nothing left to do.
    fn prepared_smem(&self) -> u64 {
        0
    }

    /// Enqueues one launch of a plan.
    ///
    /// # Safety
    /// `stream` must be a live stream of the function's context. `params` must point to one value
    /// of the right type for each parameter, and the kernel must be sound with them.
    unsafe fn launch(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()>;

    /// [`prepare`](Self::prepare) and then [`launch`](Self::launch), for a plain launch.
    ///
    /// # Safety
    /// As there.
    unsafe fn launch_plain(
        &self,
        stream: *mut c_void,
        launch: &PlainLaunch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        self.prepare(launch.smem.into())?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch(stream, &(*launch).into(), params) }
    }

    /// As [`launch`](Self::launch), for a kernel that waits for the one before it by itself, and so may start early.
    ///
    /// # Safety
    /// As there.
    unsafe fn launch_dependent(
        &self,
        stream: *mut c_void,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch(stream, launch, params) }
    }
}

/// Loaded code.
pub trait Module: Send + Sync {
    /// The kernel with this symbol.
    fn function(&self, symbol: &str) -> Result<Arc<dyn Function>>;
}

/// Refuses a copy of `count` bytes from `offset` on that leaves an allocation of `size`.
pub fn check_copy(offset: usize, count: usize, size: usize) -> Result<()> {
    if offset.checked_add(count).is_some_and(|end| end <= size) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{count} bytes at offset {offset} are not within an allocation of {size}"
    )))
}

/// Device memory, freed on drop. Its operations are ordered on the runtime's stream.
///
/// # Safety
/// [`address`](Self::address) must hold as many bytes as were asked for, until the work that was
/// queued before the drop has run. A copy to or from the host must pass [`check_copy`], and be
/// over when it returns.
pub unsafe trait Memory: Send + Sync {
    /// The device address.
    fn address(&self) -> u64;

    /// Copies `bytes` in, from the start.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Copies `bytes` out, from `offset` on, and waits for them.
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Sets every byte to zero.
    fn zero(&mut self) -> Result<()>;

    /// Fills it from other device memory.
    ///
    /// # Safety
    /// `source` must be the address of as many bytes, which stay allocated until the copy has run.
    unsafe fn copy_from(&mut self, source: u64) -> Result<()>;

    /// Copies it over other device memory.
    ///
    /// # Safety
    /// As there, for `target`.
    unsafe fn copy_to(&self, target: u64) -> Result<()>;
}

/// One GPU with one stream.
///
/// # Safety
/// [`stream`](Self::stream) must be a live stream of the context that it names, and the one on
/// which the runtime's memory is copied and freed.
pub unsafe trait Runtime: Send + Sync {
    /// The planner of the device, from [`hooks::planner`](crate::hooks::planner).
    fn planner(&self) -> &LaunchPlanner;

    /// The stream, which lives as long as the runtime.
    fn stream(&self) -> RawStream;

    /// The same stream, as the backend's users know it.
    fn native(&self) -> &dyn Any;

    /// Compiles for the device.
    fn compile(&self, source: &Source) -> Result<Binary>;

    /// Loads compiled code.
    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>>;

    /// Allocates at least one byte, not initialised.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;

    /// The time between two events that are recorded around `work`.
    fn time(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration>;

    /// Waits for the stream.
    fn synchronize(&self) -> Result<()>;

    /// Whether the stream is being captured into a graph.
    fn is_capturing(&self) -> Result<bool>;
}
