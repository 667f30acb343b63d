//! The contract test, on kernels that the host plays from each plan. `tests/` runs it on a GPU.

use super::fake::Fake;
use crate::testing::{ContractError, ContractTest, Tested};
use crate::{Axis, BlockRule, Contract, DeclaredKernel, Launch, Plan, Request, Result};

fn declare(name: &str, contract: Contract) -> Result<DeclaredKernel> {
    Fake::declare(&Fake::gpu("h100").1, name, contract.items_per_thread(1))
}

/// How often each item is visited, if a thread starts at `first` and goes on by `step`.
fn visits(n: u64, plan: &Plan, walk: impl Fn(&Launch, u64, u64) -> (u64, u64)) -> Result<Vec<u32>> {
    let mut visits = vec![0; n as usize];
    for launch in plan.launches() {
        for thread in 0..launch.grid.x * launch.block.x {
            let (first, step) = walk(&launch, thread / launch.block.x, thread % launch.block.x);
            (first..n).step_by(step as usize).for_each(|item| visits[item as usize] += 1);
        }
    }
    Ok(visits)
}

fn test(
    contract: Contract,
    block: Option<u64>,
    walk: impl Fn(&Launch, u64, u64) -> (u64, u64),
) -> Result<Tested, ContractError> {
    let request =
        |n| block.map_or(Request::for_items(n), |block| Request::for_items(n).block(block));
    ContractTest::new(&declare("k", contract)?, request)
        .sizes(1..=3000)
        .run(|n, plan| visits(n, plan, &walk))
}

fn strided(launch: &Launch, block: u64, thread: u64) -> (u64, u64) {
    (block * launch.block.x + thread, launch.grid.x * launch.block.x)
}

fn direct(launch: &Launch, block: u64, thread: u64) -> (u64, u64) {
    (block * launch.block.x + thread, u64::MAX)
}

const STRIDES: Contract = Contract::new().stride(Axis::X);

#[test]
fn a_true_contract_passes_and_says_what_it_did_not_test() {
    let tested = test(STRIDES.stride(Axis::Y).block(BlockRule::AnyWarps), None, strided).unwrap();
    assert!(tested.trials > 100, "{tested}");
    assert_eq!(tested.untested, ["`k`: it strides on y"]);
}

#[test]
fn a_false_stride_shrinks_to_one_item_past_a_block() {
    assert_eq!(
        test(STRIDES, Some(192), direct).unwrap_err().to_string(),
        "the contract of `k` says that it strides on x, which is false at size 193\n  plain: grid 2, block 192\n  \
         tried: grid 1, block 192\n  result 192 is 0 instead of 1 (1 of 193 differ)"
    );
}

#[test]
fn an_ignored_offset_and_an_assumed_block_are_caught() {
    let error =
        test(Contract::new().offset(Axis::X).granule(2), Some(64), direct).unwrap_err().to_string();
    assert!(
        error.contains("runs in slices on x, which is false at size 129")
            && error.contains("in 2 slices"),
        "{error}"
    );
    let assumes_256 = |_: &Launch, block, thread| (block * 256 + thread, u64::MAX);
    let error = test(Contract::new().block(BlockRule::Pow2Warps), Some(256), assumes_256)
        .unwrap_err()
        .to_string();
    assert!(error.contains("any block under pow2-warps, which is false at size 33"), "{error}");
}

#[test]
fn each_variant_is_compared_with_the_first() {
    let kernel = declare("first", Contract::new())
        .unwrap()
        .or(declare("second", Contract::new()).unwrap())
        .unwrap();
    let second = kernel.kernels().last().unwrap();
    let outcome = ContractTest::new(&kernel, Request::for_items)
        .run(|n, plan| Ok(vec![f32::NAN, f32::from(n > 40 && plan.is_for_kernel(second))]));
    assert!(
        matches!(outcome, Err(ContractError::Broken(found)) if found.kernel == "second" && found.size == 41)
    );
}

#[test]
fn a_test_that_shows_nothing_does_not_pass() {
    assert!(matches!(
        test(Contract::new(), Some(64), direct),
        Err(ContractError::NothingTested(_))
    ));
    let (kernel, mut calls) = (declare("k", STRIDES).unwrap(), 0..);
    let one_block = ContractTest::new(&kernel, |n| Request::for_items(n).block(64)).sizes(1..=64);
    assert!(matches!(one_block.run(|_, _| Ok(vec![0])), Err(ContractError::NothingTested(_))));
    assert!(matches!(
        one_block.run(|_, _| Ok(vec![calls.next()])),
        Err(ContractError::NotRepeatable { size: 1, .. })
    ));
}

#[test]
fn an_output_that_no_launch_changes_is_no_evidence() {
    let kernel = declare("k", STRIDES).unwrap();
    let test = ContractTest::new(&kernel, |n| Request::for_items(n).block(64));
    let untouched = test.run(|n, _| Ok(Vec::from_iter(0..n)));
    let needs_a_launch =
        test.run(|n, plan| Ok(vec![0.0; (n * plan.grid().x / plan.grid().x) as usize]));
    for outcome in [untouched, needs_a_launch] {
        assert!(outcome.unwrap_err().to_string().contains("the output never changed"));
    }
}

#[test]
fn partial_warps_and_listed_blocks_are_tried() {
    let whole_warps = |launch: &Launch, block, thread| {
        (block * launch.block.x.next_multiple_of(32) + thread, u64::MAX)
    };
    let rule = |rule| Contract::new().block(rule);
    for block in [None, Some(256)] {
        for sound in [rule(BlockRule::AnyWarps), Contract::new().block_sizes(&[32, 256])] {
            test(sound, block, whole_warps).unwrap();
        }
        for wrong in [
            rule(BlockRule::Any),
            rule(BlockRule::Pow2Threads),
            Contract::new().block_sizes(&[20, 256]),
        ] {
            test(wrong, block, direct).unwrap();
            assert!(matches!(test(wrong, block, whole_warps), Err(ContractError::Broken(_))));
        }
    }
}
