//! Tells the command of a launch: through the ring if it lies in a zone, or else by asking.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, guarded};
use crate::function::Function;
use crate::shapes::Shape;
use crate::state::{self, Key, State};
use crate::wire::ring::event;
use crate::wire::{self, Bytes, Reply, Request, flag, word};
use crate::{route, site};

/// What a thread is in the middle of.
pub struct Thread {
    /// A launch function is running, so a call to another is the same launch.
    pub is_launching: Cell<bool>,
    /// A launch of CUDA's shared runtime is running, and has not reached the driver.
    pub is_in_runtime: Cell<bool>,
    /// The launch to come, or the one running, was written `<<<>>>`.
    pub has_chevrons: Cell<bool>,
    /// The highest version passed to `cuGetProcAddress` since the last `cuInit`.
    pub newest_asked_for: Cell<u32>,
    /// The function whose refusal is the runtime's last error, which nobody has read.
    unread: Cell<Option<Key>>,
}

thread_local! {
    pub static THREAD: Thread = const {
        Thread {
            is_launching: Cell::new(false),
            is_in_runtime: Cell::new(false),
            has_chevrons: Cell::new(false),
            newest_asked_for: Cell::new(0),
            unread: Cell::new(None),
        }
    };
}

/// What a vendor is asked about a function, only when it is new.
pub trait Vendor {
    /// Its facts, and the module that holds it if the vendor says.
    fn describe(&self) -> (wire::Function, Option<usize>);

    fn parameter_offset(&self, _parameter: u64) -> Option<usize> {
        None
    }
}

/// What is known of a launch that was refused.
#[derive(Default)]
pub struct Refusal {
    pub status: u32,
    pub name: String,
    pub opt_in: Option<u64>,
    pub has_portable_clusters: bool,
}

/// Tells the command of a function, unless it knows it.
#[cold]
pub fn introduce(key: Key, vendor: &dyn Vendor) -> Option<()> {
    let part = {
        let state = state::lock();
        (state.is_watching() && !state.functions.contains_key(&key))
            .then(|| state.images.part(key.0))?
    };
    let (mut told, module) = vendor.describe();
    told.frames = site::frames();
    if told.name.is_empty() {
        told.name = part.as_ref().map(|part| part.name.clone()).unwrap_or_default();
    }
    let mut state = state::lock();
    let root = part.map(|part| part.root).or(module.map(|module| state.images.root(module)));
    let (image, code) = root.and_then(|root| state.images.tell(root)).unzip();
    told.image = image;
    let inputs = loop {
        state.check_link();
        if state.functions.contains_key(&key) {
            return Some(());
        }
        (told.id, told.unloaded) = (state.next_id(), std::mem::take(&mut state.images.unloaded));
        let has_code = told.code.is_some();
        match state
            .ask(&Request::Function(wire::Function { code: told.code.take(), ..told.clone() }))?
        {
            Reply::Inputs(inputs) => break inputs,
            Reply::NeedCode if !has_code => {
                drop(state);
                told.code =
                    Some(Bytes(code.as_ref().and_then(|code| code.bytes()).unwrap_or_default()));
                state = state::lock();
            }
            _ => return None,
        }
    };
    state.add(key, Function::new(told.id, root, &inputs));
    drop(state);
    let offsets: Vec<_> = inputs.iter().map(|own| vendor.parameter_offset(own.parameter)).collect();
    let mut state = state::lock();
    let inputs = &mut state.functions.get_mut(&key)?.inputs;
    inputs.iter_mut().zip(offsets).for_each(|((_, place), offset)| *place = offset);
    Some(())
}

/// Puts a launch into the ring, if it lies in the zone of its function's last. Nearly all do, and
/// find the processor's caches full of the driver, so this touches as little as it can.
///
/// # Safety
/// `shape` is that of a call that has succeeded, and `key` names its function.
#[inline(always)]
pub unsafe fn pass(key: Key, shape: &Shape) -> bool {
    let State { functions, link, epoch, .. } = &mut *state::lock();
    let (Some(function), Some(link)) = (functions.get_mut(&key), link) else { return false };
    let ring = link.ring();
    // SAFETY: the caller's promise.
    let passes = unsafe { function.take(shape, true) }
        && ring.epoch.load(Relaxed) == *epoch
        && ring.has_room();
    if passes {
        function.push(ring);
    }
    passes
}

