//! The six guarantees: legal, exactly once, minimal, within contract, complete and total. `work`
//! and `help` add those on how work is written, and on what a violation offers, and `regions` that on memos.
//!
//! Every run is seeded. `WARPFIT_TEST_SEED` picks other problems, and `WARPFIT_TEST_PERCENT`
//! scales their number.

#![cfg(test)]

mod brute_force;
mod help;
mod model;
mod properties;
mod regions;
mod toys;
mod work;

use std::cell::RefCell;
use std::collections::BTreeMap;

use fastrand::Rng;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpfit_core::testing::strategy;
use warpfit_core::{Device, PlanError, Verdict};

use crate::model::Problem;

fn seed() -> u64 {
    std::env::var("WARPFIT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn scaled(count: u32) -> u32 {
    std::env::var("WARPFIT_TEST_PERCENT")
        .map_or(count, |percent| count / 100 * percent.parse::<u32>().unwrap())
}

/// A property that few problems reach would hold for no reason.
fn assert_common(verdicts: &BTreeMap<Verdict, u32>, least: u32) {
    println!("{verdicts:?}");
    for verdict in [Verdict::Fits, Verdict::Repaired, Verdict::Fails] {
        assert!(verdicts.get(&verdict).is_some_and(|&count| count >= least), "{verdicts:?}");
    }
}

#[test]
fn they_hold_on_every_catalogue_device() {
    let verdicts = RefCell::new(BTreeMap::new());
    for (position, (_, device)) in (0..).zip(Device::catalogue()) {
        let rng_seed = RngSeed::Fixed(seed() * 1000 + position);
        let mut runner = TestRunner::new(Config {
            cases: scaled(1_000),
            rng_seed,
            failure_persistence: None,
            ..Config::default()
        });
        let result = runner.run(
            &(strategy::kernels(), strategy::requests_for(&device)),
            |(kernel, request)| {
                let problem = Problem {
                    device: device.clone(),
                    kernel: (*kernel).clone(),
                    request: *request,
                    max_launches: 1 << 20,
                };
                *verdicts.borrow_mut().entry(properties::hold(&problem)).or_insert(0) += 1;
                Ok(())
            },
        );
        result.unwrap_or_else(|error| panic!("{device}: {error}"));
    }
    assert_common(&verdicts.into_inner(), scaled(2_000));
}

#[test]
fn they_hold_on_toy_devices_by_brute_force() {
    let (mut rng, mut verdicts) = (Rng::with_seed(seed()), BTreeMap::new());
    for round in 0..scaled(60_000) {
        let problem =
            if round % 10 == 0 { toys::slicing_puzzle(&mut rng) } else { toys::problem(&mut rng) };
        *verdicts.entry(properties::hold(&problem)).or_insert(0) += 1;
        match properties::solve(&problem) {
            Err(PlanError::Refused(report)) => assert_eq!(
                brute_force::any_answer(&problem),
                None,
                "complete: {report} for {problem:#?}"
            ),
            Ok((plan, problem)) if problem.contract().index_width.is_none() => {
                let Some(items) = problem.request.items else { continue };
                assert!(
                    brute_force::visits(&problem, &plan, items).iter().all(|&count| count == 1),
                    "exactly once: {problem:#?}"
                );
            }
            _ => {}
        }
    }
    assert_common(&verdicts, scaled(2_000));
}

/// The strategies stay near what can be launched. This sets any field to any extreme.
#[test]
fn no_number_makes_it_panic() {
    use warpfit_core::batch::Query;
    const EXTREMES: [u64; 12] = [
        0,
        1,
        2,
        3,
        64,
        1025,
        65_536,
        (1 << 31) - 1,
        1 << 32,
        (1 << 63) + 1,
        u64::MAX - 1,
        u64::MAX,
    ];
    let sizes = [
        "grid",
        "items",
        "block",
        "items_per_thread",
        "items_per_block",
        "cluster",
        "granule",
        "required_block",
    ];
    let counts = [
        "num_warps",
        "row_len",
        "smem",
        "smem_per_warp",
        "smem_per_thread",
        "static_smem",
        "registers",
        "scalar_registers",
        "max_threads",
        "param_bytes",
        "tensor_memory",
        "stack_bytes",
        "block_sizes",
        "blocks_per_sm",
    ];
    let words: [(&str, &[&str]); 6] = [
        ("indexing", &["stride", "twin,offset", "offset,offset,offset", "stride,stride,stride"]),
        ("block_rule", &["any-warps", "pow2-warps", "recompile", "any", "pow2-threads"]),
        ("index_width", &["i32", "u64"]),
        ("policy", &["always", "fill", "never"]),
        ("block_axis", &["y", "z"]),
        ("also", &["mi300x", "sm_70"]),
    ];
    let (mut rng, mut answered) = (Rng::with_seed(seed()), 0);
    for _ in 0..scaled(40_000) {
        let mut keys = serde_json::json!({ "device": rng.choice(["h100", "mi300x", "gfx1100", "mi100"]), "cooperative": rng.u8(..4) == 0, "no_bounds_check": rng.u8(..6) == 0, "rewritten": rng.u8(..6) == 0 });
        for (position, key) in sizes.into_iter().enumerate() {
            if rng.u8(..if position < 3 { 2 } else { 6 }) == 0 {
                keys[key] = (0..rng.u8(1..=3)).map(|_| rng.choice(EXTREMES)).collect();
            }
        }
        for _ in 0..rng.u8(..4) {
            keys[rng.choice(counts).unwrap()] = rng.choice(EXTREMES).into();
        }
        for (key, values) in words {
            if rng.bool() {
                keys[key] = (*rng.choice(values).unwrap()).into();
            }
        }
        let query = Query::from_value(&keys).unwrap();
        let planner = query.planner(Device::named).unwrap();
        let answers = std::panic::catch_unwind(|| [query.check(&planner), query.plan(&planner)]);
        for answer in answers.unwrap_or_else(|_| panic!("total: {keys}")).into_iter().flatten() {
            assert_eq!(answer.verdict == Verdict::Fails, !answer.violations.is_empty(), "{keys}");
            answered += 1;
        }
    }
    assert!(answered > scaled(30_000), "{answered}");
}
