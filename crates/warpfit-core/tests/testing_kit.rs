//! The testing kit finds planted bugs, and says where they start.

use warpfit_core::testing::{Findings, SizeSearch};
use warpfit_core::{Axis, Contract, Device, Facts, Kernel, Request, Rule};

fn search(devices: &[&str]) -> SizeSearch {
    SizeSearch::new().devices(devices.iter().filter_map(|name| Device::named(name).ok()))
}

fn smallest(findings: &Findings, device: &str) -> Option<(u64, Vec<Rule>)> {
    findings.on(device)?.smallest.as_ref().map(|broken| (broken.size, broken.rules()))
}

#[test]
fn finds_the_exact_size_for_each_device() {
    let findings = search(&["h100", "mi300x"]).run(|items, _| Request::for_items(items).block(192));
    assert_eq!(smallest(&findings, "h100"), Some((((1 << 31) - 1) * 192 + 1, vec![Rule::GridDim])));
    let (size, rules) = smallest(&findings, "MI300X").unwrap();
    assert_eq!((size, rules[0]), (u64::from(u32::MAX) / 192 * 192 + 1, Rule::ThreadsPerAxis));
}

#[test]
fn finds_a_fault_that_larger_sizes_do_not_have() {
    let warps = |columns: u64| if (32_768..36_000).contains(&columns) { 32 } else { 8 };
    let findings = search(&["h100", "a100", "mi300x"])
        .sizes(1..=1 << 20)
        .run(|columns, _| Request::for_grid(1).num_warps(warps(columns)));
    assert_eq!(smallest(&findings, "mi300x").unwrap().0, 32_768);
    let text = findings.to_string();
    assert!(text.starts_with("breaks at size 32,768 on AMD Instinct MI300X\n  error["), "{text}");
    assert!(text.contains("\nno break up to size 1,048,576 on NVIDIA H100, NVIDIA A100\nnot checked in full: launch-bounds"), "{text}");
}

#[test]
fn a_panic_is_a_break() {
    let findings = search(&["t4"]).run(|items, _| {
        Request::for_grid(1).smem(u16::try_from(items / 3).map(|_| 0).expect("too many"))
    });
    let broken = findings.all()[0].smallest.as_ref().unwrap();
    assert_eq!(broken.size, 3 << 16);
    assert!(broken.to_string().starts_with("the function panicked: too many"));
}

#[test]
fn repairs_count_only_when_asked_for() {
    let kernel = Kernel::new("strided", Facts::new(), Contract::new().stride(Axis::X));
    let search = search(&["mi300x"]).kernel(kernel).sizes(1..=u64::MAX);
    let launch = |items, _: &Device| Request::for_items(items).block(256);
    assert!(!search.run(launch).is_clean());
    assert!(search.with_repairs().run(launch).is_clean());
}

#[test]
fn what_was_not_judged_is_not_clean() {
    let meaningless = search(&["h100"]).run(|items, _| Request::for_items(items).num_warps(4));
    assert!(
        !meaningless.is_clean()
            && meaningless.to_string().contains("undecided at size 1: num_warps with items")
    );
    let (from, to) = (2, 1);
    assert!(!search(&["h100"]).sizes(from..=to).run(|_, _| Request::for_grid(1)).is_clean());
}

#[cfg(feature = "proptest")]
mod strategies {
    use std::collections::BTreeSet;

    use proptest::strategy::{Strategy, ValueTree};
    use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
    use warpfit_core::testing::strategy::{
        devices, kernels, requests, requests_for, sizes, toy_devices,
    };
    use warpfit_core::{Device, Kernel, LaunchPlanner, Rule, Verdict};

    fn runner(seed: u64) -> TestRunner {
        let (rng_seed, failure_persistence) = (RngSeed::Fixed(seed), None);
        TestRunner::new(Config {
            rng_seed,
            failure_persistence,
            cases: 2000,
            max_shrink_iters: 8000,
            ..Config::default()
        })
    }

