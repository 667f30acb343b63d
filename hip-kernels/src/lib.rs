//! Device code that only AMD GPUs need, as text for hiprtc.

#![no_std]
#![forbid(unsafe_code)]

pub mod cuda;

/// Each header's include name and text. The portable headers include them.
pub const HEADERS: &[(&str, &str)] = &[
    ("warpfit_vendor.h", include_str!("../include/warpfit_vendor.h")),
    ("warpfit_vendor_data.h", include_str!("../include/warpfit_vendor_data.h")),
    ("warpfit_vendor_matrix.h", include_str!("../include/warpfit_vendor_matrix.h")),
];
