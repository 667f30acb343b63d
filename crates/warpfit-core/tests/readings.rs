//! What a reading may be used for, with index arithmetic that is small enough to check by eye.

#![cfg(test)]

use std::sync::Arc;

use warpfit_core::reading::{
    Argument, AxisReading, AxisUse, Finding, Indices, Input, Matters, Outcome, Place, Reading,
    SafeSize, Sizes, Wrap,
};
use warpfit_core::{
    Axis, BlockRule, Contract, Device, Dim3, Facts, GridPolicy, IndexWidth, Kernel, Lanes,
    LaunchPlanner, PlanError, Report, Request, Rule, RuleSet, Verdict, Warning,
};

const INT: i128 = i32::MAX as i128;
const SIZE: Input =
    Input { parameter: 1, offset: 0, bytes: 4, is_field: false, is_signed: Some(true) };

/// The largest `int` of a kernel `(out, size)`, from its blocks and threads on x and that size.
#[derive(Debug)]
struct Largest {
    index: fn(i128, i128, i128) -> i128,
    needs_data: bool,
}

const ROWS: Largest = Largest { index: |blocks, _, pitch| (blocks - 1) * pitch, needs_data: false };
const LOOP: Largest =
    Largest { index: |blocks, threads, n| n - 1 + blocks * threads, needs_data: false };

impl Indices for Largest {
    fn inputs(&self) -> &[Input] {
        &[SIZE]
    }

    fn judge(&self, Sizes { grid, block, arguments }: Sizes<'_>) -> Outcome {
        let Some(size) = arguments.value(&SIZE) else { return Outcome::Unknown };
        match (self.index)(grid.x.into(), block.x.into(), size) {
            ..=INT => Outcome::Safe,
            value => Outcome::Wraps(Box::new(Wrap {
                block: Dim3::new(grid.x - 1, 0, 0),
                thread: Dim3::new(0, 0, 0),
                index: "the index".into(),
                value,
                width: IndexWidth::I32,
                place: Some(place()),
                needs_data: self.needs_data,
            })),
        }
    }

    fn judge_often(&self, launch: Sizes<'_>) -> Outcome {
        self.judge(launch)
    }

    fn safe_size(&self, launch: Sizes<'_>) -> Option<SafeSize> {
        let blocks = Some((Axis::X, self.most_blocks(launch, Axis::X)?));
        Some(SafeSize { blocks, arguments: Vec::new(), is_proved: true })
    }

    fn most_blocks(&self, launch: Sizes<'_>, _: Axis) -> Option<u64> {
        let is_safe =
            |&blocks: &u64| self.judge(Sizes { grid: blocks.into(), ..launch }) == Outcome::Safe;
        (1..100_000).take_while(is_safe).last()
    }
}

fn place() -> Place {
    Place { file: "k.cu".into(), line: 7, text: Some("  out[row * pitch] = 0;".into()) }
}

fn finding(rule: Rule, matters: Matters) -> Finding {
    Finding {
        rule,
        message: format!("{matters:?}"),
        help: "mend it".into(),
        place: Some(place()),
        matters,
    }
}

fn reading(usage: AxisUse, indices: Largest) -> Reading {
    Reading {
        axes: [usage, AxisUse::Unused, AxisUse::Unused].map(|usage| AxisReading {
            usage,
            needs_whole_warps: false,
            place: Some(place()),
        }),
        parameters: vec![8, 4],
        indices: Some(Arc::new(indices)),
        ..Reading::default()
    }
}

fn kernel(reading: Reading, contract: Contract) -> Kernel {
    Kernel::new("k", Facts::new(), contract).with_reading(Arc::new(reading))
}

fn sized(kernel: &Kernel, size: i128) -> Kernel {
    kernel.with_arguments(vec![Argument::Other, Argument::Integer(size)])
}

fn on(device: &str) -> LaunchPlanner {
    LaunchPlanner::new(Device::named(device).unwrap())
}

fn refusal(planner: &LaunchPlanner, kernel: &Kernel, request: &Request) -> Report {
    planner.plan(kernel, request).unwrap_err().report().unwrap().clone()
}

fn rules(warnings: &[Warning]) -> Vec<Rule> {
    warnings.iter().map(|warning| warning.rule).collect()
}

#[test]
fn a_wrap_is_refused_with_its_thread_its_line_and_the_safe_size() {
    let (h100, rows) =
        (on("h100"), sized(&kernel(reading(AxisUse::Direct, ROWS), Contract::new()), 1 << 16));
    let request = Request::for_grid(32_769).block(128);
    for report in [h100.check(&rows, &request), refusal(&h100, &rows, &request)] {
        assert_eq!(
            report.to_string(),
            "error[index-width]: the index is 2,147,483,648 in thread 0 of block 32,768; i32 holds 2,147,483,647\n  \
             --> k.cu:7\n   | out[row * pitch] = 0;\n  help: compute this index in 64 bits, by widening an \
             operand first; the largest safe size is grid.x = 32,768"
        );
    }
    assert!(!h100.fits(&rows, &request) && h100.fits(&rows, &request.grid(32_768)));
    assert!(h100.plan(&rows, &request.allow(Rule::IndexWidth)).is_ok());
    let headroom = h100.headroom(&rows, &request.grid(4096)).unwrap();
    assert_eq!((headroom.rule, headroom.max_blocks), (Rule::IndexWidth, 32_768));
}