    fn sample<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
        let mut runner = runner(0);
        (0..count)
            .filter_map(|_| strategy.new_tree(&mut runner).ok())
            .map(|tree| tree.current())
            .collect()
    }

    /// The shrunk value that `fails`, as proptest prints it.
    fn counterexample<S: Strategy>(
        seed: u64,
        strategy: S,
        fails: impl Fn(&S::Value) -> bool,
    ) -> String {
        match runner(seed).run(&strategy, |value| {
            if fails(&value) { Err(TestCaseError::fail("")) } else { Ok(()) }
        }) {
            Err(TestError::Fail(_, value)) => format!("{value:?}"),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn sizes_hit_each_edge_and_shrink_to_the_exact_point() {
        let drawn: BTreeSet<u64> = sample(sizes(0..=u64::MAX), 2000).into_iter().collect();
        for edge in [1, 32, 65_535, 65_535 * 256, 1 << 31, 1 << 32] {
            assert_eq!(drawn.range(edge - 1..=edge + 1).count(), 3, "{edge}");
        }
        for seed in 0..8 {
            assert_eq!(
                counterexample(seed, sizes(5..=1 << 50), |&size| size > 123_456_789),
                "123456790"
            );
        }
    }

    #[test]
    fn launches_reach_every_verdict_and_most_rules() {
        let (mut verdicts, mut rules) = (Vec::new(), BTreeSet::new());
        for (device, kernel, request) in sample((devices(), kernels(), requests()), 3000) {
            let planner = LaunchPlanner::new(device.into_inner());
            let report = planner.check(&kernel, &request);
            rules.extend(report.violations().iter().map(|violation| violation.rule()));
            verdicts.extend(
                [report.verdict()]
                    .into_iter()
                    .chain(planner.plan(&kernel, &request).map(|plan| plan.verdict())),
            );
        }
        let missed: Vec<_> = Rule::ALL.iter().filter(|rule| !rules.contains(rule)).collect();
        assert_eq!(missed, [&Rule::Arch, &Rule::TooManyLaunches, &Rule::Contract]);
        for verdict in Verdict::ALL {
            assert!(verdicts.iter().filter(|&own| own == verdict).count() >= 30, "{verdict}");
        }
    }

    #[test]
    fn counterexamples_are_short() {
        let planner = LaunchPlanner::new(Device::named("h100").unwrap());
        let no_smem = |kernel: &Kernel, request: &_| {
            planner.check(kernel, request).breaks(Rule::SharedMemory)
        };
        let found = counterexample(1, requests_for(planner.device()), |request| {
            no_smem(&Kernel::default(), request)
        });
        assert!(found.len() < 60 && found.ends_with("smem: 232449 }"), "{found}");
        assert_eq!(
            counterexample(1, kernels(), |kernel| kernel.facts().registers > Some(99)),
            "Kernel { registers: 100 }"
        );
        assert_eq!(counterexample(1, devices(), |device| device.limits().lanes == 64), "mi100");
        assert_eq!(
            counterexample(1, toy_devices(), |device| device.limits().max_grid.y < 9),
            "p100 { max_grid.y: 1 }"
        );
    }
}

#[test]
fn the_opt_in_and_each_warning_are_found_at_their_first_size() {
    let search = SizeSearch::new().devices([Device::named("h100").unwrap()]).sizes(1..=50_000);
    let launch = |n: u64, _: &Device| Request::for_rows(n, 1 << 15).block(128).smem(4 * n);
    let findings = search.run(launch);
    let finding = findings.on("h100").unwrap();
    assert_eq!((finding.opt_in, &finding.smallest), (Some(12_289), &None));
    let [(size, warning)] = &finding.warnings[..] else { panic!("{findings}") };
    assert_eq!((*size, warning.rule), (32_769, Rule::IndexWidth));
    let text = findings.to_string();
    assert!(text.contains("from size 12,289") && text.contains("from size 32,769"), "{text}");
    assert!(!findings.is_clean());
    assert!(search.clone().with_opt_in().run(launch).is_clean());
    assert!(search.with_repairs().run(launch).is_clean());
}

/// Only a child process shows what the panic hook prints.
#[test]
fn a_searched_panic_is_not_printed_but_any_other_is() {
    const NAME: &str = "a_searched_panic_is_not_printed_but_any_other_is";
    if std::env::var_os(NAME).is_some() {
        assert!(!SizeSearch::new().run(|_, _| panic!("searched for")).is_clean());
        panic!("the test's own");
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args([NAME, "--nocapture"]).env(NAME, "1").output().unwrap();
    let printed = String::from_utf8(output.stderr).unwrap();
    assert!(printed.contains("the test's own") && !printed.contains("searched for"), "{printed}");
}
