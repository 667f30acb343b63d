//! Files that are too large to keep here, or are other people's. docs/performance.md has the commands.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use crate::run_args;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}"))
}

/// Runs a command that must succeed, and gives its output and its seconds.
fn timed(program: &str, args: &[&str]) -> (String, f64) {
    let start = Instant::now();
    let output = Command::new(program)
        .args(args)
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    (String::from_utf8(output.stdout).unwrap(), start.elapsed().as_secs_f64())
}

#[test]
#[ignore = "needs a folder of traces of portable programs in WARPFIT_TRACES"]
fn real_traces_raise_no_false_alarm() {
    let mut traces = 0;
    for entry in fs::read_dir(setting("WARPFIT_TRACES")).unwrap() {
        let path = entry.unwrap().path().canonicalize().unwrap();
        if path.extension().is_some_and(|extension| extension == "md") {
            continue;
        }
        let port =
            |target: &str| run_args(["port", "--json", path.to_str().unwrap(), "--to", target], "");
        let report = port("mi300x").json();
        let own = report["sources"][0]["recorded_on"]
            .as_str()
            .filter(|name| warpfit::Device::named(name).is_ok());
        for target in own.into_iter().chain(["mi300x"]) {
            let outcome = port(target);
            assert_eq!(
                outcome.status,
                0,
                "{} on {target}: {}",
                path.display(),
                outcome.json()["answer"]
            );
        }
        let counts = [
            &report["launches"],
            &report["launches_with_geometry"],
            &json!(port("mi300x").kernels().len()),
        ]
        .map(ToString::to_string);
        println!("{}: {} on {own:?}", path.file_name().unwrap().display(), counts.join(", "));
        traces += 1;
    }
    assert!(traces > 0);
}

#[test]
#[ignore = "needs --release, cuobjdump, and a CUDA library in WARPFIT_LIBRARY"]
fn a_real_library_agrees_with_cuobjdump_in_less_time() {
    let library = setting("WARPFIT_LIBRARY");
    let (listing, their_time) = timed("cuobjdump", &["-res-usage", &library]);
    let (json, our_time) = timed(env!("CARGO_BIN_EXE_warpfit"), &["inspect", "--json", &library]);
    let (mut arch, mut name, mut theirs) = ("", "", Vec::new());
    for line in listing.lines().map(str::trim) {
        arch = line.strip_prefix("arch = ").unwrap_or(arch);
        name = line.strip_prefix("Function ").map_or(name, |rest| rest.trim_end_matches(':'));
        if let ["REG", registers, "STACK", _, "SHARED", shared, ..] =
            line.split([' ', ':']).collect::<Vec<_>>()[..]
        {
            let reserved =
                if arch.parse::<warpfit::Arch>().unwrap().version().0 >= 9 { 1024 } else { 0 };
            theirs.push(format!(
                "{name:?} {arch:?} {registers} {}",
                shared.parse::<u64>().unwrap().saturating_sub(reserved)
            ));
        }
    }
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let cubins =
        json["kernels"].as_array().unwrap().iter().filter(|kernel| kernel["code"] != "ptx");
    let mut ours: Vec<_> = cubins
        .map(|k| format!("{} {} {} {}", k["name"], k["arch"], k["registers"], k["static_smem"]))
        .collect();
    ours.sort_unstable();
    theirs.sort_unstable();
    println!("{} kernels: warpfit {our_time:.2} s, cuobjdump {their_time:.2} s", ours.len());
    assert_eq!(
        (ours.len(), ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs)),
        (theirs.len(), None)
    );
    assert!(!ours.is_empty() && our_time < their_time);
}

/// A ROCm trace, the harder kind: each launch is two events that must be joined, and has its own grid.
fn write_trace(path: &Path, bytes: usize) -> u64 {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let (mut written, mut launches) = (0, 0);
    file.write_all(br#"{"traceEvents": [{}"#).unwrap();
    while written < bytes {
        launches += 1;
        let common =
            format!(r#""ph": "X", "pid": 2, "tid": 7, "ts": {launches}.387, "dur": 16.396"#);
        let ids = format!(r#""External id": {launches}, "correlation": {launches}"#);
        let name =
            format!("void app::transform<float, {}>(float*, float const*, long)", launches % 300);
        let events = format!(
            r#",
  {{{common}, "cat": "cpu_op", "name": "aten::add", "args": {{"Input Dims": [[8, 512], [8, 512], []], "Input type": ["float", "float"]}}}},
  {{{common}, "cat": "cuda_runtime", "name": "hipLaunchKernel", "args": {{{ids}, "grid": [{launches}, 1, 1], "block": [256, 1, 1], "shared memory": 0}}}},
  {{{common}, "cat": "kernel", "name": "{name}", "args": {{{ids}, "device": 2, "stream": 0, "kind": "Dispatch Kernel"}}}}"#
        );
        file.write_all(events.as_bytes()).unwrap();
        written += events.len();
    }
    file.write_all(b"]}").and_then(|()| file.flush()).unwrap();
    launches
}

#[test]
#[ignore = "needs --release, GNU time, python3, 1 GB of disk and 8 GB of memory"]
fn a_gigabyte_trace_is_streamed() {
    let folder = tempfile::tempdir().unwrap();
    let (trace, usage) = (folder.path().join("trace.json"), folder.path().join("usage"));
    let trace_path = trace.to_str().unwrap();
    // Processor time, so that other work on the machine does not count.
    let measured = |command: &[&str]| {
        let (output, _) =
            timed("time", &[&["-f", "%U %S %M", "-o", usage.to_str().unwrap()], command].concat());
        let usage: Vec<f64> = fs::read_to_string(&usage)
            .unwrap()
            .split_whitespace()
            .map(|n| n.parse().unwrap())
            .collect();
        let (seconds, megabytes) = (usage[0] + usage[1], usage[2] * 1024.0 / 1e6);
        println!("{}: {seconds:.2} s, {megabytes:.0} MB of memory", command[0]);
        (output, seconds, megabytes)
    };
    let [quarter, whole] = [250, 1000].map(|size| {
        let launches = write_trace(&trace, size * 1_000_000);
        println!("{size} MB, {launches} launches");
        let (json, seconds, megabytes) = measured(&[
            env!("CARGO_BIN_EXE_warpfit"),
            "port",
            "--json",
            trace_path,
            "--to",
            "mi300x",
        ]);
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&json).unwrap()["launches_with_geometry"],
            launches
        );
        assert!(megabytes < 100.0);
        seconds
    });
    let load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)";
    let (_, python, _) = measured(&["python3", "-c", load, trace_path]);
    assert!(python > 3.0 * whole && whole < 6.0 * quarter);
}
