//! The structs and constants of `planner.h`. A released struct may only gain fields at its end.

use std::ffi::{c_char, c_int, c_void};

use crate::boundary::Growable;

pub type Text = *const c_char;
pub type Triple = [u64; 3];

pub mod stated {
    pub const GRID: u64 = 1;
    pub const ITEMS: u64 = 2;
    pub const BLOCK: u64 = 4;
    pub const NUM_WARPS: u64 = 8;
    pub const ROW_LEN: u64 = 16;
    pub const SMEM: u64 = 32;
    pub const CLUSTER: u64 = 64;
    pub const GRANULE: u64 = 128;
    pub const REGISTERS: u64 = 256;
    pub const MAX_THREADS: u64 = 512;
    pub const PARAM_BYTES: u64 = 1024;
    pub const TENSOR_MEMORY: u64 = 2048;
    pub const STACK_BYTES: u64 = 4096;
    pub const STATIC_SMEM: u64 = 8192;
    pub const REQUIRED_BLOCK: u64 = 16384;
    pub const REQUIRED_CLUSTER: u64 = 32768;
}

pub mod verdict {
    use std::ffi::c_int;

    pub const FITS: c_int = 0;
    pub const REPAIRED: c_int = 1;
    pub const EMPTY: c_int = 2;
    pub const FAILS: c_int = -1;
    pub const UNKNOWN: c_int = -2;
    pub const RECOMPILE: c_int = -3;
    pub const ERROR: c_int = -4;
}

pub mod flag {
    pub const COOPERATIVE: u64 = 1;
    pub const SILENT: u64 = 2;
    pub const REPEATABLE: u64 = 4;
    pub const COVERS_SMALLER: u64 = 8;
}

#[repr(C)]
pub struct Finding {
    pub size: usize,
    pub kind: Text,
    pub rule: Text,
    pub message: Text,
    pub help: Text,
    pub device: Text,
    pub requested: u64,
    pub limit: u64,
}

#[repr(C)]
pub struct Report {
    pub size: usize,
    pub text: Text,
    pub count: usize,
    pub findings: *const *const Finding,
}

#[repr(C)]
pub struct Device {
    pub size: usize,
    pub name: Text,
    pub arch: Text,
    pub lanes: u64,
    pub max_threads_per_block: u64,
    pub max_block: Triple,
    pub max_grid: Triple,
    pub smem_per_block: u64,
    pub sm_count: u64,
    pub max_threads_per_sm: u64,
    pub cooperative: u64,
    pub smem_per_block_opt_in: u64,
    pub reserved_smem_per_block: u64,
    pub smem_per_sm: u64,
    pub max_blocks_per_sm: u64,
    pub registers_per_sm: u64,
    pub clusters: u64,
    pub driver_version: u64,
}

pub type CountResident =
    unsafe extern "C" fn(*mut c_void, *const u64, u64, *const u64, *mut u64, *mut u64) -> c_int;

#[repr(C)]
pub struct Facts {
    pub size: usize,
    pub stated: u64,
    pub registers: u64,
    pub static_smem: u64,
    pub max_threads: u64,
    pub param_bytes: u64,
    pub required_block: Triple,
    pub required_cluster: Triple,
    pub large_clusters: u64,
    pub arch: Text,
    pub count_resident: Option<CountResident>,
    pub context: *mut c_void,
    pub tensor_memory: u64,
    pub stack_bytes: u64,
    pub logical_lanes: u64,
}

#[repr(C)]
pub struct Contract {
    pub size: usize,
    pub stated: u64,
    pub mapping: [Text; 3],
    pub items: Triple,
    pub indexing: [Text; 3],
    pub granule: Triple,
    pub block_rule: Text,
    pub block_axis: Text,
    pub index_width: Text,
    pub smem: Triple,
    pub lanes: u64,
    pub cooperative: u64,
    pub no_bounds_check: u64,
    pub block_sizes: [u64; 16],
}

#[repr(C)]
pub struct Request {
    pub size: usize,
    pub kernel: *const crate::kernel::Handle,
    pub stated: u64,
    pub grid: Triple,
    pub items: Triple,
    pub block: Triple,
    pub num_warps: u64,
    pub row_len: u64,
    pub smem: u64,
    pub cluster: Triple,
    pub policy: Text,
    pub allowed: u64,
    pub unmet_need: Text,
    pub max_launches: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct Outcome {
    pub size: usize,
    pub flags: u64,
    pub launch_count: u64,
    pub variant: u64,
    pub grid: Triple,
    pub slice_grid: Triple,
    pub block: Triple,
    pub smem: u64,
    pub cluster: Triple,
    pub num_warps: u64,
    pub unchecked: u64,
}

/// Each struct, with the last field that it had when it was first released.
macro_rules! growable {
    ($($type:ident: $name:literal, $last:ident: $size:ty;)+) => {$(
        // SAFETY: it starts with its size, and has only integers and nullable pointers.
        unsafe impl Growable for $type {
            const NAME: &str = $name;
            const FIRST_SIZE: usize = std::mem::offset_of!($type, $last) + size_of::<$size>();
        }
    )+};
}

growable! {
    Device: "warpfit_device", driver_version: u64;
    Facts: "warpfit_facts", stack_bytes: u64;
    Contract: "warpfit_contract", block_sizes: [u64; 16];
    Request: "warpfit_request", max_launches: u64;
    Outcome: "warpfit_outcome", unchecked: u64;
}

const _: () = assert!(size_of::<usize>() == size_of::<u64>(), "the structs need 64-bit pointers");
