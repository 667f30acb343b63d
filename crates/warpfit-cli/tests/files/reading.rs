//! What the commands make of a kernel's PTX, against the known answers in `data`.

use std::fs;

use serde_json::{Value, json};

use super::{Outcome, rules, run, run_args};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/data");

/// Runs a command in which `@` stands for the folder of the cases.
fn on_cases(command: &str, stdin: &str) -> Outcome {
    let words: Vec<_> = command.split_whitespace().map(|word| word.replace('@', CASES)).collect();
    run_args(words.iter().map(String::as_str), stdin)
}

fn labels() -> Vec<Value> {
    let lines = fs::read_to_string(format!("{CASES}/labels.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn is_triton(label: &Value) -> bool {
    label["launches"][0]["num_warps"].is_number()
}

fn named(kernels: &[Value], name: &Value) -> Value {
    kernels.iter().find(|kernel| kernel["name"] == *name).unwrap().clone()
}

#[test]
fn each_launch_is_refused_or_settled_as_labelled() {
    let mut wrong = Vec::new();
    for label in labels() {
        let from = format!("{CASES}/{}", if is_triton(&label) { "cache" } else { "cases.ptx" });
        for mut line in label["launches"].as_array().unwrap().clone() {
            let overflows = line.as_object_mut().unwrap().remove("overflows").unwrap() == true;
            (line["from"], line["kernel"]) = (json!(from), label["kernel"].clone());
            for verb in ["check", "plan"] {
                let answer =
                    run_args([verb, "-d", "h100", "--batch", "-"], &line.to_string()).json();
                let says_nothing = !answer.to_string().contains("index-width");
                let is_right = match overflows {
                    true => {
                        rules(&answer["violations"]) == ["index-width"]
                            && answer["violations"][0]["source_line"].is_string()
                    }
                    false => answer["verdict"] == "fits" && says_nothing,
                };
                wrong.extend((!is_right).then(|| format!("{verb} {line}\n  {answer}")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn inspect_and_port_show_each_reading_as_labelled() {
    let listed = on_cases("inspect --json @/cases.ptx", "").kernels();
    let ported = on_cases("port --json @/cases.ptx @/cache --to mi300x", "").kernels();
    let mut wrong = Vec::new();
    for label in labels() {
        let kernel = named(&ported, &label["kernel"]);
        let reading = &kernel["reading"];
        assert!(is_triton(&label) || named(&listed, &label["kernel"])["reading"] == *reading);
        let warns = rules(&kernel["warnings"]).contains(&"lanes");
        assert!(rules(&kernel["warnings"]).iter().all(|&rule| rule == "lanes"));
        let keys = ["indexing", "index_width", "lanes"];
        let is_right =
            keys.iter().all(|key| reading[key] == label[key]) && warns == (label["lanes"] == "32");
        wrong.extend((!is_right).then(|| format!("{}: {reading}", label["kernel"])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn only_a_proved_stride_is_capped() {
    let plan = |kernel: &str, indexing: &str| {
        let flags = format!("--kernel {kernel} --grid 2^31 --block 1 --indexing {indexing}");
        on_cases(&format!("plan --json -d h100 --from @/cases.ptx {flags}"), "").json()
    };
    assert_eq!(plan("halve_all", "infer")["verdict"], "repaired");
    assert!(plan("halve_all", "direct")["violations"][0]["help"].to_string().contains("infer"));
    assert_eq!(rules(&plan("reset_table", "infer")["violations"]), ["grid-dim"]);
    let refuted = plan("reset_table", "stride");
    assert_eq!(rules(&refuted["violations"]), ["contract", "grid-dim"]);
    assert_eq!(refuted["violations"][0]["file"], "cases.cu");
    assert_eq!(plan("reset_table", "stride --allow contract")["verdict"], "repaired");
}

#[test]
fn port_joins_a_record_with_the_code_beside_it() {
    let port = |rows: u64, to: &str| {
        let record = json!({"name": "first_column", "device": "h100", "grid": rows / 256, "block": 256, "args": [null, null, rows, 4096]});
        let command = format!("port --json - @/cases.ptx --to {to}");
        named(&on_cases(&command, &record.to_string()).kernels(), &json!("first_column"))
    };
    for to in ["h100", "mi300x"] {
        let headroom = &port(1 << 17, to)["headroom"];
        assert_eq!(
            (&headroom["rule"], &headroom["multiple"]),
            (&json!("index-width"), &json!(4.0))
        );
        let wraps = port(1 << 20, to);
        assert_eq!(rules(&wraps["violations"]), ["index-width"]);
        assert!(wraps["violations"][0]["source_line"].to_string().contains("row * pitch"));
    }
}

#[test]
fn port_joins_a_trace_with_the_code_beside_it() {
    let event = |name: &str, blocks: u64| json!({"ph": "X", "cat": "kernel", "name": name, "args": {"grid": [blocks, 1, 1], "block": [256, 1, 1], "shared memory": 0}});
    let trace =
        json!({"traceEvents": [event("subtract_group_head", 1 << 25), event("pack_signs", 8)]});
    let port =
        |flags| on_cases(&format!("port - @/cases.ptx --to mi300x {flags}"), &trace.to_string());
    let kernels = port("--json").kernels();
    assert!(rules(&kernels[0]["violations"]).contains(&"index-width"));
    let signs = named(&kernels, &json!("pack_signs"));
    assert_eq!((&signs["verdict"], rules(&signs["warnings"])), (&json!("fits"), vec!["lanes"]));
    for page in [port(""), port("--html")] {
        assert!(page.stdout.contains("unsigned word = __ballot_sync"), "{}", page.stdout);
    }
}

#[test]
fn what_cannot_be_read_or_used_is_said() {
    let bare = "nvcc/app.sm_90.cubin";
    assert!(
        run(&format!("inspect --json {bare}")).kernels().iter().all(|own| own["reading"].is_null())
    );
    for command in [
        "inspect",
        "port --to mi300x",
        "check -d h100 --grid 8 --block 32 --kernel scale_rows --from",
    ] {
        assert!(run(&format!("{command} {bare}")).stdout.contains("-lineinfo"), "{command}");
    }
    assert!(run("check -d h100 --grid 8 --block 32 --args -1,_").stdout.contains("--from"));
    for (flags, cause) in [
        ("--from @/cases.ptx --kernel add_one --args _,1,2", "more arguments than parameters"),
        ("--from @/cases.ptx --kernel add_one --args _,0.5", "float"),
        ("--from @/cache", "--kernel"),
        ("--from @", "no Triton cache"),
        ("--from triton-cache --kernel tile_matmul", "3 builds"),
    ] {
        let outcome = on_cases(&format!("check -d h100 --grid 8 --block 32 {flags}"), "");
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn a_warning_is_shown_once_for_all_instances_of_a_template() {
    let body = "(.param .u64 out) { .reg .b32 %r<2>; .reg .b64 %rd; .reg .pred %p;
        ld.param.u64 %rd, [out]; mov.u32 %r0, %tid.x; setp.gt.u32 %p, %r0, 3;
        vote.sync.ballot.b32 %r1, %p, -1; st.global.u32 [%rd], %r1; }";
    let names = ["_Z4voteILi1EEvPj", "_Z4voteILi2EEvPj", "_Z4voteILi3EEvPj", "_Z4pollILi1EEvPj"];
    let entries = names.map(|name| format!(".entry {name}{body}")).join("\n");
    let ptx = format!(".version 8.0\n.target sm_90\n.address_size 64\n{entries}");
    let shown = |flags| on_cases(&format!("port - --to mi300x {flags}"), &ptx).stdout;
    let (folded, all) = (shown(""), shown("--all"));
    assert!(folded.contains("the same holds for 2 more instances"), "{folded}");
    assert_eq!([folded, all].map(|text| text.matches("warning[lanes]").count()), [2, 4]);
}
