//! One type over both vendors.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use warpfit_backend::runtime::{RawArg, Runtime};
use warpfit_backend::wrap::Site;

use crate::activity::Activity;
use crate::{
    Arg, Binary, Buffer, DeclaredKernel, Device, Error, LaunchPlanner, Limits, Module, Plan,
    Request, Result, Source, backends,
};

/// An NVIDIA or AMD GPU with one stream, on which all its work is ordered. Clones share the stream.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) lowered: Option<Arc<LaunchPlanner>>,
    pub(crate) activity: Arc<Activity>,
}

impl Gpu {
    /// Every GPU of this machine: NVIDIA's, then AMD's.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if there is none, with each vendor's reason.
    pub fn all() -> Result<Vec<Self>> {
        (0..Self::find()?.len()).map(Self::open).collect()
    }

    /// The GPU at this position in [`all`](Self::all), with a new stream.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if there is no such GPU.
    pub fn open(index: usize) -> Result<Self> {
        let found = Self::find()?;
        let missing = || {
            Error::Unavailable(format!("there is no GPU {index}: this machine has {}", found.len()))
        };
        let (open, ordinal) = found.get(index).ok_or_else(missing)?;
        open(*ordinal).map(Self::new)
    }

    pub(crate) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, lowered: None, activity: Arc::default() }
    }

    fn find() -> Result<Vec<(backends::Open, usize)>> {
        let (mut found, mut reasons) = (Vec::new(), String::new());
        for backend in backends::all() {
            match (backend.device_count)() {
                Ok(0) => reasons += &format!("\n  {}: the driver has no GPU", backend.vendor),
                Ok(count) => found.extend((0..count).map(|ordinal| (backend.open, ordinal))),
                Err(error) => reasons += &format!("\n  {}: {error}", backend.vendor),
            }
        }
        if found.is_empty() {
            return Err(Error::Unavailable(format!("no GPU was found{reasons}")));
        }
        Ok(found)
    }

    /// The GPU's name, architecture and limits.
    pub fn device(&self) -> &Device {
        self.planner().device()
    }

    /// The planner for this GPU, with the extra targets of `WARPFIT_ALSO`.
    pub fn planner(&self) -> &LaunchPlanner {
        self.lowered.as_deref().unwrap_or_else(|| self.runtime.planner())
    }

    /// The same GPU, stream and buffers under [lower limits](Device::lowered), which hold for the
    /// kernels that it loads: a smaller card's shared memory, or another vendor's cap on threads.
    ///
    /// # Errors
    /// As there.
    pub fn lowered(&self, lower: impl FnOnce(&mut Limits)) -> Result<Self> {
        let lowered = Some(Arc::new(self.planner().lowered(lower)?));
        Ok(Self { lowered, ..self.clone() })
    }

    /// Whether `buffer` was made by this value or one that shares its stream.
    pub fn owns<T>(&self, buffer: &Buffer<T>) -> bool {
        Arc::ptr_eq(&self.runtime, &buffer.gpu.runtime)
    }

    /// Compiles `source` for this GPU, through NVRTC or hiprtc, and loads it.
    ///
    /// # Errors
    /// The compiler is missing or refuses the source.
    pub fn compile(&self, source: &Source) -> Result<Module> {
        self.load(self.runtime.compile(source)?)
    }

    /// Loads code that is already compiled.
    ///
    /// # Errors
    /// The code is cut short or damaged, or the driver refuses it.
    pub fn load(&self, binary: impl Into<Binary>) -> Result<Module> {
        let binary = binary.into();
        Ok(Module { loaded: self.runtime.load(binary.code())?, binary, gpu: self.clone() })
    }

    /// A buffer of `len` zeros.
    ///
    /// # Errors
    /// The GPU is out of memory.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::uninitialised(self, len)?;
        buffer.zero().map(|()| buffer)
    }

    /// A buffer that holds `values`.
    ///
    /// # Errors
    /// The GPU is out of memory.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::uninitialised(self, values.len())?;
        buffer.write(values).map(|()| buffer)
    }

    /// Plans `request` and executes the plan, which it returns.
    ///
    /// # Errors
    /// As [`DeclaredKernel::plan`] and [`execute`](Self::execute).
    ///
    /// # Safety
    /// As [`execute`](Self::execute).
    #[track_caller]
    pub unsafe fn launch(
        &self,
        kernel: &DeclaredKernel,
        request: Request,
        args: &[&dyn Arg],
    ) -> Result<Plan> {
        self.require_own(kernel, args)?;
        // SAFETY: the stream lives as long as the runtime, and the caller vouches for the rest.
        let launched = unsafe { kernel.launch(&request, self.runtime.stream(), raw(args)) };
        if launched.as_ref().is_ok_and(|plan| !plan.is_empty()) {
            self.activity.note_launch();
        }
        launched
    }

    /// Enqueues every launch of `plan`. Leave out the slice of an offset kernel: each launch gets its own.
    ///
    /// # Errors
    /// The plan is for another device or kernel, the arguments have the wrong sizes, a buffer is not
    /// [this `Gpu`'s](Self::owns), an index wraps, or the driver fails. If a later slice fails, the
    /// error says how many were launched.
    ///
    /// # Safety
    /// The arguments must have the types of the kernel's parameters. The kernel must stay within its
    /// buffers, and its contract must be true. A graph that captures the launch must not outlive them.
    #[track_caller]
    pub unsafe fn execute(
        &self,
        kernel: &DeclaredKernel,
        plan: &Plan,
        args: &[&dyn Arg],
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(kernel, plan, args, Some(Location::caller())) }
    }

    /// # Safety
    /// As [`execute`](Self::execute). Without a `site`, the plan's indices are not judged again.
    pub(crate) unsafe fn enqueue(
        &self,
        kernel: &DeclaredKernel,
        plan: &Plan,
        args: &[&dyn Arg],
        site: Option<Site>,
    ) -> Result<()> {
        self.require_own(kernel, args)?;
        if !plan.is_empty() {
            self.activity.note_launch();
        }
        // SAFETY: the stream lives as long as the runtime, and the caller vouches for the rest.
        unsafe { kernel.enqueue(plan, self.runtime.stream(), raw(args), site) }
    }

    #[inline]
    fn require_own(&self, kernel: &DeclaredKernel, args: &[&dyn Arg]) -> Result<()> {
        let Some(index) = args.iter().position(|arg| arg.is_foreign_to(self)) else {
            return Ok(());
        };
        let (position, name) = (index + 1, kernel.name());
        Err(Error::invalid(format!(
            "argument {position} of `{name}` is a buffer of another `Gpu` value; open the GPU once, and clone that"
        )))
    }

    /// Waits until all work is done.
    ///
    /// # Errors
    /// A kernel has faulted.
    pub fn synchronize(&self) -> Result<()> {
        self.runtime.synchronize()
    }

    /// Whether the stream is being captured into a graph, when nothing can be timed.
    ///
    /// # Errors
    /// The driver fails.
    pub fn is_capturing(&self) -> Result<bool> {
        self.runtime.is_capturing()
    }

    /// The time that the GPU takes for what `work` enqueues, by device events.
    ///
    /// # Errors
    /// `work` fails, or the stream is being captured.
    pub fn time<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<Duration> {
        if self.is_capturing()? {
            return Err(Error::invalid("nothing can be timed during graph capture"));
        }
        self.runtime.time(&mut || work().map(drop))
    }
}

pub(crate) fn raw<'a>(args: &'a [&dyn Arg]) -> impl Iterator<Item = RawArg<'a>> + Clone {
    args.iter().map(|arg| RawArg::new(arg.bytes()))
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.device().name()).finish()
    }
}
