//! All that the library remembers, behind one lock.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::function::Function;
use crate::hooks::Hook;
use crate::images::Images;
use crate::link::{self, Link};
use crate::sys;
use crate::wire::{Reply, Request};

/// Hashes the words of a handle with one multiplication each.
#[derive(Default)]
pub struct Quick(u64);

impl Hasher for Quick {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<Quick>>;

pub const fn map<K, V>() -> Map<K, V> {
    Map::with_hasher(BuildHasherDefault::new())
}

/// A function's handle, and what tells the GPUs apart where one handle serves several.
pub type Key = (usize, usize);

pub struct State {
    socket: Option<PathBuf>,
    pub link: Option<Link>,
    /// The functions that the command knows over this link.
    pub functions: Map<Key, Function>,
    free_ids: Vec<u64>,
    pub images: Images,
    /// The ring's epoch when the zones were given.
    pub epoch: u64,
    unjudged: Vec<usize>,
    /// Whether the command knows that a kernel has faulted. Every later call fails too.
    pub has_faulted: bool,
}

static STATE: Mutex<State> = Mutex::new(State {
    socket: None,
    link: None,
    functions: map(),
    free_ids: Vec::new(),
    images: Images::new(),
    epoch: 0,
    unjudged: Vec::new(),
    has_faulted: false,
});

#[inline]
pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    thread_local! {
        static HELD: RefCell<Option<ManuallyDrop<MutexGuard<'static, State>>>> =
            const { RefCell::new(None) };
    }
    extern "C" fn before_fork() {
        HELD.set(Some(ManuallyDrop::new(lock())));
    }
    extern "C" fn in_parent() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        if let Some(mut state) = HELD.take().map(ManuallyDrop::into_inner) {
            state.disconnect();
        }
    }
    sys::pthread_atfork(before_fork, in_parent, in_child);
    let socket = link::socket_path();
    lock().socket = socket;
}

impl State {
    pub fn is_watching(&self) -> bool {
        self.socket.is_some()
    }

    /// Drops a link whose descriptor the program has closed, with all that was said over it.
    pub fn check_link(&mut self) {
        if self.link.as_ref().is_some_and(|link| !link.is_ours()) {
            self.disconnect();
        }
    }

    /// Call [`check_link`](Self::check_link) first. There is no reply once the command is gone.
    pub fn ask(&mut self, request: &Request) -> Option<Reply> {
        if self.link.is_none() {
            self.link = Link::connect(self.socket.as_ref()?).ok();
        }
        let reply = self.link.as_ref().and_then(|link| link.ask(request).ok());
        if reply.is_none() {
            self.give_up();
        }
        reply
    }

    pub fn tell(&mut self, request: &Request) {
        self.check_link();
        self.ask(request);
    }

    /// Empties a full ring. The link may be gone afterwards.
    #[inline]
    pub fn make_room(&mut self) {
        if self.link.as_ref().is_some_and(|link| !link.ring().has_room()) {
            self.tell(&Request::Drain);
        }
    }

    fn disconnect(&mut self) {
        (self.link, self.epoch, self.has_faulted) = (None, 0, false);
        self.functions.clear();
        self.free_ids.clear();
    }

    pub fn give_up(&mut self) {
        self.link.iter().for_each(|link| link.ring().has_given_up.store(1, Relaxed));
        self.disconnect();
        (self.socket, self.images) = (None, Images::new());
    }

    /// The number that the next function gets.
    pub fn next_id(&self) -> u64 {
        self.free_ids.last().copied().unwrap_or(self.functions.len() as u64)
    }

    pub fn add(&mut self, key: Key, function: Function) {
        self.free_ids.pop();
        self.functions.insert(key, function);
    }

    /// Handles are used again, so what is known of one must go when it does.
    pub fn forget(&mut self, is_gone: impl Fn(usize, &Function) -> bool) {
        self.functions.retain(|&(handle, _), function| {
            let is_gone = is_gone(handle, function);
            self.free_ids.extend(is_gone.then_some(function.id));
            !is_gone
        });
    }
}

/// Tells the command, once, of a function whose launches it will not see.
pub fn note_unjudged(hook: &'static Hook) {
    let (mut state, address) = (lock(), hook.name.as_ptr() as usize);
    if !state.unjudged.contains(&address) {
        state.unjudged.push(address);
        state.tell(&Request::Unjudged(hook.name.to_string_lossy().into_owned()));
    }
}
