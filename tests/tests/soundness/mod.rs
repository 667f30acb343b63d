//! What the CUDA backend must do on any driver. The pretend one and the real one run each case.

pub mod arguments;
pub mod cache;
pub mod misuse;

use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};
use warpfit_tests::pretend::ptx;

/// Makes each case a test with these attributes, which `$run` gives a process of its own.
macro_rules! cases {
    ($run:expr $(, #[$attribute:meta])*) => {
        cases!(@each [$(#[$attribute])*] $run;
            arguments::a_narrow_argument_is_refused_also_after_a_launch_that_passed
            arguments::a_wide_or_spare_argument_is_launched_with_a_warning
            arguments::arguments_of_unknown_size_raise_no_alarm
            cache::a_dropped_context_is_destroyed
            cache::a_reloaded_module_is_judged_and_opted_in_anew
            cache::launches_that_passed_hide_no_warning
            cache::thousands_of_kernels_leave_a_capture_whole
            misuse::a_buffer_of_another_gpu_value_is_refused
            misuse::a_copy_beyond_an_allocation_is_refused
            misuse::a_kernel_of_another_context_is_refused
            misuse::damaged_code_is_refused_before_the_driver_reads_it
        );
    };
    (@each $attributes:tt $run:expr; $($file:ident::$case:ident)+) => {
        $(cases!(@one $attributes $run; $file::$case);)+
    };
    (@one [$($attribute:tt)*] $run:expr; $file:ident::$case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $run(soundness::$file::$case);
        }
    };
}
pub(crate) use cases;

pub fn stream() -> Arc<CudaStream> {
    warpfit::cuda::context(0).unwrap().new_stream().unwrap()
}

/// A kernel that does nothing, in a module of its own.
pub fn idle(context: &Arc<CudaContext>, parameters: &[&str], directives: &str) -> CudaFunction {
    let code = ptx("idle", parameters, directives, "");
    warpfit::cuda::load(context, code.as_bytes()).unwrap().load_function("idle").unwrap()
}

pub fn config(grid: [u32; 2], threads: u32, shared_mem_bytes: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (grid[0], grid[1], 1), block_dim: (threads, 1, 1), shared_mem_bytes }
}

/// A checked launch of a kernel that takes nothing.
pub fn launch(
    stream: &CudaStream,
    function: &CudaFunction,
    config: LaunchConfig,
) -> warpfit::Result<()> {
    // SAFETY: the tests' kernels do nothing.
    unsafe { stream.fit_builder(function).launch(config) }.map(drop)
}

#[track_caller]
pub fn assert_invalid<T>(result: warpfit::Result<T>, cause: &str) {
    let error = result.map(drop).unwrap_err();
    assert!(matches!(error, warpfit::Error::Invalid(_)), "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}
