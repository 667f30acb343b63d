//! HIP as another binding would call it, with none of warpfit's checks. Use it only inside
//! [`standin::on`](crate::standin::on), where no kernel runs.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use libloading::Library;
use warpfit::hip::LaunchConfig;

/// Any of HIP's handles.
pub type Handle = *mut c_void;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let path = crate::standin::root().join("lib/libamdhip64.so");
    // SAFETY: it is AMD's runtime, whose initialisers have no preconditions.
    unsafe { Library::new(path) }.expect("the stand-in has a HIP runtime")
});

/// Calls a function of HIP whose parameters have exactly the types of these arguments.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = LIBRARY.get::<unsafe extern "C" fn($(call!(@infer $argument)),*) -> u32>(stringify!($name));
        function.expect("HIP has the function")($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}

/// Loads `code` for good, and returns its kernel `name`.
pub fn load_function(code: &[u8], name: &str) -> Handle {
    let (mut module, mut function): (Handle, Handle) = (null_mut(), null_mut());
    let (code, name) = (code.to_vec().leak(), CString::new(name).expect("a name has no NUL"));
    // SAFETY: the code is never freed, and each call writes one handle.
    unsafe {
        assert_eq!(call!(hipModuleLoadData(&raw mut module, code.as_ptr())), 0);
        assert_eq!(call!(hipModuleGetFunction(&raw mut function, module, name.as_ptr())), 0);
    }
    function
}

/// A stream that is never destroyed.
pub fn new_stream() -> Handle {
    let mut stream: Handle = null_mut();
    // SAFETY: it writes one handle.
    assert_eq!(unsafe { call!(hipStreamCreate(&raw mut stream)) }, 0);
    stream
}

/// The thread's current device.
pub fn current_device() -> i32 {
    let mut device = -1_i32;
    // SAFETY: it writes one integer.
    assert_eq!(unsafe { call!(hipGetDevice(&raw mut device)) }, 0);
    device
}

/// The thread's pending error, which this clears.
pub fn last_error() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { call!(hipGetLastError()) }
}

/// Launches a kernel of one `u64` and returns HIP's status.
///
/// # Safety
/// `function` must be a live kernel with that parameter, and `stream` a live stream.
pub unsafe fn launch(
    function: Handle,
    stream: Handle,
    config: LaunchConfig,
    cooperative: bool,
) -> u32 {
    let LaunchConfig { grid_dim: (gx, gy, gz), block_dim: (bx, by, bz), shared_mem_bytes: smem } =
        config;
    let (argument, null): (u64, Handle) = (0, null_mut());
    let params = [&raw const argument];
    let (f, params) = (function, params.as_ptr());
    // SAFETY: the caller vouches for the handles, and the stand-in runs nothing.
    unsafe {
        if cooperative {
            call!(hipModuleLaunchCooperativeKernel(f, gx, gy, gz, bx, by, bz, smem, stream, params))
        } else {
            call!(hipModuleLaunchKernel(f, gx, gy, gz, bx, by, bz, smem, stream, params, null))
        }
    }
}

/// Captures what `work` queues on `stream` into a graph, and returns a function that launches it.
///
/// # Safety
/// `stream` must stay live for as long as the result.
pub unsafe fn capture(stream: Handle, work: impl FnOnce()) -> impl Fn() {
    let (mut graph, mut ready, null): (Handle, Handle, Handle) =
        (null_mut(), null_mut(), null_mut());
    // SAFETY: the caller vouches for the stream, and each call writes at most one handle.
    unsafe {
        assert_eq!(call!(hipStreamBeginCapture(stream, 0_u32)), 0);
        work();
        assert_eq!(call!(hipStreamEndCapture(stream, &raw mut graph)), 0);
        assert_eq!(call!(hipGraphInstantiate(&raw mut ready, graph, null, null, 0_usize)), 0);
    }
    // SAFETY: the graph is never destroyed.
    move || assert_eq!(unsafe { call!(hipGraphLaunch(ready, stream)) }, 0)
}

/// Holds the later work of `stream` back for a while, so that a missing wait shows.
pub fn stall(stream: Handle) {
    extern "C" fn sleep(_: Handle) {
        std::thread::sleep(std::time::Duration::from_millis(700));
    }
    let (sleep, nothing): (extern "C" fn(Handle), Handle) = (sleep, null_mut());
    // SAFETY: the function has the type that HIP calls.
    assert_eq!(unsafe { call!(hipLaunchHostFunc(stream, sleep, nothing)) }, 0);
}