#[test]
fn a_safe_launch_settles_the_width_whatever_the_contract_guesses() {
    let request = Request::for_items(1 << 32).block(1024);
    let narrow = Contract::new().index_width(IndexWidth::I32);
    let planner = on("h100").lowered(|limits| limits.max_grid.x = 1 << 22).unwrap();
    let sliced = request.items(1 << 33);
    for (contract, request) in
        [(Contract::new(), request), (narrow, request), (narrow.sliced_twin().unwrap(), sliced)]
    {
        let unsized_kernel = kernel(reading(AxisUse::Direct, ROWS), contract);
        let plan = planner.plan(&sized(&unsized_kernel, 1), &request).unwrap();
        assert!(plan.warnings().is_empty() && !plan.unchecked().contains(Rule::IndexWidth));
        let report = planner.check(&sized(&unsized_kernel, 1), &request);
        assert!(!report.breaks(Rule::IndexWidth) && !report.unchecked().contains(Rule::IndexWidth));
        assert_eq!(planner.plan(&unsized_kernel, &request).is_ok(), contract == Contract::new());
    }
    // One slice of the twin would be safe at this pitch, but its logical grid is not.
    let twin = sized(&kernel(reading(AxisUse::Direct, ROWS), narrow.sliced_twin().unwrap()), 400);
    assert_eq!(refusal(&planner, &twin, &sliced).violations()[0].line(), Some(7));
}

#[test]
fn what_is_not_certain_is_a_warning_or_a_gap() {
    let request = Request::for_grid(40_000).block(128);
    let mut read = reading(AxisUse::Direct, Largest { needs_data: true, ..ROWS });
    read.findings.push(finding(Rule::IndexWidth, Matters::WithoutArguments));
    let bare = kernel(read, Contract::new());
    for (kernel, warning, gap) in [
        (sized(&bare, 1 << 16), Some("if the data"), "depends on the data"),
        (bare.with_arguments(vec![Argument::Other]), None, "argument 1"),
        (bare.clone(), Some("WithoutArguments"), "argument 1"),
    ] {
        let report = on("h100").check(&kernel, &request);
        assert_eq!(report.verdict(), Verdict::Fits);
        assert!(
            report.unchecked().contains(Rule::IndexWidth) && report.gap().unwrap().contains(gap)
        );
        assert_eq!(report.warnings().len(), warning.iter().count());
        assert!(warning.is_none_or(|start| report.warnings()[0].message.starts_with(start)));
        assert_eq!(on("h100").plan(&kernel, &request).unwrap().warnings(), report.warnings());
    }
    let surplus = on("h100").plan(&bare.with_arguments(vec![Argument::Other; 3]), &request);
    assert!(matches!(surplus, Err(PlanError::Invalid(why)) if why.to_string().contains("takes 2")));
}

#[test]
fn a_plan_lowers_a_stride_that_would_wrap() {
    let items = (1 << 31) - 256_000;
    let strided =
        sized(&kernel(reading(AxisUse::Stride, LOOP), Contract::new().infer()), items.into());
    let request = Request::for_items(items).block(256);
    assert!(on("h100").check(&strided, &request).violations()[0].help().contains("grid.x = 1,000"));
    let plan = on("h100").plan(&strided, &request).unwrap();
    assert_eq!((plan.grid().x, plan.adjustments()[0].rule), (1000, Rule::IndexWidth));
    assert_eq!(plan.launches().map(|launch| launch.grid.x).collect::<Vec<_>>(), [1000]);
    assert!(on("h100").plan(&strided, &request.policy(GridPolicy::Never)).is_err());
    assert!(on("h100").plan(&strided.with_contract(Contract::new()), &request).is_err());
}

#[test]
fn a_refuted_stride_gets_no_cap() {
    let (planner, large) = (on("mi300x"), Request::for_items(1 << 33).block(256));
    let claimed = kernel(reading(AxisUse::Direct, ROWS), Contract::new().stride(Axis::X));
    for claimed in [claimed.judged_at_launch(), claimed] {
        let report = refusal(&planner, &claimed, &large);
        assert_eq!(
            (report.violations()[0].rule(), report.violations()[0].line()),
            (Rule::Contract, Some(7))
        );
        assert!(planner.check(&claimed, &large.items(4096).grid(2)).breaks(Rule::Contract));
        assert!(!planner.fits(&claimed, &large.items(4096).grid(2)));
        let plan = planner.plan(&claimed, &large.items(1 << 28).policy(GridPolicy::Fill)).unwrap();
        assert_eq!((plan.grid().x, rules(&plan.warnings())), (1 << 20, vec![Rule::Contract]));
        assert_eq!(
            planner.plan(&claimed, &large.allow(Rule::Contract)).unwrap().grid().x,
            8_388_607
        );
    }
}

