//! Code of a library on cudarc, which runs on whichever `cudarc` and `FitStream` its parent imports.

use std::sync::Arc;

use warpfit::testing::{ContractError, ContractTest, Tested};
use warpfit::tune::{Outcome, Space, Trial, Tuner};
use warpfit::{Axis, BlockRule, Contract, Gpu, Request};

use super::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use super::cudarc::driver::*;
use super::cudarc::nvrtc::compile_ptx;
use super::{FitStream, PlanBuilder};

const FILL: &str = r#"
extern "C" __global__ void fill(unsigned* out, unsigned long long n) {
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    for (; i < n; i += (unsigned long long)gridDim.x * blockDim.x) out[i] = i + 1;
}"#;

pub const FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

/// A new stream, and a kernel that takes a pointer and a count.
pub fn library() -> (Arc<CudaStream>, CudaFunction) {
    let context = CudaContext::new(0).unwrap();
    let module = context.load_module(compile_ptx(FILL).unwrap()).unwrap();
    (context.new_stream().unwrap(), module.load_function("fill").unwrap())
}

fn contract() -> Contract {
    Contract::new().items_per_thread(1).stride(Axis::X).block(BlockRule::AnyWarps)
}

pub fn views_and_pinned_memory_copy_the_right_items() {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let mut all = stream.clone_htod(&Vec::from_iter(0..10_u32)).unwrap();
    assert_eq!(stream.clone_dtoh(&all.slice(2..8).slice(1..=2)).unwrap(), [3, 4]);
    assert!(all.try_slice(..11).is_none() && all.try_split_at(11).is_none());

    let (low, mut high) = all.split_at_mut(4);
    stream.memcpy_dtod(&low.slice(1..3), &mut high).unwrap();
    stream.memset_zeros(&mut high.slice_mut(4..)).unwrap();
    assert_eq!(stream.clone_dtoh(&all).unwrap(), [0, 1, 2, 3, 1, 2, 6, 7, 0, 0]);

    // SAFETY: any bytes are valid as bytes.
    let bytes = |len| unsafe { all.slice(7..8).transmute::<u8>(len) };
    assert_eq!(stream.clone_dtoh(&bytes(4).unwrap()).unwrap(), 7_u32.to_ne_bytes());
    assert!(bytes(5).is_none());

    // SAFETY: the first copy writes every item.
    let mut pinned = unsafe { stream.context().alloc_pinned::<u32>(10) }.unwrap();
    stream.memcpy_dtoh(&all, &mut pinned).unwrap();
    pinned.as_mut_slice().unwrap().reverse();
    let reversed = stream.clone_htod(&pinned).unwrap().clone();
    // SAFETY: the allocation was leaked with that length.
    let reversed = unsafe { stream.upgrade_device_ptr::<u32>(reversed.leak(), 10) };
    assert_eq!(stream.clone_dtoh(&reversed).unwrap(), [0, 0, 7, 6, 2, 1, 3, 2, 1, 0]);
}

/// Launches `fill` twice on the last 100 of 128 items: through a helper, and through a `Gpu`.
/// Returns their address, and the items.
pub fn a_declared_kernel_takes_the_librarys_views() -> (u64, Vec<u32>) {
    fn push_all<'a>(builder: &mut PlanBuilder<'a>, out: &'a mut CudaViewMut<u32>, n: &'a u64) {
        builder.push(out).push(n);
    }
    let (stream, fill) = library();
    let fill = stream.declare(&fill, contract()).unwrap().dependent_launch();
    let gpu = Gpu::on_stream(&stream).unwrap();
    assert!(Arc::ptr_eq(&gpu.stream().unwrap(), &stream));

    let mut all = stream.alloc_zeros::<u32>(128).unwrap();
    let (mut out, n, request) = (all.slice_mut(28..), 100, Request::for_items(100));
    let mut builder = stream.plan_builder(&fill);
    push_all(&mut builder, &mut out, &n);
    // SAFETY: the arguments are the kernel's.
    unsafe {
        builder.launch(request).unwrap();
        gpu.launch(&fill, request, &[&gpu.borrow_slice_mut(&mut out).unwrap(), &n]).unwrap();
    }
    (all.device_ptr(&stream).0 + 28 * 4, stream.clone_dtoh(&all).unwrap())
}

pub fn a_gpu_gives_its_stream_and_keeps_its_buffers_out_of_graphs() {
    let gpu = Gpu::open(0).unwrap();
    let stream: Arc<CudaStream> = gpu.stream().unwrap();
    assert!(stream.context().is_event_tracking());
    let (own, mut buffer) = (stream.clone_htod(&[1_u8]).unwrap(), gpu.upload(&[1_u8]).unwrap());
    drop(gpu.borrow_slice(&own).unwrap());

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    assert!(gpu.is_capturing().unwrap());
    for refused in [buffer.zero(), buffer.write(&[2]), gpu.zeros::<u8>(1).map(drop)] {
        assert!(refused.unwrap_err().to_string().contains("graph"));
    }
    stream.end_capture(FLAGS).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [1]);
}

pub fn the_tuner_times_the_librarys_launches_and_restores_its_slices() {
    let (stream, fill) = library();
    let space = Space::new("fill", ["n"], ["64", "256", "wrong"]).unwrap();
    let mut all = stream.clone_htod(&[9_u32; 70]).unwrap();
    let mut out = all.slice_mut(3..68);
    let trial = Trial::new([64], &mut out, |variant, out| {
        assert_eq!(stream.clone_dtoh(out)?, [9; 65], "each launch starts from the same data");
        let block_dim = ([64, 256, 64][variant], 1, 1);
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim, shared_mem_bytes: 0 };
        // SAFETY: the arguments are the kernel's.
        unsafe { stream.launch_builder(&fill).arg(&mut *out).arg(&64_u64).launch(config) }?;
        // A copy shows even where no kernel is executed.
        Ok(stream.memcpy_htod(&[u32::from(variant == 2)], &mut out.slice_mut(64..))?)
    });
    let gpu = Gpu::on_stream(&stream).unwrap();
    let mut tuner = Tuner::new(&gpu).rounds(2).flush_bytes(1024).on_progress(|_| {});
    let entry = tuner.tune(&space, trial.compare_slice(|out| out, |a: u32, b| a == b)).unwrap();
    let outcomes = entry.outcomes();
    let is_right = matches!(
        outcomes[..],
        [(_, Outcome::Timed(_)), (_, Outcome::Timed(_)), ("wrong", Outcome::Wrong(_))]
    );
    assert!(is_right, "{outcomes:?}");
    assert_eq!(stream.clone_dtoh(&all).unwrap(), [9; 70]);
}

pub fn contract_test() -> Result<Tested, ContractError> {
    let (stream, fill) = library();
    let fill = stream.declare(&fill, contract()).unwrap();
    ContractTest::new(&fill, Request::for_items).sizes(3000..=3001).run(|n, plan| {
        let mut out = stream.alloc_zeros::<u32>(n as usize)?;
        // SAFETY: the arguments are the kernel's, which strides.
        unsafe { stream.plan_builder(&fill).arg(&mut out).arg(&n).execute(plan) }?;
        Ok(stream.clone_dtoh(&out)?)
    })
}
