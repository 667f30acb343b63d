//! Contexts, streams, memory, launches and graphs.

mod context;
mod copy;
mod event;
mod function;
mod graph;
mod host;
pub(super) mod launch;
mod module;
mod repr;
pub mod result;
mod slice;
mod stream;
pub mod sys;
mod view;

pub use context::CudaContext;
pub use event::CudaEvent;
pub use function::CudaFunction;
pub use graph::CudaGraph;
pub use host::{HostSlice, PinnedHostSlice};
pub use launch::{LaunchArgs, PushKernelArg};
pub use module::CudaModule;
pub use repr::{DeviceRepr, ValidAsZeroBits};
pub use result::DriverError;
pub use slice::{CudaSlice, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
pub use stream::CudaStream;
pub use view::{CudaView, CudaViewMut};

pub use crate::LaunchConfig;

type Result<T, E = DriverError> = std::result::Result<T, E>;
