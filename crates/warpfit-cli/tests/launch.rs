//! The contract of `devices`, `check` and `plan`: flags, JSON and exit status.

#![cfg(test)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpfit"));
    command.args(arguments.split_whitespace()).env_remove("CLICOLOR_FORCE");
    command
}

fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

/// Runs with `--json`, and compares each JSON pointer's value.
#[track_caller]
fn expect(arguments: &str, status: i32, expected: Value) {
    let (code, stdout, stderr) = run(command(arguments).arg("--json"));
    assert_eq!(code, status, "{stdout}{stderr}");
    let answer: Value = serde_json::from_str(&stdout).unwrap();
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(
            answer.pointer(&format!("/{pointer}")).unwrap_or(&Value::Null),
            value,
            "{pointer} in {answer}"
        );
    }
}

#[test]
fn warps_follow_the_lanes() {
    expect(
        "plan --device mi300x --grid 4096 --num-warps 32",
        0,
        json!({
            "verdict": "repaired", "violations": [], "warnings": [], "num_warps": 16, "needs_recompile": true,
            "variant": null, "blocks_per_sm": 2, "launch_count": 1,
            "launches": [{"grid": [4096, 1, 1], "block": [1024, 1, 1], "smem": 0, "offset": [0, 0, 0]}],
            "adjustments": [{"rule": "threads-per-block", "field": "num_warps", "from": 32, "to": 16}],
        }),
    );
    expect(
        "plan --device rx7900xtx --grid 4096 --num-warps 32",
        0,
        json!({"verdict": "fits", "needs_recompile": false}),
    );
    expect(
        "check --device mi300x --num-warps 32",
        1,
        json!({"violations/0/requested": 2048, "violations/0/limit": 1024, "violations/1": null}),
    );
}

#[test]
fn a_repair_needs_permission() {
    expect(
        "plan --device h100 --grid 10 --block 2048",
        1,
        json!({"verdict": "fails", "launches": []}),
    );
    expect(
        "plan --device h100 --grid 10 --block 2048 --block-rule any-warps",
        1,
        json!({"verdict": "fails"}),
    );
    expect(
        "plan --device h100 --grid 10 --block 2048 --block-rule any-warps --items-per-thread 1",
        0,
        json!({"launches/0/grid/0": 20}),
    );
    expect(
        "plan --device h100 --grid 10 --block 2048 --block-rule any-warps --items-per-block 1",
        0,
        json!({"launches/0/grid/0": 10}),
    );
    expect(
        "plan --device h100 --grid 1,70000 --block 32 --indexing stride",
        1,
        json!({"violations/0/rule": "grid-dim"}),
    );
    expect(
        "plan --device h100 --grid 1,70000 --block 32 --indexing direct,stride --granule 1,8",
        0,
        json!({"launches/0/grid/1": 65528}),
    );
    expect(
        "plan --device h100 --grid 1,70000 --block 32 --indexing direct,offset --policy never",
        1,
        json!({"verdict": "fails"}),
    );
    expect(
        "plan --device mi300x --items 2^33 --block 256 --indexing offset --index-width u32",
        1,
        json!({"violations/0/rule": "index-width"}),
    );
    expect(
        "plan --device h100 --items 1000 --block 1024 --block-rule pow2-warps --smem-per-thread 300",
        0,
        json!({"launches/0/block/0": 512, "launches/0/smem": 153600}),
    );
}

#[test]
fn twins_policies_and_slices() {
    expect(
        "plan --device h100 --items 5e9 --block 256 --indexing twin",
        0,
        json!({"verdict": "fits", "variant": "direct"}),
    );
    expect(
        "plan --device mi300x --items 5e9 --block 256 --indexing twin",
        0,
        json!({"verdict": "repaired", "variant": "stride"}),
    );
    expect(
        "plan --device h100 --grid 9999,10 --block 256 --indexing stride --policy fill",
        0,
        json!({"launches/0/grid": [105, 10, 1]}),
    );
    expect(
        "plan --device h100 --grid 2000 --block 256 --indexing stride --policy always",
        0,
        json!({"launches/0/grid/0": 1056}),
    );
    expect(
        "plan --device sm_90 --grid 2000 --block 256 --indexing stride --policy fill",
        0,
        json!({"verdict": "fits", "warnings/0/rule": "residency"}),
    );
    expect(
        "plan --device h100 --grid 1,131070000 --block 32 --indexing direct,offset",
        0,
        json!({"launch_count": 2000, "launches/1023/offset/1": 1023 * 65535, "launches/1024": null}),
    );
    expect(
        "plan --device h100 --grid 1,2^40 --block 32 --indexing direct,offset",
        1,
        json!({"violations/0/rule": "too-many-launches"}),
    );
    expect(
        "check --device mi300x --grid 20000,2047 --block 128 --allow threads-per-launch",
        0,
        json!({"verdict": "fits"}),
    );
}

