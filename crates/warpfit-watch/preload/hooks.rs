//! Every function that is wrapped, with what handles it.

#![allow(non_snake_case, non_camel_case_types, reason = "they are the vendors' names")]

use std::ffi::CStr;

use crate::call::{Call, guarded, wrap};
use crate::route::export;
use crate::shapes::*;
use crate::{cuda, cudart, hip, images, launch, state, sys};

pub struct Hook {
    pub name: &'static CStr,
    /// Makes the call and returns its status. It is safe for a call of the function named.
    pub handle: unsafe fn(&Call) -> u32,
}

impl Hook {
    pub fn reads_an_error(&self) -> bool {
        self.name.to_bytes().ends_with(b"LastError")
    }
}

pub const fn c_name(terminated: &str) -> &CStr {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

macro_rules! hooks {
    ($($($name:ident)|+ => $handle:expr;)+) => {
        enum Number { $($($name,)+)+ }

        pub static HOOKS: [Hook; [$($(Number::$name,)+)+].len()] =
            [$($(Hook { name: c_name(concat!(stringify!($name), "\0")), handle: $handle },)+)+];

        $($(export!($name = Number::$name as usize);)+)+
    };
}

hooks! {
    cuGetProcAddress | cuGetProcAddress_v2 => cuda::get_proc_address;
    cuInit => cudart::init_driver;
    cuLaunchKernel | cuLaunchKernel_ptsz => cuda::launch::<Axes>;
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz => cuda::launch::<Cooperative<Axes>>;
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz => cuda::launch::<DriverConfig>;
    cuGraphAddKernelNode | cuGraphAddKernelNode_v2 => cuda::launch::<At<4, DriverNode>>;
    cuGraphKernelNodeSetParams | cuGraphKernelNodeSetParams_v2 => cuda::launch::<At<1, DriverNode>>;
    cuGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams_v2
        => cuda::launch::<At<2, DriverNode>>;
    cuGraphAddNode => cuda::launch::<At<4, AnyNode<DriverNode>>>;
    cuGraphAddNode_v2 => cuda::launch::<At<5, AnyNode<DriverNode>>>;
    cuGraphNodeSetParams => cuda::launch::<At<1, AnyNode<DriverNode>>>;
    cuGraphExecNodeSetParams => cuda::launch::<At<2, AnyNode<DriverNode>>>;
    cuLibraryGetKernel => images::get_kernel;
    cuLibraryGetModule | cuKernelGetFunction => images::get_part;

    cudaLaunchKernel | cudaLaunchKernel_ptsz | __cudaLaunchKernel | __cudaLaunchKernel_ptsz
        => cudart::launch::<Dims>;
    cudaLaunchCooperativeKernel | cudaLaunchCooperativeKernel_ptsz
        => cudart::launch::<Cooperative<Dims>>;
    cudaLaunchKernelExC | cudaLaunchKernelExC_ptsz => cudart::launch::<RuntimeConfig>;

    hipGetProcAddress => hip::get_proc_address;
    hipGetDriverEntryPoint | hipGetDriverEntryPoint_spt => hip::get_proc_address;
    hipLaunchKernel | hipLaunchKernel_spt | hipExtLaunchKernel => hip::launch::<Dims>;
    hipLaunchCooperativeKernel | hipLaunchCooperativeKernel_spt => hip::launch::<Cooperative<Dims>>;
    hipLaunchKernelExC => hip::launch::<RuntimeConfig>;
    hipModuleLaunchKernel => hip::launch::<Axes>;
    hipModuleLaunchCooperativeKernel => hip::launch::<Cooperative<Axes>>;
    hipDrvLaunchKernelEx => hip::launch::<DriverConfig>;
    hipExtModuleLaunchKernel | hipHccModuleLaunchKernel
    | _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
    | _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
        => hip::launch::<Threads>;
    hipGraphAddKernelNode => hip::launch::<At<4, HipNode>>;
    hipGraphKernelNodeSetParams => hip::launch::<At<1, HipNode>>;
    hipGraphExecKernelNodeSetParams => hip::launch::<At<2, HipNode>>;
    hipGraphAddNode => hip::launch::<At<4, AnyNode<HipNode>>>;

    cuGraphLaunch | cuGraphLaunch_ptsz | hipGraphLaunch | hipGraphLaunch_spt => launch::graph;
    __cudaPopCallConfiguration | __hipPopCallConfiguration => launch::chevrons;
    cudaGetLastError | cudaPeekAtLastError | hipGetLastError | hipPeekAtLastError | hipExtGetLastError
        => launch::last_error;
    cuCtxSynchronize | cuCtxSynchronize_v2 | cuStreamSynchronize | cuStreamSynchronize_ptsz
    | cuEventSynchronize | cuMemcpyDtoH | cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds
    | cuMemcpyDtoHAsync | cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz => launch::wait;
    cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary | cuLibraryLoadData
    | hipModuleLoadData | hipModuleLoadDataEx => images::load;
    cuModuleLoad | cuLibraryLoadFromFile | hipModuleLoad => images::load_file;
    cuModuleGetFunction | hipModuleGetFunction => images::get_function;
    cuModuleUnload | cuLibraryUnload | hipModuleUnload | hipLibraryUnload => images::unload;
    cuCtxDestroy | cuCtxDestroy_v2 | cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2
    | cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2 | hipDeviceReset
    | __hipUnregisterFatBinary => images::unload_any;
    cuLaunch | cuLaunchGrid | cuLaunchGridAsync | cuLaunchCooperativeKernelMultiDevice
    | hipLaunchByPtr | hipLaunchCooperativeKernelMultiDevice | hipExtLaunchMultiKernelMultiDevice
    | hipModuleLaunchCooperativeKernelMultiDevice => unjudged;
}

unsafe fn unjudged(call: &Call) -> u32 {
    guarded(|| state::note_unjudged(call.hook));
    call.forward()
}

/// Wraps the function that a `GetProcAddress` has just written to `result`, if `name` has a hook.
/// Another tool may have wrapped it first, so its address says nothing.
///
/// # Safety
/// `result` is null, or points to a function of that name or to null.
pub unsafe fn wrap_result(name: &str, result: usize) {
    let number = HOOKS.iter().position(|hook| hook.name.to_bytes() == name.as_bytes());
    // SAFETY: the caller's promise.
    unsafe {
        if let Some((number, real)) = number.zip(sys::read(result, 0)) {
            (result as *mut usize).write(wrap(number, real));
        }
    }
}
