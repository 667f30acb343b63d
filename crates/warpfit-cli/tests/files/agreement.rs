//! One launch gets one answer: from `check --also`, from `--from` its binary, and from `port` on its
//! record. The Python package's `test_agreement.py` holds Python to the same commands.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use warpfit::batch::Query;
use warpfit::{
    Block, BlockRule, Contract, Device, Facts, Kernel, LaunchPlanner, Request, RequiredBlock,
};
use warpfit_core::testing::strategy::{kernels, requests_for};
use warpfit_formats::binary;

use crate::{DATA, rules, run_args};

/// Each GPU that launches are made on, with a binary that runs there.
const HOMES: [(&str, &str); 5] = [
    ("h100", "nvcc/app.fatbin"),
    ("h100", "triton-cache/xent-sm90-w32/row_xent.cubin"),
    ("rtx3090", "triton-cache/matmul-sm86-s5/tile_matmul.cubin"),
    ("mi300x", "hip-bundle/plain.co"),
    ("rx7900xtx", "triton-cache/xent-gfx1100-w32/row_xent.hsaco"),
];
const TARGETS: [&str; 5] = ["h200", "t4", "b200", "mi300x", "rx7900xtx"];
const LAUNCHES_PER_HOME: usize = 150;

/// One launch, as two batch lines.
struct Case {
    record: Value,
    /// The same, with a file in place of the facts. Only a launch of a real binary has one.
    from_binary: Option<Value>,
}

/// Launches that fit at home, so that whatever is broken is the target's.
fn cases(runner: &mut TestRunner, home: &str, file: &str) -> Vec<Case> {
    let planner = LaunchPlanner::new(Device::named(home).unwrap());
    let (device, gpu) = (planner.device(), planner.device().arch());
    let all = binary::read(&fs::read(format!("{DATA}/{file}")).unwrap()).unwrap().kernels;
    let is_loaded = |build: &&binary::Kernel| {
        all.iter()
            .all(|other| other.name != build.name || other.preference(gpu) <= build.preference(gpu))
    };
    let builds = select(all.iter().filter(is_loaded).cloned().collect::<Vec<_>>());
    let draws = (kernels(), requests_for(device), proptest::option::of(builds), 0..4);
    let mut draw = |number: usize| {
        let (drawn, request, build, style) = draws.new_tree(runner).unwrap().current();
        let facts = build.as_ref().map_or(*drawn.facts(), |build| build.facts_on(gpu));
        let (contract, mut request) = match style {
            // With no contract nothing can be repaired, so `port` has to name what `check` does.
            0 | 1 => (Contract::new(), *request),
            2 => (*drawn.contract(), *request),
            _ => {
                let mut triton = Contract::new().block(BlockRule::Recompile);
                triton.triton = true;
                (triton, request.num_warps(1 << (number % 6)).smem(number as u64 % 5 * 32_768))
            }
        };
        if let RequiredBlock::Exactly(block) = facts.required_block {
            request.block = Block::Threads(block);
        }
        let line = |facts, request: &Request| {
            let kernel = Kernel::new(&format!("k{number}"), facts, contract);
            json!(Query::describing(device, &kernel, request))
        };
        let record = line(facts, &request);
        let (kernel, as_recorded) = &Query::from_value(&record).ok()?.launches().ok()?[0];
        let from_binary = build.map(|build| {
            let mut keys = line(Facts::new(), &request);
            (keys["from"], keys["kernel"]) = (json!(file), json!(build.name));
            keys
        });
        planner.fits(kernel, as_recorded).then_some(Case { record, from_binary })
    };
    (0..).filter_map(&mut draw).take(LAUNCHES_PER_HOME).collect()
}

