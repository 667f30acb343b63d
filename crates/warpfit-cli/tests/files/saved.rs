//! Files as people save them: each is read, or the cause is named, at a cost that grows with it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::port::{expect, verdicts};
use crate::{DATA, Outcome, pipe, rules, run, run_args};

fn saved(name: &str) -> String {
    fs::read_to_string(format!("{DATA}/saved/{name}")).unwrap()
}

fn keys(kernel: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| kernel[key].clone()).collect()
}

#[track_caller]
fn says(outcome: &Outcome, text: &str) {
    let all = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(all.contains(text), "{all}");
}

#[test]
fn a_plain_name_through_the_driver_is_likely_tritons() {
    let port = "saved/triton-32-warps.trace.json --to mi300x";
    let likely = expect(port, 3, &["row_loss_kernel: unknown threads-per-block?"]).json();
    assert!(likely["answer"].as_str().unwrap().ends_with("to break threads-per-block"));
    expect(&format!("{port} --triton row_*"), 1, &["row_loss_kernel: fails threads-per-block"]);
    expect(&format!("{port} --no-triton row_*"), 0, &["row_loss_kernel: fits"]);
    expect("saved/triton-32-warps.trace.json --to a100", 0, &["row_loss_kernel: fits"]);
    for (from, to) in
        [("cuLaunchKernelEx", "cudaLaunchKernel"), ("_kernel", "_kernel(int)"), ("1024", "512")]
    {
        let other = saved("triton-32-warps.trace.json").replace(from, to);
        assert_eq!(pipe(&other, "port - --to mi300x").status, 0, "{to}");
    }
}

#[test]
fn a_code_object_with_no_target_has_it_in_its_header() {
    let kernel = &run("inspect --json saved/no-target.o").kernels()[0];
    let facts = keys(kernel, "arch registers static_smem max_threads");
    assert_eq!(facts, json!(["gfx90a", 132, 4096, 1024]));
    says(&run("inspect saved/no-target.s"), "assemble it with: llvm-mc");
}

