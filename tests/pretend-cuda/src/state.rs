//! All that the driver remembers, behind one lock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use serde_json::Value;

use crate::ptx::Entry;
use crate::status::{INVALID_CONTEXT, INVALID_HANDLE, NOT_INITIALIZED, Result, require};

/// A `CUcontext`, `CUmodule` and so on. It points to nothing.
pub type Handle = usize;

/// Objects of one kind. A new one gets the lowest free handle, so handles are soon reused.
pub struct Table<T, const KIND: usize>(BTreeMap<Handle, T>);

impl<T, const KIND: usize> Default for Table<T, KIND> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T, const KIND: usize> Table<T, KIND> {
    pub fn add(&mut self, object: T) -> Handle {
        let nth = |index: usize| (KIND << 28) + 16 * index;
        let (mut taken, end) = (self.0.keys(), nth(self.0.len()));
        let has_gap = taken.clone().next_back().is_some_and(|&last| last >= end);
        let gap = has_gap.then(|| (0..).map(nth).find(|handle| taken.next() != Some(handle)));
        let handle = gap.flatten().unwrap_or(end);
        self.0.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or(INVALID_HANDLE)
    }

    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Handle> {
        self.0.iter().find(|(_, object)| is_wanted(object)).map(|(&handle, _)| handle)
    }

    pub fn remove_all(&mut self, is_gone: impl Fn(&T) -> bool) {
        self.0.retain(|_, object| !is_gone(object));
    }
}

pub struct Context {
    pub device: c_int,
    /// How often it is retained as its device's primary context; 0 if it is not that.
    pub retained: u32,
}

pub struct Module {
    pub context: Handle,
    pub functions: Vec<Handle>,
    /// The address and size of each, by its name.
    pub variables: BTreeMap<Vec<u8>, (u64, usize)>,
}

pub struct Function {
    pub context: Handle,
    pub module: Handle,
    pub entry: Entry,
    pub max_dynamic_smem: u64,
    pub large_clusters: bool,
}

/// A launch that was accepted.
#[derive(Clone)]
pub struct Node {
    pub function: Handle,
    pub line: Value,
}

pub struct Stream {
    pub context: Handle,
    /// The launches so far, or why the capture has failed.
    pub capture: Option<Result<Vec<Node>>>,
}

#[derive(Default)]
pub struct Driver {
    /// 0 until `cuInit`.
    pub device_count: c_int,
    /// Once a kernel has faulted, all work fails until the process ends.
    pub sticky_error: Option<u32>,
    pub contexts: Table<Context, 1>,
    pub modules: Table<Module, 2>,
    pub functions: Table<Function, 3>,
    pub streams: Table<Stream, 4>,
    /// When each was recorded.
    pub events: Table<Option<Instant>, 5>,
    /// Graphs, executable or not.
    pub graphs: Table<Vec<Node>, 6>,
    /// By their device addresses.
    pub allocations: BTreeMap<u64, Vec<u8>>,
    /// Pinned host memory, by its address.
    pub pinned: BTreeMap<usize, Vec<u128>>,
}

thread_local! {
    /// The thread's stack of contexts.
    pub static CURRENT: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

pub fn current() -> Option<Handle> {
    CURRENT.try_with(|stack| stack.borrow().last().copied()).ok().flatten()
}

pub fn call(body: impl FnOnce(&mut Driver) -> Result) -> u32 {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    body(&mut DRIVER.lock().unwrap_or_else(PoisonError::into_inner)).err().unwrap_or(0)
}

static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = std::env::var_os("PRETEND_CUDA_LOG")?;
    Some(File::options().create(true).append(true).open(path).expect("the log opens"))
});

pub fn is_logging() -> bool {
    LOG.is_some()
}

pub fn log(line: &Value) {
    if let Some(mut file) = LOG.as_ref() {
        file.write_all(format!("{line}\n").as_bytes()).expect("the log is writable");
    }
}

impl Driver {
    /// The thread's context, if it can still work.
    pub fn context(&mut self) -> Result<Handle> {
        require(self.device_count > 0, NOT_INITIALIZED)?;
        let handle = current().ok_or(INVALID_CONTEXT)?;
        self.contexts.get(handle).map_err(|_| INVALID_CONTEXT)?;
        self.sticky_error.map_or(Ok(handle), Err)
    }

    /// A stream of the thread's context; `None` for the null, legacy and per-thread streams.
    pub fn stream(&mut self, handle: Handle) -> Result<Option<&mut Stream>> {
        let context = self.context()?;
        if handle <= 2 {
            return Ok(None);
        }
        let stream = self.streams.get(handle)?;
        require(stream.context == context, INVALID_HANDLE).map(|()| Some(stream))
    }

    pub fn is_capturing(&self) -> bool {
        self.streams.find(|stream| stream.capture.is_some()).is_some()
    }
}
