//! The program is as it would be alone: its children, its descriptors, its signals and its status.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use warpfit_tests::programs::succeed;

use crate::{Bench, WARPFIT, line};

#[test]
fn threads_forks_and_new_programs_are_all_counted() {
    let watched = Bench::with_program().watch("-- ./driver linked family");
    assert_eq!((watched.status, watched.launches()), (0, 7000));
    assert!(watched.stderr.contains("saw 7,000 launches of 1 kernel in 3 processes"));
}

#[test]
fn a_killed_program_leaves_its_whole_report() {
    let bench = Bench::with_program();
    let watched = bench.watch("--report page.html -- ./driver linked killed");
    assert_eq!((watched.status, watched.launches()), (137, 1000));
    assert!(fs::read_to_string(bench.path("page.html")).expect("a page").contains("fill"));
}

#[test]
fn the_program_outlives_a_killed_watcher() {
    let bench = Bench::with_program();
    let mut command = bench.watching("-- ./driver linked orphan");
    command.env_remove("PRETEND_CUDA_LOG").env("TMPDIR", bench.path(""));
    assert_eq!(bench.finish(command.output().expect("it starts")).stdout, "1\n");
}

#[test]
fn a_program_may_close_every_descriptor() {
    let bench = Bench::with_program();
    let watched = bench.finish(
        bench
            .watching("-- ./driver linked closes")
            .env_remove("PRETEND_CUDA_LOG")
            .output()
            .expect("it starts"),
    );
    watched.finding("fill", "grid-dim", &line("driver.c", "after closing"));
    assert_eq!(
        (watched.launches(), fs::read(bench.path("own")).expect("its file")),
        (1001, vec![])
    );
}

#[test]
fn the_status_is_the_programs_and_silence_is_no_pass() {
    let bench = Bench::new();
    let shell = |script: &str| {
        bench.finish(bench.watching("-- sh -c").arg(script).output().expect("it starts"))
    };
    assert_eq!([shell("exit 7").status, shell("kill -TERM $$").status], [7, 143]);
    let silent = shell("echo out; echo err >&2");
    assert_eq!((silent.status, &*silent.stdout, silent.launches()), (3, "out\n", 0));
    assert!(silent.stderr.starts_with("err\n") && silent.stderr.contains("No launch was seen"));
}

#[test]
fn bad_usage_is_found_before_the_program_runs() {
    let bench = Bench::new();
    for (words, cause) in [
        ("-- ./nonesuch", "cannot watch ./nonesuch"),
        ("--also nonesuch -- touch ran", "nonesuch"),
        ("--report r.txt -- touch ran", ".json or .html"),
        ("--report nowhere/r.json -- touch ran", "cannot write nowhere/r.json"),
        ("--record nowhere/r -- touch ran", "cannot write nowhere/r"),
        ("--also mi300x", "PROGRAM"),
    ] {
        let watched = bench.watch(words);
        assert!(
            watched.status == 2 && watched.stderr.contains(cause) && !bench.path("ran").exists(),
            "{words}"
        );
    }
}

#[test]
fn input_and_signals_reach_the_program() {
    let bench = Bench::new();
    for signal in ["TERM", "INT", "HUP", "USR1"] {
        let script = format!(
            "trap 'exit 42' {signal}; read line; echo $line; for i in $(seq 600); do sleep 0.05; done"
        );
        let mut command = bench.watching("-- sh -c");
        let mut child = command
            .arg(script)
            .stderr(Stdio::null())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("it starts");
        writeln!(child.stdin.as_ref().expect("a pipe"), "ready").expect("it reads");
        let echo = BufReader::new(child.stdout.take().expect("a pipe")).lines().next();
        assert_eq!(echo.and_then(Result::ok).as_deref(), Some("ready"));
        succeed(bench.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())]));
        let ignored = succeed(bench.command("grep").args(["SigIgn", "/proc/self/status"]));
        // A shell cannot trap what it was started ignoring, as in the background or under nohup.
        let is_trappable = ignored.trim_end().ends_with('0') || signal == "TERM";
        assert!(child.wait().expect("it ends").code() == Some(42) || !is_trappable, "{signal}");
    }
}

#[test]
fn the_program_starts_with_the_signal_state_that_it_would_have_had() {
    let bench = Bench::new();
    let state = |before: &str| {
        let script = format!("trap '' HUP; exec {before} grep -E 'Sig(Blk|Ign)' /proc/self/status");
        bench.command("sh").args(["-c", &script]).output().expect("it starts").stdout
    };
    assert_eq!(state(&format!("{WARPFIT} watch --")), state(""));
}

#[test]
fn it_needs_no_home_keeps_the_users_preload_and_leaves_nothing_behind() {
    let bench = Bench::with_program();
    bench.compile("library.c", "libtheirs.so", &["-shared", "-lcuda"]);
    for folder in ["plain", "with space"] {
        fs::create_dir(bench.path(folder)).expect("a folder");
        let mut command = bench.watching("-- sh -c");
        command.arg("grep -c -m1 libtheirs /proc/self/maps; ./driver linked wide");
        command.env("HOME", "/nonexistent").env("TMPDIR", bench.path(folder));
        let watched = bench.finish(
            command.env("LD_PRELOAD", bench.path("libtheirs.so")).output().expect("it starts"),
        );
        assert_eq!((watched.status, &*watched.stdout), (0, "1\n0\n"));
        assert_eq!(fs::read_dir(bench.path(folder)).expect("the folder").count(), 0);
    }
}
