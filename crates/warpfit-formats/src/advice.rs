//! Files that come from the right tool but in the wrong form, and the command for the right one.

use crate::Error;

const NSYS: &str = "nsys stats --report cuda_gpu_trace --format csv:mem=B --output launches";
const NCU: &str = "ncu --csv --section LaunchStats --log-file launches.csv PROGRAM";
const ROCPROF: &str = "rocprofv3 --kernel-trace --output-format csv -- PROGRAM";

fn advise(what: &str, command: &str) -> Option<Error> {
    Some(Error::Unsupported(format!("this is {what}; export the launches with: {command}")))
}

/// For a profiler's own database.
pub(crate) fn for_database(head: &[u8]) -> Option<Error> {
    let mentions = |word: &[u8]| head.windows(word.len()).any(|window| window == word);
    let is_sqlite = head.starts_with(b"SQLite format 3\0");
    if is_sqlite && mentions(b"rocpd_") {
        advise("a rocprofv3 database", "rocpd convert -i FILE.db --output-format csv")
    } else if is_sqlite
        && [&b"StringIds"[..], b"CUPTI_ACTIVITY", b"TARGET_INFO"].into_iter().any(mentions)
    {
        advise("an Nsight Systems database", &format!("{NSYS} FILE.sqlite"))
    } else if is_sqlite {
        let commands = format!(
            "{NSYS} FILE.sqlite (Nsight Systems), or rocpd convert -i FILE.db --output-format csv (rocprofv3)"
        );
        advise("an SQLite database", &commands)
    } else if head.starts_with(b"NVIDIA Tegra Profiler Report") {
        for_extension("nsys-rep")
    } else if head.starts_with(b"NVR\0") {
        for_extension("ncu-rep")
    } else {
        None
    }
}

/// For XLA's own form of a profile.
pub(crate) fn for_xplane() -> Error {
    Error::Unsupported(
        "this is an XLA profile; give the .trace.json.gz beside it, or export the launches with: \
         jax.profiler.trace(FOLDER, create_perfetto_trace=True)"
            .into(),
    )
}

/// For a file whose content was not recognised.
pub(crate) fn for_extension(extension: &str) -> Option<Error> {
    match extension {
        "nsys-rep" | "qdrep" => {
            advise("an Nsight Systems report", &format!("{NSYS} FILE.{extension}"))
        }
        "ncu-rep" | "ncu-repz" => advise(
            "an Nsight Compute report",
            &format!("ncu --import FILE.{extension} --csv > launches.csv"),
        ),
        "pftrace" => advise("a Perfetto trace", ROCPROF),
        // Still unrecognised, so that a folder's sources are passed over in silence.
        "cu" | "cuh" | "hip" | "cpp" | "py" => Some(Error::Unrecognised(format!(
            "this is source code, which does not state its launches; give the compiled program \
             or its Triton cache, or record a run with: {NCU}"
        ))),
        _ => None,
    }
}

/// For text that holds no table of launches.
pub(crate) fn for_text(head: &str) -> Option<Error> {
    let line_with =
        |words: &[&str]| head.lines().any(|line| words.iter().all(|word| line.contains(word)));
    let nsys = format!("{NSYS} FILE.nsys-rep");
    if line_with(&["Total Time", "Name"]) || line_with(&["Total Time", "Operation"]) {
        advise("an Nsight Systems summary, which has no grids or blocks", &nsys)
    } else if line_with(&["GrdX", "BlkX"]) || line_with(&["Start (", "Duration (", "CorrI"]) {
        advise("an Nsight Systems report in another form than the cuda_gpu_trace CSV", &nsys)
    } else if line_with(&["Calls", "TotalDurationNs"]) || line_with(&["Calls", "Duration (Nsec)"]) {
        advise("a rocprof summary, which has no grids or blocks", ROCPROF)
    } else if line_with(&["Correlation_Id", "Start_Timestamp"]) {
        advise("rocprofv3 output in another form than the kernel trace CSV", ROCPROF)
    } else if line_with(&["Time(%)", "Calls", "Name"]) {
        advise(
            "an nvprof summary, which has no grids or blocks",
            "nvprof --print-gpu-trace --csv --log-file launches.csv PROGRAM",
        )
    } else if line_with(&["Self CPU", "# of Calls"]) {
        advise(
            "a PyTorch profiler summary, which has no grids or blocks",
            "profiler.export_chrome_trace(\"trace.json\")",
        )
    } else if head.contains("==PROF==")
        || line_with(&["Metric Name", "Metric Value"])
        || line_with(&["Process ID", "Kernel Name"])
    {
        advise("Nsight Compute output with no CSV table of launches", NCU)
    } else if head.contains(".amdhsa_kernel") || head.contains(".amdgcn_target") {
        // Still unrecognised, since every Triton cache entry for AMD has one beside its binary.
        Some(Error::Unrecognised(
            "this is AMD assembly; assemble it with: \
             llvm-mc -triple amdgcn-amd-amdhsa -mcpu=GFX -filetype=obj FILE.s -o FILE.o"
                .into(),
        ))
    } else {
        None
    }
}
