//! Variants and extra targets.

use warpfit_core::{Contract, Device, Facts, Kernel, PlanError, Request, Variant};

use crate::{assert_rows, check, fault, list, outcome, plan, query};

/// Each letter is a variant: it `f`its, is too `l`arge, is `u`ndecided or has an unmet `n`eed.
fn choose(letters: &str) -> String {
    let launch = Request::for_grid(133).block(256);
    let kernels = Vec::from_iter(letters.trim().chars().enumerate().map(|(position, letter)| {
        let mut contract = Contract::new();
        contract.cooperative = letter == 'u';
        (letter, Kernel::new(&format!("{letter}{position}"), Facts::new(), contract))
    }));
    let variants = kernels.iter().map(|(letter, kernel)| {
        let smem = if *letter == 'l' { 300_000 } else { 0 };
        Variant::new(kernel, launch.smem(smem)).needs("luck", *letter != 'n')
    });
    match query("h100").1.choose(variants) {
        Ok(plan) => {
            assert!(plan.is_for_kernel(&kernels[plan.variant()].1));
            let passed_over = list(plan.passed_over().iter().map(|variant| &variant.name));
            format!("{} [{passed_over}]", plan.verdict())
        }
        Err(PlanError::Refused(report)) => {
            let blamed = report.violations().iter().map(|each| each.variant().unwrap_or("it"));
            let passed_over = list(report.passed_over().iter().map(|variant| &variant.name));
            format!("{} [{passed_over}] {}", report.verdict(), list(blamed)).trim_end().into()
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_first_variant_that_fits_is_taken_and_a_refusal_covers_them_all() {
    assert_rows(
        choose,
        "
        ff => fits []
        lf => repaired [l0]
        nuff => repaired [n0; u1]
        l => fails [] it
        ll => fails [l0; l1] l0; l1
        nl => fails [n0; l1] l1
        lul => unknown [l0; u1; l2]
        n => there is no variant for this shape; passed over `n0`: it needs luck
        ",
    );
    assert_rows(
        |launch| outcome(plan(launch)),
        "
        h100 grid=[1,65535] block=32 indexing=direct,twin => fits
        h100 grid=[1,65536] block=32 indexing=direct,twin => grid-dim: variant `direct` → `stride`; grid-dim: grid.y 65,536 → 65,535
        ",
    );
}

#[test]
fn check_fails_where_an_extra_target_would() {
    assert_rows(
        |launch| {
            let (query, planner) = query(launch);
            let (kernel, request) = &query.launches().unwrap()[0];
            let outcome = outcome(check(launch));
            assert_eq!(planner.fits(kernel, request), outcome == "fits", "{launch}");
            outcome
        },
        "
        h100 also=mi300x grid=1 num_warps=16 => fits
        h100 also=mi300x grid=1 num_warps=32 => threads-per-block 2048/1024
        h100 also=mi300x smem=300000 => shared-memory 300000/232448; shared-memory 300000/65536
        h100 also=h100 smem=300000 => shared-memory 300000/232448
        h100 also=a100 grid=132 block=256 cooperative => unknown
        # What the compiler chose holds for its own architecture only.
        h100 also=mi300x grid=1 block=64 arch=sm_90 => fits
        mi300x also=h100 grid=1 block=64 registers=512 => fits
        h100 also=mi300x grid=1 num_warps=4 required_block=128 => fits
        h100 also=mi300x grid=1 num_warps=4 required_block=128 block_rule=fixed => required-block.x 256/128
        h100 also=mi300x grid=1 num_warps=16 registers=128 max_threads=512 => fits
        h100 also=mi300x grid=1 num_warps=16 registers=64 max_threads=512 => launch-bounds 1024/512
        h100 also=mi300x grid=1 num_warps=16 registers=64 max_threads=512 required_block=512 => fits
        # A limit that only such a choice breaks is a forecast.
        h100 also=mi300x grid=1 num_warps=4 smem=131072 => unknown
        h100 also=mi300x grid=1 num_warps=4 smem=131072 block_rule=fixed triton => unknown
        h100 also=mi300x grid=1 num_warps=4 smem=131072 block_rule=fixed => shared-memory 131072/65536
        h100 also=mi300x grid=1 num_warps=4 smem_per_warp=32768 => shared-memory 131072/65536
        mi300x also=h100 grid=1 block=1024 registers=128 => fits
        ",
    );
}

#[test]
fn a_kernel_keeps_only_the_facts_that_hold_on_the_target() {
    let planner = query("h100").1;
    let portable = Facts::new().static_smem(64).param_bytes(8).required_block(96);
    let mut compiled =
        portable.registers(80).max_threads(768).blocks_per_sm(2).arch(planner.device().arch());
    (compiled.scalar_registers, compiled.lanes) = (Some(20), Some(32));
    let on = |target, mut facts: Facts| {
        facts.resident_clusters = Some(9);
        let kernel = Kernel::new("k", facts, Contract::new());
        let target = Device::named(target).unwrap();
        let crossing = warpfit_core::Crossing::new(Some(planner.device().arch()), &target);
        *crossing.carry(&kernel, &Request::new()).0.facts()
    };
    assert_eq!(on("h200", compiled), compiled);
    assert_eq!(on("mi300x", compiled), portable);
    assert_eq!(on("mi300x", compiled.registers(32).max_threads(1024)), portable);
    assert_eq!(on("mi300x", compiled.max_threads(736)), portable.max_threads(736));
}

#[test]
fn a_plan_stays_its_own_devices_and_fails_where_an_extra_target_has_none() {
    assert_rows(
        |launch| {
            let (query, planner) = query(launch);
            let (kernel, request) = &query.launches().unwrap()[0];
            let summary = |planned: Result<warpfit_core::Plan, PlanError>| match planned {
                Ok(plan) => format!("{} [{}]", plan.verdict(), list(plan.warnings().iter().map(|each| each.rule))),
                Err(error) => list(error.report().unwrap().violations().iter().map(fault)),
            };
            let (alone, chosen) = (planner.plan(kernel, request), planner.choose([Variant::new(kernel, *request)]));
            assert_eq!(format!("{alone:?}"), format!("{chosen:?}"), "one variant is no choice");
            summary(alone)
        },
        "
        h100 also=mi300x grid=1 num_warps=16 => fits []
        h100 also=mi300x grid=1 num_warps=32 => fits [threads-per-block]
        h100 also=mi300x grid=1 num_warps=32 block_rule=fixed => threads-per-block 2048/1024
        h100 also=mi300x grid=[1,70000] block=64 indexing=direct,stride => repaired []
        h100 also=mi300x,sm_86 grid=1 block=64 smem=200000 => shared-memory 200000/65536; shared-memory 200000/101376
        h100 also=a100 grid=132 block=256 cooperative => fits [residency]
        h100 also=mi300x grid=1 num_warps=4 smem=131072 => fits [shared-memory]
        mi300x also=h100 grid=1 block=1024 registers=128 => fits [registers]
        mi300x also=h100 grid=1 block=768 registers=128 max_threads=768 => fits []
        h100 grid=[65536,32767] num_warps=4 triton index_width=u64 => fits []
        h100 grid=[65536,32768] num_warps=4 index_width=u64 => fits [launcher-overflow]
        h100 grid=[65536,32768] num_warps=4 triton => launcher-overflow 2147483648/2147483647
        h100 grid=[65536,32768] num_warps=4 triton index_width=u64 indexing=stride => repaired []
        h100 grid=[65536,32768] num_warps=4 triton index_width=u64 cluster=2 => fits []
        ",
    );
    assert_eq!(query("h100 also=mi300x").1.extra_targets(), [Device::named("mi300x").unwrap()]);
}
