//! The cases of `soundness` on a real GPU.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod soundness;

use std::ffi::c_void;
use std::ptr;

use soundness::{cases, config, idle, launch};
use warpfit::cuda::cudarc::driver::CudaContext;
use warpfit_tests::child::in_child;

cases!(|case| in_child("alone", &[], case), #[ignore = "needs an NVIDIA GPU"]);

/// A green context over the first GPU, or 16 of its SMs. cudarc binds these only for some CUDA versions.
fn green_context(is_part: bool) -> *mut c_void {
    type Handle = *mut c_void;
    type Resource = unsafe extern "C" fn(i32, *mut u64, u32) -> u32;
    type Describe = unsafe extern "C" fn(*mut Handle, *mut u64, u32) -> u32;
    type Create = unsafe extern "C" fn(*mut Handle, Handle, i32, u32) -> u32;
    type Convert = unsafe extern "C" fn(*mut Handle, Handle) -> u32;
    type Split = unsafe extern "C" fn(*mut u64, *mut u32, *const u64, *mut u64, u32, u32) -> u32;
    const SMS: u32 = 1;
    const DEFAULT_STREAM: u32 = 1;
    let ([mut description, mut green, mut context], mut sms) = ([ptr::null_mut(); 3], [0; 64]);
    // SAFETY: the signatures are those of cuda.h, and `sms` has room for a `CUdevResource`.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let resource = driver.get::<Resource>("cuDeviceGetDevResource").unwrap();
        assert_eq!(resource(0, sms.as_mut_ptr(), SMS), 0);
        if is_part {
            let (split, whole) = (driver.get::<Split>("cuDevSmResourceSplitByCount").unwrap(), sms);
            assert_eq!(split(sms.as_mut_ptr(), &mut 1, whole.as_ptr(), ptr::null_mut(), 0, 16), 0);
        }
        let describe = driver.get::<Describe>("cuDevResourceGenerateDesc").unwrap();
        assert_eq!(describe(&mut description, sms.as_mut_ptr(), 1), 0);
        let create = driver.get::<Create>("cuGreenCtxCreate").unwrap();
        assert_eq!(create(&mut green, description, 0, DEFAULT_STREAM), 0);
        assert_eq!(driver.get::<Convert>("cuCtxFromGreenCtx").unwrap()(&mut context, green), 0);
    }
    context
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_green_context_launches_the_primary_ones_kernels_as_cudarc_does() {
    in_child("alone", &[], || {
        let function = idle(&warpfit::cuda::context(0).unwrap(), &[], "");
        // SAFETY: the context is alive, and is never dropped.
        let green =
            unsafe { CudaContext::from_raw_context(0, 0, green_context(false).cast()) }.unwrap();
        let stream = std::mem::ManuallyDrop::new(green.default_stream());
        let small = config([1, 1], 32, 0);
        // SAFETY: the kernel takes nothing and does nothing.
        let raw = unsafe { stream.launch_builder(&function).launch(small) }.map(drop);
        let checked = launch(&stream, &function, small);
        assert_eq!(checked.is_ok(), raw.is_ok(), "{checked:?}, {raw:?}");
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_green_context_has_only_its_share_of_the_sms() {
    in_child("alone", &[], || {
        let sms = |context: &CudaContext| warpfit::cuda::device(context).unwrap().limits().sm_count;
        let whole = warpfit::cuda::context(0).unwrap();
        // SAFETY: the context is alive, and is never dropped.
        let part = unsafe { CudaContext::from_raw_context(0, 0, green_context(true).cast()) };
        assert_eq!(sms(&std::mem::ManuallyDrop::new(part.unwrap())), Some(16));
        assert!(sms(&whole) > Some(16));
    });
}
