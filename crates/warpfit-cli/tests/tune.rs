//! `warpfit tune`, as far as it needs no GPU.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::tempdir;
use warpfit::Device;
use warpfit::tune::{Outcome, Space, Table};

/// The exit status, and all that was printed.
fn tune(folder: &Path, args: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpfit"));
    let output = command.arg("tune").args(args.split(' ')).current_dir(folder).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn save_table_of(device: &str, folder: &Path) {
    let space = Space::new("gemm", ["m", "n"], ["small", "large"]).unwrap();
    let outcomes =
        [Outcome::Timed(Duration::from_nanos(12_500)), Outcome::Dropped("no room".into())];
    let mut table = Table::new();
    table
        .record(&Device::named(device).unwrap(), &space, [8, 64], outcomes.into_iter().enumerate())
        .unwrap();
    table.save(folder.join(format!("{device}.json"))).unwrap();
}

#[test]
fn tables_of_two_machines_merge_and_show() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    ["h100", "mi300x"].into_iter().for_each(|device| save_table_of(device, folder));
    let merged = tune(folder, "--merge h100.json mi300x.json --table all.json");
    assert_eq!(merged, (0, "shapes in all.json: 2\n".into()));

    let line = "  gemm 8x64: `small` in 12.5µs, the fastest of 1; 1 dropped";
    let listing =
        format!("AMD Instinct MI300X\n{line}\nNVIDIA H100\n{line}\nshapes in all.json: 2\n");
    assert_eq!(tune(folder, "--show --table all.json"), (0, listing));

    let json = tune(folder, "--show --table all.json --json").1;
    let entry = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["entries"][1];
    assert_eq!([&entry["device"], &entry["winner"]], ["NVIDIA H100", "small"]);
    assert_eq!(entry["variants"][0]["microseconds"], 12.5);
    assert_eq!(entry["variants"][1]["problem"], "dropped: no room");
}

#[test]
fn bad_input_is_named_and_changes_no_file() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    save_table_of("h100", folder);
    let newer = r#"{"format": "warpfit-tuning", "version": 9}"#;
    fs::write(folder.join("newer.json"), newer).unwrap();
    let files = fs::read_dir(folder).unwrap().count();
    for (args, problem) in [
        ("--table newer.json", "newer.json is a tuning table of version 9"),
        ("--merge h100.json newer.json", "newer.json is a tuning table of version 9"),
        ("--seed missing.json", "cannot read missing.json"),
        ("--show", "cannot read warpfit-tuning.json"),
        ("--show --again", "cannot be used with"),
        ("--shape 8x8", "--shape needs one workload"),
        ("grouped-gemm --shape 8x8", "the shape 8x8 is not groups x rows x k x n"),
        ("cross-entropy --shape 8x0", "whole numbers above zero"),
        ("cross-entropy --shape 9x18446744073709551615", "too large to tune"),
        ("--timings 0", "--timings"),
    ] {
        let (status, text) = tune(folder, args);
        assert!(status == 2 && text.contains(problem), "{args}: {status}, {text}");
    }
    assert_eq!(tune(folder, "--gpu 99").0, 3);
    assert_eq!(fs::read_dir(folder).unwrap().count(), files);
    assert_eq!(fs::read_to_string(folder.join("newer.json")).unwrap(), newer);
}
