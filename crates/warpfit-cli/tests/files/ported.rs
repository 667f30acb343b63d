//! `port` on what a Triton program left on NVIDIA, if its source picks other warps on AMD.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::port::trace;
use crate::{DATA, rules, run_args};

const PORTED: &str = "row_xent[grid](x, num_warps=16 if is_hip() else 32)\n";
const NOT_PORTED: &str = "row_xent[grid](x, num_warps=32)\n";

/// The exit status, the rules that are broken, and what is open, once `source` holds `code`.
fn judged(evidence: &Path, source: &Path, code: &str) -> (i32, String, String) {
    fs::write(source, code).unwrap();
    let outcome = run_args(["port", "--json", "--to=mi300x", evidence.to_str().unwrap()], "");
    let kernel = &outcome.kernels()[0];
    (outcome.status, rules(&kernel["violations"]).join(" "), kernel["undecided"].to_string())
}

#[test]
fn a_record_of_32_warps_is_left_to_a_dry_run_and_its_grid_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let [source, record] = ["loss.py", "run.jsonl"].map(|name| folder.path().join(name));
    let write = |grid: [u64; 2]| {
        let site = format!("{}:1, in forward", source.display());
        let line = json!({"name": "row_xent", "device": "h100", "owner": "yours", "triton": true,
            "site": site, "grid": grid, "num_warps": 32});
        fs::write(&record, line.to_string()).unwrap();
    };
    write([64, 1]);
    let (status, broken, open) = judged(&record, &source, PORTED);
    assert!(status == 3 && broken.is_empty() && open.contains("loss.py:1 picks warps"), "{open}");
    let (status, broken, _) = judged(&record, &source, NOT_PORTED);
    assert!(status == 1 && broken.contains("threads-per-block"), "{broken}");
    write([64, 70_000]);
    assert_eq!(judged(&record, &source, PORTED).1, "grid-dim");
}

#[test]
fn a_cache_leads_to_the_source_through_its_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let [source, cache] = ["loss.py", "cache"].map(|name| folder.path().join(name));
    let sample = Path::new(DATA).join("triton-cache/xent-sm90-w32");
    fs::create_dir(&cache).unwrap();
    fs::copy(sample.join("row_xent.json"), cache.join("row_xent.json")).unwrap();
    let ptx = fs::read_to_string(sample.join("row_xent.ptx")).unwrap();
    let file = source.to_str().unwrap().replace('\\', "/");
    fs::write(cache.join("row_xent.ptx"), format!("{ptx}\n.file 1 \"{file}\"\n")).unwrap();
    let (status, broken, open) = judged(&cache, &source, PORTED);
    assert!(status == 3 && broken.is_empty() && open.contains("--dry gfx942"), "{open}");
    assert_eq!(judged(&cache, &source, NOT_PORTED).0, 1);

    fs::write(cache.join("trace.json"), trace("row_xent", 64, 1024, 128)).unwrap();
    assert_eq!([PORTED, NOT_PORTED].map(|code| judged(&cache, &source, code).0), [3, 1]);
}
