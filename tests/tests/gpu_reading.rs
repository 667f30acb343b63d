//! Generated kernels on a real GPU: it does what the interpreter does, and a stride that was read
//! gives one result under every cap.

#![allow(clippy::unwrap_used)]

use std::ffi::c_void;
use std::sync::Arc;

use warpfit::cuda::cudarc::driver::{CudaFunction, CudaStream, DevicePtr, result};
use warpfit_core::reading::AxisUse;
use warpfit_execution::{Buffer, Data, Launch, Memory, Subject};
use warpfit_ptx::Code;
use warpfit_tests::generated::{BUILDS, Batch, seeds};

const MOST_WORDS: u64 = 1 << 18;

/// What the interpreter makes of a launch, if a GPU has just one right answer to it.
fn expected(subject: Subject<'_>, launch: &Launch) -> Option<Memory> {
    subject.run_whole(launch).filter(|memory| !memory.has_race && memory.words <= MOST_WORDS)
}

/// The first `words` of each buffer.
fn buffers(words: u64, at: impl Fn(u64) -> u32) -> [Vec<u32>; 4] {
    Buffer::ALL
        .map(|buffer| (0..words.max(1)).map(|word| at(buffer.address(word.into()))).collect())
}

struct Loaded<'a> {
    stream: &'a Arc<CudaStream>,
    function: CudaFunction,
    subject: Subject<'a>,
}

impl Loaded<'_> {
    /// The buffers after a launch that stays within their first `words`.
    fn run(&self, launch: &Launch, words: u64) -> [Vec<u32>; 4] {
        let Self { stream, function, subject } = self;
        let memory =
            buffers(words, |at| Data::Small.at(at)).map(|it| stream.clone_htod(&it).unwrap());
        let pointers = memory.each_ref().map(|buffer| buffer.device_ptr(stream).0);
        let mut bytes = subject.kernel.parameter_bytes(launch, pointers);
        let mut parameters: Vec<*mut c_void> =
            bytes.iter_mut().map(|it| it.as_mut_ptr().cast()).collect();
        let [grid, block] =
            [launch.grid, launch.block].map(|sizes| sizes.map(|it| it as u32).into());
        let (function, raw_stream) = (function.cu_function(), stream.cu_stream());
        // SAFETY: the parameters are the kernel's, and the interpreter saw it stay in the buffers.
        unsafe { result::launch_kernel(function, grid, block, 0, raw_stream, &mut parameters) }
            .unwrap();
        let words = memory.each_ref().map(|buffer| stream.clone_dtoh(buffer).unwrap());
        stream.synchronize().unwrap();
        words
    }
}

/// Counts the kernels for which `check` had something to compare, and all of them.
fn count(build: &str, check: impl Fn(&Loaded<'_>, &Code, Launch) -> bool) -> (usize, usize) {
    let context = warpfit::cuda::context(0).unwrap();
    let (stream, seeds, mut compared) = (context.new_stream().unwrap(), seeds(500), 0);
    for batch in Batch::each(seeds.clone(), build) {
        let module = warpfit::cuda::load(&context, batch.ptx.as_bytes()).unwrap();
        let code = Code::parse(batch.ptx.clone()).unwrap();
        for subject in batch.subjects() {
            let function = module.load_function(&subject.kernel.name).unwrap();
            let launch =
                subject.kernel.small_launch(&mut fastrand::Rng::with_seed(subject.kernel.seed));
            compared +=
                usize::from(check(&Loaded { stream: &stream, function, subject }, &code, launch));
        }
    }
    (compared, seeds.count())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_interpreter_gives_the_bits_of_the_gpu() {
    for build in BUILDS {
        let (compared, all) = count(build, |loaded, _, launch| {
            let Some(memory) = expected(loaded.subject, &launch) else { return false };
            let same =
                loaded.run(&launch, memory.words) == buffers(memory.words, |at| memory.at(at));
            assert!(same, "{} with {build}, at {launch:?}", loaded.subject.kernel.name);
            true
        });
        println!("{build}: {compared} of {all} kernels identical; the rest race or reach too far");
        assert!(compared >= all * 2 / 3);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_proved_stride_gives_the_same_bits_under_every_cap() {
    for build in BUILDS {
        let (compared, all) = count(build, |loaded, code, mut launch| {
            let name = &loaded.subject.kernel.name;
            let axes = code.read(name).unwrap().axes;
            let Some(axis) = axes.iter().position(|it| it.usage == AxisUse::Stride) else {
                return false;
            };
            if axes[axis].needs_whole_warps {
                launch.block[0] = launch.block[0].next_multiple_of(32);
            }
            launch.grid[axis] = 40;
            let Some(Memory { words, .. }) = expected(loaded.subject, &launch) else {
                return false;
            };
            let whole = loaded.run(&launch, words);
            for cap in [1, 2, 3, 7, 39] {
                launch.grid[axis] = cap;
                assert!(loaded.run(&launch, words) == whole, "{name} with {build}, at {launch:?}");
            }
            true
        });
        println!("{build}: {compared} strides among {all} kernels, identical under 5 caps each");
        assert!(compared >= all / 25);
    }
}
