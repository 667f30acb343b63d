//! The pretend CUDA driver against the real one's recorded answers.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use warpfit::cuda::cudarc::driver::sys::CUfunction_attribute::*;
use warpfit::cuda::cudarc::driver::{CudaContext, CudaFunction};
use warpfit::{Dim3, Request};
use warpfit_tests::{pretend, raw_cuda};

#[derive(Debug)]
struct Row(HashMap<String, String>);

impl Row {
    fn get(&self, column: &str) -> u64 {
        self.0[column].parse().unwrap()
    }

    fn size(&self, prefix: &str) -> Dim3 {
        ["x", "y", "z"].map(|axis| self.get(&format!("{prefix}_{axis}"))).into()
    }

    fn function(&self, context: &Arc<CudaContext>, opted_in: bool) -> CudaFunction {
        let (smem, mut directives) =
            (self.get("static_smem"), format!(".maxnreg {}", self.get("registers")));
        if self.get("launch_bounds") != 0 {
            directives += &format!(" .maxntid {}", self.get("launch_bounds"));
        }
        let ptx = pretend::ptx("k", &[], &directives, &format!(".shared .b8 s[{smem}];"));
        let function = context.load_module(ptx.into()).unwrap().load_function("k").unwrap();
        let threads = function.get_attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK).unwrap();
        assert_eq!(threads as u64, self.get("max_threads"), "{self:?}");
        if opted_in {
            let most = 232_448 - smem as i32;
            let set = |bytes| {
                function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)
            };
            assert!(set(most + 1).is_err() && set(most).is_ok());
        }
        function
    }
}

fn rows(table: &str) -> Vec<Row> {
    let folder =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/warpfit-core/tests/data/cuda-h200");
    let rows = csv::Reader::from_path(format!("{folder}/{table}.csv")).unwrap().into_deserialize();
    let rows: Vec<_> = rows.map(|row| Row(row.unwrap())).collect();
    assert_eq!(rows.len(), 3_000);
    rows
}

#[test]
fn every_recorded_launch_gets_the_h200s_code() {
    pretend::on(|| {
        let stream = CudaContext::new(0).unwrap().default_stream();
        for row in rows("verdicts") {
            let function = row.function(stream.context(), row.get("opted_in") == 1);
            let mut request = Request::for_grid(row.size("grid")).smem(row.get("dynamic_smem"));
            request.cluster = Some(row.get("cluster_x")).filter(|&x| x != 0).map(Dim3::from);
            let (block, cooperative) = (row.size("block"), row.get("cooperative") == 1);
            // SAFETY: the kernel takes nothing and does nothing.
            let code =
                unsafe { raw_cuda::launch(&stream, &function, &request, block, cooperative) };
            assert_eq!(format!("{code:?}"), row.0["result"], "{row:?}");
        }
        assert_eq!(pretend::take_launches().len(), 3_000);
    });
}

#[test]
fn every_recorded_occupancy_is_the_h200s() {
    pretend::on(|| {
        let context = CudaContext::new(0).unwrap();
        for row in rows("occupancy") {
            let (threads, smem) =
                (row.get("block_threads") as u32, row.get("dynamic_smem") as usize);
            let function = row.function(&context, true);
            let blocks =
                function.occupancy_max_active_blocks_per_multiprocessor(threads, smem, None);
            assert_eq!(blocks, Ok(row.get("blocks_per_sm") as u32), "{row:?}");
        }
    });
}

#[test]
fn a_function_is_found_by_its_name_version_and_flags() {
    type Find =
        unsafe extern "C" fn(*const c_char, *mut *mut c_void, c_int, u64, *mut c_int) -> u32;
    // SAFETY: the library is ours, and the signature is that of cuda.h.
    pretend::on(|| unsafe {
        let driver = libloading::Library::new("libcuda.so.1").unwrap();
        let get_proc_address = driver.get::<Find>("cuGetProcAddress_v2").unwrap();
        let find = |name: &CStr, version, flags| {
            let (mut function, mut status) = (std::ptr::null_mut(), -1);
            assert_eq!(
                get_proc_address(name.as_ptr(), &mut function, version, flags, &mut status),
                0
            );
            (function, status)
        };
        for (name, version, flags, symbol) in [
            (c"cuLaunchKernel", 13_000, 0, "cuLaunchKernel"),
            (c"cuLaunchKernel", 13_000, 2, "cuLaunchKernel_ptsz"),
            (c"cuMemAlloc", 13_000, 2, "cuMemAlloc_v2"),
            (c"cuGetProcAddress", 11_030, 0, "cuGetProcAddress"),
            (c"cuGetProcAddress", 12_000, 0, "cuGetProcAddress_v2"),
        ] {
            let exported = *driver.get::<*mut c_void>(symbol).unwrap();
            assert_eq!(find(name, version, flags), (exported, 0), "{symbol}");
        }
        assert_eq!(find(c"cuNothing", 13_000, 0), (std::ptr::null_mut(), 1));
    });
}
