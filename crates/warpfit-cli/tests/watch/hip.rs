//! On AMD's runtime over the stand-in, and in Python. `cargo xtask hip-test` runs these.

use std::fs;
use std::process::Command;

use warpfit_tests::programs::{hipcc, succeed};
use warpfit_tests::{child, standin};

use crate::{Bench, WARPFIT, Watched, data, line};

/// Also runs the program alone, and sees that it prints and dispatches the same.
fn watch_unchanged(bench: &Bench, words: &[&str]) -> Watched {
    let run = |command: &mut Command| {
        let (output, packets) = standin::run(command.current_dir(bench.path("")));
        (output, Vec::from_iter(packets.into_iter().map(|own| (own.kernel, own.threads))))
    };
    let (alone, packets) = run(standin::command(bench.path(words[0]), "mi300x").args(&words[1..]));
    assert!(alone.status.success() && !packets.is_empty(), "{alone:?}");
    let program = child::command(words[0]);
    let (output, watched_packets) = run(standin::command(WARPFIT, "mi300x")
        .args(["watch", "--report=report.json", "--"])
        .arg(program.get_program())
        .args(program.get_args())
        .args(&words[1..]));
    assert_eq!((&output.stdout, watched_packets), (&alone.stdout, packets));
    bench.finish(output)
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_linked_program_sees_the_same_errors() {
    let bench = Bench::new();
    succeed(
        hipcc(&["mi300x"])
            .args(["-g", "-O2", "-o"])
            .arg(bench.path("main"))
            .arg(data("chevrons.hip")),
    );
    let watched = watch_unchanged(&bench, &["./main"]);
    let at = |comment| line("chevrons.hip", comment);
    watched.finding("fill", "threads-per-block", &at("read"));
    watched.finding("bounded", "launch-bounds", &at("bounds"));
    watched.finding("fill", "shared-memory", &at("unread"));
    watched.finding("fill", "residency", &at("cooperative"));
    watched.finding("bounded", "empty-grid", &at("node"));
    assert_eq!((watched.status, watched.launches(), watched.errors()), (1, 7, 5));
    let refused = if standin::is_pinned() { "1\n0\n" } else { "9\n0\n" };
    assert!(watched.stdout.starts_with(refused), "{}", watched.stdout);
    assert_eq!([watched.is_unread(&at("read")), watched.is_unread(&at("unread"))], [false, true]);
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_program_that_loads_hip_itself_sees_the_same_errors() {
    let bench = Bench::new();
    let mut compiler = hipcc(&["mi300x"]);
    succeed(
        compiler
            .args(["--offload-device-only", "-c", "-o"])
            .arg(bench.path("bundle"))
            .arg(data("chevrons.hip")),
    );
    bench.compile("loads_hip.c", "main", &[]);
    let runtime = standin::root().join("lib/libamdhip64.so").display().to_string();
    for way in ["dlsym", "address"] {
        let watched = watch_unchanged(&bench, &["./main", way, &runtime, "bundle"]);
        watched.finding("fill", "threads-per-block", &line("loads_hip.c", "wide"));
        watched.finding("fill", "threads-per-axis", &line("loads_hip.c", "long"));
        assert_eq!((watched.status, watched.launches(), watched.errors()), (1, 3, 2));
    }
}

#[test]
#[ignore = "needs Python"]
fn the_site_in_python_is_its_line() {
    let bench = Bench::new();
    let script = "from ctypes import *
cuda, context, module, function = CDLL('libcuda.so.1'), c_void_p(), c_void_p(), c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(byref(module), b'.version 8.0 .target sm_90 .entry idle() { ret; }')
cuda.cuModuleGetFunction(byref(function), module, b'idle')
def attention():
    print(cuda.cuLaunchKernel(function, 1, 70000, 1, 32, 1, 1, 0, None, None, None))
attention()
";
    fs::write(bench.path("modèle.py"), script).expect("the script is written");
    let watched = bench.watch_unchanged("python3 modèle.py");
    assert_eq!(watched.finding("idle", "grid-dim", "py:7")["site"], "modèle.py:7, in attention");
}
