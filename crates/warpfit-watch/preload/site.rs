//! The calls that led here, native and in Python. The command puts names to them.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::call::queries;
use crate::objects::Object;
use crate::sys;
use crate::wire::{Bytes, Frame, Site};

const MAX_FRAMES: usize = 40;

pub fn here() -> Site {
    Site { frames: frames(), python: python().unwrap_or_default() }
}

/// An address within each of the nearest calls that are not this library's.
fn calls(most: usize) -> Vec<usize> {
    unsafe extern "C" fn step(context: usize, visit: *mut c_void) -> c_int {
        const END_OF_STACK: c_int = 5;
        // SAFETY: both are live for the call, and `visit` is what is passed below.
        let is_done = unsafe {
            (*visit.cast::<&mut dyn FnMut(usize) -> bool>())(sys::_Unwind_GetIP(context))
        };
        if is_done { END_OF_STACK } else { 0 }
    }
    let (own, mut calls) = (Object::own().map_or(0..0, |own| own.extent), Vec::new());
    let mut visit: &mut dyn FnMut(usize) -> bool = &mut |returns_to| {
        calls.extend(returns_to.checked_sub(1).filter(|call| !own.contains(call)));
        calls.len() == most
    };
    // SAFETY: the closure outlives the call.
    unsafe { sys::_Unwind_Backtrace(step, (&raw mut visit).cast()) };
    calls
}

pub fn caller() -> Option<usize> {
    calls(1).pop()
}

/// The program's file, which holds `call`. Under `ld.so PROGRAM` the system names the loader.
fn program(call: usize) -> Option<std::path::PathBuf> {
    let named = std::env::current_exe().ok()?;
    if !named.file_name()?.as_bytes().starts_with(b"ld-") {
        return Some(named);
    }
    let maps = fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&call).then_some(line[line.find('/')?..].into())
    })
}

pub fn frames() -> Vec<Frame> {
    let frame = |call| {
        let object = Object::holding(call)?;
        let path = match object.path.to_bytes() {
            [] => program(call)?,
            path @ [b'/', ..] => OsStr::from_bytes(path).into(),
            path => fs::canonicalize(OsStr::from_bytes(path)).ok()?,
        };
        let address = call.wrapping_sub(object.bias) as u64;
        Some(Frame { object: Bytes(path.into_os_string().into_vec()), address })
    };
    calls(MAX_FRAMES).into_iter().filter_map(frame).collect()
}

queries!(Python:
    _Py_DumpTraceback Py_DecRef Py_IsFinalizing Py_IsInitialized PyErr_GetRaisedException
    PyErr_SetRaisedException PyFrame_GetBack PyFrame_GetCode PyFrame_GetLineNumber
    PyGILState_Ensure PyGILState_GetThisThreadState PyGILState_Release PyObject_GetAttrString
    PyThreadState_GetFrame PyUnicode_AsUTF8
);

fn python() -> Option<String> {
    let python = Python::of(Some(sys::RTLD_DEFAULT));
    // SAFETY: these two may be called at any time, and the rest get this thread's own state.
    unsafe {
        python.Py_IsInitialized.value([]).filter(|&is| is as u32 != 0)?;
        let thread = python.PyGILState_GetThisThreadState.value([]).filter(|&state| state != 0)?;
        if python._Py_DumpTraceback.exists() { python.dump(thread) } else { python.walk(thread) }
    }
}

impl Python {
    /// Up to 3.12, `faulthandler`'s writer is exported. It needs no GIL, whose holder may be
    /// waiting for a lock that our caller has.
    unsafe fn dump(&self, thread: usize) -> Option<String> {
        // SAFETY: the descriptor is new, and a thread's frames do not change while it is here.
        let mut file = unsafe {
            let file = sys::syscall(sys::MEMFD_CREATE, c"python".as_ptr(), sys::MFD_CLOEXEC);
            self._Py_DumpTraceback.value([file.try_into().ok()?, thread]);
            File::from_raw_fd(file as c_int)
        };
        let mut text = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut text)).ok().map(|_| text)
    }

    unsafe fn walk(&self, thread: usize) -> Option<String> {
        let mut text = String::new();
        // SAFETY: the GIL is held throughout, each new reference is given up, and an exception
        // that was pending is put back.
        unsafe {
            self.Py_IsFinalizing.succeeds([]).then_some(())?;
            let gil = self.PyGILState_Ensure.value([])?;
            let pending = self.PyErr_GetRaisedException.value([]).unwrap_or(0);
            let mut frame = self.PyThreadState_GetFrame.value([thread]).unwrap_or(0);
            while frame != 0 {
                let code = self.PyFrame_GetCode.value([frame]).unwrap_or(0);
                let [file, name] = [c"co_filename", c"co_name"].map(|key| self.text(code, key));
                let line = self.PyFrame_GetLineNumber.value([frame]).unwrap_or(0) as i32;
                _ = writeln!(text, "  File \"{file}\", line {line} in {name}");
                let outer = self.PyFrame_GetBack.value([frame]).unwrap_or(0);
                _ = [code, frame].map(|object| self.Py_DecRef.value([object]));
                frame = outer;
            }
            self.PyErr_SetRaisedException.value([pending]);
            self.PyGILState_Release.value([gil]);
        }
        Some(text)
    }

    unsafe fn text(&self, object: usize, key: &CStr) -> String {
        // SAFETY: the caller holds the GIL and the object. The text is copied while its string lives.
        unsafe {
            let value = self.PyObject_GetAttrString.value([object, key.as_ptr() as usize]);
            let Some(value) = value.filter(|&value| value != 0) else { return String::new() };
            let text = sys::text(self.PyUnicode_AsUTF8.value([value]).unwrap_or(0));
            self.Py_DecRef.value([value]);
            text
        }
    }
}
