//! The C interface against Rust, from C programs that run under AddressSanitizer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use warpfit::testing::strategy::{kernels, requests_for};
use warpfit::{
    Axis, Block, Device, Dim3, Kernel, Lanes, LaunchPlanner, Mapping, Plan, PlanError, Report,
    Request, RequiredBlock, Rule, RuleSet, Variant, Verdict, Warning,
};
use warpfit_tests::programs::{c_source, package_flags, succeed};

const CASES: usize = 10_000;
const LISTED_SLICES: usize = 40;

fn sanitized(source: &str, folder: &Path) -> Command {
    let program = folder.join("program");
    let mut compiler = Command::new("cc");
    compiler.args("-std=c99 -Wall -Wextra -Wpedantic -Werror -fno-sanitize-recover=all".split(' '));
    compiler.arg("-fsanitize=address,undefined").arg(c_source(source)).args(package_flags());
    succeed(compiler.arg("-o").arg(&program));
    Command::new(program)
}

#[test]
#[ignore = "needs the tarball"]
fn null_pointers_and_absurd_sizes_give_errors() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    succeed(&mut sanitized("tests/misuse.c", folder.path()));
}

#[test]
#[ignore = "needs the tarball"]
fn c_and_rust_agree_on_random_requests() {
    let mut cases = Cases { runner: TestRunner::deterministic(), rng: fastrand::Rng::with_seed(7) };
    let devices: Vec<_> = Device::catalogue().collect();
    let (kernels, requests) =
        (kernels(), devices.iter().map(|it| requests_for(&it.1)).collect::<Vec<_>>());
    let (mut input, mut expected) = (vec![CASES.to_string()], Vec::new());
    for _ in 0..CASES {
        let at = cases.rng.usize(..devices.len());
        let (planner, mut line) = cases.planner(&devices, at);
        let variants: Vec<_> = (0..[1, 1, 2, 3][cases.rng.usize(..4)])
            .map(|position| {
                let (kernel, request) = (cases.draw(&kernels), cases.draw(&requests[at]));
                (cases.vary_kernel(&kernel, position), cases.vary_request(*request))
            })
            .collect();
        line += &format!(" {}", variants.len());
        for (kernel, request) in &variants {
            line += &format!(" {} {}", kernel_words(kernel), request_words(request));
        }
        input.push(line);
        expected.push(checked(&planner, &variants[0].0, &variants[0].1));
        expected.push(planned(&planner, &variants));
    }

    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("cases");
    fs::write(&path, input.join("\n")).expect("the cases are written");
    let stdin = File::open(path).expect("the cases are readable");
    let found = succeed(sanitized("tests/agreement.c", folder.path()).stdin(stdin));
    assert_eq!(found.lines().count(), 2 * CASES);
    let mut verdicts = BTreeMap::new();
    for (at, (found, expected)) in found.lines().zip(&expected).enumerate() {
        assert_eq!(found, expected, "{}", input[at / 2 + 1]);
        *verdicts.entry(found.split(' ').nth(1)).or_insert(0) += 1;
    }
    println!("verdicts: {verdicts:?}");
    assert_eq!(verdicts.len(), 7, "some verdict never came up: {verdicts:?}");
}

struct Cases {
    runner: TestRunner,
    rng: fastrand::Rng,
}

impl Cases {
    fn draw<S: Strategy>(&mut self, strategy: &S) -> S::Value {
        strategy.new_tree(&mut self.runner).expect("the strategy gives a value").current()
    }

    fn seldom(&mut self) -> bool {
        self.rng.u8(..10) == 0
    }

    fn planner(&mut self, devices: &[(String, Device)], at: usize) -> (LaunchPlanner, String) {
        let (mut planner, mut words) =
            (LaunchPlanner::new(devices[at].1.clone()), devices[at].0.clone());
        if self.seldom() {
            let (name, device) = &devices[self.rng.usize(..devices.len())];
            planner = planner.also(device.clone());
            words += &format!(" {name}");
        }
        words += " -";
        if self.seldom() {
            let (blocks, threads) = (self.rng.u64(1..9), self.rng.u64(1024..1 << 20));
            let lowered = planner.lowered(|limits| {
                (limits.max_grid.y, limits.max_threads_per_launch) = (blocks, Some(threads));
            });
            planner = lowered.expect("the limits are valid");
            words += &format!(" max_grid.y {blocks} max_threads_per_launch {threads}");
        }
        (planner, words + " -")
    }

