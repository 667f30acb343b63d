//! A plan from a memo is exactly the planner's, for any sequence of requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpfit_core::memo::{Form, Memo, Survey, contract_word};
use warpfit_core::reading::{AxisReading, AxisUse, Reading};
use warpfit_core::testing::strategy;
use warpfit_core::{
    Axis, Block, BlockRule, Change, Contract, Device, Dim3, Facts, GridPolicy, IndexWidth, Kernel,
    Lanes, LaunchPlanner, Mapping, Plan, Request, Rule, Verdict,
};

use crate::model::{AXES, Problem};
use crate::{scaled, seed, toys};

/// How often a memo gave each kind of plan for a request that it had not been asked before.
type Tally = BTreeMap<&'static str, u32>;

fn kinds(planner: &LaunchPlanner, request: &Request, plan: &Plan) -> Vec<&'static str> {
    let changes = plan.adjustments();
    let has_block = changes.iter().any(|own| !matches!(own.change, Change::Grid { .. }));
    let kinds = [
        ("unchanged", plan.verdict() == Verdict::Fits),
        ("a smaller block", has_block),
        ("a cap", !changes.is_empty() && !has_block),
        ("a policy", changes.iter().any(|own| own.rule == Rule::Residency)),
        ("an open block", request.block == Block::Open),
        ("a grid and items", request.grid.is_some() && request.items.is_some()),
        ("a cluster", request.cluster.is_some()),
        ("an extra target", !planner.extra_targets().is_empty()),
    ];
    kinds.into_iter().filter(|kind| kind.1).map(|kind| kind.0).collect()
}

/// Mostly near `size`, where a region's bounds are, or on a multiple of something.
fn nearby(rng: &mut Rng, size: u64) -> u64 {
    match rng.u8(..8) {
        0 => size,
        1 => rng.u64(..=size),
        2 => size.saturating_add(rng.u64(..=size)),
        3 => size.saturating_sub(rng.u64(..4)),
        4 => size.saturating_add(rng.u64(..4)),
        5 => (size >> rng.u8(..12)).max(1),
        6 => size.saturating_mul(rng.u64(1..9)),
        _ => rng.u64(1..=size.max(1)).checked_next_power_of_two().unwrap_or(size),
    }
}

/// The same form with other sizes, and now and then another form.
fn resized(rng: &mut Rng, like: &Request, tile: Option<Dim3>) -> Request {
    let mut request = *like;
    for axis in AXES {
        if rng.u8(..2 + 2 * axis as u8) != 0 {
            continue;
        }
        for size in [&mut request.items, &mut request.grid].into_iter().flatten() {
            size[axis] = nearby(rng, size[axis]);
        }
        if let (Some(items), Some(grid), Some(old)) = (request.items, &mut request.grid, like.grid)
        {
            let covering = tile.map_or(1, |tile| items[axis].div_ceil(tile[axis]));
            grid[axis] = [grid[axis], old[axis], covering, covering][rng.usize(..4)];
        }
    }
    request.row_len = request.row_len.map(|size| nearby(rng, size));
    request.smem = request.smem.map(|size| if rng.bool() { size } else { nearby(rng, size) });
    match rng.u8(..100) {
        0 => request.block(rng.u64(1..12)),
        1 => request.allow(Rule::IndexWidth),
        2 => request.cluster(rng.u64(1..4)),
        3 => request.smem(0),
        4 => request.row_len(rng.u64(..40)),
        _ => request,
    }
}

fn tile(planner: &LaunchPlanner, kernel: &Kernel, request: &Request) -> Option<Dim3> {
    let (device, kernel) = (planner.device().clone(), kernel.clone());
    let problem = Problem { device, kernel, request: *request, max_launches: 1 };
    let block = problem.written_block()?;
    Some(AXES.map(|axis| problem.tile(block, axis).max(1)).into())
}

