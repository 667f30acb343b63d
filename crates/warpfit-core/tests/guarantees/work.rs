//! The verdict follows from the work and not from how it is written, and a repair adds no thread.

use fastrand::Rng;
use warpfit_core::{
    Axis, BlockRule, Contract, Device, Dim3, Facts, GridPolicy, IndexWidth, Indexing, Kernel,
    LaunchPlanner, Request, Rule, Verdict,
};

use crate::{scaled, seed};

/// Each round gets a catalogue device.
fn rounds(mut round: impl FnMut(&mut Rng, &LaunchPlanner)) {
    let planners =
        Vec::from_iter(Device::catalogue().map(|(_, device)| LaunchPlanner::new(device)));
    let mut rng = Rng::with_seed(seed());
    for planner in planners.iter().cycle().take(scaled(20_000) as usize) {
        round(&mut rng, planner);
    }
}

/// Below 2^`bits`, with every magnitude as likely as another.
fn size(rng: &mut Rng, bits: u32) -> u64 {
    let least = 1 << rng.u32(..bits);
    rng.u64(least..2 * least)
}

fn width(rng: &mut Rng) -> IndexWidth {
    *rng.choice(IndexWidth::ALL).unwrap()
}

fn kernel(contract: Contract) -> Kernel {
    Kernel::new("k", Facts::new(), contract)
}

#[test]
fn an_index_width_counts_as_checked_only_if_every_index_fits() {
    let mut checked = 0;
    rounds(|rng, planner| {
        let (width, rows, row_len, blocks) =
            (width(rng), size(rng, 24), size(rng, 20), size(rng, 28));
        let contract = Contract::new().index_width(width);
        let step = blocks * 128;
        for (contract, request, fits) in [
            (contract, Request::for_rows(rows, row_len), rows * row_len - 1 <= width.max_index()),
            (contract.stride(Axis::X), Request::for_grid(blocks).items(rows), step < 1 << 32),
        ] {
            let report = planner.check(&kernel(contract), &request.block(128));
            if report.verdict() == Verdict::Fits {
                let is_checked = !report.unchecked().contains(Rule::IndexWidth);
                let warns = report.warnings().iter().any(|own| own.rule == Rule::IndexWidth);
                assert_eq!((is_checked, warns), (fits, !fits), "{request:?} in {width}");
                checked += u32::from(is_checked);
            }
        }
    });
    assert!(checked > scaled(10_000), "{checked}");
}

#[test]
fn the_same_work_gets_the_same_verdict_however_it_is_written() {
    let mut planned = [0; 2];
    rounds(|rng, planner| {
        let (block, per_thread) = (64 << rng.u8(..4), rng.u64(1..=4));
        let mut contract = Contract::new().items_per_thread(per_thread).index_width(width(rng));
        let ways = [Indexing::Direct, Indexing::Stride, Indexing::Offset];
        contract.indexing = [0; 3].map(|_| rng.choice(ways).unwrap());
        contract.rewritten = rng.bool();
        let grid = Dim3::new(size(rng, 26), size(rng, 18), 1);
        let items = Dim3::new(grid.x * block * per_thread, grid.y, 1);
        // Only items state a count, which must fit as well as the last index.
        if items.x.is_power_of_two() {
            return;
        }
        let (kernel, launch) = (kernel(contract), Request::new().block(block));
        let forms = [launch.grid(grid), launch.items(items), launch.grid(grid).items(items)];
        let checks = forms.map(|form| planner.check(&kernel, &form).verdict());
        assert_eq!(checks, [checks[0]; 3], "{items} under {contract:?}");
        let has_plan = planner.plan(&kernel, &forms[0]).is_ok();
        for policy in [GridPolicy::OverflowOnly, GridPolicy::Fill] {
            let plans = forms.map(|form| planner.plan(&kernel, &form.policy(policy)).is_ok());
            assert_eq!(plans, [has_plan; 3], "{items} under {policy} and {contract:?}");
        }
        planned[usize::from(has_plan)] += 1;
    });
    assert!(planned.iter().all(|&count| count > scaled(2_000)), "{planned:?}");
}

#[test]
fn a_repair_of_a_bare_grid_launches_the_same_threads() {
    let mut repaired = 0;
    rounds(|rng, planner| {
        let rule = rng.choice([BlockRule::AnyWarps, BlockRule::Pow2Warps]).unwrap();
        let contract = Contract::new().items_per_thread(rng.u64(1..=3)).block(rule);
        let kernel = Kernel::new("k", Facts::new().registers(rng.u64(32..200)), contract);
        let (cluster, block) = (rng.choice([1, 1, 1, 2]).unwrap(), 32 * rng.u64(1..=48));
        let blocks = cluster * size(rng, 12);
        let request = Request::for_grid(blocks).block(block).cluster(cluster);
        if let Ok(plan) = planner.plan(&kernel, &request) {
            assert_eq!(plan.grid().x * plan.block().x, blocks * block, "{blocks} × {block}");
            repaired += u32::from(plan.verdict() == Verdict::Repaired);
        }
    });
    assert!(repaired > scaled(4_000), "{repaired}");
}