    /// Adds what the strategy never states, and keeps of the rest what C can state.
    fn vary_kernel(&mut self, kernel: &Kernel, position: usize) -> Kernel {
        let (given, mut facts) = (kernel.facts(), warpfit::Facts::new());
        (facts.registers, facts.static_smem) = (given.registers, given.static_smem);
        (facts.max_threads, facts.param_bytes) = (given.max_threads, given.param_bytes);
        facts.required_block = given.required_block;
        facts.required_cluster = (self.seldom() && self.rng.bool()).then_some(Dim3::new(2, 1, 1));
        facts.large_clusters = self.seldom();
        facts.arch = self.seldom().then(|| "compute_80".parse().expect("an architecture"));

        let (given, mut contract) = (kernel.contract(), warpfit::Contract::new());
        let sizes = Vec::from_iter(given.listed_blocks());
        if !sizes.is_empty() {
            contract = contract.block_sizes(&sizes);
        }
        contract.no_bounds_check = given.no_bounds_check;
        (contract.mapping, contract.indexing) = (given.mapping, given.indexing);
        (contract.granule, contract.block, contract.smem) =
            (given.granule, given.block, given.smem);
        (contract.index_width, contract.lanes) = (given.index_width, given.lanes);
        contract.cooperative = given.cooperative;
        contract.block_axis = self.seldom().then(|| Axis::ALL[self.rng.usize(..3)]);
        if self.seldom() {
            contract = contract.mapping(Axis::X, Mapping::PerBlockRow);
        }
        if self.seldom() {
            contract = warpfit::Contract::new();
        }
        Kernel::new(&format!("k{position}"), facts, contract)
    }

    fn vary_request(&mut self, request: Request) -> Request {
        let rules = Rule::ALL.iter().filter(|rule| rule.is_policy() && self.seldom());
        rules.fold(request, |request, &rule| request.allow(rule))
    }
}

fn axes(size: Dim3) -> String {
    format!("{} {} {}", size.x, size.y, size.z)
}

fn word(word: Option<impl Display>) -> String {
    word.map_or("-".to_owned(), |word| word.to_string())
}

fn stated(numbers: Option<impl Display>) -> String {
    word(numbers.map(|numbers| format!("+ {numbers}")))
}

fn kernel_words(kernel: &Kernel) -> String {
    let (facts, contract) = (kernel.facts(), kernel.contract());
    let required = match facts.required_block {
        RequiredBlock::Exactly(block) => Some(block),
        _ => None,
    };
    let mut words = vec![kernel.name().to_owned()];
    words.extend(
        [facts.registers, facts.static_smem, facts.max_threads, facts.param_bytes].map(stated),
    );
    words.extend([required, facts.required_cluster].map(|size| stated(size.map(axes))));
    words.extend([u8::from(facts.large_clusters).to_string(), word(facts.arch)]);
    for (mapping, indexing) in contract.mapping.into_iter().zip(contract.indexing) {
        words.push(match mapping {
            Mapping::PerThread(items) => format!("per-thread {items} {indexing}"),
            Mapping::PerBlock(items) => format!("per-block {items} {indexing}"),
            Mapping::PerBlockRow => format!("per-block-row 0 {indexing}"),
            _ => format!("- 0 {indexing}"),
        });
    }
    let smem = contract.smem.map(|it| Dim3::new(it.fixed, it.per_warp, it.per_thread));
    words.extend([Some(contract.granule), smem].map(|size| stated(size.map(axes))));
    let lanes = match contract.lanes {
        Lanes::Exactly(lanes) => lanes,
        Lanes::Any => u64::MAX,
        _ => 0,
    };
    words.extend([
        contract.block.to_string(),
        word(contract.block_axis),
        word(contract.index_width),
    ]);
    words.push(format!("{lanes} {}", u8::from(contract.cooperative)));
    words.push(u8::from(contract.no_bounds_check).to_string());
    words.extend(contract.listed_blocks().chain([0; 16]).take(16).map(|size| size.to_string()));
    words.join(" ")
}

fn request_words(request: &Request) -> String {
    let (block, warps) = match request.block {
        Block::Threads(block) => (Some(block), None),
        Block::Warps(warps) => (None, Some(warps)),
        _ => (None, None),
    };
    let mut words =
        [request.grid, request.items, block].map(|size| stated(size.map(axes))).to_vec();
    words.extend([warps, request.row_len, request.smem].map(stated));
    words.extend([stated(request.cluster.map(axes)), request.policy.to_string()]);
    words.extend(request.allowed.iter().map(|rule| rule.to_string()));
    words.join(" ") + " -"
}

