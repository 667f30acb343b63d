//! Device code that only AMD GPUs need, as text for hiprtc.

#![no_std]
#![forbid(unsafe_code)]

/// Each header's include name and text. `warpfit.h` includes them.
pub const HEADERS: &[(&str, &str)] =
    &[("warpfit_vendor.h", include_str!("../include/warpfit_vendor.h"))];
