use serde_json::{Value, json};

use crate::{pipe, rules, run};

fn pick(kernel: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| kernel[key].clone()).collect()
}

#[test]
fn json_has_the_drivers_values_and_null_for_what_is_not_stated() {
    let facts = |args: &str| -> Vec<_> {
        let kernels = run(&format!("inspect --json {args}")).kernels();
        kernels
            .iter()
            .map(|kernel| pick(kernel, "name arch registers static_smem max_threads"))
            .collect()
    };
    assert_eq!(
        facts("nvcc/app.sm_90.cubin --kernel *<512>"),
        [json!(["_Z11staged_copyILi512EEvPf", "sm_90", 12, 2048, 256])]
    );
    assert_eq!(
        facts("nvcc/app.fatbin --kernel scale_rows")[1],
        json!(["_Z10scale_rowsPfi", "sm_100", 8, 0, null])
    );
    assert_eq!(
        facts("triton-cache/matmul-sm86-s5/tile_matmul.ptx"),
        [json!(["tile_matmul", "sm_86", null, 0, 256])]
    );
    assert_eq!(
        facts("triton-cache/matmul-gfx942-s3/tile_matmul.hsaco"),
        [json!(["tile_matmul", "gfx942", 105, 0, 512])]
    );
}

#[test]
fn occupancy_is_given_for_the_code_that_the_device_runs() {
    let on_device = |args: &str| -> Vec<_> {
        let kernels =
            run(&format!("inspect hip-bundle/compressed.co --device mi300x --json {args}"))
                .kernels();
        kernels.iter().map(|kernel| pick(kernel, "arch runs blocks_per_sm limited_by")).collect()
    };
    assert_eq!(
        on_device("--kernel plain"),
        [json!(["gfx1100", false, null, null]), json!(["gfx942", true, 4, "shared-memory"])]
    );
    assert_eq!(on_device("--kernel bounded --block 512")[1], json!(["gfx942", true, 0, null]));
    let through_ptx = run("inspect nvcc/app.fatbin --device rtx5090 --kernel scale_rows").stdout;
    assert!(through_ptx.contains("≤6 of 256"), "{through_ptx}");
    let text = run("inspect nvcc/app.fatbin --device h100 --smem 98304").stdout;
    assert!(text.contains("2 of 256        25%  shared-memory  staged_copy<512>"), "{text}");
}

#[test]
fn other_files_are_sent_to_port() {
    for path in ["traces/nsys.csv", "triton-cache", "triton-cache/xent-sm90-w32/row_xent.json"] {
        let outcome = run(&format!("inspect {path}"));
        assert_eq!(
            (outcome.status, outcome.stderr.contains("`warpfit port`")),
            (2, true),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn check_takes_the_facts_of_the_build_for_its_device() {
    let broken = |args: &str| {
        rules(&run(&format!("check --json --from nvcc/app.fatbin {args}")).json()["violations"])
            .join(" ")
    };
    assert_eq!(broken("--device h100 --kernel staged_copy<512> --block 256 --smem 230400"), "");
    assert_eq!(
        broken("--device h100 --kernel staged_copy<512> --block 512 --smem 230401"),
        "launch-bounds shared-memory"
    );
    assert_eq!(broken("--device h100 --kernel staged_copy<512> --block 512 --max-threads 512"), "");
    assert_eq!(broken("--device h100 --kernel paired --grid 3 --block 32"), "cluster");
    assert_eq!(broken("--device h100 --kernel paired --grid 8 --block 64 --cluster 4"), "cluster");
    assert_eq!(broken("--device rtx5090 --kernel scale_rows --block 32"), "", "the PTX runs there");
    assert_eq!(broken("--device a100 --kernel scale_rows --block 32"), "arch");
    let unnamed = run("check --device h100 --from nvcc/app.fatbin --block 32");
    assert_eq!(
        (unnamed.status, unnamed.stderr.contains("scale_rows, touch_rows")),
        (2, true),
        "{}",
        unnamed.stderr
    );
}

#[test]
fn a_batch_line_names_its_own_kernel() {
    let line = r#"{"kernel": "bounded", "items": 4096, "block": 1024, "block_rule": "any-warps"}"#;
    let plan = pipe(line, "plan --batch - --device mi300x --from hip-bundle/plain.co").json();
    assert_eq!(pick(&plan["launches"][0], "grid block"), json!([[16, 1, 1], [256, 1, 1]]));
    assert_eq!(pipe(line, "plan --batch - --device mi300x").json()["verdict"], "error");
}
