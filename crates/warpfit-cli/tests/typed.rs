//! What people type and name reaches the planner as they meant it, and the terminal as text.

#![cfg(test)]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const FORGED: &str = "a\u{1b}[2J\nfits: forged";

/// The exit status, and both streams as a terminal gets them.
fn run(arguments: &str, files: &[(&str, Value)]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, value) in files {
        fs::write(folder.path().join(name), value.to_string()).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpfit"));
    command.args(arguments.split(' ')).current_dir(&folder).env("CLICOLOR_FORCE", "1");
    let output = command.env_remove("NO_COLOR").output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn flags_take_the_usual_numbers_and_the_contracts_words() {
    for (flags, status, said) in [
        ("--grid 16,777,216 --block 32", 0, "for the one number 16,777,216, write 16777216"),
        ("--items 0x1000 --block 32", 0, "write 4096"),
        (
            "--grid 2**31-1 --block 1<<5 --smem 48KiB",
            0,
            "grid 2,147,483,647, block 32, 49,152 bytes",
        ),
        ("--grid 1 --smem 48KB", 2, "2^32-1, 1<<20 or 48KiB"),
        ("--grid 1 --block 8 --block-rule pow2-threads", 0, "block 8"),
        ("--grid 1 --block 64 --block-sizes 32,1024", 1, "right for 32 or 1,024 only"),
        ("--items 100 --block 64 --no-bounds-check", 1, "has no bounds check"),
        ("--grid 1 --block 1 --stack-bytes 400000", 0, "108 GB"),
        ("--grid 1 --block 32 --tensor-memory 32", 1, "tensor-memory"),
    ] {
        let (code, text) = run(&format!("check -d h100 {flags}"), &[]);
        assert!(code == status && text.contains(said), "{flags}: {code}\n{text}");
    }
}

#[test]
fn a_device_file_raises_sm_107_to_its_oversized_mode() {
    let mut device = serde_json::to_value(warpfit::Device::named("sm_107").unwrap()).unwrap();
    device["limits"]["max_smem_per_block"] = 334_848.into();
    device["limits"]["smem_per_sm"] = 335_872.into();
    let launch = "check -d gpu.json --grid 1 --block 128 --smem 327KiB";
    let (status, text) = run(launch, &[("gpu.json", device)]);
    assert_eq!(status, 0, "{text}");
}

#[test]
fn a_dry_run_that_is_asked_of_the_command_is_pointed_to_python() {
    let (status, said) = run("run --dry mi300x train.py", &[]);
    assert!(status == 2 && said.contains("`python -m warpfit run`"), "{said}");
}

#[test]
fn names_stay_text() {
    let mut device: Value = serde_json::from_str(include_str!("stored/device-v1.json")).unwrap();
    device["name"] = FORGED.into();
    let gpu = warpfit::Device::named("h100").unwrap();
    let space = warpfit::tune::Space::new("KERNEL", ["n"], ["VARIANT"]).unwrap();
    let mut table = warpfit::tune::Table::new();
    let timed = warpfit::tune::Outcome::Timed(std::time::Duration::from_micros(1));
    table.record(&gpu, &space, [1], [(0, timed)]).unwrap();
    let forge =
        |table: String, name| table.replace(name, json!(FORGED).to_string().trim_matches('"'));
    let table = ["KERNEL", "VARIANT", gpu.name()].into_iter().fold(table.to_string(), forge);
    let files = [
        ("passed.json", json!([{"name": FORGED, "smem": 999_999}, {"name": "b"}])),
        ("taken.json", json!([{"name": "a", "smem": 999_999}, {"name": FORGED}])),
        (
            "refused.json",
            json!([{"name": "a", "smem": 999_999}, {"name": FORGED, "smem": 999_999}]),
        ),
        ("wrong.json", json!([{FORGED: 1}])),
        ("gpu.json", device),
        ("table.json", serde_json::from_str(&table).unwrap()),
    ];
    let variants = files[..4]
        .iter()
        .map(|(file, _)| format!("plan -d h100 --grid 1 --block 32 --variants {file}"));
    let others = [
        "devices gpu.json",
        "check -d gpu.json --grid 1 --block 32",
        "check -d gpu.json --grid 1 --block 4096",
        "tune --show --table table.json",
    ];
    for arguments in variants.chain(others.map(str::to_owned)) {
        let (_, text) = run(&arguments, &files);
        assert!(text.contains("forged"), "{arguments}: {text}");
        assert!(
            !text.contains("\u{1b}[2J") && !text.contains("\nfits: forged"),
            "{arguments}: {text}"
        );
    }
}
