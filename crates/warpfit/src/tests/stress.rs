//! Many threads, many launches, and a driver that fails halfway.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use super::allocations::{self, Counting};
use super::fake::Fake;
use crate::tune::{Candidate, Outcome, Table, Tunable, TunedKernel};
use crate::{
    Axis, BlockRule, Contract, DeclaredKernel, Error, Gpu, Plan, Request, Result, Source, Verdict,
};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const THREADS: u64 = 16;

/// A GPU whose launches have at most 8 blocks.
fn toy_gpu() -> (Fake, Gpu) {
    let (fake, gpu) = Fake::gpu("mi300x");
    (fake, gpu.lowered(|limits| limits.max_grid.x = 8).unwrap())
}

/// A direct kernel, and its twin that runs in slices.
fn twins(gpu: &Gpu) -> DeclaredKernel {
    let direct = Contract::new().items_per_block(1).block(BlockRule::AnyWarps);
    let sliced = Fake::declare(gpu, "sliced", direct.offset(Axis::X)).unwrap();
    Fake::declare(gpu, "direct", direct).unwrap().or(sliced).unwrap()
}

fn launch(gpu: &Gpu, kernel: &DeclaredKernel, request: Request) -> Result<Plan> {
    // SAFETY: nothing runs.
    unsafe { gpu.launch(kernel, request, &[]) }
}

/// Two variants of one block, neither compiled yet, and a table in which each wins at some sizes.
fn tuned(gpu: &Gpu) -> (TunedKernel<1>, Table) {
    let candidates = [("small", "1 32"), ("large", "2 32")].map(|(name, code)| {
        let request = |_| Request::for_grid(1).block(64);
        Candidate::new(name, Source::new("k.cu", code), Contract::new(), request)
    });
    let kernel = TunedKernel::new(gpu, "k", ["n"], candidates).unwrap();
    let mut table = Table::new();
    for (size, times) in [(1, [1, 2]), (1 << 20, [2, 1])] {
        let outcomes = times.map(|time| Outcome::Timed(Duration::from_micros(time)));
        let outcomes = outcomes.into_iter().enumerate();
        table.record(gpu.device(), kernel.space(), [size], outcomes).unwrap();
    }
    (kernel.tuned(&table), table)
}

/// Starts `work` on all threads at the same moment, giving each its number.
fn together(work: impl Fn(u64) + Sync) {
    let start = Barrier::new(THREADS as usize);
    thread::scope(|scope| {
        for number in 0..THREADS {
            let (start, work) = (&start, &work);
            scope.spawn(move || {
                start.wait();
                work(number);
            });
        }
    });
}

#[test]
fn threads_that_share_a_planner_and_a_kernel_get_the_plans_of_one_thread() {
    let (fake, gpu) = toy_gpu();
    let kernel = twins(&gpu);
    let request = |items: u64| Request::for_items(items).block(64_u64 << (items % 7));
    let alone: Vec<_> = (0..40).map(|items| kernel.plan(request(items)).unwrap()).collect();
    together(|number| {
        for items in (number..number + 400).map(|round| round % 40) {
            assert_eq!(launch(&gpu, &kernel, request(items)).unwrap(), alone[items as usize]);
            let planned = gpu.planner().choose(kernel.variants(request(items)));
            assert_eq!(planned.unwrap(), alone[items as usize]);
        }
    });
    assert_eq!(fake.state().blocks, THREADS * 10 * (0..40).sum::<u64>());
}

#[test]
fn threads_that_share_a_tuned_kernel_and_its_table_compile_each_variant_once() {
    for _ in 0..20 {
        let (fake, gpu) = toy_gpu();
        let (kernel, table) = tuned(&gpu);
        together(|number| {
            let own = tuned(&toy_gpu().1).0.tuned(&table);
            for round in 0..20 {
                let winner = (number + round) as usize % 2;
                let size = [1 + round, (1 << 19) + number * 1000 + round][winner];
                // SAFETY: nothing runs.
                assert_eq!(unsafe { kernel.launch([size], &[]) }.unwrap().variant, winner);
                assert_eq!(own.plan([size]).unwrap().variant, winner);
            }
        });
        let state = fake.state();
        assert_eq!((state.compiled.len(), state.launches), (2, THREADS * 20));
    }
}

#[test]
fn a_million_launches_keep_no_memory() {
    let (fake, gpu) = toy_gpu();
    let (kernel, (tuned, _)) = (twins(&gpu), tuned(&gpu));
    let round = |number: u64| {
        let request = Request::for_items(1 + number % 8).block(64);
        match number % 100 {
            0 => assert!(launch(&gpu, &kernel, request.smem(1 << 20)).is_err()),
            1 => assert_eq!(launch(&gpu, &kernel, request.items(17)).unwrap().launch_count(), 3),
            // SAFETY: nothing runs.
            2..10 => drop(unsafe { tuned.launch([number], &[]) }.unwrap()),
            _ => assert_eq!(launch(&gpu, &kernel, request).unwrap().verdict(), Verdict::Fits),
        }
    };
    // The first use of each variant compiles it.
    (0..100).chain(1_000_000..1_000_100).for_each(round);
    assert_eq!(allocations::kept(|| (0..1_000_000).for_each(round)), 0);
    assert!(fake.state().launches > 1_000_000);
}

#[test]
fn a_million_slices_allocate_nothing() {
    let (fake, gpu) = toy_gpu();
    let kernel = twins(&gpu);
    let plan = kernel.plan(Request::for_items(8 << 20).block(64)).unwrap();
    // SAFETY: nothing runs.
    assert_eq!(allocations::during(|| unsafe { gpu.execute(&kernel, &plan, &[]) }.unwrap()), 0);
    let state = fake.state();
    assert_eq!((state.launches, state.blocks), (1 << 20, 8 << 20));
}

#[test]
fn a_slice_that_fails_says_how_many_ran_and_ends_the_launch() {
    for accepted in 0..5 {
        let (fake, gpu) = toy_gpu();
        let (kernel, request) = (twins(&gpu), Request::for_items(35).block(64));
        fake.state().fails_after = Some(accepted);
        let error = launch(&gpu, &kernel, request).unwrap_err();
        let cause = match &error {
            // Nothing ran, so nothing was interrupted.
            _ if accepted == 0 => &error,
            Error::Interrupted { kernel, launched, total, cause, .. } => {
                assert_eq!((&**kernel, *launched, *total), ("sliced", accepted, 5));
                assert!(error.to_string().contains(&format!("after {accepted} of its 5")));
                cause
            }
            _ => panic!("{error}"),
        };
        assert!(matches!(cause, Error::Driver { code: 2, .. }), "{error}");
        assert_eq!(fake.state().blocks, 8 * accepted);
        launch(&gpu, &kernel, request).unwrap();
        assert_eq!(fake.state().blocks, 8 * accepted + 35, "the kernel is as good as before");
    }
}
