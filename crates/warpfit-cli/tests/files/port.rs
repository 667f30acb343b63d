use std::fs;

use serde_json::json;

use crate::{DATA, Outcome, pipe, rules, run, run_args};

/// `name: verdict rule… forecast?…` for each kernel, in the report's order.
pub fn verdicts(outcome: &Outcome) -> Vec<String> {
    let line = |kernel: &serde_json::Value| {
        let mut words = vec![kernel["verdict"].as_str().unwrap().to_owned()];
        words.extend(rules(&kernel["violations"]).into_iter().map(String::from));
        words.extend(rules(&kernel["forecasts"]).iter().map(|rule| format!("{rule}?")));
        format!("{}: {}", kernel["short_name"].as_str().unwrap(), words.join(" "))
    };
    outcome.kernels().iter().map(line).collect()
}

#[track_caller]
pub fn expect(args: &str, status: i32, expected: &[&str]) -> Outcome {
    let outcome = run(&format!("port --json {args}"));
    assert_eq!(
        (verdicts(&outcome), outcome.status),
        (expected.iter().map(|line| line.to_string()).collect(), status),
        "{args}"
    );
    outcome
}

/// A trace of one launch on an H100.
pub fn trace(name: &str, grid: u64, block: u64, smem: u64) -> String {
    let args = json!({"grid": [grid, 1, 1], "block": [block, 1, 1], "shared memory": smem, "registers per thread": 32});
    let device =
        json!({"name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "warpSize": 32});
    json!({"deviceProperties": [device], "traceEvents": [{"ph": "X", "cat": "kernel", "name": name, "args": args}]}).to_string()
}

const APP: [&str; 5] = [
    "paired: fails cluster",
    "touch_rows: fails threads-per-launch",
    "staged_copy<512>: fails shared-memory",
    "scale_rows: fits",
    "staged_copy<256>: fits",
];

#[test]
fn the_cuda_program_fails_its_three_kernels() {
    let outcome = expect("nvcc/app.ncu-details.csv --to mi300x", 1, &APP);
    let kernels = outcome.kernels();
    let needs = |at: usize| {
        ["needs_recompile", "needs_stride"].map(|key| kernels[at]["violations"][0][key] == true)
    };
    assert_eq!([needs(0), needs(1), needs(2)], [[true, false], [false, true], [true, false]]);
    assert_eq!(
        (&kernels[2]["name"], &kernels[2]["violations"][0]["requested"]),
        (&json!("void staged_copy<512>(float *)"), &json!(100_352))
    );
    assert_eq!(kernels[3]["headroom"]["multiple"], 65535.0 / 60000.0);
    assert_eq!(run("port nvcc/app.ncu-details.csv --to h200").status, 0);
    let ported = verdicts(&run("port --json nvcc/ported.ncu-details.csv --to mi300x"));
    assert_eq!(ported.iter().filter(|line| line.ends_with(": fits")).count(), 5);
    // The binary's mangled names are the same five kernels.
    expect("nvcc/app.fatbin nvcc/app.ncu-details.csv --to mi300x", 1, &APP);
}

#[test]
fn each_triton_entry_gets_the_verdict_of_its_readme() {
    for (entry, target, status, verdict, repair) in [
        (
            "xent-gfx942-w32",
            "mi300x",
            1,
            "row_xent: fails threads-per-block launch-bounds",
            "num_warps = 16",
        ),
        ("xent-gfx942-w16", "mi300x", 0, "row_xent: fits", "\"max_grid_x\":4194303"),
        ("xent-gfx1100-w32", "gfx1100", 0, "row_xent: fits", ""),
        ("xent-sm90-w32", "h100", 0, "row_xent: fits", ""),
        ("xent-sm90-w32", "mi300x", 1, "row_xent: fails threads-per-block", "num_warps = 16"),
        ("matmul-gfx942-s3", "mi300x", 0, "tile_matmul: fits", ""),
        ("matmul-gfx942-s4", "mi300x", 1, "tile_matmul: fails shared-memory", "num_stages = 3"),
        (
            "matmul-sm86-s5",
            "sm_86",
            1,
            "tile_matmul: fails shared-memory",
            "num_stages = 4 should fit, at an estimated 98,304",
        ),
        (
            "matmul-sm86-s5",
            "mi300x",
            3,
            "tile_matmul: unknown shared-memory?",
            "another architecture",
        ),
        (
            "matmul-gfx942-s4/tile_matmul.hsaco",
            "mi300x",
            3,
            "tile_matmul: unknown",
            "Triton's JSON",
        ),
    ] {
        let outcome = expect(&format!("triton-cache/{entry} --to {target}"), status, &[verdict]);
        assert!(outcome.stdout.contains(repair), "{}", outcome.stdout);
    }
}

#[test]
fn a_build_for_the_target_settles_what_a_trace_only_forecasts() {
    let judged = |grid, more: &str| {
        verdicts(&pipe(
            &trace("row_xent", grid, 1024, 128),
            &format!("port - --to mi300x --json {more}"),
        ))
        .concat()
    };
    assert_eq!(judged(64, ""), "row_xent: fits");
    assert_eq!(judged(64, "--triton row_*"), "row_xent: fails threads-per-block");
    assert_eq!(judged(64, "triton-cache/xent-sm90-w32"), "row_xent: fails threads-per-block");
    assert_eq!(judged(64, "triton-cache/xent-gfx942-w16"), "row_xent: fits");
    assert_eq!(
        judged(1 << 22, "triton-cache/xent-gfx942-w16"),
        "row_xent: fails threads-per-axis threads-per-launch"
    );
    assert_eq!(
        judged(64, "triton-cache/xent-gfx942-w16 triton-cache/xent-sm90-w32"),
        "row_xent: unknown threads-per-block?"
    );
}

#[test]
fn the_owner_decides_what_carries_over() {
    let judged = |name, grid, block, smem, more: &str| {
        let outcome =
            pipe(&trace(name, grid, block, smem), &format!("port - --to mi300x --json {more}"));
        verdicts(&outcome).concat().split_once(": ").unwrap().1.to_owned()
    };
    assert_eq!(judged("nvjet_tst_128x256", 1, 256, 200_000, ""), "replaced");
    assert_eq!(
        judged("nvjet_tst_128x256", 1, 256, 200_000, "--owner nvjet*=yours"),
        "fails shared-memory"
    );
    assert_eq!(judged("tile(float*)", 1, 256, 65_536, ""), "fits");
    assert_eq!(judged("tile(float*)", 1, 256, 65_537, ""), "fails shared-memory");
    assert_eq!(judged("tile(float*)", 1, 256, 65_537, "--owner tile=library"), "replaced");
    assert_eq!(judged("at::native::topk(int)", 1, 256, 90_000, ""), "unknown shared-memory?");
    assert_eq!(
        judged("at::native::softmax(int)", 1 << 22, 1024, 0, ""),
        "fails threads-per-axis threads-per-launch"
    );
    assert_eq!(judged("triton_red_fused_sum_0", 1, 1024, 0, ""), "unknown threads-per-block?");
}

#[test]
fn traces_are_judged_as_far_as_their_figures_reach() {
    let cuda = [
        "fused_norm: fails threads-per-block",
        "gather_rows: fits",
        "at::native::softmax<float, 8>: fits",
        "sm90_xmma_gemm_f16f16_tn: replaced",
    ];
    expect("traces/pytorch-cuda.json --to mi300x", 1, &cuda);
    assert!(
        verdicts(&run("port --json traces/pytorch-cuda.json --to h100"))
            .iter()
            .all(|line| line.ends_with("fits"))
    );
    let rocm = [
        "deep_block: fails block-dim",
        "replayed: unknown",
        "orphan: unknown",
        "Cijk_Ailk_Bljk_HHS_MT256x128: replaced",
    ];
    let report = expect("traces/pytorch-rocm.json --to h100", 1, &rocm).json();
    assert_eq!((&report["launches"], &report["launches_with_geometry"]), (&json!(5), &json!(3)));
    assert!(
        verdicts(&run("port --json traces/pytorch-rocm.json --to mi300x"))
            .contains(&"orphan: unknown".to_owned())
    );
    let rocm = fs::read_to_string(format!("{DATA}/traces/pytorch-rocm.json")).unwrap();
    let partly_seen =
        pipe(&rocm.replace("replayed", "deep_block(float*)"), "port - --to mi300x").stdout;
    assert!(
        partly_seen.contains("×  deep_block (yours, 3 launches, 2 of them with no grid to judge)"),
        "{partly_seen}"
    );
    expect(
        "traces/nsys.csv --to mi300x",
        1,
        &["big_tile: fails shared-memory", "on_the_edge: unknown", "blur<(int)3>: fits"],
    );
    expect("traces/rocprofv3-counters.csv --to mi300x", 3, &["fill: unknown"]);
    expect("traces/rocprofv3-counters.csv --to h100", 3, &["fill: unknown"]);
}

#[test]
fn a_binary_needs_code_for_the_target() {
    expect("hip-bundle --to mi250x", 1, &["bounded: fails arch", "plain: fails arch"]);
    expect("hip-bundle --to mi300x", 3, &["bounded: unknown", "plain: unknown"]);
    expect(
        "hip-bundle --to h100 --owner plain=library",
        3,
        &["bounded: unknown", "plain: replaced"],
    );
    let foreign = run("port nvcc/app.fatbin --to mi300x").stdout;
    assert!(
        foreign.starts_with("1 of 5 kernels fails")
            && foreign.contains("must be rebuilt for gfx942"),
        "{foreign}"
    );
}

#[test]
fn launch_records_bring_their_contracts() {
    let records = r#"A banner
        {"name": "direct", "site": "src/main.rs:7", "device": "h100", "items": 5000000000, "block": 256}
        {"name": "direct", "site": "src/main.rs:7", "device": "h100", "items": 5000000000, "block": 256}
        {"name": "strided", "device": "h100", "items": 5000000000, "block": 256, "indexing": "stride"}
        {"name": "own_build", "device": "h100", "grid": 8, "block": 256, "arch": "sm_90", "registers": 255, "max_threads": 256}
        {"name": "tiles", "device": "h100", "variants": [{"name": "big", "grid": 8, "block": 64, "smem": 99000}, {"name": "small", "grid": 8, "block": 64}]}
        {"name": "warps", "device": "h100", "grid": 8, "num_warps": 32}"#;
    let outcome = pipe(records, "port - --to mi300x --json");
    let expected = [
        "direct: fails threads-per-axis threads-per-launch",
        "warps: fails threads-per-block",
        "own_build: fits",
        "strided: fits",
        "tiles: fits",
    ];
    assert_eq!(verdicts(&outcome), expected);
    let finding = &outcome.kernels()[0]["violations"][0];
    assert_eq!((&finding["source"], &finding["launches"]), (&json!("src/main.rs:7"), &json!(2)));
    let cut = pipe(&records[..records.len() - 3], "port - --to mi300x");
    assert_eq!((cut.status, cut.stderr.contains("line 7")), (2, true), "{}", cut.stderr);
}

#[test]
fn ignored_kernels_and_allowed_rules_do_not_fail() {
    let args = "port nvcc/app.ncu-details.csv --to mi300x --json --ignore-file LIST --ignore typo --allow threads-per-launch";
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("ignore.txt");
    fs::write(&list, "\u{feff}# known\r\npaired\r\n\r\nstaged_*\r\n").unwrap();
    let outcome = run_args(
        args.split(' ').map(|word| if word == "LIST" { list.to_str().unwrap() } else { word }),
        "",
    );
    assert_eq!(
        (verdicts(&outcome), outcome.status),
        (vec!["scale_rows: fits".to_owned(), "touch_rows: fits".to_owned()], 0)
    );
    assert_eq!(outcome.json()["warnings"], json!(["no kernel matches `typo`"]));
}

#[test]
fn a_folder_passes_over_other_files_but_not_damaged_ones() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str, content: &[u8]| fs::write(folder.path().join(name), content).unwrap();
    let port = || run_args(["port", folder.path().to_str().unwrap(), "--to", "mi300x"], "");
    add("notes.txt", b"hello");
    assert_eq!(port().status, 3);
    add("summary.csv", b"Time (%),Total Time (ns),Instances,Name\n100,5,1,k\n");
    assert_eq!(
        (port().status, port().stderr.contains("nsys stats --report cuda_gpu_trace")),
        (2, true)
    );
    add("trace", trace("k", 1, 64, 0).as_bytes());
    assert_eq!((port().status, port().stdout.contains("not read: ")), (0, true));
    add("cut.fatbin", &fs::read(format!("{DATA}/nvcc/app.fatbin")).unwrap()[..999]);
    let outcome = port();
    assert_eq!((outcome.status, outcome.stderr.contains("truncated or corrupt fatbin")), (2, true));
    assert!(
        outcome.stdout.lines().next().unwrap().ends_with("1 file could not be read"),
        "{}",
        outcome.stdout
    );
    assert_eq!(pipe(r#"{"traceEvents": []}"#, "port - --to mi300x").status, 3);
}

#[test]
fn a_kernels_name_stays_text_in_every_form() {
    let name = "<script>alert(\"x\")</script>\u{1b}[2J\nfits";
    let report =
        |form: &str| pipe(&trace(name, 1, 64, 70_000), &format!("port - --to mi300x {form}"));
    assert_eq!(report("--json").kernels()[0]["name"], name);
    let page = report("--html").stdout;
    assert!(
        page.contains("&lt;script&gt;alert(&quot;x&quot;)")
            && !page.contains("<script")
            && !page.contains("src="),
        "{page}"
    );
    let text = pipe(&trace("a\u{1b}[2J\nfits", 1, 64, 70_000), "port - --to mi300x").stdout;
    assert!(text.contains(r"fails a\u{1b}[2J\nfits (yours"), "{text}");
}

#[test]
fn the_page_goes_to_a_file_but_never_over_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let port = |page: &str| {
        run_args(
            [
                "port",
                "--to",
                "mi300x",
                "--html",
                folder.path().join(page).to_str().unwrap(),
                "traces/nsys.csv",
            ],
            "",
        )
    };
    let content = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(port("report.html").stdout.starts_with("1 of 3 kernels fails"));
    assert!(content("report.html").contains(r#"aria-label="headroom 819×""#));
    fs::write(folder.path().join("trace.json"), "{}").unwrap();
    assert_eq!((port("trace.json").status, content("trace.json")), (2, "{}".to_owned()));
}

#[test]
fn a_cache_entry_that_lost_its_metadata_does_not_hide_behind_another() {
    let cache = tempfile::tempdir().unwrap();
    for entry in ["xent-gfx942-w16", "xent-gfx942-w32"] {
        std::fs::create_dir(cache.path().join(entry)).unwrap();
        for file in ["row_xent.json", "row_xent.hsaco"] {
            let bytes =
                std::fs::read(format!("{}/triton-cache/{entry}/{file}", crate::DATA)).unwrap();
            std::fs::write(cache.path().join(entry).join(file), bytes).unwrap();
        }
    }
    let port = || {
        crate::run_args(["port", cache.path().to_str().unwrap(), "--to", "mi300x", "--json"], "")
    };
    let metadata = cache.path().join("xent-gfx942-w32/row_xent.json");
    let whole = std::fs::read(&metadata).unwrap();
    for kept in [0, 60, 100, 200] {
        std::fs::write(&metadata, &whole[..kept]).unwrap();
        assert_eq!(port().status, 2, "{kept} bytes");
    }
    std::fs::remove_file(&metadata).unwrap();
    assert_eq!(port().kernels()[0]["verdict"], "unknown");
}

#[test]
fn a_table_cut_anywhere_before_its_last_cell_is_an_error() {
    let header = "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,StcSMem (B),DymSMem (B),Name\n";
    let row = "1200,30,7,8,1,1,64,1,1,0,0,";
    let status = |rows: &str| {
        crate::pipe(&format!("{header}{row}fill\n{rows}"), "port - --to mi300x").status
    };
    assert_eq!(status(""), 0);
    for kept in 1..=row.len() {
        assert_eq!(status(&row[..kept]), 2, "{}", &row[..kept]);
    }
}

#[test]
fn a_record_from_outside_the_catalogue_is_not_the_targets_own() {
    let judged = |device: &str| {
        let record =
            json!({"name": "k", "device": device, "grid": 8, "num_warps": 4, "smem": 131_072});
        verdicts(&pipe(&record.to_string(), "port - --to mi300x --json")).concat()
    };
    assert_eq!(judged("gfx942"), "k: fails shared-memory");
    for device in ["h100", "sm_130", "gfx1350", "a card with no entry"] {
        assert_eq!(judged(device), "k: unknown shared-memory?", "{device}");
    }
}

#[test]
fn tritons_launcher_is_held_against_triton_launches_only() {
    let judged = |input: &str, more: &str| {
        verdicts(&pipe(input, &format!("port - --to h100 --json {more}"))).concat()
    };
    let traced = trace("k", 65_536, 128, 0).replace("[65536,1,1]", "[65536,32768,1]");
    assert_eq!(judged(&traced, ""), "k: fits");
    assert_eq!(judged(&traced, "--triton k"), "k: fails launcher-overflow");
    assert_eq!(judged(&traced.replace("32768", "32767"), "--triton k"), "k: fits");
    for (keys, verdict) in [
        (r#""block": 128"#, "k: fits"),
        (r#""num_warps": 4"#, "k: fails launcher-overflow"),
        (r#""num_warps": 4, "triton": false"#, "k: fits"),
        (r#""num_warps": 4, "block_rule": "fixed", "triton": true"#, "k: fails launcher-overflow"),
        (r#""num_warps": 4, "indexing": "stride""#, "k: fits"),
    ] {
        let record =
            format!(r#"{{"name": "k", "device": "h100", "grid": [65536, 32768], {keys}}}"#);
        assert_eq!(judged(&record, ""), verdict, "{keys}");
    }
    assert!(run("explain launcher-overflow").stdout.contains("2^31 programs"));
}