#[test]
fn only_infer_turns_a_proved_stride_into_a_cap() {
    let (planner, large) = (on("mi300x"), Request::for_items(1 << 33).block(96));
    let infer = Contract::new().infer();
    let help =
        |kernel: &Kernel| refusal(&planner, kernel, &large).violations()[0].help().to_owned();
    let mut strides = reading(AxisUse::Stride, LOOP);
    assert_eq!(
        planner.plan(&kernel(strides.clone(), infer), &large).unwrap().verdict(),
        Verdict::Repaired
    );
    assert!(help(&kernel(strides.clone(), Contract::new())).contains("--indexing infer"));
    strides.axes[0].needs_whole_warps = true;
    assert!(help(&kernel(strides.clone(), infer)).contains("a multiple of 64"));
    assert!(planner.plan(&kernel(strides, infer), &large.block(128)).is_ok());
    assert!(help(&kernel(reading(AxisUse::Unknown, LOOP), infer)).contains("not proved"));
    assert!(help(&kernel(reading(AxisUse::Direct, ROWS), infer)).contains("every tile"));
    assert!(help(&Kernel::default().with_contract(infer)).contains("no PTX"));
}

#[test]
fn a_finding_warns_where_it_matters() {
    let fixed = Contract::new();
    for (matters, device, block, contract, warns) in [
        (Matters::OnWideWarps, "mi300x", 32, fixed, true),
        (Matters::OnWideWarps, "h100", 32, fixed, false),
        (Matters::OnWideWarps, "mi300x", 32, fixed.lanes(Lanes::Any), false),
        (Matters::AcrossHalves, "mi300x", 33, fixed, true),
        (Matters::AcrossHalves, "mi300x", 32, fixed, false),
        (Matters::InHalfAWarp, "mi300x", 32, fixed, true),
        (Matters::InHalfAWarp, "mi300x", 64, fixed, false),
        (Matters::IfBlockChanges, "h100", 64, fixed.block(BlockRule::AnyWarps), true),
        (Matters::IfBlockChanges, "h100", 64, fixed, false),
    ] {
        let rule = if matters == Matters::IfBlockChanges { Rule::BlockRule } else { Rule::Lanes };
        let read = kernel(
            Reading { findings: vec![finding(rule, matters)], ..Reading::default() },
            contract,
        );
        let request = Request::for_grid(8).block(block);
        for planner in [on(device), on("a100").also(Device::named(device).unwrap())] {
            for kernel in [&read, &read.judged_at_launch()] {
                for warnings in [
                    planner.check(kernel, &request).warnings(),
                    planner.plan(kernel, &request).unwrap().warnings(),
                ] {
                    assert_eq!(
                        rules(&warnings),
                        vec![rule; warns.into()],
                        "{matters:?} {device} {block}"
                    );
                    assert!(warnings.iter().all(|warning| warning.file() == Some("k.cu")));
                }
            }
        }
    }
}

#[test]
fn a_backend_judges_the_arguments_after_the_plan() {
    let (planner, request) = (on("h100"), Request::for_grid(40_000).block(128));
    let judge = |indices, pitch, allowed| {
        let kernel = kernel(reading(AxisUse::Direct, indices), Contract::new()).judged_at_launch();
        let plan = planner.plan(&kernel, &request).unwrap();
        assert!(plan.is_for_kernel(&sized(&kernel, pitch)));
        planner.judge_launch(&kernel, plan.grid(), plan.block(), allowed, &|_: &Input| Some(pitch))
    };
    let none = RuleSet::default();
    assert_eq!(judge(ROWS, 64, none), Ok(None));
    assert!(judge(ROWS, 1 << 16, none).unwrap_err().to_string().contains("grid.x = 32,768"));
    assert_eq!(judge(ROWS, 1 << 16, none.with(Rule::IndexWidth)), Ok(None));
    assert!(judge(Largest { needs_data: true, ..ROWS }, 1 << 16, none).unwrap().is_some());
}

#[cfg(feature = "serde")]
#[test]
fn a_record_carries_the_arguments() {
    use warpfit_core::batch::Query;
    let read = kernel(reading(AxisUse::Direct, ROWS), Contract::new().infer());
    let bytes = [&0x7f00_0000_0000_u64.to_le_bytes()[..], &(-5_i32).to_le_bytes()];
    let passed = read.with_arguments(bytes.map(|bytes| Argument::Bytes(bytes.into())).into());
    let record = Query::describing(on("h100").device(), &passed, &Request::for_grid(8));
    let line = serde_json::to_string(&record).unwrap();
    assert!(line.contains(r#""args":[null,-5]"#), "{line}");
    let (opened, _) = &Query::from_json(&line).unwrap().launches().unwrap()[0];
    assert_eq!(
        (opened.arguments(), opened.contract()),
        (sized(&read, -5).arguments(), read.contract())
    );
    assert!(Query::from_json(r#"{"args": [1.5]}"#).unwrap_err().to_string().contains("float"));
}
