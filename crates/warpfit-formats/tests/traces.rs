//! Profiler output and Triton metadata, recognised by content.

use std::io::Read;
use std::path::Path;

use warpfit_formats::input::{self, Input};
use warpfit_formats::trace::{Geometry, MAX_SHAPES_PER_KERNEL, Trace, Vendor};

const CUDA: &str = include_str!("data/traces/pytorch-cuda.json");
const NSYS: &str = include_str!("data/traces/nsys.csv");
const NCU: &str = include_str!("data/nvcc/app.ncu-details.csv");

fn read(content: impl Read) -> Result<Trace, String> {
    match input::read(content, Path::new("input")).map_err(|error| error.to_string())? {
        Input::Trace(trace) => Ok(trace),
        _ => Err("not a trace".into()),
    }
}

fn trace(text: &str) -> Trace {
    read(text.as_bytes()).expect("a readable trace")
}

fn refusal(content: impl AsRef<[u8]>) -> String {
    read(content.as_ref()).expect_err("a refusal")
}

/// A line for each kernel: its launches, then each shape.
fn summary(text: &str) -> Vec<String> {
    let line = |kernel: &warpfit_formats::trace::TracedKernel| {
        let mut line = format!("{} x{}", kernel.name, kernel.launches);
        for (shape, _) in &kernel.shapes {
            line += &format!(" {:?} {:?}", shape.grid, shape.block);
            line.extend(shape.shared.map(|shared| format!(" {}..{}", shared.least, shared.most)));
            line.extend(shape.cluster.map(|cluster| format!(" cluster {cluster:?}")));
            line.extend(
                (shape.geometry != Geometry::Exact).then(|| format!(" {:?}", shape.geometry)),
            );
        }
        line
    };
    trace(text).kernels.iter().map(line).collect()
}

#[test]
fn a_cuda_trace_gives_its_kernels_and_device() {
    let trace = trace(CUDA);
    assert_eq!(
        (trace.recorded_on.vendor, trace.recorded_on.arch.as_deref()),
        (Some(Vendor::Nvidia), Some("sm_90"))
    );
    assert_eq!(
        trace.kernels.iter().map(|kernel| kernel.is_triton).collect::<Vec<_>>(),
        [true, false, false, false]
    );
    assert_eq!(
        summary(CUDA)[3],
        "gather_rows(float const*, long) x2 [8, 4096, 1] [128, 1, 1] 0..0"
    );
}

#[test]
fn a_rocm_trace_is_joined_on_correlation() {
    let text = include_str!("data/traces/pytorch-rocm.json");
    let expected = [
        "Cijk_Ailk_Bljk_HHS_MT256x128 x1 [304, 2, 1] [256, 1, 1] 0..0",
        "deep_block(float*) x1 [512, 1, 1] [2, 2, 128] 8192..8192",
        "replayed x2",
        "orphan x1 [33554432, 1, 1] [256, 1, 1] GridUnitUnknown",
    ];
    assert_eq!(summary(text), expected);
    assert_eq!(trace(text).recorded_on.arch.as_deref(), Some("gfx942"));
}