#[test]
fn a_joined_fatbin_entry_gives_each_of_its_cubins() {
    let kernels = run("inspect --json saved/concat.fatbin").kernels();
    let facts: Vec<_> =
        kernels.iter().map(|own| keys(own, "arch static_smem max_threads")).collect();
    assert_eq!(facts, ["sm_80", "sm_86", "sm_90"].map(|arch| json!([arch, 4000, 256])));
    let report = expect("saved/concat.fatbin --to a100", 3, &["a: unknown"]).json();
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn rocprofv3_leaves_dynamic_shared_memory_open_in_its_csv_and_not_in_its_json() {
    let csv = expect("saved/rocprofv3-static-lds.csv --to mi300x", 3, &["attn_fwd: unknown"]);
    assert_eq!(csv.kernels()[0]["smem"], Value::Null);
    // 128 and 256 registers are too many for 1,024 threads only together.
    let wide = saved("rocprofv3-static-lds.csv").replace(",48,256,", ",48,1024,");
    let wide = pipe(&wide, "port - --to mi300x --json");
    assert_eq!(verdicts(&wide), ["attn_fwd: unknown registers?"]);
    let kernel = &expect("saved/rocprofv3.json --to mi300x", 0, &["blur: fits"]).kernels()[0];
    assert_eq!((&kernel["smem"], &kernel["headroom"]["blocks"]), (&json!(8192), &json!(5000)));
    expect("saved/rocprofv3.json --to h100", 1, &["blur: fails block-dim"]);
}

#[test]
fn a_launch_call_with_no_kernel_is_judged_or_counted() {
    let hip = ["too_wide: fails threads-per-block block-dim", "warm_up: fits"];
    expect("saved/refused-hip.trace.json --to mi300x", 1, &hip);
    says(&run("port saved/refused-cuda.trace.json --to h100"), "1 launch call has no kernel");
}

#[test]
fn a_block_near_its_limit_is_headroom_too() {
    says(&run("port saved/block-grows.trace.json --to h100"), "768 of 1,024 threads");
}

#[test]
fn other_profilers_traces_give_their_launches() {
    let shape = |kernel: &Value| {
        json!([
            kernel["short_name"],
            kernel["headroom"]["blocks"],
            kernel["block_headroom"]["threads"]
        ])
    };
    for (file, launches) in [
        ("rocprof1.trace.json", json!([["blur", 5000, 128]])),
        ("xla.trace.json", json!([["wide_tile", 512, 128]])),
        ("ncu-trailing-text.csv", json!([["blur", 40, 128]])),
        ("ncu-gui-export.csv", json!([["blur", 40, 128], ["sharpen", 80, 256]])),
    ] {
        let kernels = run(&format!("port --json saved/{file} --to mi300x")).kernels();
        assert_eq!(kernels.iter().map(shape).collect::<Value>(), launches, "{file}");
    }
    let xla = expect("saved/xla.trace.json --to mi300x", 1, &["wide_tile: fails shared-memory"]);
    assert_eq!(xla.kernels()[0]["smem"], 98_304);
    says(&run("port saved/ncu-trailing-text.csv --to mi300x"), "from line 4 on, 3 lines");
}

#[test]
fn joined_exports_lose_no_launch() {
    let first = saved("ncu-gui-export.csv");
    let second = first.replace("blur", "wide").replace("128", "2048");
    let joined = pipe(&(first.clone() + &second), "port - --to h100 --json");
    let all = ["wide: fails threads-per-block block-dim", "sharpen: unknown", "blur: unknown"];
    assert_eq!(verdicts(&joined), all);
    let mixed = pipe(&(first + &saved("rocprofv3-static-lds.csv")), "port - --to h100");
    says(&mixed, "a table of another kind follows");
}

#[test]
fn a_torn_record_is_named_and_costs_no_other() {
    let torn = expect("saved/torn-records.jsonl --to mi300x", 2, &["a: fails grid-dim", "c: fits"]);
    says(&torn, "line 2 is torn");
    let first =
        "{\"name\":\"b\",\"dev\n{\"name\":\"c\",\"device\":\"h100\",\"grid\":1,\"block\":32}\n";
    assert_eq!(verdicts(&pipe(first, "port - --to mi300x --json")), ["c: fits"]);
}

#[test]
fn tensor_memory_and_stack_come_from_the_files() {
    expect("saved/tensor-memory --to b200", 1, &["two_products: fails tensor-memory"]);
    for file in ["saved/kernels.cubin", "saved/kernels.ptx"] {
        let kernel = &run(&format!("inspect --json {file} --kernel deep_stack")).kernels()[0];
        assert_eq!(kernel["stack_bytes"], 400_000);
        let check = format!("check -d h100 --from {file} --kernel deep_stack --grid 1 --block 1");
        says(&run(&check), "warning[stack]");
        let port = run(&format!("port --json {file} --to h100")).kernels();
        let deep = port.iter().find(|kernel| kernel["name"] == "deep_stack").unwrap();
        assert!(rules(&deep["warnings"]).contains(&"stack"));
        for (flags, warns) in [("--to h100", true), ("--to mi300x", false)] {
            let port = run(&format!("port {file} {flags} --owner deep_stack=framework"));
            assert_eq!(port.stdout.contains("warning[stack]"), warns, "{flags}");
        }
    }
    let ptx = ".version 8.6 .target sm_100a
        .func inner { .local .b8 depot[100]; mov.u32 %n, 256; tcgen05.alloc.b32 [%a], %n; }
        .entry k { .local .b8 depot[20]; call inner; }";
    let kernel = &pipe(ptx, "inspect --json -").kernels()[0];
    assert_eq!(keys(kernel, "stack_bytes tensor_memory"), json!([120, 256]));
}

#[test]
fn a_limit_that_hides_launches_is_an_error_in_a_folder_too() {
    let trace = saved("block-grows.trace.json");
    let line = "step done ".repeat(100) + "\n";
    let event = format!("\"pid\": \"{}\"", "x".repeat(17 << 20));
    for (name, text, status, cause) in [
        ("log.txt", line.repeat(68_000) + &trace, 2, "limit of 64 MiB"),
        ("log.txt", line.repeat(300) + &trace, 2, "limit of 200 lines"),
        ("trace.json", trace.replace("\"pid\": 0", &event), 2, "limit of 16 MiB"),
        ("host.xplane.pb", "\n\u{12}\0\0\0".to_owned(), 1, "create_perfetto_trace"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), text).unwrap();
        let path = folder.path().to_str().unwrap();
        let outcome = run_args(["port", path, "saved/xla.trace.json", "--to", "mi300x"], "");
        says(&outcome, cause);
        assert_eq!(outcome.status, status, "{cause}");
    }
}

/// The exit status and the errors of a command that may take so much memory and processor time.
#[cfg(target_os = "linux")]
fn within(mib: u32, seconds: u32, args: &str, content: &[u8]) -> (Option<i32>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    let script = format!("ulimit -d {}; ulimit -t {seconds}; exec \"$0\" {args} \"$1\"", mib << 10);
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_warpfit")]).arg(file.path());
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

#[test]
#[cfg(target_os = "linux")]
fn cost_follows_the_size_of_the_input() {
    let claim = fs::read(format!("{DATA}/saved/claims-250MiB.co")).unwrap();
    let (status, errors) = within(100, 10, "inspect", &claim);
    assert!(status == Some(2) && errors.contains("does not unpack"), "{errors}");

    let spaces = saved("block-grows.trace.json").replace("block_from", &"a ".repeat(200_000));
    assert_eq!(within(100, 20, "port --to h100", spaces.as_bytes()).0, Some(0));

    let record =
        |grid| format!("{{\"name\":\"k\",\"device\":\"h100\",\"grid\":{grid},\"block\":32}}\n");
    let records: String = (1..=40_000).map(record).collect();
    assert_eq!(within(30, 60, "port --to h100", records.as_bytes()).0, Some(0));

    let helper =
        |at: u32| format!(".func f{at} {{ call f{}; }} .entry k{at} {{ call f0; }}\n", at + 1);
    let chain: String = (0..10_000).map(helper).collect();
    let ptx = format!(".version 8.0 .target sm_80 {chain} .func f10000 {{ .shared .b8 s[8]; }}");
    assert_eq!(within(500, 5, "inspect --kernel k1", ptx.as_bytes()).0, Some(0));
}

#[test]
fn a_tuning_table_has_a_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(257 << 20).unwrap();
    let error = warpfit::tune::Table::open(file.path()).unwrap_err();
    assert!(error.to_string().contains("limit of 256 MiB"), "{error}");
}