#[test]
fn an_open_block_follows_the_row_and_the_kernel() {
    expect(
        "plan --device h100 --items 2,6 --row-len 257 --block 64,2",
        0,
        json!({"launches/0/grid": [2, 6, 1]}),
    );
    expect("plan --device h100 --grid 40 --items 100000", 1, json!({"violations/0/limit": 40_960}));
    // 1,024 threads would leave a third of an RTX 3090's 1,536 unused.
    expect(
        "plan --device rtx3090 --items 8192 --row-len 32768",
        0,
        json!({"launches/0/block/0": 512}),
    );
    expect(
        "plan --device rtx3090 --items 8 --row-len 32768",
        0,
        json!({"launches/0/block/0": 1024}),
    );
    expect("plan --device h100 --items 1e9 --smem 100000", 0, json!({"launches/0/block/0": 1024}));
    expect(
        "plan --device h100 --items 16 --row-len 20",
        0,
        json!({"launches/0/block/0": 32, "launches/0/grid/0": 16}),
    );
    expect("plan --device mi300x --items 16 --row-len 20", 0, json!({"launches/0/block/0": 64}));
    expect(
        "plan --device h100 --items 100000 --row-len 131072 --max-threads 256",
        0,
        json!({"launches/0/block/0": 256}),
    );
    expect(
        "plan --device h100 --items 1000 --required-block 96",
        0,
        json!({"launches/0/block/0": 96, "launches/0/grid/0": 11}),
    );
}

#[test]
fn empty_and_unknown_are_their_own_verdicts() {
    expect(
        "plan --device h100 --items 0",
        0,
        json!({"verdict": "empty", "launch_count": 0, "warnings": []}),
    );
    expect(
        "plan --device h100 --grid 0 --block 32",
        0,
        json!({"verdict": "empty", "warnings/0/rule": "empty-grid"}),
    );
    expect(
        "check --device h100 --grid 0 --block 32",
        1,
        json!({"violations/0/rule": "empty-grid"}),
    );
    expect("check --device h100 --block 0", 1, json!({"violations/0/rule": "block-dim"}));
    expect("check --device h100", 3, json!({"verdict": "unknown"}));
    expect(
        "check --device h100 --grid 132 --block 256 --cooperative",
        0,
        json!({"verdict": "fits"}),
    );
    expect(
        "check --device h100 --grid 133 --block 256 --cooperative",
        3,
        json!({"verdict": "unknown"}),
    );
    expect(
        "check --device h100 --grid 1056 --block 256 --cooperative --registers 32 --static-smem 0",
        0,
        json!({"verdict": "fits"}),
    );
    expect(
        "check --device h100 --grid 1057 --block 256 --cooperative",
        1,
        json!({"violations/0/rule": "residency"}),
    );
}

#[test]
fn extra_targets_keep_their_own_lanes_and_not_our_registers() {
    expect(
        "check --device h100 --also mi300x --num-warps 32",
        1,
        json!({"violations/0/device": "AMD Instinct MI300X"}),
    );
    expect(
        "check --device mi300x --also h100 --block 1024 --registers 128 --arch gfx942",
        0,
        json!({"verdict": "fits"}),
    );
    expect(
        "plan --device h100 --also mi300x --grid 8 --num-warps 32",
        0,
        json!({"num_warps": 32, "warnings/0/rule": "threads-per-block"}),
    );
    expect(
        "plan --device h100 --also mi300x --items 5e9 --block 256",
        1,
        json!({"violations/0/rule": "threads-per-axis"}),
    );
}

#[test]
fn bad_usage_names_its_cause() {
    for (arguments, cause) in [
        ("check --device h10 --grid 1", "h100"),
        ("check --device rtx3090ti --grid 1", "rtx3090"),
        ("check --device missing.json --grid 1", "missing.json"),
        ("check --device h100 --grid 1,000,000", "1000000"),
        ("check --device h100 --grid 18446744073709551616", "2^64"),
        ("check --device h100 --block 32 --num-warps 1", "not both"),
        ("check --device h100 --items 9 --num-warps 1", "mapping"),
        ("check --device h100 --grid 1 --allow grid-dim", "policy"),
        ("plan --device h100 --block 32", "grid, or items"),
        ("plan --device h100 --items 9 --granule 0", "granule"),
    ] {
        let (status, stdout, stderr) = run(command(arguments).arg("--json"));
        assert!(
            status == 2 && stdout.is_empty() && stderr.contains(cause),
            "{arguments}: {status} {stdout} {stderr}"
        );
    }
}