/// Asks `memo` for `count` requests that wander off from `first`.
fn wander(
    rng: &mut Rng,
    (memo, subject): (&mut Memo<(u64, Request)>, u64),
    (planner, kernel, first): (&LaunchPlanner, &Kernel, Request),
    count: u32,
    tally: &mut Tally,
) {
    // Few numbers stand for many subjects, so that hints lead astray.
    let (is_its, mut last) = (|note: &(u64, Request)| note.0 == subject, first);
    let huge = Form::of(&first.block(u64::MAX));
    for step in 0..count {
        let request =
            &if step == 0 { first } else { resized(rng, &last, tile(planner, kernel, &last)) };
        let planned = planner.plan(kernel, request).ok();
        if let Some((recalled, (_, surveyed))) = memo.search(subject % 4, request, is_its) {
            let plan = recalled.plan();
            assert_eq!(
                Some(&plan),
                planned.as_ref(),
                "{request:?} in {recalled:?} of {kernel:?} on {planner:?}"
            );
            assert_eq!((recalled.grid(), recalled.smem()), (plan.grid(), plan.smem()));
            assert_eq!(recalled.plain_launch(), plan.plain_launch());
            assert!(plan.plain_launch().is_none_or(|own| plan.launches().eq([own.into()])));
            for kind in kinds(planner, request, &plan).into_iter().filter(|_| surveyed != request) {
                *tally.entry(kind).or_default() += 1;
            }
        } else if let Some(plan) = planned.clone().filter(|plan| !plan.is_empty()) {
            let region = Survey { planner, kernel, request, amend: &Some }.region(plan);
            memo.keep(subject % 4, region, (subject, *request));
            assert!(
                memo.recall(subject % 4, Form::of(request), request, is_its).is_some()
                    || Form::of(request) == huge,
                "{request:?} of {kernel:?}"
            );
        }
        match planned {
            Some(plan) if !plan.is_empty() => last = *request,
            None if step == 0 => return,
            _ => {}
        }
    }
}

/// The kernel as a backend has it, with code that may prove or refute a stride.
fn read(rng: &mut Rng, kernel: &Kernel) -> Kernel {
    let axes = [(); 3].map(|()| AxisReading {
        usage: *rng.choice(AxisUse::ALL).unwrap(),
        needs_whole_warps: rng.bool(),
        place: None,
    });
    let contract = if rng.bool() { kernel.contract().infer() } else { *kernel.contract() };
    let reading = Arc::new(Reading { axes, ..Reading::default() });
    kernel.with_contract(contract).with_reading(reading).judged_at_launch()
}

/// Now and then the grid is one that a policy reduces, which few generated launches have.
fn with_policy(rng: &mut Rng, kernel: Kernel, request: Request) -> (Kernel, Request) {
    if rng.u8(..4) != 0 {
        return (kernel, request);
    }
    let contract = kernel.contract().stride(AXES[rng.usize(..3) / 2]);
    let policy = if rng.bool() { GridPolicy::Always } else { GridPolicy::Fill };
    let mut request = request.policy(policy);
    for size in [&mut request.items, &mut request.grid].into_iter().flatten() {
        size.z = 1;
    }
    (kernel.with_contract(contract), request)
}

fn assert_each_is_common(tally: &Tally, least: u32) {
    println!("{tally:?}");
    assert!(tally.len() == 8 && tally.values().all(|&count| count >= least), "{tally:?}");
}

#[test]
fn a_memo_gives_the_planners_answer_on_toy_devices() {
    let (mut rng, mut memo, mut tally) = (Rng::with_seed(seed()), Memo::default(), Tally::new());
    for subject in 0..scaled(12_000) {
        let problem = toys::problem(&mut rng);
        let mut planner = LaunchPlanner::new(problem.device).max_launches(problem.max_launches);
        if rng.u8(..4) == 0 {
            planner = planner.also(toys::problem(&mut rng).device);
        }
        let kernel =
            if rng.u8(..4) == 0 { read(&mut rng, &problem.kernel) } else { problem.kernel };
        let (kernel, request) = with_policy(&mut rng, kernel, problem.request);
        let launch = (&planner, &kernel, request);
        wander(&mut rng, (&mut memo, subject.into()), launch, 60, &mut tally);
    }
    assert_each_is_common(&tally, scaled(100));
}

