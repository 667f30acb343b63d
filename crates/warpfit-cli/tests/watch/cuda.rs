//! What is seen and judged, on the pretend driver.

use std::fs;
use std::process::Stdio;

use warpfit_tests::programs::succeed;

use crate::{Bench, WARPFIT, line};

fn at(comment: &str) -> String {
    line("driver.c", comment)
}

#[test]
fn each_fault_is_named_once_however_the_driver_is_reached() {
    let bench = Bench::with_program();
    for way in ["linked", "dlsym", "default", "address", "per-thread"] {
        let watched = bench.watch_unchanged(&format!("./driver {way} faults"));
        let planted = [
            ("fill", "grid-dim", "tall"),
            ("fill", "grid-dim", "taller"),
            ("fill", "empty-grid", "empty"),
            ("bounded", "launch-bounds", "bounds"),
            ("fill", "shared-memory", "opt-in"),
            ("fill", "residency", "cooperative"),
            ("fill", "cluster", "cluster"),
            ("bounded", "grid-dim", "node"),
        ];
        for (kernel, rule, comment) in planted {
            let finding = watched.finding(kernel, rule, &(at(comment) + "in faults"));
            assert_eq!(finding["launches"], if comment == "tall" { 3 } else { 1 });
        }
        assert_eq!((watched.status, watched.launches(), watched.errors()), (1, 13, planted.len()));
        assert!(
            watched.stderr.contains("opted in to 49,152")
                && watched.stderr.contains("1 launch of a graph")
        );
        assert!(!watched.is_unread(&at("tall")) && !watched.stderr.contains("statically linked"));
    }
}

#[test]
fn a_refusal_that_no_rule_explains_still_fails() {
    let watched = Bench::with_program().watch_unchanged("./driver linked nonsense");
    assert_eq!((watched.status, watched.launches()), (1, 3));
    assert!(watched.stderr.contains(
        "error: an unnamed kernel: the launch was refused with CUDA_ERROR_INVALID_HANDLE"
    ));
    assert!(watched.stderr.contains(&at("no arguments")));
    assert_eq!(watched.kernel("rows")["verdict"], "unknown");
}

#[test]
fn a_kernel_that_faults_is_no_pass_although_the_program_goes_on() {
    let bench = Bench::with_program();
    let watched = bench.watch_unchanged("./driver linked crash");
    assert_eq!((watched.status, watched.errors()), (1, 1));
    for part in ["faulted with CUDA_ERROR_LAUNCH_FAILED", &at("waits"), "newest first: stops, fill"]
    {
        assert!(watched.stderr.contains(part), "{part}");
    }
    assert_eq!(["stops", "fill"].map(|own| &watched.kernel(own)["verdict"]), ["unknown", "fits"]);
    assert_eq!(bench.watch("--ignore stops -- ./driver linked crash").status, 0);
}

#[test]
fn a_frameworks_grid_gets_help_that_its_user_can_follow() {
    let bench = Bench::with_program();
    let watched = bench.watch("--also mi300x --owner fill=framework -- ./driver linked faults");
    let repair = &watched.finding("fill", "grid-dim", &at("tall"))["repair"];
    assert!(repair.as_str().is_some_and(|own| own.ends_with("into 2 or more calls")), "{repair}");
    assert!(watched.stderr.contains(&format!("help: {}", repair.as_str().unwrap_or_default())));
    // Once as it happens, and once in the summary.
    assert_eq!(watched.stderr.matches(&at("tall")).count(), 2);
}

#[test]
fn an_overflow_is_found_at_the_first_launch_that_has_it() {
    let watched = Bench::with_program().watch_unchanged("./driver address overflow");
    for comment in ["wraps", "packed"] {
        let finding = watched.finding("rows", "index-width", &at(comment));
        assert_eq!(
            (&finding["requested"], &finding["launches"]),
            (&(1_u64 << 31).into(), &1.into())
        );
        assert_eq!((&finding["file"], &finding["line"]), (&"rows.cu".into(), &7.into()));
    }
    assert_eq!((watched.status, watched.errors()), (1, 2));
}

#[test]
fn headroom_is_that_of_the_largest_launch_and_counts_overflow() {
    let watched = Bench::with_program().watch("-- ./driver linked headroom");
    let headroom = &watched.kernel("rows")["headroom"];
    assert_eq!(
        (watched.status, &headroom["rule"], &headroom["multiple"]),
        (0, &"index-width".into(), &4.0.into())
    );
}

#[test]
fn a_handle_that_is_used_again_is_another_kernel() {
    let watched = Bench::with_program().watch_unchanged("./driver linked reloads");
    assert_eq!(watched.status, 0);
    assert_eq!(
        [&watched.kernel("fill")["launches"], &watched.kernel("bounded")["launches"]],
        [20, 20]
    );
}

#[test]
fn the_calling_library_decides_whose_a_kernel_is() {
    let bench = Bench::with_program();
    for (library, kernel, flags, verdict, status) in [
        ("libcublasLt.so.13", "plain", "--all", "replaced", 0),
        ("libcublasLt.so.13", "plain", "--owner=plain=yours", "fails", 1),
        ("libtorch_cuda.so", "plain", "--all", "unknown", 0),
        ("libmine.so", "ampere_sgemm", "--all", "fails", 1),
    ] {
        bench.compile("library.c", library, &["-shared", "-lcuda"]);
        let watched =
            bench.watch(&format!("--also mi300x {flags} -- ./driver ./{library} large {kernel}"));
        assert_eq!(
            (&watched.kernel(kernel)["verdict"], watched.status),
            (&verdict.into(), status),
            "{library}"
        );
    }
    let ignored = bench.watch("--also mi300x --ignore pl* -- ./driver linked large plain");
    assert_eq!(
        (ignored.status, ignored.errors(), &ignored.report["ignored"][0]),
        (0, 0, &"plain".into())
    );
}

