//! Tells the command of a launch: through the ring if it lies in a zone, or else by asking.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::call::{Call, guarded};
use crate::shapes::Shape;
use crate::site;
use crate::state::{self, Key, State};
use crate::sys::read;
use crate::wire::ring::event;
use crate::wire::{self, Bytes, Input, Reply, Request, Site, Zone, flag, word};

const MAX_ZONES: usize = 16;

pub struct Function {
    pub id: u64,
    /// The handle of its image, if that is known.
    pub root: Option<usize>,
    /// Each with the offset of its parameter in a buffer of all, if the driver says.
    inputs: Vec<(Input, Option<usize>)>,
    /// The words of the last launch in the ring.
    last: Vec<u64>,
    /// Whether that lay in a zone with no end, so that a repeat of it needs no search.
    may_repeat: bool,
    /// The newest first.
    zones: Vec<Zone>,
}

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
    let (last, unplaced) =
        (vec![0; word::INPUTS + inputs.len()], inputs.iter().map(|own| (own.clone(), None)));
    state.add(
        key,
        Function {
            id: told.id,
            root,
            inputs: unplaced.collect(),
            last,
            may_repeat: false,
            zones: Vec::new(),
        },
    );
    drop(state);
    let offsets: Vec<_> = inputs.iter().map(|own| vendor.parameter_offset(own.parameter)).collect();
    let mut state = state::lock();
    let inputs = &mut state.functions.get_mut(&key)?.inputs;
    inputs.iter_mut().zip(offsets).for_each(|((_, place), offset)| *place = offset);
    Some(())
}

/// # Safety
/// The driver has accepted the arguments of `shape` for the kernel that the input belongs to.
#[inline]
unsafe fn bits(shape: &Shape, (input, packed_at): &(Input, Option<usize>)) -> Option<u64> {
    const BUFFER: usize = 1;
    // SAFETY: the caller's promise, and an input lies within its parameter.
    unsafe {
        let parameter = if shape.arguments != 0 {
            read(shape.arguments, 8 * input.parameter as usize)?
        } else {
            let keys =
                (0..).step_by(16).map_while(|at| Some((at, read::<usize>(shape.extra, at)?)));
            let (at, _) = keys.take_while(|&(_, key)| key != 0).find(|&(_, key)| key == BUFFER)?;
            read::<usize>(shape.extra, at + 8)? + (*packed_at)?
        };
        let offset = input.offset as usize;
        match input.bytes {
            1 => read::<u8>(parameter, offset).map(u64::from),
            2 => read::<u16>(parameter, offset).map(u64::from),
            4 => read::<u32>(parameter, offset).map(u64::from),
            _ => read(parameter, offset),
        }
    }
}

/// Tells of a launch that has just been made.
///
/// # Safety
/// `shape` is that of the call, and `key` names its function.
#[inline]
pub unsafe fn tell(key: Key, shape: &Shape, refusal: Option<Refusal>, vendor: &dyn Vendor) {
    let mut words = [0; word::MOST];
    for (at, axes) in
        [(word::GRID, shape.grid), (word::BLOCK, shape.block), (word::CLUSTER, shape.cluster)]
    {
        words[at..at + 3].copy_from_slice(&axes.map(u64::from));
    }
    words[word::SMEM] = shape.smem;
    words[word::FLAGS] = flag::COOPERATIVE * u64::from(shape.is_cooperative);
    let mut site = refusal.as_ref().map(|refusal| refuse(key, refusal, &mut words));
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
        let words = &mut words[..function.last.len()];
        for (word, input) in words[word::INPUTS..].iter_mut().zip(&function.inputs) {
            // SAFETY: the launch was accepted, and its call has not returned to the program.
            let bits = refusal.is_none().then(|| unsafe { bits(shape, input) });
            *word = bits.flatten().unwrap_or(word::UNKNOWN);
        }
        let ring = link.ring();
        let is_current = ring.epoch.0.load(Relaxed) == *epoch && site.is_none();
        if is_current && function.may_repeat && *words == *function.last {
            return ring.push(event::LAUNCH, function.id, &[], &mut []);
        }
        let zone = function.zones.iter_mut().find(|zone| zone.holds(words));
        if let Some(zone) = zone.filter(|zone| is_current && zone.launches > 0) {
            function.may_repeat = zone.launches == u64::MAX;
            zone.launches -= u64::from(!function.may_repeat);
            return ring.push(event::LAUNCH, function.id, words, &mut function.last);
        }
        let error = refusal.as_ref().map(|refusal| refusal.name.clone()).unwrap_or_default();
        let launch = wire::Launch {
            function: function.id,
            words: words.to_vec(),
            error,
            site: site.clone(),
        };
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

#[cold]
fn refuse(key: Key, refusal: &Refusal, words: &mut [u64]) -> Site {
    words[word::STATUS] = refusal.status.into();
    words[word::OPT_IN] = refusal.opt_in.map_or(0, |bytes| bytes + 1);
    words[word::FLAGS] |= flag::PORTABLE_CLUSTERS * u64::from(refusal.has_portable_clusters);
    THREAD.with(|thread| {
        words[word::FLAGS] |= flag::DISCARDED * u64::from(thread.has_chevrons.get());
        thread.unread.set(thread.has_chevrons.get().then_some(key));
    });
    site::here()
}

#[cold]
fn ask(state: &mut State, key: Key, launch: wire::Launch) -> Option<Reply> {
    state.check_link();
    let epoch = state.link.as_ref()?.ring().epoch.0.load(Relaxed);
    if std::mem::replace(&mut state.epoch, epoch) != epoch {
        state
            .functions
            .values_mut()
            .for_each(|own| (own.zones, own.may_repeat) = (Vec::new(), false));
    }
    let reply = state.ask(&Request::Launch(launch))?;
    if let Reply::Zone(zone) = &reply {
        let zones = &mut state.functions.get_mut(&key)?.zones;
        zones.retain(|own| own.launches > 0 && !(zone.holds(&own.low) && zone.holds(&own.high)));
        zones.truncate(MAX_ZONES - 1);
        zones.insert(0, zone.clone());
    }
    Some(reply)
}

fn push(event: u64, key: Option<Key>) -> Option<()> {
    let mut state = state::lock();
    state.make_room();
    let id = key.map_or(Some(0), |key| Some(state.functions.get(&key)?.id))?;
    state.link.as_ref()?.ring().push(event, id, &[], &mut []);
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
