//! The C++ header on AMD's runtime.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;
use warpfit_tests::programs::{c_source, hipcc, package, package_flags, succeed};
use warpfit_tests::standin::{self, DEVICES, Dispatch};

fn build(source: &str, devices: &[&str], flags: &[&str]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let program = folder.path().join("program");
    let mut compiler = hipcc(devices);
    compiler.args(["-Wall", "-Wextra", "-Werror"]).args(flags).arg("-xhip").arg(c_source(source));
    succeed(compiler.args(package_flags()).arg("-o").arg(&program));
    (folder, program)
}

fn threads(packet: &Dispatch) -> u64 {
    packet.threads.iter().product()
}

/// The slices follow each other along `axis`, and end at `blocks`. The slice is argument word `word`.
fn assert_tiles(packets: &[&Dispatch], axis: usize, word: usize, blocks: u64) {
    let mut next = 0;
    for packet in packets {
        assert_eq!((packet.word(word + axis), packet.word(word + 3 + axis)), (next, blocks));
        assert_eq!(packet.grid().iter().product::<u64>(), packet.grid()[axis]);
        next += packet.grid()[axis];
    }
    assert!(packets.len() > 1 && next == blocks, "{packets:?}");
}

#[test]
#[ignore = "needs the tarball and the HIP stand-in"]
fn the_four_launches_cover_their_work_once() {
    let devices = [("mi300x", 64), ("rx7900xtx", 32)];
    let (_folder, program) =
        build("examples/four_launches.cu", &devices.map(|it| it.0), &["-fno-exceptions"]);
    for (device, lanes) in devices {
        let (output, packets) =
            standin::run(standin::command(&program, device).arg("--launch-only"));
        assert!(output.status.success(), "{output:?}");
        assert!(packets.iter().all(|packet| threads(packet) < 1 << 32));
        let of = |name| packets.iter().filter(|it| it.kernel.contains(name)).collect::<Vec<_>>();

        let [rows] = of("pool")[..] else { panic!("not one launch in {packets:?}") };
        assert!(rows.kernel.contains("pool_strided") && rows.word(1) * 32 > 1 << 32, "{rows:?}");
        assert_eq!((rows.block, rows.word(1)), ([32, 16, 1], 140_000_000));

        let staged = of("staged");
        assert_tiles(&staged, 1, 1, 70_000);
        assert!(staged.iter().all(|it| it.kernel.contains("Lj4E") && it.shared_memory >= 49_152));

        let [bias] = of("bias_gradient")[..] else { panic!("not one launch in {packets:?}") };
        assert_eq!((bias.block, bias.grid(), bias.shared_memory), ([4, 8, 24], [96, 1, 1], 3072));

        let losses = of("row_loss");
        assert_tiles(&losses, 0, 2, 4_500_000);
        assert!(losses.iter().all(|packet| packet.block == [(32 * lanes).min(1024), 1, 1]));
        assert!(losses.iter().map(|packet| threads(packet)).sum::<u64>() > 1 << 32);
    }
}

#[test]
#[ignore = "needs the tarball and the HIP stand-in"]
fn the_header_checks_configures_and_declares_on_two_gpus_and_obeys_the_hooks() {
    let (folder, program) = build("tests/launches.cu", &DEVICES[..1], &[]);
    let run = |mode: &str, variables: &[(&str, &str)]| {
        let mut command = standin::command(&program, DEVICES[0]);
        command.current_dir(&folder).arg(mode).envs(variables.iter().copied());
        let (output, packets) = standin::run(&mut command);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        (String::from_utf8_lossy(&output.stdout).into_owned(), packets)
    };

    let (_, packets) = run("--no-results", &[("HSA_STANDIN_GPUS", "2")]);
    assert_eq!(packets.iter().filter(|packet| packet.gpu == 1).count(), 4 * 2 * 50);
    assert_eq!(packets.iter().filter(|packet| packet.cooperative).count(), 2);
    let slices = packets.iter().filter(|packet| packet.kernel.contains("add_sliced"));
    let slices: Vec<_> = slices.collect();
    assert_tiles(&slices[1..8], 0, 3, 64);
    assert_eq!((slices[8].grid()[0], slices[8].word(3), slices[8].word(6)), (63, 0, 63));

    // A block of 128 along z fits AMD's GPUs only.
    let (alone, packets) = run("--hooks", &[]);
    assert!(!alone.contains("error[") && packets.len() == 4, "{alone}");
    let (also, packets) = run("--hooks", &[("WARPFIT_ALSO", "h100")]);
    assert!(also.contains("error[block-dim]") && also.contains("H100"), "{also}");
    assert_eq!(packets.len(), 3);
    let (wrong, packets) = run("--hooks", &[("WARPFIT_ALSO", "h1000")]);
    assert!(wrong.contains("WARPFIT_ALSO: ") && packets.is_empty(), "{wrong}");

    run("--hooks", &[("WARPFIT_RECORD", "launches.jsonl")]);
    let record = folder.path().join("launches.jsonl");
    let text = fs::read_to_string(&record).expect("the record is there");
    let lines: Vec<Value> =
        text.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect();
    let names: Vec<_> = lines.iter().map(|line| &line["name"]).collect();
    assert_eq!(names, ["add", "add", "through_shared", "add"], "{text}");
    assert!(lines.iter().all(|line| line["site"].to_string().contains("launches.cu:")), "{text}");
    let mut replay = std::process::Command::new(package("bin/warpfit"));
    assert_eq!(succeed(replay.args(["plan", "--batch"]).arg(&record)).lines().count(), 4);
}
