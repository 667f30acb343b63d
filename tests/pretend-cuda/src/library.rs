//! Libraries, whose kernels a launch takes in place of functions. Here each is one module.

use std::ffi::{c_uint, c_void};

use crate::pointers::{Out, Text};
use crate::state::Handle;
use crate::status::*;

/// Sets a library apart from its module, and a kernel from its function.
const MARK: Handle = 1 << 40;

/// The function that a launch means by `handle`.
pub fn function(handle: Handle) -> Handle {
    handle & !MARK
}

fn unmarked(handle: Handle) -> Result<Handle> {
    require(handle & MARK != 0, INVALID_HANDLE).map(|()| handle & !MARK)
}

exports! {
    driver;

    fn cuLibraryLoadData(
        library: Out<Handle>, image: Text, _jit: *mut c_void, _jit_values: *mut c_void,
        _jit_count: c_uint, _options: *mut c_void, _values: *mut c_void, _count: c_uint,
    ) {
        library.set(driver.load(image.bytes()?)? | MARK)
    }

    fn cuLibraryUnload(library: Handle) {
        driver.unload(unmarked(library)?)
    }

    fn cuLibraryGetModule(module: Out<Handle>, library: Handle) {
        module.set(unmarked(library)?)
    }

    fn cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text) {
        kernel.set(driver.function(unmarked(library)?, name.bytes()?)? | MARK)
    }

    fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle) {
        driver.functions.get(unmarked(kernel)?)?;
        function.set(unmarked(kernel)?)
    }
}
