//! `cuGetProcAddress`, through which CUDA's runtime finds every other function.

use std::ffi::c_int;

use crate::pointers::{Out, Text};
use crate::status::*;
use crate::{context, device, launch, library, memory, module, stream};

const PER_THREAD_DEFAULT_STREAM: u64 = 2;
const SYMBOL_NOT_FOUND: c_int = 1;

/// The newest form of a function, whose name the caller gives without a suffix.
fn find(name: &[u8], version: c_int, flags: u64) -> Option<*const ()> {
    let files = [
        EXPORTS,
        context::EXPORTS,
        device::EXPORTS,
        launch::EXPORTS,
        library::EXPORTS,
        memory::EXPORTS,
        module::EXPORTS,
        stream::EXPORTS,
    ];
    let exported = |suffix: String| {
        let name = [name, suffix.as_bytes()].concat();
        files.into_iter().flatten().find(|(own, _)| own.as_bytes() == name).map(|found| found.1)
    };
    let versions: &[&str] = match name {
        b"cuGetProcAddress" if version < 12_000 => &[""],
        _ => &["_v4", "_v2", ""],
    };
    let streams: &[&str] =
        if flags & PER_THREAD_DEFAULT_STREAM == 0 { &[""] } else { &["_ptsz", ""] };
    versions.iter().flat_map(|v| streams.iter().map(move |s| format!("{v}{s}"))).find_map(exported)
}

exports! {
    driver;

    // NVRTC asks for a private table, and does without.
    fn cuGetExportTable(table: Out<*const ()>, _id: *const [u8; 16]) {
        table.set(std::ptr::null())?;
        Err(INVALID_VALUE)
    }

    fn cuGetProcAddress(name: Text, function: Out<*const ()>, version: c_int, flags: u64) {
        function.set(find(name.bytes()?, version, flags).ok_or(NOT_FOUND)?)
    }

    fn cuGetProcAddress_v2(
        name: Text, function: Out<*const ()>, version: c_int, flags: u64, status: Out<c_int>,
    ) {
        let found = find(name.bytes()?, version, flags);
        // The status is optional.
        _ = status.set(if found.is_some() { 0 } else { SYMBOL_NOT_FOUND });
        function.set(found.unwrap_or(std::ptr::null()))
    }
}
