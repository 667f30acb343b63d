//! The executable and the libraries that are loaded, and their functions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::{ptr, slice};

use crate::sys::{self, Loaded, Segment};

pub struct Object {
    /// Empty for the executable.
    pub path: CString,
    pub bias: usize,
    pub extent: Range<usize>,
    /// Of the address that was asked about.
    pub is_constant: bool,
}

impl Object {
    fn describe(loaded: &Loaded, address: usize) -> Self {
        let ranges = || segments(loaded).map(|(range, _)| range);
        let (start, end) = (ranges().map(|at| at.start).min(), ranges().map(|at| at.end).max());
        Self {
            // SAFETY: the dynamic linker names every object.
            path: unsafe { CStr::from_ptr(loaded.path) }.into(),
            bias: loaded.bias,
            extent: start.unwrap_or(0)..end.unwrap_or(0),
            is_constant: segments(loaded)
                .any(|(range, segment)| range.contains(&address) && segment.flags & sys::PF_W == 0),
        }
    }

    pub fn holding(address: usize) -> Option<Self> {
        let mut found = None;
        each(&mut |loaded| {
            if segments(loaded).any(|(range, _)| range.contains(&address)) {
                found = Some(Self::describe(loaded, address));
            }
            found.is_some()
        });
        found
    }

    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        each(&mut |loaded| {
            all.push(Self::describe(loaded, 0));
            false
        });
        all
    }

    pub fn own() -> Option<Self> {
        Self::holding(each as *const () as usize)
    }

    pub fn file_name(&self) -> &[u8] {
        self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// A function of this library or of one that it needs.
    pub fn find(&self, name: &CStr) -> Option<usize> {
        let handle = open(&self.path)?;
        let found = find(handle, name);
        // SAFETY: this gives up only the reference that was just taken.
        unsafe { sys::dlclose(handle) };
        found
    }
}

fn segments(loaded: &Loaded) -> impl Iterator<Item = (Range<usize>, &Segment)> {
    // SAFETY: the dynamic linker gives the table with its length.
    let all = unsafe { slice::from_raw_parts(loaded.segments, loaded.count.into()) };
    all.iter().filter(|segment| segment.kind == sys::PT_LOAD).map(|segment| {
        let start = loaded.bias.wrapping_add(segment.address);
        (start..start + segment.size, segment)
    })
}

/// Visits the objects until `visit` says that it is done.
fn each(mut visit: &mut dyn FnMut(&Loaded) -> bool) {
    unsafe extern "C" fn step(loaded: *const Loaded, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: both are live for the call, and `visit` is what is passed below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&Loaded) -> bool>())(&*loaded).into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { sys::dl_iterate_phdr(step, (&raw mut visit).cast()) };
}

/// A library that is already loaded. Until the handle is closed, it stays so.
pub fn open(path: &CStr) -> Option<usize> {
    // SAFETY: with this flag no code is loaded or run.
    let open = || unsafe { sys::dlopen(path.as_ptr(), sys::RTLD_LAZY_NOLOAD) };
    quietly(if path.is_empty() { 0 } else { open() })
}

/// Keeps the library of `function` loaded for good, and returns its handle.
pub fn pin(function: usize) -> Option<usize> {
    open(&Object::holding(function)?.path)
}

pub type Dlsym = unsafe extern "C" fn(usize, *const c_char) -> usize;

/// The `dlsym` that the program would have had. This may run before malloc works.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    const OLDEST: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
    // SAFETY: every glibc has `dlsym` in its oldest version, and whatever is next has its signature.
    unsafe {
        if NEXT.load(Relaxed) == 0 {
            let glibcs = sys::dlvsym(sys::RTLD_NEXT, c"dlsym".as_ptr(), OLDEST.as_ptr());
            let glibcs = std::mem::transmute::<usize, Dlsym>(glibcs);
            NEXT.store(glibcs(sys::RTLD_NEXT, c"dlsym".as_ptr()), Relaxed);
        }
        std::mem::transmute::<usize, Dlsym>(NEXT.load(Relaxed))
    }
}

pub fn find(handle: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is open, or is one of the two special ones.
    quietly(unsafe { next_dlsym()(handle, name.as_ptr()) })
}

/// Leaves no error of ours for the program's `dlerror`.
fn quietly(result: usize) -> Option<usize> {
    if result == 0 {
        sys::dlerror();
    }
    Some(result).filter(|&result| result != 0)
}

/// Values for ranges of addresses, read with no lock. There are few, and they are never freed.
pub struct ByAddress<T>(AtomicPtr<Node<T>>);

struct Node<T> {
    range: Range<usize>,
    value: T,
    next: *mut Node<T>,
}

impl<T: Sync> ByAddress<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// The newest value for `address`.
    #[inline]
    pub fn get(&self, address: usize) -> Option<&'static T> {
        let mut next = self.0.load(Acquire);
        // SAFETY: a node is whole before it is published, and is then never changed or freed.
        while let Some(node) = unsafe { next.as_ref() } {
            if node.range.contains(&address) {
                return Some(&node.value);
            }
            next = node.next;
        }
        None
    }

    pub fn add(&self, range: Range<usize>, value: T) -> &'static T {
        let node = Box::into_raw(Box::new(Node { range, value, next: ptr::null_mut() }));
        _ = self.0.fetch_update(Release, Acquire, |first| {
            // SAFETY: no other thread sees the node yet.
            unsafe { (*node).next = first };
            Some(node)
        });
        // SAFETY: it is never freed.
        unsafe { &(*node).value }
    }
}