#[test]
fn a_memo_gives_the_planners_answer_on_catalogue_devices() {
    let (mut rng, mut memo, mut tally) = (Rng::with_seed(seed()), Memo::default(), Tally::new());
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed()), ..Config::default() });
    let devices = Vec::from_iter(Device::catalogue().map(|(_, device)| device));
    for subject in 0..scaled(3_000) {
        let [device, target] = [(); 2].map(|()| rng.choice(&devices).unwrap().clone());
        let launches = (strategy::kernels(), strategy::requests_for(&device));
        let (kernel, request) = launches.new_tree(&mut runner).unwrap().current();
        let planner = LaunchPlanner::new(device);
        let planner = if rng.u8(..6) == 0 { planner.also(target) } else { planner };
        let kernel = if rng.u8(..4) == 0 { read(&mut rng, &kernel) } else { (*kernel).clone() };
        let (kernel, request) = with_policy(&mut rng, kernel, *request);
        wander(&mut rng, (&mut memo, subject.into()), (&planner, &kernel, request), 60, &mut tally);
    }
    assert_each_is_common(&tally, scaled(100));
}

#[test]
fn sizes_that_are_all_new_need_few_regions() {
    let planner = &LaunchPlanner::new(Device::named("h100").unwrap());
    let contract = Contract::new().block(BlockRule::AnyWarps);
    let of_rows = &Kernel::new("k", Facts::new().registers(32), contract);
    let contract = contract.items_per_thread(1).stride(Axis::X);
    let kernel = &Kernel::new("k", Facts::new().registers(32), contract);
    let (mut rng, open) = (Rng::with_seed(seed()), Request::new());
    let fill = open.block(256).policy(GridPolicy::Fill);
    let rows = open.row_len(1);
    for (form, most) in
        [(open.block(256), 1), (open.block(2048), 1), (fill, 2), (open, 32), (rows, 400)]
    {
        let (mut memo, mut surveys) = (Memo::new(), 0);
        for _ in 0..5_000 {
            let mut size = |bits: u8| (rng.u64(..1 << bits) >> rng.u8(..bits)) + 1;
            let (request, kernel) = match form.row_len {
                Some(_) => (&form.items(size(16)).row_len(size(14)), of_rows),
                None => (&form.items(size(30)), kernel),
            };
            if memo.search(0, request, |()| true).is_none() {
                let plan = planner.plan(kernel, request).unwrap();
                memo.keep(0, Survey { planner, kernel, request, amend: &Some }.region(plan), ());
                surveys += 1;
            }
        }
        println!("{surveys} regions");
        assert!(surveys <= most, "{surveys} regions for {form:?}");
    }
}

#[test]
fn only_equal_contracts_have_equal_words() {
    let (mut rng, mut seen) = (Rng::with_seed(seed()), BTreeMap::new());
    for _ in 0..scaled(50_000) {
        // Contracts that differ in a field or two, by a bit or two, are the ones that could be confused.
        let mut contract = Contract::new();
        for _ in 0..rng.u8(1..4) {
            let (axis, size) = (AXES[rng.usize(..3)], (1 << rng.u8(..20)) - rng.u64(..2));
            contract = match rng.u8(..16) {
                0 => contract.mapping(axis, Mapping::PerThread(size)),
                1 => contract.mapping(axis, Mapping::PerBlock(size)),
                2 => contract.mapping(axis, Mapping::PerBlockRow),
                3 => {
                    [contract.stride(axis), contract.offset(axis), contract.infer()][rng.usize(..3)]
                }
                4 => contract.granule(size),
                5 => contract.block(*rng.choice(BlockRule::ALL).unwrap()),
                6 => contract.block_sizes(&[size]),
                7 => contract.block_axis(axis),
                8 => contract.index_width(*rng.choice(IndexWidth::ALL).unwrap()),
                9 => contract.smem(size, 0, 0),
                10 => contract.lanes(if rng.bool() { Lanes::Any } else { Lanes::Exactly(size) }),
                11 => contract.no_bounds_check(),
                12 => contract.cooperative(),
                13 => contract.sliced_twin().unwrap_or(contract),
                _ => {
                    contract.triton = true;
                    contract
                }
            };
        }
        if let word @ 1.. = contract_word(&contract) {
            assert_eq!(*seen.entry(word).or_insert(contract), contract);
        }
    }
    assert!(seen.len() > scaled(2_000) as usize, "{}", seen.len());
}
