//! The driver calls that cudarc offers only for some CUDA versions, or only with a panic.
//!
//! They are looked up at run time, so this crate builds with whichever cudarc features the
//! application picks, and a missing driver is an error.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use cudarc::driver::DriverError;
use warpfit_backend::library::{Library, copy_text};
pub(crate) use warpfit_backend::runtime::narrow;
use warpfit_backend::{Error, Result};
use warpfit_core::Dim3;

pub(crate) type Handle = *mut c_void;

pub(crate) const INVALID_VALUE: u32 = 1;

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub smem: c_uint,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: an id, then a union of 64 bytes.
#[repr(C, align(8))]
pub(crate) struct LaunchAttribute {
    id: c_uint,
    padding: c_uint,
    value: [c_uint; 16],
}

impl LaunchAttribute {
    fn new(id: c_uint, words: [c_uint; 3]) -> Self {
        let mut value = [0; 16];
        value[..3].copy_from_slice(&words);
        Self { id, padding: 0, value }
    }

    pub fn cooperative() -> Self {
        Self::new(2, [1, 0, 0])
    }

    pub fn cluster(blocks: Dim3) -> Self {
        Self::new(4, narrow(blocks))
    }

    pub fn programmatic_stream_serialization() -> Self {
        Self::new(6, [1, 0, 0])
    }
}

/// `CUdevResource`, with room for what later versions add.
#[repr(C, align(8))]
pub(crate) struct DeviceResource {
    header: [c_uint; 24],
    pub sm_count: c_uint,
    rest: [c_uint; 103],
}

impl DeviceResource {
    pub const SMS: c_uint = 1;
    pub const EMPTY: Self = Self { header: [0; 24], sm_count: 0, rest: [0; 103] };
}

macro_rules! driver {
    (
        required { $($name:ident($($arg:ty),*);)+ }
        optional { $($newer:ident($($newer_arg:ty),*);)+ }
    ) => {
        #[expect(non_snake_case, reason = "they are the driver's names")]
        pub(crate) struct Driver {
            $(pub $name: unsafe extern "C" fn($($arg),*) -> u32,)+
            $(pub $newer: Option<unsafe extern "C" fn($($newer_arg),*) -> u32>,)+
        }

        impl Driver {
            fn resolve(library: Library) -> Result<Self, String> {
                // SAFETY: each signature is the one in cuda.h, with handles as pointers and enums
                // as integers.
                unsafe {
                    Ok(Self {
                        $($name: library.function(stringify!($name))?,)+
                        $($newer: library.function(stringify!($newer)).ok(),)+
                    })
                }
            }
        }
    };
}

driver! {
    required {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorName(u32, *mut *const c_char);
        cuGetErrorString(u32, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuEventElapsedTime(*mut f32, Handle, Handle);
        cuFuncGetAttribute(*mut c_int, c_int, Handle);
        cuFuncSetAttribute(Handle, c_int, c_int);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
        cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle);
        cuLaunchCooperativeKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle);
    }
    optional {
        cuLaunchKernelEx(*const LaunchConfig, Handle, *mut Handle, *mut Handle);
        cuOccupancyMaxActiveClusters(*mut c_int, Handle, *const LaunchConfig);
        cuCtxGetDevResource(Handle, *mut DeviceResource, c_uint);
        cuStreamGetGreenCtx(Handle, *mut Handle);
        cuFuncGetName(*mut *const c_char, Handle);
        cuFuncGetParamCount(Handle, *mut usize);
        cuFuncGetParamInfo(Handle, usize, *mut usize, *mut usize);
    }
}

impl Driver {
    fn open() -> Result<Self, String> {
        let names: &[&str] =
            if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };
        let names: Vec<_> = names.iter().map(Into::into).collect();
        // SAFETY: the loader finds the vendor's own library under these names.
        Self::resolve(unsafe { Library::open("the NVIDIA driver", &names) }?)
    }

    /// The [`version`](Self::version) of the driver, if there is one. It is not initialised for this.
    pub fn installed_version() -> Option<u64> {
        static VERSION: LazyLock<Option<u64>> =
            LazyLock::new(|| Driver::open().ok()?.version().ok());
        *VERSION
    }

    /// The initialised driver. After this succeeds, cudarc finds the library too.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver, String>> = LazyLock::new(|| {
            let driver = Driver::open()?;
            // SAFETY: it takes no pointer, and may be called any number of times.
            let code = unsafe { (driver.cuInit)(0) };
            driver
                .check("cuInit", code)
                .map_err(|error| format!("the NVIDIA driver has no usable GPU: {error}"))?;
            Ok(driver)
        });
        DRIVER.as_ref().map_err(|cause| Error::Unavailable(cause.clone()))
    }

    /// The newest CUDA that it supports, as 1000 × major + 10 × minor.
    pub fn version(&self) -> Result<u64> {
        let mut version = 0;
        // SAFETY: the pointer is to a live integer.
        self.check("cuDriverGetVersion", unsafe { (self.cuDriverGetVersion)(&raw mut version) })?;
        Ok(version.cast_unsigned().into())
    }

    #[inline]
    pub fn check(&self, call: &'static str, code: u32) -> Result<()> {
        if code == 0 { Ok(()) } else { Err(self.error(call, code)) }
    }

    #[cold]
    fn error(&self, call: &'static str, code: u32) -> Error {
        let [name, text] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = ptr::null();
            // SAFETY: the driver writes a pointer to a static string, or null for an unknown code.
            unsafe {
                describe(code, &raw mut text);
                copy_text(text)
            }
        });
        let description = name.zip(text).map(|(name, text)| format!("{name}, {text}"));
        Error::driver(
            call,
            code,
            description.unwrap_or_else(|| "an error that the driver cannot name".to_owned()),
        )
    }
}

/// Turns cudarc's error into ours. Its own `Display` calls the driver, and can panic.
pub(crate) trait During<T> {
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    #[inline]
    fn during(self, call: &'static str) -> Result<T> {
        self.map_err(|error| {
            Driver::get()
                .map_or_else(|missing| missing, |driver| driver.error(call, error.0 as u32))
        })
    }
}
