//! What CUDA source needs on AMD: stand-ins for the toolkit's headers and the standard ones.

macro_rules! toolkit {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../include/toolkit/", $name))),)*]
    };
}

/// The headers that an ordinary build gets too, from the installed package.
const TOOLKIT: &[(&str, &str)] = toolkit![
    "cooperative_groups.h",
    "cooperative_groups/reduce.h",
    "cooperative_groups/scan.h",
    "cuda.h",
    "cuda/std/array",
    "cuda/std/cassert",
    "cuda/std/cfloat",
    "cuda/std/climits",
    "cuda/std/cmath",
    "cuda/std/cstddef",
    "cuda/std/cstdint",
    "cuda/std/limits",
    "cuda/std/type_traits",
    "cuda/std/utility",
    "cuda_bf16.h",
    "cuda_fp16.h",
    "cuda_fp8.h",
    "cuda_on_amd.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "detail/cuda_std.h",
    "detail/integers.h",
    "detail/intrinsics.h",
    "detail/rounding.h",
    "detail/runtime.h",
    "detail/sixteen_bits.inc",
    "detail/warp.h",
    "device_launch_parameters.h",
    "math_constants.h",
];

/// hiprtc has no standard library.
const RTC: &[(&str, &str)] = &[
    ("warpfit_rtc/c_library.h", include_str!("../rtc/c_library.h")),
    ("warpfit_rtc/cxx_library.h", include_str!("../rtc/cxx_library.h")),
    ("warpfit_rtc/language.h", include_str!("../rtc/language.h")),
];

/// All that these declare for kernels is there from the start.
const ALWAYS_THERE: &str = "assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdint.h \
    stdio.h stdlib.h string.h sys/types.h builtin_types.h device_atomic_functions.h \
    device_functions.h driver_types.h vector_functions.h vector_types.h";

const CXX_LIBRARY: &str = "algorithm array bit cassert cfloat cinttypes climits cmath cstddef cstdint \
    cstdio cstdlib cstring initializer_list limits type_traits utility";

/// Each header's include name and text. `cuda_on_amd.h` must come before the source.
pub fn headers() -> impl Iterator<Item = (&'static str, &'static str)> {
    let library = "#include <warpfit_rtc/cxx_library.h>\n";
    (TOOLKIT.iter().chain(RTC).copied())
        .chain(ALWAYS_THERE.split(' ').map(|name| (name, "\n")))
        .chain(CXX_LIBRARY.split(' ').map(move |name| (name, library)))
}

/// What hiprtc's own header declares with another meaning than CUDA's, and so must be renamed there.
pub const HIDDEN_NAMES: &str = "std cooperative_groups warpSize dim3 int64_t uint64_t \
    half half2 __half __half2 __half_raw __half2_raw";

/// The same for each of these followed by 1, 2, 3 or 4.
pub const HIDDEN_VECTORS: &str =
    "char uchar short ushort int uint long ulong longlong ulonglong float double";
