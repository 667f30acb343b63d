//! The part of HIP's C interface that we use. It is the same in ROCm 6 and 7.
//!
//! Enums are plain integers, since a newer runtime may return values that we have not heard of.

use std::ffi::{c_char, c_int, c_uint, c_void};

use warpfit_backend::library::Library;

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const NO_DEVICE: Status = 100;
pub const NOT_READY: Status = 600;
pub const UNKNOWN: Status = 999;

pub const CAPTURE_NONE: u32 = 0;
pub const CAPTURE_ACTIVE: u32 = 1;
pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const STREAM_DEFAULT: c_uint = 0;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DEFAULT: c_uint = 0;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

/// Declares one of HIP's enums, with the variant of hip-sys that each value must equal.
macro_rules! attributes {
    ($name:ident = $theirs:ident { $($variant:ident = $value:literal $their_variant:ident,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum $name { $($variant = $value),* }

        #[cfg(feature = "hip-sys")]
        const _: () = { $(assert!(hip_sys::hiprt::$theirs::$their_variant as u32 == $value);)* };
    };
}

attributes!(DeviceAttribute = hipDeviceAttribute_t {
    ClockRate = 5 hipDeviceAttributeClockRate,
    CooperativeLaunch = 10 hipDeviceAttributeCooperativeLaunch,
    Integrated = 16 hipDeviceAttributeIntegrated,
    L2CacheSize = 19 hipDeviceAttributeL2CacheSize,
    MaxBlockX = 26 hipDeviceAttributeMaxBlockDimX,
    MaxBlockY = 27 hipDeviceAttributeMaxBlockDimY,
    MaxBlockZ = 28 hipDeviceAttributeMaxBlockDimZ,
    MaxGridX = 29 hipDeviceAttributeMaxGridDimX,
    MaxGridY = 30 hipDeviceAttributeMaxGridDimY,
    MaxGridZ = 31 hipDeviceAttributeMaxGridDimZ,
    MaxThreadsPerBlock = 56 hipDeviceAttributeMaxThreadsPerBlock,
    MaxThreadsPerMultiprocessor = 57 hipDeviceAttributeMaxThreadsPerMultiProcessor,
    BusWidth = 59 hipDeviceAttributeMemoryBusWidth,
    MemoryClockRate = 60 hipDeviceAttributeMemoryClockRate,
    Multiprocessors = 63 hipDeviceAttributeMultiprocessorCount,
    SharedMemoryPerBlock = 74 hipDeviceAttributeMaxSharedMemoryPerBlock,
    WarpSize = 87 hipDeviceAttributeWarpSize,
    MemoryPools = 88 hipDeviceAttributeMemoryPoolsSupported,
});

attributes!(FunctionAttribute = hipFunction_attribute {
    MaxThreadsPerBlock = 0 HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    StaticSharedMemory = 1 HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    LocalMemory = 3 HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
    Registers = 4 HIP_FUNC_ATTRIBUTE_NUM_REGS,
});

/// `hipDeviceProp_tR0600`. We read only its two names, and ask for numbers one by one.
#[repr(C, align(8))]
pub struct Properties {
    pub name: [u8; 256],
    before: [u8; 904],
    pub target: [u8; 256],
    after: [u8; 56],
}

const _: () = assert!(size_of::<Properties>() == 1472);
const _: () = assert!(std::mem::offset_of!(Properties, target) == 1160);

impl Properties {
    pub const EMPTY: Self =
        Self { name: [0; 256], before: [0; 904], target: [0; 256], after: [0; 56] };
}

/// Declares the table of entry points. The signatures in `checked` are written once, and read
/// with our own types for the table and with those of hip-sys for the check.
macro_rules! entry_points {
    (
        checked { $(fn $checked:ident($($input:ty),*) -> $output:ty;)* }
        newer_than_hip_sys { $(fn $newer:ident($($newer_input:ty),*) -> $newer_output:ty;)* }
    ) => {
        #[allow(non_snake_case, reason = "HIP's own names")]
        pub struct Api {
            $(pub $checked: unsafe extern "C" fn($($input),*) -> $output,)*
            $(pub $newer: unsafe extern "C" fn($($newer_input),*) -> $newer_output,)*
        }

        impl Api {
            /// Looks up every entry point, or says which one is missing.
            ///
            /// # Safety
            /// `library` must be a HIP runtime.
            pub unsafe fn resolve(library: Library) -> Result<Self, String> {
                // SAFETY: the caller vouches that these names have HIP's signatures.
                unsafe {
                    Ok(Self {
                        $($checked: library.function(stringify!($checked))?,)*
                        $($newer: library.function(stringify!($newer))?,)*
                    })
                }
            }
        }

        // Unnamed constants are never emitted, so this links nothing.
        #[cfg(feature = "hip-sys")]
        const _: () = {
            use hip_sys::hiprt::{
                self, hipDeviceAttribute_t as DeviceAttribute, hipError_t as Status,
                hipEvent_t as Event, hipFunction_attribute as FunctionAttribute,
                hipFunction_t as Function, hipGraph_t as Graph, hipGraphExec_t as GraphExec,
                hipModule_t as Module, hipStreamCaptureMode as CaptureMode,
                hipStreamCaptureStatus as CaptureStatus, hipStream_t as Stream,
            };
            assert!(size_of::<Status>() == 4 && size_of::<CaptureStatus>() == 4);
            assert!(Status::hipSuccess as u32 == SUCCESS);
            assert!(Status::hipErrorNoDevice as u32 == NO_DEVICE);
            assert!(Status::hipErrorUnknown as u32 == UNKNOWN);
            assert!(CaptureStatus::hipStreamCaptureStatusNone as u32 == CAPTURE_NONE);
            assert!(Status::hipErrorNotReady as u32 == NOT_READY);
            assert!(CaptureStatus::hipStreamCaptureStatusActive as u32 == CAPTURE_ACTIVE);
            assert!(CaptureMode::hipStreamCaptureModeRelaxed as u32 == CAPTURE_MODE_RELAXED);
            assert!(hiprt::hipStreamDefault == STREAM_DEFAULT);
            assert!(hiprt::hipStreamNonBlocking == STREAM_NON_BLOCKING);
            assert!(hiprt::hipEventDefault == EVENT_DEFAULT);
            assert!(hiprt::hipEventDisableTiming == EVENT_DISABLE_TIMING);
            $(const _: unsafe extern "C" fn($($input),*) -> $output = hiprt::$checked;)*
        };
    };
}

type CaptureMode = u32;
type CaptureStatus = u32;
type Event = *mut c_void;
type Function = *mut c_void;
type Graph = *mut c_void;
type GraphExec = *mut c_void;
type Module = *mut c_void;
type Stream = *mut c_void;
type Arguments = *mut *mut c_void;

entry_points! {
    checked {
        fn hipRuntimeGetVersion(*mut c_int) -> Status;
        fn hipGetErrorName(Status) -> *const c_char;
        fn hipGetErrorString(Status) -> *const c_char;
        fn hipGetLastError() -> Status;

        fn hipGetDeviceCount(*mut c_int) -> Status;
        fn hipGetDevice(*mut c_int) -> Status;
        fn hipSetDevice(c_int) -> Status;
        fn hipDeviceGetAttribute(*mut c_int, DeviceAttribute, c_int) -> Status;
        fn hipDeviceSynchronize() -> Status;

        fn hipMalloc(*mut *mut c_void, usize) -> Status;
        fn hipFree(*mut c_void) -> Status;
        fn hipMallocAsync(*mut *mut c_void, usize, Stream) -> Status;
        fn hipFreeAsync(*mut c_void, Stream) -> Status;
        fn hipHostMalloc(*mut *mut c_void, usize, c_uint) -> Status;
        fn hipHostFree(*mut c_void) -> Status;
        fn hipMemGetInfo(*mut usize, *mut usize) -> Status;
        fn hipMemsetD8Async(*mut c_void, u8, usize, Stream) -> Status;
        fn hipMemcpyHtoDAsync(*mut c_void, *mut c_void, usize, Stream) -> Status;
        fn hipMemcpyDtoHAsync(*mut c_void, *mut c_void, usize, Stream) -> Status;
        fn hipMemcpyDtoDAsync(*mut c_void, *mut c_void, usize, Stream) -> Status;

        fn hipStreamCreateWithPriority(*mut Stream, c_uint, c_int) -> Status;
        fn hipStreamDestroy(Stream) -> Status;
        fn hipStreamSynchronize(Stream) -> Status;
        fn hipStreamWaitEvent(Stream, Event, c_uint) -> Status;
        fn hipStreamIsCapturing(Stream, *mut CaptureStatus) -> Status;
        fn hipGetStreamDeviceId(Stream) -> c_int;

        fn hipStreamBeginCapture(Stream, CaptureMode) -> Status;
        fn hipStreamEndCapture(Stream, *mut Graph) -> Status;
        fn hipStreamGetCaptureInfo(Stream, *mut CaptureStatus, *mut u64) -> Status;
        fn hipGraphInstantiateWithFlags(*mut GraphExec, Graph, u64) -> Status;
        fn hipGraphUpload(GraphExec, Stream) -> Status;
        fn hipGraphLaunch(GraphExec, Stream) -> Status;
        fn hipGraphExecDestroy(GraphExec) -> Status;
        fn hipGraphDestroy(Graph) -> Status;

        fn hipEventCreateWithFlags(*mut Event, c_uint) -> Status;
        fn hipEventQuery(Event) -> Status;
        fn hipEventDestroy(Event) -> Status;
        fn hipEventRecord(Event, Stream) -> Status;
        fn hipEventSynchronize(Event) -> Status;
        fn hipEventElapsedTime(*mut f32, Event, Event) -> Status;

        fn hipModuleLoadData(*mut Module, *const c_void) -> Status;
        fn hipModuleUnload(Module) -> Status;
        fn hipModuleGetFunction(*mut Function, Module, *const c_char) -> Status;
        fn hipModuleGetGlobal(*mut *mut c_void, *mut usize, Module, *const c_char) -> Status;
        fn hipFuncGetAttribute(*mut c_int, FunctionAttribute, Function) -> Status;
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
            *mut c_int, Function, c_int, usize
        ) -> Status;
        fn hipKernelNameRef(Function) -> *const c_char;
        fn hipModuleLaunchKernel(
            Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Stream,
            Arguments, Arguments
        ) -> Status;
    }
    newer_than_hip_sys {
        fn hipGetDevicePropertiesR0600(*mut Properties, c_int) -> Status;
        fn hipModuleLaunchCooperativeKernel(
            Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Stream, Arguments
        ) -> Status;
    }
}