#[test]
fn the_slips_of_handwritten_json_change_nothing() {
    let long = format!(r#""tid": "{}""#, "é".repeat(400_000));
    let slips = [
        (r#""tid": "7""#, r#""tid": -nan, "dur": inf, "file": "C:\Users\user\x.py""#),
        (r#""tid": "7""#, "\"tid\": \"a\ttab\""),
        (r#""tid": "7""#, &long),
        (r#""id": 1}"#, r#""args": null}, {"args": [1]}, 7"#),
        (r#""correlation": 4,"#, r#""correlation": 4, "correlation": 4,"#),
        (r#""bytes": 64}}"#, r#""bytes": 64}},"#),
        ("[8, 4096, 1]", "[8.0, 4096]"),
        ("{\n  \"schemaVersion", "STAGE: Completed Stage: Collection\n\n{\n  \"schemaVersion"),
    ];
    for (clean, slip) in slips {
        assert_eq!(trace(&CUDA.replace(clean, slip)), trace(CUDA), "{:.60}", slip);
    }
    let bare_events = &CUDA[CUDA.find('[').unwrap()..=CUDA.find("],\n").unwrap()];
    assert_eq!(summary(bare_events), summary(CUDA));
}

#[test]
fn the_largest_of_many_shapes_are_kept() {
    let event = |n: u64| {
        let grid = [n * 7919 % 10_007 + 1, n % 501 + 1, 1];
        format!(
            r#"{{"ph":"X","cat":"kernel","name":"k","args":{{"registers per thread":8,"grid":{grid:?},"block":[64]}}}}"#
        )
    };
    let kernel =
        &trace(&format!("[{}]", (0..10_007).map(event).collect::<Vec<_>>().join(","))).kernels[0];
    let largest = |axis: usize| kernel.shapes.iter().map(|(shape, _)| shape.grid[axis]).max();
    assert_eq!(
        (kernel.launches_with_geometry, largest(0), largest(1)),
        (10_007, Some(10_007), Some(501))
    );
    assert!(kernel.shapes.len() < MAX_SHAPES_PER_KERNEL + 20);
}

#[test]
fn each_profilers_csv_is_read_in_its_own_units() {
    let nsys = [
        "blur<(int)3>(float *, int) x1 [20480, 1, 1] [256, 1, 1] 18500..20000",
        "on_the_edge x1 [108, 1, 1] [1024, 1, 1] 65500..67000",
        "big_tile x1 [108, 1, 1] [512, 1, 1] 99000..101000",
    ];
    assert_eq!(summary(NSYS), nsys);
    assert_eq!(trace(NSYS).recorded_on.name.as_deref(), Some("NVIDIA A100-SXM4-80GB"));
    let details = [
        "scale_rows(float *, int) x1 [2, 60000, 1] [256, 1, 1] 0..0",
        "void staged_copy<512>(float *) x1 [132, 1, 1] [256, 1, 1] 100352..100352",
        "void staged_copy<256>(float *) x1 [132, 1, 1] [128, 1, 1] 33792..33792",
        "touch_rows(float *, long) x1 [4687500, 1, 1] [32, 32, 1] 0..0",
        "paired(float *) x1 [264, 1, 1] [128, 1, 1] 0..0 cluster [2, 1, 1]",
    ];
    assert_eq!(summary(NCU), details);
    let raw = [
        "tile(float *, int) x1 [2, 60000, 1] [32, 8, 1] 34813..34823",
        "pair(float *) x1 [3, 264, 1] [128, 1, 1] 0..5 cluster [1, 2, 1]",
    ];
    assert_eq!(summary(include_str!("data/traces/ncu-raw.csv")), raw);
    let rocprof = summary(include_str!("data/traces/rocprofv3.csv"));
    assert_eq!(
        rocprof[0],
        format!("void relax<double>(double*, int) x2 [16, 1024, 1] [64, 4, 1] 4096..{}", u64::MAX)
    );
    let counters = summary(include_str!("data/traces/rocprofv3-counters.csv"));
    assert_eq!(
        counters,
        [format!("fill(float*) x2 [4096, 1, 1] [256, 1, 1] 0..{} Flattened", u64::MAX)]
    );
}

#[test]
fn a_spreadsheets_copy_reads_like_the_original() {
    let european =
        NSYS.replace(',', ";").replace("*;", "*,").replace("0.0", "0,0").replace("20480", "20.480");
    let padded = format!(
        "sep=;\nMy run;;;\n\n{}\n;;;;\nExported on Monday;;\n",
        european.replace("\n9000", "\n;;;\n\n9000")
    );
    let utf16: Vec<u8> = format!("\u{feff}{}", padded.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut copy = read(&utf16[..]).unwrap();
    assert!(copy.notes.pop().unwrap().starts_with("from line 15 on, 1 line"));
    assert_eq!(copy, trace(NSYS));
    let with_units = NSYS.replace("Strm,Name\n", &format!("Strm,Name\n{}\n", "(n),".repeat(20)));
    assert_eq!(trace(&with_units), trace(NSYS));
    let second_report =
        "\nProcessing [run.sqlite] with [cuda_api_sum.py]...\nTime (%),Name\n99.0,cudaMalloc\n";
    assert_eq!(trace(&format!("{NSYS}{second_report}")), trace(NSYS));
    assert_eq!(trace(&format!("{NCU}{NCU}")).kernels[0].launches, 2);
}

#[test]
fn damage_is_named_with_its_place() {
    assert!(
        refusal(NSYS.replace("20480", "2.05E+04"))
            .contains("line 5: \"GrdX\" is \"2.05E+04\", which has lost digits")
    );
    assert!(refusal(NSYS.replace("0.066", "0,066")).contains("line 6: the row has 22 cells"));
    assert!(refusal(&NSYS[..NSYS.len() - 30]).contains("line 7: the row has 17 cells"));
    assert!(refusal(&NSYS[..NSYS.find("int)\"").unwrap()]).contains("a quoted cell never ends"));
    assert!(refusal(CUDA.replace("[8, 4096, 1]", "[8, -1, 1]")).contains("`grid`"));
    for len in 20..CUDA.len() - 1 {
        assert!(refusal(&CUDA[..len]).starts_with("truncated or corrupt JSON"), "{len}");
    }
    assert!(
        refusal(format!("{{\"schemaVersion\": {}", "[".repeat(100_000))).contains("nested beyond")
    );
}

#[test]
fn the_wrong_export_is_answered_with_the_right_command() {
    let cases: [(&[u8], &str); 6] = [
        (
            b"Time (%),Total Time (ns),Instances,Avg (ns),Name\n50.0,10,1,10,k\n",
            "nsys stats --report cuda_gpu_trace",
        ),
        (b"\"Name\",\"Calls\",\"TotalDurationNs\"\n\"k\",1,10\n", "rocprofv3 --kernel-trace"),
        (b"==PROF== Connected\n  k (1, 1, 1)x(32, 1, 1)\n", "ncu --csv"),
        (b"SQLite format 3\0 CREATE TABLE rocpd_string", "rocpd convert"),
        (b"SQLite format 3\0 CREATE TABLE StringIds", "nsys stats"),
        (b"NVR\0\x02\0\0\0", "ncu --import"),
    ];
    for (content, command) in cases {
        assert!(refusal(content).contains(command), "{command}");
    }
}

#[test]
fn triton_metadata_is_read_in_each_of_its_layouts() {
    let facts = |json: &str| match input::read(json.as_bytes(), Path::new("k.json")) {
        Ok(Input::Triton(m)) => Some((m.arch?, m.lanes, m.num_warps, m.shared)),
        _ => None,
    };
    let current = include_str!("data/triton-cache/matmul-gfx942-s4/tile_matmul.json");
    assert_eq!(facts(current), Some(("gfx942".into(), 64, 8, 98304)));
    assert_eq!(
        facts(r#"{"target": ["hip", "gfx90a"], "num_warps": 4, "shared": 0}"#),
        Some(("gfx90a".into(), 64, 4, 0))
    );
    assert_eq!(
        facts(r#"{"arch": 80, "num_warps": 4, "shared": 16}"#),
        Some(("sm_80".into(), 32, 4, 16))
    );
    assert_eq!(facts(&current.replace("false", "Infinity")), facts(current));
    assert!(
        refusal(current.replace("false", "?")).starts_with("truncated or corrupt Triton metadata")
    );
    assert!(refusal(r#"{"XBLOCK": 256, "num_warps": 4}"#).starts_with("JSON that is not"));
    assert_eq!(facts(r#"{"child_paths": {"k.json": "/old/k.json"}}"#), None);
}

#[test]
fn source_code_is_told_what_to_give_instead() {
    let error = input::read(&b"__global__ void fill() {}\n"[..], Path::new("app.cu")).err();
    let Some(warpfit_formats::Error::Unrecognised(advice)) = error else { panic!("{error:?}") };
    assert!(advice.contains("source code") && advice.contains("ncu --csv"), "{advice}");
}
