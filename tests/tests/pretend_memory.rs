//! What a thread remembers changes nothing: each call gives the plan, the error, the launches and the
//! log lines that it gives in a new thread, which remembers nothing.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::sync::Arc;

use fastrand::Rng;
use log::LevelFilter;
use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaFunction, CudaStream, DevicePtr};
use warpfit::cuda::cudarc::nvrtc::Ptx;
use warpfit::{
    Axis, BlockRule, Contract, DeclaredKernel, Device, GridPolicy, IndexWidth, Request, Rule,
};
use warpfit_tests::allocations::{self, Counting};
use warpfit_tests::{logs, pretend};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const KERNELS: &str = include_str!("../data/cuda/launches.ptx");
/// No kernel runs on this driver.
const BUFFER: u64 = 0x7f00_0000_0000;

struct Subject {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    contract: Contract,
    kernel: DeclaredKernel,
    forms: Vec<Request>,
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

fn size(rng: &mut Rng, bits: u32) -> u64 {
    let most = 1 << rng.u32(..=bits);
    if rng.u8(..4) == 0 { most + rng.u64(..3) - 1 } else { rng.u64(1..=most) }
}

fn form(rng: &mut Rng) -> Request {
    let work = pick(rng, &[Request::for_items(1), Request::for_grid(1), Request::for_rows(1, 1)]);
    let form = pick(rng, &[work, work.block(256), work.block(2048), work.block([32, 4])]);
    let form = pick(rng, &[form, form, form.smem(0), form.allow(Rule::IndexWidth)]);
    form.policy(pick(rng, &[GridPolicy::OverflowOnly, GridPolicy::OverflowOnly, GridPolicy::Fill]))
}

fn sized(rng: &mut Rng, mut request: Request) -> Request {
    let y = if rng.u8(..4) == 0 { size(rng, 17) } else { 1 };
    request.items = request.items.map(|_| [size(rng, 33), y].into());
    request.grid = request.grid.map(|_| [size(rng, 24), y].into());
    request.row_len = request.row_len.map(|_| size(rng, 14));
    request.smem = request.smem.map(|_| size(rng, 18));
    request
}

/// Functions that are read and that are not, on two GPUs, each under several declarations.
fn subjects(rng: &mut Rng, count: usize) -> Vec<Subject> {
    let loaded = [0, 1].map(|gpu| {
        let context = warpfit::cuda::context(gpu).unwrap();
        let read = warpfit::cuda::load(&context, KERNELS.as_bytes()).unwrap();
        (
            context.new_stream().unwrap(),
            [read, context.load_module(Ptx::from_src(KERNELS)).unwrap()],
        )
    });
    let subject = |_| {
        let (stream, modules) = &loaded[rng.usize(..2)];
        let load = |rng: &mut Rng| {
            modules[rng.usize(..2)]
                .load_function(pick(rng, &["direct", "strided", "rows"]))
                .unwrap()
        };
        let any = Contract::new().block(BlockRule::AnyWarps);
        let own = pick(rng, &[any, any.items_per_thread(1), any.items_per_thread([4, 1])]);
        let own = pick(rng, &[own, own.stride(Axis::X), own.stride(Axis::Y), own.infer()]);
        let contract = pick(rng, &[own, own, own.index_width(IndexWidth::I32), Contract::new()]);
        let function = load(rng);
        let kernel = stream.declare(&function, contract).unwrap();
        let next = stream.declare(&load(rng), any.items_per_thread(1).stride(Axis::X)).unwrap();
        let kernel = match rng.u8(..8) {
            0 => kernel.lowered(|limits| limits.max_grid.x = 1000).unwrap(),
            1 => kernel.also(Device::named("mi300x").unwrap()),
            2 => kernel.adapt(|request| request.block(128)),
            3 => kernel
                .needs("few rows", |own| own.items.is_none_or(|own| own.x < 999))
                .or(next)
                .unwrap(),
            4 => kernel.or(next).unwrap(),
            _ => kernel,
        };
        Subject {
            stream: stream.clone(),
            function,
            contract,
            kernel,
            forms: vec![form(rng), form(rng)],
        }
    };
    (0..count).map(subject).collect()
}

/// What one of the ways returns, in words.
fn call(subject: &Subject, way: u8, request: Request, n: u32) -> String {
    let Subject { stream, function, contract, kernel, .. } = subject;
    let builder = || stream.plan_builder(kernel).arg(&BUFFER).arg(&BUFFER);
    // SAFETY: nothing runs.
    unsafe {
        match way {
            0..4 => format!("{:?}", stream.fit_config(function, *contract, request)),
            4..8 => format!("{:?}", builder().arg(&n).launch(request)),
            8..10 => {
                let execute = |plan| builder().arg(&n).execute(&plan).map(|()| plan);
                format!("{:?}", kernel.plan(request).and_then(execute))
            }
            _ => format!("{:?}", builder().arg(&u64::from(n)).launch(request)),
        }
    }
}

/// Runs `steps` random calls, and returns how many of them launched.
fn compare(seed: u64, steps: usize) -> usize {
    let mut rng = Rng::with_seed(seed);
    let (subjects, mut launched) = (subjects(&mut rng, 24), 0);
    for _ in 0..steps {
        let subject = &subjects[rng.usize(..subjects.len())];
        let form = pick(&mut rng, &subject.forms);
        let (way, request, n) = (rng.u8(..11), sized(&mut rng, form), size(&mut rng, 24) as u32);
        let level = pick(
            &mut rng,
            &[LevelFilter::Off, LevelFilter::Warn, LevelFilter::Info, LevelFilter::Trace],
        );
        let observe = |level| {
            let mut answer = String::new();
            let lines = logs::during(level, || answer = call(subject, way, request, n));
            (answer, lines, pretend::take_launches())
        };
        let anew =
            |level| std::thread::scope(|scope| scope.spawn(|| observe(level)).join().unwrap());
        // What is said once for a kernel, and what its reading learns, is for all threads.
        anew(LevelFilter::Trace);
        let (remembering, fresh) = (observe(level), anew(level));
        assert_eq!(
            remembering, fresh,
            "way {way} of {request:?} with {n} for {:?}",
            subject.kernel
        );
        launched += fresh.2.len();
        if rng.u16(..1000) == 0 {
            warpfit::cuda::clear_cache();
        }
    }
    launched
}

#[test]
fn a_thread_that_remembers_does_what_a_new_one_does() {
    pretend::on_with(&[("PRETEND_CUDA_DEVICES", "2".as_ref())], || {
        let launched = compare(1, 3_000);
        assert!(launched > 500, "{launched}");
    });
}

#[test]
fn a_recording_still_has_every_launch() {
    let folder = tempfile::tempdir().unwrap();
    pretend::on_with(&[("WARPFIT_RECORD", folder.path().join("record").as_os_str())], || {
        let subject = plain("direct", Contract::new().items_per_thread(1));
        for n in 1..=30 {
            call(
                &subject,
                [0, 4, 8][n as usize % 3],
                Request::for_items(u64::from(n)).block(32),
                n,
            );
        }
        let record = std::fs::read_to_string(std::env::var_os("WARPFIT_RECORD").unwrap()).unwrap();
        assert_eq!(record.lines().count(), 30);
    });
}

fn plain(symbol: &str, contract: Contract) -> Subject {
    let context = warpfit::cuda::context(0).unwrap();
    let module = warpfit::cuda::load(&context, KERNELS.as_bytes()).unwrap();
    let (stream, function) = (context.new_stream().unwrap(), module.load_function(symbol).unwrap());
    let kernel = stream.declare(&function, contract).unwrap();
    Subject { stream, function, contract, kernel, forms: Vec::new() }
}

#[test]
fn any_number_of_arguments_arrives_in_order() {
    pretend::on(|| {
        let context = warpfit::cuda::context(0).unwrap();
        let stream = context.new_stream().unwrap();
        let memory = stream.alloc_zeros::<u8>(1).unwrap();
        let (address, _guard) = memory.device_ptr(&stream);
        for count in [0, 1, 11, 12, 13, 14, 64, 65, 100] {
            let ptx = pretend::ptx("k", &vec!["u64"; count], "", "");
            let module = context.load_module(Ptx::from_src(ptx)).unwrap();
            let kernel = stream.declare(&module.load_function("k").unwrap(), Contract::new());
            let values = Vec::from_iter((0..count as u64).map(|at| [at, address][at as usize % 2]));
            for _ in 0..3 {
                let mut builder = stream.plan_builder(kernel.as_ref().unwrap());
                for (at, value) in values.iter().enumerate() {
                    builder = if at % 2 == 0 { builder.arg(value) } else { builder.arg(&memory) };
                }
                // SAFETY: nothing runs.
                unsafe { builder.launch(Request::for_grid(1).block(32)) }.unwrap();
                let expected = Vec::from_iter(values.iter().map(|value| value.to_le_bytes()));
                assert_eq!(pretend::take_launches()[0].arguments, expected);
            }
        }
    });
}

#[test]
fn new_sizes_allocate_nothing_once_their_regions_are_known() {
    pretend::on(|| {
        let contract = Contract::new().items_per_thread(1).block(BlockRule::AnyWarps);
        let Subject { stream, function, kernel, .. } = plain("direct", contract);
        let mut rng = Rng::with_seed(1);
        let mut launch_some = || {
            for _ in 0..500 {
                let n = rng.u32(1 << 19..1 << 20);
                let open = Request::for_items(u64::from(n));
                let request = pick(&mut rng, &[open, open.block(256), open.block(2048)]);
                stream.fit_config(&function, contract, request).unwrap();
                let builder = stream.plan_builder(&kernel).arg(&BUFFER).arg(&BUFFER).arg(&n);
                // SAFETY: nothing runs.
                unsafe { builder.launch(request) }.unwrap();
            }
        };
        launch_some();
        assert_eq!(allocations::during(launch_some), 0);
    });
}
