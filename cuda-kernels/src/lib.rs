//! Device code that only NVIDIA GPUs need, as text for NVRTC.

#![no_std]
#![forbid(unsafe_code)]

/// Each header's include name and text. The portable headers include them.
pub const HEADERS: &[(&str, &str)] = &[
    ("warpfit_vendor.h", include_str!("../include/warpfit_vendor.h")),
    ("warpfit_vendor_data.h", include_str!("../include/warpfit_vendor_data.h")),
    ("warpfit_vendor_matrix.h", include_str!("../include/warpfit_vendor_matrix.h")),
];

/// The standard headers that [`STANDARD`] stands in for.
pub const STANDARD_NAMES: &str = "assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h \
    string.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring limits type_traits utility";

/// What those declare for kernels, from the toolkit's libcu++.
pub const STANDARD: &str = include_str!("../rtc/standard.h");
