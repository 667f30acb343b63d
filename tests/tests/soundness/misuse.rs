//! Bad input that a driver would not notice, or not survive.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaContext, sys};
use warpfit::{Contract, Error, Gpu, Request};
use warpfit_tests::pretend::ptx;

use super::{assert_invalid, config, idle, launch, stream};

const CUBIN: &[u8] =
    include_bytes!("../../../crates/warpfit-formats/tests/data/nvcc/app.sm_90.cubin");
const FATBIN: &[u8] = include_bytes!("../../../crates/warpfit-formats/tests/data/nvcc/app.fatbin");

pub fn a_copy_beyond_an_allocation_is_refused() {
    let runtime = warpfit::cuda::open(0).unwrap();
    let mut memory = runtime.allocate(4).unwrap();
    assert_invalid(memory.write(&[0; 4096]), "allocation of 4");
    assert_invalid(memory.read(1, &mut [0; 4]), "allocation of 4");
    assert_invalid(memory.read(usize::MAX, &mut [0; 2]), "allocation of 4");
    let mut last = [0];
    memory.write(&[1, 2, 3, 4]).and_then(|()| memory.read(3, &mut last)).unwrap();
    assert_eq!(last, [4]);
}

pub fn damaged_code_is_refused_before_the_driver_reads_it() {
    let context = warpfit::cuda::context(0).unwrap();
    let load = |code: &[u8]| warpfit::cuda::load(&context, code);
    for code in [CUBIN, FATBIN] {
        // The driver may have another GPU.
        assert!(matches!(load(code), Ok(_) | Err(Error::Driver { code: 209, .. })));
        for length in (4..code.len()).step_by(97).chain([code.len() - 1]) {
            assert_invalid(load(&code[..length]), "cannot load the code");
        }
    }
    // The first section is moved far away, and all the tables stay whole.
    let table = u64::from_le_bytes(CUBIN[40..48].try_into().unwrap()) as usize;
    let mut moved = CUBIN.to_vec();
    moved[table + 64 + 24 + 4] = 1;
    assert_invalid(load(&moved), "cannot load the code");
    // The wrapper of a fatbin holds a pointer, which the driver would follow.
    let wrapper = [0x1_4662_43b1_u64, 8, 0].map(u64::to_le_bytes);
    assert_invalid(load(wrapper.as_flattened()), "cannot load the code");
}

/// cudarc can make one only for some CUDA versions.
fn second_context() -> Arc<CudaContext> {
    type Create = unsafe extern "C" fn(*mut sys::CUcontext, *mut c_void, u32, i32) -> u32;
    let mut context = ptr::null_mut();
    // SAFETY: the library is the driver, the signature is that of cuda.h, and the context is ours.
    unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let create = driver.get::<Create>("cuCtxCreate_v4").unwrap();
        assert_eq!(create(&mut context, ptr::null_mut(), 0, 0), 0);
        CudaContext::from_raw_context(0, 0, context).unwrap()
    }
}

pub fn a_kernel_of_another_context_is_refused() {
    let (own, other) = (stream(), second_context().default_stream());
    let (function, small) = (idle(own.context(), &[], ""), config([1, 1], 32, 0));
    launch(&own, &function, small).unwrap();
    let request = warpfit::cuda::request(small);
    assert_invalid(other.declare(&function, Contract::new()), "another context");
    assert_invalid(other.fit_config(&function, Contract::new(), request), "another context");
    assert_invalid(launch(&other, &function, small), "another context");
    // This is another handle to the same context.
    launch(&stream(), &function, small).unwrap();
}

pub fn a_buffer_of_another_gpu_value_is_refused() {
    let (gpu, other) = (Gpu::open(0).unwrap(), Gpu::open(0).unwrap());
    let module = gpu.load(ptx("idle", &["u32", "u64"], "", "").into_bytes()).unwrap();
    let kernel = module.declare("idle", Contract::new()).unwrap();
    let launch = |owner: &Gpu| {
        let buffer = owner.zeros::<f32>(4).unwrap();
        // SAFETY: the kernel does nothing.
        unsafe { gpu.launch(&kernel, Request::for_grid(1).block(32), &[&4_u32, &buffer]) }
    };
    assert_invalid(launch(&other), "argument 2 of `idle` is a buffer of another `Gpu`");
    launch(&gpu.lowered(|limits| limits.max_grid.x = 3).unwrap()).unwrap();
}
