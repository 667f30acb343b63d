//! hiprtc's back end, for what hiprtc cannot be asked: its targets, and a preprocessed source.

use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::LazyLock;

use warpfit_backend::cuda_on_amd::Unit;
use warpfit_backend::library::{Library, copy_text};
use warpfit_core::Arch;

use crate::sys::locate;
use crate::{Error, Result};

/// Each of comgr's objects is a struct of one 64-bit integer, and is passed as that.
type Handle = u64;

const SOURCE: u32 = 1;
const INCLUDE: u32 = 2;
const LOG: u32 = 5;
const PREPROCESS: u32 = 0;

fn comgr() -> Result<Library> {
    static COMGR: LazyLock<Result<Library, String>> =
        LazyLock::new(|| locate::open(&locate::COMGR));
    COMGR.clone().map_err(Error::Unavailable)
}

/// Calls `amd_comgr_NAME`, whose parameters have the stated types, and checks its status.
macro_rules! call {
    ($comgr:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        let name = concat!("amd_comgr_", stringify!($name));
        let function = $comgr.function::<unsafe extern "C" fn($($type),*) -> u32>(name);
        function.map_err(Error::Unavailable).and_then(|function| match function($($argument),*) {
            0 => Ok(()),
            status => Err(Error::driver(name, status, "comgr refused it".to_owned())),
        })
    }};
}

/// The targets that it can compile for, if it can be asked.
pub(crate) fn known_targets() -> Option<Vec<Arch>> {
    let (comgr, mut count) = (comgr().ok()?, 0);
    // SAFETY: the signatures are those of comgr 2 and 3. Each call writes one value, and a name is
    // a static C string.
    unsafe {
        call!(comgr, get_isa_count(&mut count => *mut usize)).ok()?;
        let target = |index| {
            let mut name = ptr::null();
            call!(comgr, get_isa_name(index => usize, &mut name => *mut *const c_char)).ok()?;
            copy_text(name)?.split_once("--")?.1.parse().ok()
        };
        Some((0..count).filter_map(target).collect()).filter(|targets: &Vec<_>| !targets.is_empty())
    }
}

/// An object that is released when this is dropped.
struct Owned {
    handle: Handle,
    release: unsafe extern "C" fn(Handle) -> u32,
}

impl Owned {
    /// # Safety
    /// `create` must write the handle of an object that the function called `release` releases.
    unsafe fn new(
        comgr: Library,
        release: &str,
        create: impl FnOnce(*mut Handle) -> Result<()>,
    ) -> Result<Self> {
        // SAFETY: each such function takes the handle alone.
        let release = unsafe { comgr.function(release) }.map_err(Error::Unavailable)?;
        let mut handle = 0;
        create(&raw mut handle).map(|()| Self { handle, release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the object is live, and nothing uses it afterwards.
        unsafe { (self.release)(self.handle) };
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid("a name or option holds a NUL byte"))
}

fn new_set(comgr: Library) -> Result<Owned> {
    // SAFETY: the documented signature, and its documented partner.
    unsafe {
        Owned::new(
            comgr,
            "amd_comgr_destroy_data_set",
            |set| call!(comgr, create_data_set(set => *mut Handle)),
        )
    }
}

fn add(comgr: Library, set: &Owned, kind: u32, name: &str, text: &str) -> Result<()> {
    // comgr refuses a file of no bytes.
    let (name, text) = (c_string(name)?, if text.is_empty() { "\n" } else { text });
    // SAFETY: the documented signatures, with live objects. comgr copies the name and the text, and
    // the set keeps its own reference to the data.
    unsafe {
        let create = |data| call!(comgr, create_data(kind => u32, data => *mut Handle));
        let data = Owned::new(comgr, "amd_comgr_release_data", create)?;
        call!(comgr, set_data(data.handle => Handle, text.len() => usize, text.as_ptr() => *const u8))?;
        call!(comgr, set_data_name(data.handle => Handle, name.as_ptr() => *const c_char))?;
        call!(comgr, data_set_add(set.handle => Handle, data.handle => Handle))
    }
}

fn first_text(comgr: Library, set: &Owned, kind: u32) -> Result<String> {
    // SAFETY: the documented signatures, with live objects. Given no buffer, `get_data` writes the
    // size, and given one it writes at most that many bytes.
    unsafe {
        let find = |data| call!(comgr, action_data_get_data(set.handle => Handle, kind => u32, 0 => usize, data => *mut Handle));
        let (data, mut size) = (Owned::new(comgr, "amd_comgr_release_data", find)?, 0);
        call!(comgr, get_data(data.handle => Handle, &mut size => *mut usize, ptr::null_mut() => *mut u8))?;
        let mut bytes = vec![0; size];
        call!(comgr, get_data(data.handle => Handle, &mut size => *mut usize, bytes.as_mut_ptr() => *mut u8))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The device side of `unit` after preprocessing as HIP, with line markers.
pub(crate) fn preprocess(unit: &Unit, target: &str) -> Result<String> {
    let comgr = comgr()?;
    let (input, output) = (new_set(comgr)?, new_set(comgr)?);
    add(comgr, &input, SOURCE, unit.main.0, &unit.main.1)?;
    for (name, text) in &unit.headers {
        add(comgr, &input, INCLUDE, name, text)?;
    }
    // Given as the action's ISA, the target would be taken for the host's.
    let device = [format!("--offload-arch={target}"), "--cuda-device-only".to_owned()];
    let options = device
        .iter()
        .chain(&unit.options)
        .map(|option| c_string(option))
        .collect::<Result<Vec<_>>>()?;
    let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the documented signatures, with live objects and terminated strings, which comgr copies.
    let outcome = unsafe {
        let version =
            comgr.function::<unsafe extern "C" fn(*mut usize, *mut usize)>("amd_comgr_get_version");
        version.map_err(Error::Unavailable)?(&mut major, &mut minor);
        // comgr 3 dropped the language before it.
        let hip = if major >= 3 { 3 } else { 4 };
        let create = |info| call!(comgr, create_action_info(info => *mut Handle));
        let owned = Owned::new(comgr, "amd_comgr_destroy_action_info", create)?;
        let info = owned.handle;
        call!(comgr, action_info_set_language(info => Handle, hip => u32))?;
        call!(comgr, action_info_set_logging(info => Handle, true => bool))?;
        call!(comgr, action_info_set_option_list(info => Handle, options.as_ptr() => *const *const c_char, options.len() => usize))?;
        call!(comgr, do_action(PREPROCESS => u32, info => Handle, input.handle => Handle, output.handle => Handle))
    };
    match outcome {
        Ok(()) => first_text(comgr, &output, SOURCE).map(|text| without_macros(&text)),
        Err(error) => {
            let log = first_text(comgr, &output, LOG).ok().filter(|log| !log.trim().is_empty());
            Err(log.map_or(error, |log| Error::compile(unit.main.0, target, log.trim().to_owned())))
        }
    }
}

/// While its cache is on, comgr 3 leaves the macros' definitions in, which would then apply twice.
fn without_macros(text: &str) -> String {
    let is_macro = |line: &str| line.starts_with("#define ") || line.starts_with("#undef ");
    text.split_inclusive('\n').map(|line| if is_macro(line) { "\n" } else { line }).collect()
}
