//! Help is true. This reads each figure from the text, as a user would, and checks the launch with it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpfit_core::testing::strategy;
use warpfit_core::{
    Axis, Device, Dim3, Kernel, LaunchPlanner, Report, Request, Rule, Verdict, Violation,
};

use crate::{scaled, seed};

/// The size that stands between `before` and `after` in `text`.
fn figure(text: &str, before: &str, after: &str) -> Option<Dim3> {
    let rest = text.split_once(before)?.1;
    let end = rest.find(|c: char| !(c.is_ascii_digit() || " ,×".contains(c))).unwrap_or(rest.len());
    let axes = rest[..end].split('×').map(|axis| axis.replace(',', "").trim().parse().ok());
    let axes: Vec<u64> = axes.collect::<Option<_>>()?;
    let size = [0, 1, 2].map(|axis| axes.get(axis).copied().unwrap_or(1));
    rest[end..].starts_with(after).then_some(size.into())
}

/// The launch with all the figures of one clause, if it has any.
fn follow(
    clause: &str,
    violation: &Violation,
    (kernel, request, grid): (&Kernel, &Request, Option<Dim3>),
) -> Option<(Kernel, Request)> {
    let (mut facts, mut changed) = (*kernel.facts(), *request);
    let size = |before, after| figure(clause, before, after);
    let count = |before, after| size(before, after).map(|size| size.x);
    changed = size("a block of ", "").map_or(changed, |block| changed.block(block));
    changed = count("num_warps = ", "").map_or(changed, |warps| changed.num_warps(warps));
    changed.grid = size("a grid of ", "").or(changed.grid);
    changed.cluster = size("a cluster of ", "").or(changed.cluster);
    changed.smem = count("", "bytes of dynamic").or(count("request ", "bytes")).or(changed.smem);
    for &axis in Axis::ALL {
        if let Some(blocks) = figure(clause, &format!("grid.{axis} = "), "") {
            changed.grid.insert(request.grid.or(grid)?)[axis] = blocks.x;
        }
    }
    if let Some((items, most)) = changed.items.as_mut().zip(count("at most ", "items")) {
        items[violation.axis()?] = most;
    }
    facts.registers = count("at most ", "registers").or(facts.registers);
    match violation.rule() {
        Rule::ParamBytes => facts.param_bytes = count("at most ", "bytes"),
        _ => facts.static_smem = count("at most ", "bytes").or(facts.static_smem),
    }
    (changed != *request || facts != *kernel.facts()).then(|| (kernel.with_facts(facts), changed))
}

fn faults(report: &Report) -> Vec<(Rule, Option<Axis>)> {
    report.violations().iter().map(|own| (own.rule(), own.axis())).collect()
}

/// The rule behind each figure that was followed.
fn follow_all(planner: &LaunchPlanner, kernel: &Kernel, request: &Request) -> Vec<Rule> {
    let before = planner.check(kernel, request);
    let refusal = planner.plan(kernel, request).err();
    // A refusal's help is for the block that it judged.
    let refusal = refusal.as_ref().and_then(|error| error.report());
    let refusal = refusal.filter(|report| report.block() == before.block());
    let broken = faults(&before);
    let is_as_written = |own: &&Violation| broken.contains(&(own.rule(), own.axis()));
    let violations =
        before.violations().iter().chain(refusal.into_iter().flat_map(Report::violations));
    let mut followed = Vec::new();
    for violation in violations.filter(is_as_written) {
        for clause in violation.help().split("; ") {
            let launch = (kernel, request, before.grid());
            let Some((kernel, changed)) = follow(clause, violation, launch) else { continue };
            let after = planner.check(&kernel, &changed);
            // One figure need not cure a second, separate fault, but it must add none.
            let is_true = match (&broken[..], before.undecided()) {
                ([_], None) => matches!(after.verdict(), Verdict::Fits | Verdict::Empty),
                _ => {
                    let left = faults(&after);
                    left.len() < broken.len() && left.iter().all(|own| broken.contains(own))
                }
            };
            assert!(is_true, "{violation}\nleads to\n{after}");
            followed.push(violation.rule());
        }
    }
    followed
}

#[test]
fn every_figure_that_help_offers_passes() {
    let followed = RefCell::new(BTreeMap::new());
    for (position, (_, device)) in (0..).zip(Device::catalogue()) {
        let planner = LaunchPlanner::new(device.clone());
        let mut runner = TestRunner::new(Config {
            cases: scaled(300),
            rng_seed: RngSeed::Fixed(seed() * 1000 + position),
            failure_persistence: None,
            max_shrink_iters: 200,
            ..Config::default()
        });
        let problems = (strategy::kernels(), strategy::requests_for(&device));
        let result = runner.run(&problems, |(kernel, request)| {
            for rule in follow_all(&planner, &kernel, &request) {
                *followed.borrow_mut().entry(rule).or_insert(0) += 1;
            }
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{device}: {error}"));
    }
    let followed = followed.into_inner();
    println!("{followed:?}");
    let common = followed.values().filter(|&&count| count >= scaled(100) / 2);
    assert!(common.count() >= 8, "{followed:?}");
}