#[test]
fn marketing_names_and_device_files_give_the_same_device() {
    let file_of = |name: &str| run(command("devices --json").arg(name)).1;
    for (name, short) in [
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA A100-SXM4-80GB", "a100"),
        ("Tesla V100-DGXS-32GB", "v100"),
        ("NVIDIA GeForce RTX 3090", "rtx-3090"),
        ("AMD Instinct MI300X VF", "MI300X"),
        ("AMD Instinct MI250X/MI250", "mi250x"),
        ("Radeon RX 7900 XTX", "rx7900xtx"),
        ("gfx942:sramecc+:xnack-", "gfx942"),
        ("SM 90a", "sm_90"),
    ] {
        assert!(file_of(name).contains("limits") && file_of(name) == file_of(short), "{name}");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("gpu.json");
    let saved = file_of("mi300x");
    fs::write(&path, &saved).unwrap();
    assert_eq!(file_of(path.to_str().unwrap()), saved);
    for (from, to, cause) in [
        ("\"version\": 1", "\"version\": 2", "newer"),
        ("\"lanes\": 64", "\"lanes\": 0", "lanes"),
        ("\"sm_count\"", "\"sms\"", "sms"),
    ] {
        fs::write(&path, saved.replace(from, to)).unwrap();
        let (status, _, stderr) = run(command("check --grid 1 --device").arg(&path));
        assert!(status == 2 && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn stored_files_of_version_1_open() {
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
    let (status, stdout, _) =
        run(command("devices --json").arg(format!("{stored}/device-v1.json")));
    let [read, written] = [stdout, fs::read_to_string(format!("{stored}/device-v1.json")).unwrap()]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
    assert_eq!((status, read), (0, written));
    let (status, stdout, _) =
        run(command("plan --batch").arg(format!("{stored}/launches-v1.jsonl")));
    assert_eq!((status, stdout.lines().count()), (0, 3), "{stdout}");
}

#[test]
fn a_batch_answers_each_line_at_once_and_in_order() {
    let mut child = command("plan --device rtx3090 --batch -")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (line, key, expected) in [
        (r#"{"grid": [4, 2], "block": 64}"#, "verdict", "fits"),
        (
            "\r\n{\"device\": \"mi300x\", \"grid\": \"4x2\", \"num_warps\": 32.0}\r",
            "verdict",
            "repaired",
        ),
        (
            r#"{"grid": 1, "block": 64, "variants": [{"name": "8", "smem": 131072}, {"name": "4", "num_warps": 4}]}"#,
            "variant",
            "4",
        ),
        (r#"{"grid": 1, "blok": 64}"#, "message", "unknown key `blok`; the nearest is `block`"),
        (r#"{"grid": -1}"#, "message", "`grid`"),
        (r#"{"grid": 1.5}"#, "verdict", "error"),
        ("{", "message", "line 8: not JSON"),
        (r#"{"grid": 1, "block": 2048}"#, "verdict", "fails"),
    ] {
        writeln!(input, "{line}").unwrap();
        let answer: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert!(answer[key].as_str().unwrap().contains(expected), "{line}: {answer}");
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_key_that_is_stated_twice_is_named_and_keeps_its_answer() {
    let folder = tempfile::tempdir().unwrap();
    let lines = "{\"grid\": 8, \"block\": 32}\n{\"block\": 2048, \"grid\": 8, \"block\": 64}";
    fs::write(folder.path().join("lines"), lines).unwrap();
    fs::write(folder.path().join("variants"), r#"[{"name": "a", "block": 0, "block": 64}]"#)
        .unwrap();
    for (arguments, place) in [
        ("check -d h100 --batch lines", "line 2"),
        ("plan -d h100 --grid 8 --variants variants", "variants"),
        ("port lines --to h100", "lines, first in line 2"),
    ] {
        let (status, stdout, stderr) = run(command(arguments).current_dir(&folder));
        let said = stdout + &stderr;
        let warnings = Vec::from_iter(said.lines().filter(|line| line.starts_with("warning: ")));
        let expected = "only the last value counts for a key that is stated again: `block`";
        assert_eq!((status, warnings), (0, vec![&*format!("warning: {place}: {expected}")]));
    }
}

#[test]
fn the_selftest_takes_a_choice_of_cases_and_reports_even_with_no_gpu() {
    let listed = |flags: &str| run(&mut command(&format!("selftest --list{flags}"))).1;
    assert_eq!((listed("").lines().count(), listed(" --small").lines().count()), (20, 15));
    assert_eq!(
        run(command("selftest --list --small --case fp8 --case").arg("Sliced twin")).1,
        "sliced twin, under toy limits\nCUDA source: half, bfloat16 and fp8\nCUDA source: sliced twin, under toy limits\n"
    );
    let (status, _, stderr) = run(&mut command("selftest --small --case 2^32"));
    assert!(status == 2 && stderr.contains("no small case has `2^32`"), "{stderr}");

    let folder = tempfile::tempdir().unwrap();
    let mut selftest = command("selftest --report report.json");
    selftest.env("CUDA_VISIBLE_DEVICES", "-1").env("HIP_VISIBLE_DEVICES", "-1");
    assert_eq!(run(selftest.current_dir(&folder)).0, 3);
    let report = std::fs::read(folder.path().join("report.json")).unwrap();
    let report: Value = serde_json::from_slice(&report).unwrap();
    assert!(report["passed"] == false && report["message"].as_str().unwrap().contains("no GPU"));
}

#[test]
fn without_a_gpu_nothing_is_judged() {
    for arguments in ["selftest", "check --device live --block 32"] {
        let (status, _, stderr) = run(command(arguments)
            .env("CUDA_VISIBLE_DEVICES", "-1")
            .env("HIP_VISIBLE_DEVICES", "-1"));
        assert!(status == 3 && stderr.contains("no GPU"), "{arguments}: {stderr}");
    }
}
