//! Which image each function was loaded from.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, slice};

use crate::call::{Call, guarded};
use crate::objects::Object;
use crate::state::{self, Map, map};
use crate::sys::{self, read};

/// A larger image is not read.
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub enum Code {
    /// It lies in a library's constant data, and is read only if it is wanted.
    Constant(usize),
    /// The program may free its own after the load.
    Copied(Arc<Vec<u8>>),
}

struct Image {
    /// Unlike the handle, it is never used again.
    number: u64,
    code: Option<Code>,
    is_told: bool,
}

/// A module of a library, or a kernel or function of either.
#[derive(Clone, Default)]
pub struct Part {
    /// The handle that the image was loaded as.
    pub root: usize,
    pub name: String,
    /// Whether it is a `CUkernel`.
    pub is_kernel: bool,
}

pub struct Images {
    loaded: Map<usize, Image>,
    parts: Map<usize, Part>,
    count: u64,
    /// The images that the command has heard of, and can now drop.
    pub unloaded: Vec<u64>,
}

impl Images {
    pub const fn new() -> Self {
        Self { loaded: map(), parts: map(), count: 0, unloaded: Vec::new() }
    }

    pub fn part(&self, handle: usize) -> Option<Part> {
        self.parts.get(&handle).cloned()
    }

    pub fn root(&self, handle: usize) -> usize {
        self.parts.get(&handle).map_or(handle, |part| part.root)
    }

    /// The number and the code of an image that the command is about to hear of.
    pub fn tell(&mut self, root: usize) -> Option<(u64, Code)> {
        let image = self.loaded.get_mut(&root)?;
        image.is_told = true;
        Some((image.number, image.code.clone()?))
    }
}

impl Code {
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            // SAFETY: the driver loaded an image from there, and its library is still loaded.
            Self::Constant(at) => Object::holding(*at).and_then(|_| unsafe { copy(*at) }),
            Self::Copied(bytes) => Some(bytes.to_vec()),
        }
    }
}

/// A driver is given no length, so it must follow from the headers.
unsafe fn length(at: usize) -> Option<usize> {
    // SAFETY: the caller vouches for a whole image, and these are its format's offsets.
    unsafe {
        let number = |offset| read::<usize>(at, offset);
        let short = |offset| read::<u16>(at, offset).map(usize::from);
        match &read::<[u8; 4]>(at, 0)? {
            b"\x50\xed\x55\xba" => short(6)?.checked_add(number(8)?),
            b"\x7fELF" if read::<u8>(at, 4)? == 2 => {
                let segments = number(32)?.checked_add(short(54)? * short(56)?);
                segments.max(number(40)?.checked_add(short(58)? * short(60)?))
            }
            // HIP's bundle: each entry has an offset, a size and a name.
            b"__CL" => {
                let (mut entry, mut end) = (32, 0);
                for _ in 0..number(24)? {
                    end = number(entry)?.checked_add(number(entry + 8)?)?.max(end);
                    entry += 24 + number(entry + 16)?;
                }
                Some(end)
            }
            [b'.' | b'/' | b'#' | b' ' | b'\t' | b'\r' | b'\n', ..] => {
                Some(CStr::from_ptr(at as _).count_bytes())
            }
            _ => None,
        }
    }
}

unsafe fn copy(at: usize) -> Option<Vec<u8>> {
    // SAFETY: the caller vouches for a whole image.
    let image = unsafe { slice::from_raw_parts(at as _, length(at).filter(|&n| n <= MAX_BYTES)?) };
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(image.len()).ok()?;
    bytes.extend_from_slice(image);
    Some(bytes)
}

/// Makes a call that writes a handle through its first argument, and gives `note` that handle.
unsafe fn on_success(call: &Call, note: impl FnOnce(usize) -> Option<()>) -> u32 {
    let status = call.forward();
    if status == 0 && state::lock().is_watching() {
        // SAFETY: the call has written it.
        guarded(|| note(unsafe { read(call.words[0], 0) }?));
    }
    status
}

fn add(handle: usize, code: Option<Code>) -> Option<()> {
    // A context takes its modules with it, unseen.
    if state::lock().images.loaded.contains_key(&handle) {
        remove(handle);
    }
    let images = &mut state::lock().images;
    images.count += 1;
    images.loaded.insert(handle, Image { number: images.count, code, is_told: false });
    Some(())
}

fn remove(handle: usize) {
    let mut state = state::lock();
    state.forget(|_, function| function.root.is_none_or(|root| root == handle));
    let images = &mut state.images;
    images.parts.retain(|_, part| part.root != handle);
    let image = images.loaded.remove(&handle).filter(|image| image.is_told);
    images.unloaded.extend(image.map(|image| image.number));
}

pub unsafe fn load(call: &Call) -> u32 {
    const FATBIN_WRAPPER: u32 = 0x4662_43b1;
    // SAFETY: the driver has accepted the second argument as an image, or a wrapper that points to one.
    unsafe {
        on_success(call, |handle| {
            let given = call.words[1];
            let at = if read(given, 0) == Some(FATBIN_WRAPPER) { read(given, 8)? } else { given };
            let is_constant = Object::holding(at).is_some_and(|object| object.is_constant);
            let copied = || copy(at).map(|bytes| Code::Copied(bytes.into()));
            add(handle, is_constant.then_some(Code::Constant(at)).or_else(copied))
        })
    }
}

pub unsafe fn load_file(call: &Call) -> u32 {
    // SAFETY: the driver has accepted the second argument as a path.
    unsafe {
        on_success(call, |handle| {
            let path = Path::new(OsStr::from_bytes(CStr::from_ptr(call.words[1] as _).to_bytes()));
            let is_plain = |file: fs::Metadata| file.is_file() && file.len() <= MAX_BYTES as u64;
            let bytes = path.metadata().is_ok_and(is_plain).then(|| fs::read(path).ok());
            add(handle, bytes.flatten().map(|bytes| Code::Copied(bytes.into())))
        })
    }
}

/// For a call with a result, the handle that it comes from, and perhaps a name.
unsafe fn adopt(call: &Call, name: usize, is_kernel: bool) -> u32 {
    // SAFETY: the driver has accepted the name.
    unsafe {
        on_success(call, |handle| {
            let (mut state, whole) = (state::lock(), call.words[1]);
            let mut part =
                state.images.part(whole).unwrap_or(Part { root: whole, ..Part::default() });
            part.is_kernel = is_kernel;
            if name != 0 {
                part.name = sys::text(name);
            }
            let root = part.root;
            if state.images.parts.insert(handle, part).is_none_or(|known| known.root != root) {
                state.forget(|known, function| known == handle && function.root != Some(root));
            }
            Some(())
        })
    }
}

pub unsafe fn get_function(call: &Call) -> u32 {
    // SAFETY: its third argument is the name.
    unsafe { adopt(call, call.words[2], false) }
}

pub unsafe fn get_kernel(call: &Call) -> u32 {
    // SAFETY: its third argument is the name.
    unsafe { adopt(call, call.words[2], true) }
}

pub unsafe fn get_part(call: &Call) -> u32 {
    // SAFETY: it has no name.
    unsafe { adopt(call, 0, false) }
}

/// This comes first: afterwards, another thread may already have been given the same handle.
pub unsafe fn unload(call: &Call) -> u32 {
    guarded(|| remove(call.words[0]));
    call.forward()
}

/// For a call that may unload any function.
pub unsafe fn unload_any(call: &Call) -> u32 {
    guarded(|| state::lock().forget(|_, _| true));
    call.forward()
}
