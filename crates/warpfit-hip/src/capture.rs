//! The graph captures that were begun through this crate.
//!
//! A graph replays bare addresses, so it keeps the memory and the code that it was captured with.
//! A stream has no work left when it enters a capture, so nothing outside needs to wait for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use crate::block::Block;
use crate::context::Bound;
use crate::order::{Access, Uses};
use crate::sys::{Handle, Hip, abi, call};
use crate::{Error, HipModule, HipStream, Result};

/// Whoever holds it for reading knows that no capture begins or ends. It is never taken twice, so
/// no block or module may be dropped under it.
static OPEN: RwLock<Vec<Capture>> = RwLock::new(Vec::new());
/// Spares a launch the lock.
static IS_ANY_OPEN: AtomicBool = AtomicBool::new(false);
static POSTPONED: Mutex<Vec<Box<dyn FnOnce() + Send>>> = Mutex::new(Vec::new());

struct Capture {
    origin: Handle,
    /// HIP gives it to every stream that joins.
    id: u64,
    kept: Mutex<Kept>,
}

/// What a graph uses, by its address.
#[derive(Default)]
pub(crate) struct Kept {
    pub blocks: HashMap<usize, KeptBlock>,
    pub modules: HashMap<usize, HipModule>,
}

pub(crate) struct KeptBlock {
    pub block: Arc<Block>,
    /// The most that any node does to it.
    pub access: Access,
    /// Orders the branches of the graph.
    pub uses: Uses,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read_open() -> RwLockReadGuard<'static, Vec<Capture>> {
    OPEN.read().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `release` now, or else when the last capture has ended: freeing memory or waiting for the
/// GPU would ruin a capture.
pub(crate) fn outside(release: impl FnOnce() + Send + 'static) {
    let open = read_open();
    if open.is_empty() { release() } else { lock(&POSTPONED).push(Box::new(release)) }
}

/// The stream's status, and its capture's id if that is active.
pub(crate) fn status(hip: &Hip, stream: Handle) -> Result<(u32, u64)> {
    let (mut status, mut id) = (abi::CAPTURE_NONE, 0);
    // The null stream is never captured, and HIP fails the question while another one is.
    if !stream.0.is_null() {
        // SAFETY: the crate's handles are live, and it writes an enum and an integer.
        unsafe { call!(hip, hipStreamGetCaptureInfo(stream.0, &mut status, &mut id)) }?;
    }
    Ok((status, id))
}

/// The mode is the relaxed one: a capture allocates, other streams go on, and any thread can end it.
pub(crate) fn begin(stream: &HipStream) -> Result<()> {
    if stream.as_raw().is_null() {
        return Err(Error::invalid("the default stream cannot be captured: use `new_stream`"));
    }
    let (hip, origin) = (stream.context().bind()?, Handle(stream.as_raw()));
    let mut open = OPEN.write().unwrap_or_else(PoisonError::into_inner);
    if status(&hip, origin)?.0 != abi::CAPTURE_NONE {
        return Err(Error::invalid("the stream is being captured already"));
    }
    // SAFETY: the handle is live.
    unsafe {
        call!(&hip, hipStreamSynchronize(origin.0))?;
        call!(&hip, hipStreamBeginCapture(origin.0, abi::CAPTURE_MODE_RELAXED))?;
    }
    open.push(Capture { origin, id: status(&hip, origin)?.1, kept: Mutex::default() });
    IS_ANY_OPEN.store(true, Ordering::Release);
    Ok(())
}

/// The `hipGraph_t`, which the caller owns and may be null, with what it uses.
pub(crate) fn end(stream: &HipStream) -> Result<(Handle, Kept)> {
    let (hip, mut graph) = (stream.context().bind()?, Handle::NULL);
    let mut open = OPEN.write().unwrap_or_else(PoisonError::into_inner);
    let own = open.iter().position(|capture| capture.origin.0 == stream.as_raw());
    let own = own.ok_or_else(|| Error::invalid("no capture was begun on this stream"))?;
    // SAFETY: the handle is live, and it writes one handle.
    let ended = unsafe { call!(&hip, hipStreamEndCapture(stream.as_raw(), &mut graph.0)) };
    let kept = open.swap_remove(own).kept;
    IS_ANY_OPEN.store(!open.is_empty(), Ordering::Release);
    let postponed = std::mem::take(&mut *lock(&POSTPONED));
    drop(open);
    postponed.into_iter().for_each(outside);
    ended.map(|()| (graph, kept.into_inner().unwrap_or_else(PoisonError::into_inner)))
}

/// Has the graph keep `module`, if a launch on `stream` goes into one.
#[inline]
pub(crate) fn keep_module(hip: &Hip, stream: Handle, module: &HipModule) -> Result<()> {
    if IS_ANY_OPEN.load(Ordering::Acquire)
        && let Some(capture) = find(hip, &read_open(), stream)?
    {
        lock(&capture.kept).keep(module);
    }
    Ok(())
}

impl Kept {
    pub fn keep(&mut self, module: &HipModule) {
        self.modules.entry(module.as_raw().addr()).or_insert_with(|| module.clone());
    }
}

fn find<'a>(hip: &Hip, open: &'a [Capture], stream: Handle) -> Result<Option<&'a Capture>> {
    if open.is_empty() {
        return Ok(None);
    }
    let (status, id) = status(hip, stream)?;
    let is_in = |capture: &&Capture| match status {
        abi::CAPTURE_NONE => false,
        abi::CAPTURE_ACTIVE => capture.id == id,
        _ => capture.origin.0 == stream.0,
    };
    Ok(open.iter().find(is_in))
}

/// A stream that is ready for work: its device is current, and no capture begins or ends.
pub(crate) struct Queue<'a> {
    pub stream: &'a HipStream,
    open: RwLockReadGuard<'static, Vec<Capture>>,
    pub hip: Bound,
}

impl HipStream {
    pub(crate) fn queue(&self) -> Result<Queue<'_>> {
        Ok(Queue { stream: self, hip: self.context().bind()?, open: read_open() })
    }
}

impl Queue<'_> {
    /// What the graph that this stream's work goes into keeps, if there is one.
    pub fn kept(&self) -> Result<Option<MutexGuard<'_, Kept>>> {
        let capture = find(&self.hip, &self.open, Handle(self.stream.as_raw()))?;
        Ok(capture.map(|capture| lock(&capture.kept)))
    }

    /// Whether `stream` is in one of our captures.
    pub fn captures(&self, stream: &HipStream) -> Result<bool> {
        Ok(find(&self.hip, &self.open, Handle(stream.as_raw()))?.is_some())
    }

    pub fn is_captured(&self) -> Result<bool> {
        self.captures(self.stream)
    }
}