/// What `command` prints for a file of these lines.
fn answers<'a>(command: &str, lines: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, lines.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    let outcome = run_args(command.split(' ').chain(file.path().to_str()), "");
    assert_ne!(outcome.status, 2, "{command}: {}", outcome.stderr);
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The answers to these lines, without what only a kernel's code can tell.
fn by_facts<'a>(command: &str, lines: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut lines: Vec<_> = lines.cloned().collect();
    for line in &mut lines {
        let own = line["allow"].as_array().cloned().unwrap_or_default();
        line["allow"] = own.into_iter().chain([json!("index-width"), json!("contract")]).collect();
    }
    let mut answers = answers(command, lines.iter());
    for answer in &mut answers {
        answer["gap"].take();
        for violation in answer["violations"].as_array_mut().unwrap() {
            violation["help"].take();
        }
        answer["warnings"].as_array_mut().unwrap().retain(|warning| warning["help"].is_null());
    }
    answers
}

fn says(texts: &Value, start: &str) -> bool {
    texts.as_array().unwrap().iter().any(|text| text.as_str().unwrap().starts_with(start))
}

/// Holds `port`'s kernel to the answers of `check` and `plan`, and names the kind of case.
fn compare(check: &Value, plan: &Value, port: &Value) -> Result<&'static str, &'static str> {
    let set = |findings| BTreeSet::from_iter(rules(findings));
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(what) };
    if says(&port["notes"], "it fits when planned") {
        require(check["verdict"] == "fails" && plan["verdict"] != "fails", "the repair")?;
        return require(port["verdict"] != "fails", "the verdict").map(|()| "repaired");
    }
    require(set(&check["violations"]) == set(&port["violations"]), "the violations")?;
    let is_forecast =
        |warning: &&Value| warning["message"].as_str().unwrap().starts_with("forecast");
    let warned = check["warnings"].as_array().unwrap().iter().filter(is_forecast);
    let warned: BTreeSet<_> = warned.map(|warning| warning["rule"].as_str().unwrap()).collect();
    let mut forecast = set(&port["forecasts"]);
    forecast.extend(says(&port["notes"], "forecast").then_some("registers"));
    require(warned == forecast, "the forecasts")?;
    // What `check` lists as unchecked of Triton's shared memory, `port` can only call unknown.
    if check["verdict"] == "fits" && says(&port["undecided"], "Triton chose") {
        return require(says(&check["unchecked"], "shared-memory"), "the gap")
            .map(|()| "unchecked");
    }
    require(check["verdict"] == port["verdict"], "the verdict")?;
    Ok(match check["verdict"].as_str().unwrap() {
        "fails" => "fails",
        _ if !forecast.is_empty() => "forecast",
        _ => "no fault",
    })
}

#[test]
fn every_way_in_gives_one_answer() {
    let (mut runner, mut seen) = (TestRunner::deterministic(), BTreeMap::new());
    for (home, file) in HOMES {
        let cases = cases(&mut runner, home, file);
        let records = || cases.iter().map(|case| &case.record);
        for target in TARGETS {
            let [check, plan] =
                ["check", "plan"].map(|verb| format!("{verb} --also {target} --batch"));
            let (checked, planned) = (answers(&check, records()), answers(&plan, records()));
            let from_binary =
                cases.iter().map(|case| case.from_binary.as_ref().unwrap_or(&case.record));
            let (from_binary, from_keys) =
                (by_facts(&check, from_binary), by_facts(&check, records()));
            let ported = answers(&format!("port --json --to {target}"), records()).remove(0);
            let ported = ported["kernels"].as_array().unwrap();
            for (at, Case { record, from_binary: line }) in cases.iter().enumerate() {
                assert_eq!(from_binary[at], from_keys[at], "{record} on {target}");
                let port = ported.iter().find(|kernel| kernel["name"] == record["name"]).unwrap();
                let kind = compare(&checked[at], &planned[at], port).unwrap_or_else(|what| {
                    panic!("{what} of {record} on {target}:\n{}\n{port}", checked[at])
                });
                for kind in [kind].into_iter().chain(line.as_ref().map(|_| "from a binary")) {
                    *seen.entry(kind).or_insert(0) += 1;
                }
            }
        }
    }
    println!("{seen:?}");
    for kind in ["no fault", "fails", "repaired", "forecast", "unchecked", "from a binary"] {
        assert!(seen.get(kind) >= Some(&10), "too few of `{kind}`: {seen:?}");
    }
}