/// Tells of any launch that has just been made.
///
/// # Safety
/// `shape` is that of the call, and `key` names its function.
#[inline(never)]
pub unsafe fn tell(key: Key, shape: &Shape, refusal: Option<Refusal>, vendor: &dyn Vendor) {
    let mut site = refusal.as_ref().map(|_| site::here());
    // Each turn supplies what the last one lacked. Another thread's unload can cost one more.
    for _ in 0..6 {
        let mut state = state::lock();
        state.make_room();
        let State { functions, link, epoch, .. } = &mut *state;
        let (Some(function), Some(link)) = (functions.get_mut(&key), link) else {
            drop(state);
            introduce(key, vendor);
            continue;
        };
        // SAFETY: the caller's promise, and the arguments of a refused launch are not read.
        unsafe { function.take(shape, refusal.is_none()) };
        if site.is_none() && link.ring().epoch.load(Relaxed) == *epoch && function.enter_zone() {
            return function.push(link.ring());
        }
        let (function, words) = (function.id, function.words.clone());
        let mut launch = wire::Launch { function, words, site: site.clone(), error: String::new() };
        refusal.iter().for_each(|refusal| refusal.describe(key, &mut launch));
        match ask(&mut state, key, launch) {
            Some(Reply::NeedSite) => {
                drop(state);
                site = Some(site::here());
            }
            Some(_) => return,
            None => {}
        }
    }
}

impl Refusal {
    fn describe(&self, key: Key, launch: &mut wire::Launch) {
        launch.error.clone_from(&self.name);
        let words = &mut launch.words;
        words[word::STATUS] = self.status.into();
        words[word::OPT_IN] = self.opt_in.map_or(0, |bytes| bytes + 1);
        words[word::FLAGS] |= flag::PORTABLE_CLUSTERS * u64::from(self.has_portable_clusters);
        THREAD.with(|thread| {
            words[word::FLAGS] |= flag::DISCARDED * u64::from(thread.has_chevrons.get());
            thread.unread.set(Some(key));
        });
        route::watch_errors();
    }
}

fn ask(state: &mut State, key: Key, launch: wire::Launch) -> Option<Reply> {
    state.check_link();
    let epoch = state.link.as_ref()?.ring().epoch.load(Relaxed);
    if std::mem::replace(&mut state.epoch, epoch) != epoch {
        state.functions.values_mut().for_each(Function::clear_zones);
    }
    let reply = state.ask(&Request::Launch(launch))?;
    if let Reply::Zone(zone) = &reply {
        state.functions.get_mut(&key)?.add_zone(zone);
    }
    Some(reply)
}

fn push(event: u64, key: Option<Key>) -> Option<()> {
    let mut state = state::lock();
    state.make_room();
    let id = key.map_or(Some(0), |key| Some(state.functions.get(&key)?.id))?;
    state.link.as_ref()?.ring().push(event, id, 0, &[]);
    Some(())
}

pub unsafe fn graph(call: &Call) -> u32 {
    let is_nested = THREAD.with(|thread| thread.is_launching.replace(true));
    let status = call.forward();
    THREAD.with(|thread| thread.is_launching.set(is_nested));
    if status == 0 && !is_nested {
        guarded(|| push(event::GRAPH, None));
    }
    status
}

/// A kernel runs after its launch has returned, so its fault shows in a call that waits for it.
pub unsafe fn wait(call: &Call) -> u32 {
    let status = call.forward();
    if wire::fault_name(status.into()).is_some() {
        guarded(|| {
            let is_news = {
                let mut state = state::lock();
                state.link.is_some() && !std::mem::replace(&mut state.has_faulted, true)
            };
            if is_news {
                let fault = wire::Fault { status: status.into(), site: site::here() };
                state::lock().tell(&Request::Fault(fault));
            }
        });
    }
    status
}

/// A compiler calls this just before the launch that it makes of `<<<>>>`.
pub unsafe fn chevrons(call: &Call) -> u32 {
    let status = call.forward();
    THREAD.with(|thread| thread.has_chevrons.set(status == 0));
    status
}

pub unsafe fn last_error(call: &Call) -> u32 {
    let status = call.forward();
    if status != 0
        && let Some(key) = THREAD.with(|thread| thread.unread.take())
    {
        guarded(|| push(event::ERROR_READ, Some(key)));
    }
    status
}
