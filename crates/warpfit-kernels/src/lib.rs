//! The portable kernel header, and kernels written against it.
