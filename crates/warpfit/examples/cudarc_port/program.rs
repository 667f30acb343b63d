//! Sums each 32 values in a warp, twice over by a graph. It knows only cudarc's names.

use super::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use super::cudarc::driver::{CudaContext, DeviceRepr, LaunchConfig, PushKernelArg};
use super::cudarc::nvrtc::compile_ptx;

const SOURCE: &str = r#"
struct Input { unsigned long long len; float scale; };
__constant__ float offset;

extern "C" __global__ void add_warp_sums(float* sums, const float* x, Input input, bool negate) {
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    float sum = i < input.len ? x[i] * input.scale + offset : 0;
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(0xffffffff, sum, lanes);
    if (threadIdx.x % 32 == 0 && i < input.len) sums[i / 32] += negate ? -sum : sum;
}"#;

#[repr(C)]
struct Input {
    len: u64,
    scale: f32,
}

// SAFETY: it is laid out as the kernel's struct is.
unsafe impl DeviceRepr for Input {}

pub fn run() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    // SAFETY: there is one stream. cudarc cannot capture it while it tracks events.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream()?;
    let module = context.load_module(compile_ptx(SOURCE)?)?;
    let add_warp_sums = module.load_function("add_warp_sums")?;

    let (scale, offset) = (2.0_f32, 0.5_f32);
    stream.memcpy_htod(&offset.to_ne_bytes(), &mut module.get_global("offset", &stream)?)?;

    let values: Vec<f32> = (0..4000_u16).map(f32::from).collect();
    // SAFETY: the copy writes every value.
    let mut all = unsafe { stream.alloc::<f32>(values.len()) }?;
    stream.memcpy_htod(&values, &mut all)?;
    let (values, x) = (&values[1000..], all.slice(1000..));
    let mut sums = stream.alloc_zeros::<f32>(x.len().div_ceil(32))?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let input = Input { len: x.len() as u64, scale };
    let mut launch = stream.launch_builder(&add_warp_sums);
    launch.arg(&mut sums).arg(&x).arg(&input).arg(&true);
    // SAFETY: the arguments match the kernel, which writes one sum for each 32 values.
    unsafe { launch.launch(LaunchConfig::for_num_elems(u32::try_from(x.len())?)) }?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;
    graph.launch()?;
    graph.launch()?;
    stream.synchronize()?;

    // SAFETY: the copy writes every value, and no graph uses them.
    let mut results = unsafe { context.alloc_pinned::<f32>(sums.len()) }?;
    stream.memcpy_dtoh(&sums, &mut results)?;
    stream.synchronize()?;

    let expected = |warp: &[f32]| -2.0 * warp.iter().map(|x| x * scale + offset).sum::<f32>();
    let pairs = values.chunks(32).zip(results.as_slice()?);
    match pairs.filter(|(warp, sum)| expected(warp) != **sum).count() {
        0 => println!("all {} sums are right on {}", sums.len(), context.name()?),
        wrong => return Err(format!("{wrong} of {} sums are wrong", sums.len()).into()),
    }
    Ok(())
}