fn note(kind: &str, rule: Rule, message: impl Display) -> String {
    format!(" | {kind} {rule} 0 0 {message};;")
}

fn doubts(warnings: Vec<Warning>, unchecked: RuleSet) -> String {
    let warnings = warnings.iter().map(|warning| note("warning", warning.rule, &warning.message));
    warnings.chain(unchecked.iter().map(|rule| note("unchecked", rule, ""))).collect()
}

fn findings(report: &Report) -> String {
    let violations = report.violations().iter().map(|it| {
        let [requested, limit] =
            [it.requested(), it.limit()].map(|number| number.min(u64::MAX.into()));
        let (rule, message, help, device) = (it.rule(), it.message(), it.help(), it.device());
        format!(" | violation {rule} {requested} {limit} {message};{help};{device}")
    });
    violations.collect::<String>() + &doubts(report.warnings(), report.unchecked())
}

fn code(verdict: Verdict) -> i32 {
    let all = [Verdict::Unknown, Verdict::Fails, Verdict::Fits, Verdict::Repaired, Verdict::Empty];
    (-2..).zip(all).find(|(_, known)| *known == verdict).expect("a verdict that C has").0
}

fn manner(cluster: Option<Dim3>, cooperative: bool) -> String {
    let cluster = cluster.filter(|&cluster| cluster != Dim3::ONE).unwrap_or(Dim3::new(0, 0, 0));
    format!(" cluster {} cooperative {}", axes(cluster), u8::from(cooperative))
}

fn checked(planner: &LaunchPlanner, kernel: &Kernel, request: &Request) -> String {
    let report = planner.check(kernel, request);
    let runs = report.verdict() != Verdict::Fails
        && LaunchPlanner::new(planner.device().clone()).fits(kernel, request);
    let launch = match report.grid().zip(report.block()).filter(|_| runs) {
        None => "0".to_owned(),
        Some((grid, block)) => {
            let (grid, block, smem) = (axes(grid), axes(block), report.smem());
            let cluster = request.cluster.or(kernel.facts().required_cluster);
            let manner = manner(cluster, kernel.contract().cooperative);
            let twice = format!(" grid {grid} at 0 0 0").repeat(2);
            format!("1 variant 0 warps 0 smem {smem} whole {grid} block {block}{manner}{twice}")
        }
    };
    format!("verdict {} launches {launch}{}", code(report.verdict()), findings(&report))
}

fn outline<Stage>(plan: &Plan<Stage>) -> String {
    let (variant, warps, smem) = (plan.variant(), plan.num_warps(), plan.smem());
    let (grid, block) = (axes(plan.grid()), axes(plan.block()));
    format!(" variant {variant} warps {warps} smem {smem} whole {grid} block {block}")
}

fn remarks<Stage>(plan: &Plan<Stage>) -> String {
    let adjustments =
        plan.adjustments().into_iter().map(|it| note("adjustment", it.rule, it.change));
    adjustments.collect::<String>() + &doubts(plan.warnings(), plan.unchecked())
}

fn planned(planner: &LaunchPlanner, variants: &[(Kernel, Request)]) -> String {
    match planner.choose(variants.iter().map(|(kernel, request)| Variant::new(kernel, *request))) {
        Ok(plan) => {
            let mut line =
                format!("verdict {} launches {}", code(plan.verdict()), plan.launch_count());
            if let Some(last) = plan.launches().last() {
                line += &(outline(&plan) + &manner(last.cluster, last.cooperative));
                for launch in plan.launches().take(LISTED_SLICES).chain([last]) {
                    line += &format!(" grid {} at {}", axes(launch.grid), axes(launch.offset));
                }
            }
            line + &remarks(&plan)
        }
        Err(PlanError::Recompile(plan)) => {
            format!("verdict -3 launches 0{}{}", outline(&plan), remarks(&plan))
        }
        Err(PlanError::Refused(report)) => {
            let verdict = if report.violations().is_empty() { -2 } else { -1 };
            format!("verdict {verdict} launches 0{}", findings(&report))
        }
        Err(_) => "verdict -4 launches 0".to_owned(),
    }
}
