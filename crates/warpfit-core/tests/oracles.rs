//! The planner against the CUDA driver's recorded answers, and against public bug reports.

#![cfg(test)]

use std::collections::HashMap;

use serde_json::Value;
use warpfit_core::batch::Query;
use warpfit_core::{Contract, Device, Dim3, Facts, Kernel, LaunchPlanner, Request, Rule, Verdict};

struct Row<'a>(HashMap<&'a str, &'a str>);

impl Row<'_> {
    fn get(&self, column: &str) -> u64 {
        self.0[column].parse().unwrap()
    }

    fn size(&self, prefix: &str) -> Dim3 {
        ["x", "y", "z"].map(|axis| self.get(&format!("{prefix}_{axis}"))).into()
    }

    /// What a binary says. The driver's `max_threads` is left out, so the planner must derive it.
    fn facts(&self) -> Facts {
        let facts =
            Facts::new().registers(self.get("registers")).static_smem(self.get("static_smem"));
        match self.get("launch_bounds") {
            0 => facts,
            bound => facts.max_threads(bound),
        }
    }
}

fn rows(table: &str) -> Vec<Row<'_>> {
    let (header, body) = table.split_once('\n').unwrap();
    let rows: Vec<_> = body
        .lines()
        .map(|line| Row(header.trim().split(',').zip(line.split(',')).collect()))
        .collect();
    assert_eq!(rows.len(), 3_000);
    rows
}

fn h200() -> LaunchPlanner {
    LaunchPlanner::new(Device::named("h200").unwrap())
}

#[test]
fn the_catalogue_has_the_h200s_attributes() {
    let attributes: Value =
        serde_json::from_str(include_str!("data/cuda-h200/device.json")).unwrap();
    let limits = *Device::named(attributes["NAME"].as_str().unwrap()).unwrap().limits();
    for (attribute, ours) in [
        ("WARP_SIZE", limits.lanes),
        ("MAX_THREADS_PER_BLOCK", limits.max_threads_per_block),
        ("MAX_BLOCK_DIM_Z", limits.max_block.z),
        ("MAX_GRID_DIM_X", limits.max_grid.x),
        ("MAX_GRID_DIM_Y", limits.max_grid.y),
        ("MAX_SHARED_MEMORY_PER_BLOCK", limits.default_smem_per_block),
        ("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN", limits.max_smem_per_block),
        ("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR", limits.smem_per_sm),
        ("RESERVED_SHARED_MEMORY_PER_BLOCK", limits.reserved_smem_per_block),
        ("MULTIPROCESSOR_COUNT", limits.sm_count.unwrap()),
        ("MAX_THREADS_PER_MULTIPROCESSOR", limits.max_threads_per_sm),
        ("MAX_BLOCKS_PER_MULTIPROCESSOR", limits.max_blocks_per_sm),
        ("MAX_REGISTERS_PER_MULTIPROCESSOR", limits.registers_per_sm),
    ] {
        assert_eq!(attributes[attribute], ours, "{attribute}");
    }
}

#[test]
fn occupancy_is_the_drivers() {
    let planner = h200();
    for row in rows(include_str!("data/cuda-h200/occupancy.csv")) {
        let kernel = Kernel::new("k", row.facts(), Contract::new());
        let ours = planner.occupancy(&kernel, row.get("block_threads"), row.get("dynamic_smem"));
        assert_eq!(ours.blocks_per_sm, row.get("blocks_per_sm"), "{:?}", row.0);
    }
}

#[test]
fn verdicts_are_the_drivers_but_for_the_opt_in() {
    let (planner, mut for_want_of_opt_in) = (h200(), 0);
    for row in rows(include_str!("data/cuda-h200/verdicts.csv")) {
        let contract = if row.get("cooperative") == 1 {
            Contract::new().cooperative()
        } else {
            Contract::new()
        };
        let kernel = Kernel::new("k", row.facts(), contract);
        let smem = row.get("dynamic_smem");
        let request = Request::for_grid(row.size("grid"))
            .block(row.size("block"))
            .smem(smem)
            .cluster(row.get("cluster_x").max(1));
        let report = planner.check(&kernel, &request);
        assert_eq!(planner.fits(&kernel, &request), report.verdict() == Verdict::Fits);

        let lacks_opt_in = row.get("opted_in") == 0 && smem + row.get("static_smem") > 48 * 1024;
        match (row.0["result"], report.verdict()) {
            ("CUDA_SUCCESS", verdict) => {
                assert!(verdict == Verdict::Fits && !lacks_opt_in, "{:?}: {report}", row.0)
            }
            (_, Verdict::Fits) if lacks_opt_in => for_want_of_opt_in += 1,
            ("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", _) => {
                assert!(report.breaks(Rule::Registers), "{:?}", row.0)
            }
            ("CUDA_ERROR_INVALID_CLUSTER_SIZE", _) => {
                assert!(report.breaks(Rule::Cluster), "{:?}", row.0)
            }
            (_, verdict) => assert_eq!(verdict, Verdict::Fails, "{:?}", row.0),
        }
    }
    println!("{for_want_of_opt_in} launches were refused only for want of the opt-in");
}

#[test]
fn every_public_bug_names_its_rules() {
    let cases = include_str!("data/launch-bugs.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut checked = 0;
    for case in cases.filter(|case| case.get("check").is_some()) {
        let query = Query::from_value(&case["check"]).unwrap();
        let answer = query.check(&query.planner(Device::named).unwrap()).unwrap();
        let rules: Vec<Rule> = serde_json::from_value(case["rules"].clone()).unwrap();
        // Whether a flat index or a step wraps is the kernel's own matter.
        let warned = Vec::from_iter(answer.warnings.iter().map(|warning| warning.rule));
        let is_left = |rule: &Rule| case["warning_suffices"] != true || !warned.contains(rule);
        let rules = Vec::from_iter(rules.into_iter().filter(is_left));
        assert_eq!(
            answer.verdict,
            if rules.is_empty() { Verdict::Fits } else { Verdict::Fails },
            "{}",
            case["id"]
        );
        for rule in rules {
            assert!(
                answer.violations.iter().any(|violation| violation.rule() == rule),
                "{}: {rule}",
                case["id"]
            );
        }
        checked += 1;
    }
    assert_eq!(checked, include_str!("data/launch-bugs.jsonl").matches("\"check\":").count());
    assert!(checked >= 55, "only {checked} reports are left");
}