#[test]
fn the_variable_names_extra_targets_as_the_flag_does() {
    let bench = Bench::with_program();
    let mut watching = bench.watching("--also a100 -- ./driver linked large plain");
    let watched = bench.finish(watching.env("WARPFIT_ALSO", "mi300x,a100").output().unwrap());
    assert_eq!((watched.status, watched.report["devices"].as_array().unwrap().len()), (1, 3));
}

#[test]
fn what_tritons_launcher_launches_is_judged_by_warps() {
    let bench = Bench::with_program();
    bench.compile("library.c", "__triton_launcher.cpython-312.so", &["-shared", "-lcuda"]);
    assert_eq!(bench.watch("--also mi300x -- ./driver linked wide").status, 0);
    let watched =
        bench.watch("--also a100,mi300x -- ./driver ./__triton_launcher.cpython-312.so wide");
    let finding = watched.finding("fill", "threads-per-block", "library.c");
    assert_eq!(
        (&finding["requested"], &finding["device"]),
        (&2048.into(), &"AMD Instinct MI300X".into())
    );
    assert!(watched.status == 1 && watched.stderr.contains("num_warps = 16 fits"));
}

#[test]
fn two_shared_runtimes_each_keep_their_callers_and_show_what_they_refuse() {
    let bench = Bench::new();
    for release in ["12", "13"] {
        let runtime = format!("libcudart.so.{release}");
        let (name, soname) =
            (format!("-DRUNTIME=\"of{release}\""), format!("-Wl,-soname,{runtime},-Bsymbolic"));
        bench.compile("runtime.c", &runtime, &["-shared", &name, &soname, "-lcuda"]);
        bench.compile("runtime.c", &format!("client{release}"), &["-shared", "-DCLIENT", &runtime]);
    }
    bench.compile("runtime.c", "main", &[]);
    let watched = bench.watch_unchanged("./main ./client12 ./client13");
    assert_eq!((watched.status, watched.launches(), &*watched.stdout), (1, 6, "9\n1\n0 1\n1\n"));
    for (kernel, comment) in
        [("of12", "read"), ("of12", "unread"), ("of13", "read"), ("of13", "unread")]
    {
        watched.finding(kernel, "grid-dim", &line("runtime.c", comment));
        assert_eq!(watched.is_unread(&line("runtime.c", comment)), comment == "unread");
    }
}

#[test]
fn the_gap_of_an_old_static_runtime_is_stated() {
    let watched = Bench::with_program().watch("-- ./driver old wide");
    assert!(
        watched.report["not_checked"][0]
            .as_str()
            .is_some_and(|gap| gap.contains("statically linked CUDA 12"))
    );
}

#[test]
fn watchers_that_share_a_record_lose_nothing_and_port_reads_it() {
    let bench = Bench::with_program();
    let start = |_| {
        let words = "watch --record all.jsonl -- ./driver linked thousand".split(' ');
        bench.command(WARPFIT).args(words).stderr(Stdio::null()).spawn().expect("it starts")
    };
    for mut rank in [0, 1, 2].map(start) {
        assert!(rank.wait().expect("it ends").success());
    }
    assert_eq!(
        fs::read_to_string(bench.path("all.jsonl")).expect("a record").lines().count(),
        3000
    );

    bench.compile("library.c", "libcudnn_ops.so.9", &["-shared", "-lcuda"]);
    bench.watch("--record all.jsonl -- ./driver ./libcudnn_ops.so.9 large plain");
    let ported = succeed(bench.command(WARPFIT).args(["port", "all.jsonl", "--to=mi300x"]));
    assert!(ported.contains("3,001 launches") && ported.contains("replaced: 1"), "{ported}");
    succeed(bench.command(WARPFIT).args(["check", "--batch", "all.jsonl"]));
}

#[test]
fn a_record_keeps_a_missing_opt_in_for_its_own_gpu() {
    let bench = Bench::with_program();
    bench.watch("--record all.jsonl -- ./driver linked faults");
    let lacks_opt_in = |target: &str| {
        let mut port = bench.command(WARPFIT);
        let output = port.args(["port", "all.jsonl", "--all", "--to", target]).output();
        let report = String::from_utf8(output.expect("it starts").stdout).expect("it is text");
        assert!(report.contains("grid-dim"), "{report}");
        report.contains("opted in to 49,152")
    };
    assert!(lacks_opt_in("h200") && !lacks_opt_in("b200"));
}

fn memory_stays_flat(launches: u64) {
    let bench = Bench::with_program();
    let mut command =
        bench.watching(&format!("--also mi300x -- ./driver linked changing {launches}"));
    let watched = bench.finish(command.env_remove("PRETEND_CUDA_LOG").output().expect("it starts"));
    assert_eq!((watched.status, watched.launches()), (0, launches));
    let kilobytes: Vec<u64> =
        watched.stdout.lines().map(|line| line.parse().expect("a number")).collect();
    println!("resident kB of the program and of warpfit, after each tenth: {kilobytes:?}");
    for who in 0..2 {
        assert!(kilobytes[18 + who] < kilobytes[4 + who] + 1024, "{kilobytes:?}");
    }
}

#[test]
fn changing_shapes_leave_memory_flat() {
    memory_stays_flat(200_000);
}

#[test]
#[ignore = "takes minutes without --release"]
fn ten_million_changing_shapes_leave_memory_flat() {
    memory_stays_flat(10_000_000);
}
