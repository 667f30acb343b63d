//! The CUDA driver with nothing of warpfit's before it.

use std::ffi::c_void;
use std::ptr;

use warpfit::cuda::cudarc::driver::{CudaFunction, CudaStream, sys};
use warpfit::{Dim3, Request};

/// The driver's own verdict on a request that states its grid and its shared memory.
///
/// # Safety
/// The kernel must take at most a pointer and an `int`, and do nothing when both are 0.
pub unsafe fn launch(
    stream: &CudaStream,
    function: &CudaFunction,
    request: &Request,
    block: Dim3,
    cooperative: bool,
) -> sys::CUresult {
    let (mut data, mut run) = (0_u64, 0_i32);
    let mut params = [(&raw mut data).cast::<c_void>(), (&raw mut run).cast()];
    let mut attributes = Vec::new();
    // SAFETY: a zeroed attribute is valid, each id gets its own member of the union, and the
    // caller vouches for the kernel.
    unsafe {
        let mut attribute: sys::CUlaunchAttribute = std::mem::zeroed();
        if let Some(cluster) = request.cluster {
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            let size = &mut attribute.value.clusterDim;
            (size.x, size.y, size.z) = (cluster.x as u32, cluster.y as u32, cluster.z as u32);
            attributes.push(attribute);
        }
        if cooperative {
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attribute.value.cooperative = 1;
            attributes.push(attribute);
        }
        let grid = request.grid.expect("the grid is stated");
        let config = sys::CUlaunchConfig {
            gridDimX: grid.x as u32,
            gridDimY: grid.y as u32,
            gridDimZ: grid.z as u32,
            blockDimX: block.x as u32,
            blockDimY: block.y as u32,
            blockDimZ: block.z as u32,
            sharedMemBytes: request.smem.expect("the shared memory is stated") as u32,
            hStream: stream.cu_stream(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        sys::cuLaunchKernelEx(
            &raw const config,
            function.cu_function(),
            params.as_mut_ptr(),
            ptr::null_mut(),
        )
    }
}
