//! Saving from several processes, some of which are killed.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use tempfile::tempdir;

use super::*;

const WRITER: &str = "WARPFIT_TEST_WRITER";
const FILE: &str = "tuned.json";

/// Starts the current test again as the writer `id`, in `folder`.
fn spawn_writer(folder: &Path, id: u64) -> Child {
    Command::new(env::current_exe().expect("the test binary has a path"))
        .args([thread::current().name().expect("a test's thread"), "--exact", "--nocapture"])
        .env(WRITER, id.to_string())
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .expect("the test binary starts")
}

/// In a writer: saves `count` shapes, one at a time, and reports each when it is saved.
fn served_as_writer(count: u64) -> bool {
    let Ok(id) = env::var(WRITER) else { return false };
    for step in 0..count {
        let shape = [id.parse().expect("a number"), step];
        table_of([(shape, [1, 2, 3])]).save(FILE).expect("the table can be saved");
        eprintln!("{step}");
    }
    true
}

fn shapes_in(folder: &Path) -> BTreeSet<Vec<u64>> {
    let table = Table::open_or_empty(folder.join(FILE)).expect("the table is whole");
    table.entries().map(|entry| entry.shape().to_vec()).collect()
}

#[test]
fn concurrent_writers_lose_nothing_and_a_reader_sees_only_whole_tables() {
    if served_as_writer(20) {
        return;
    }
    let folder = tempdir().unwrap();
    let mut writers: Vec<_> = (0..6).map(|id| spawn_writer(folder.path(), id)).collect();
    let mut seen = BTreeSet::new();
    while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
        let now = shapes_in(folder.path());
        assert!(now.is_superset(&seen));
        seen = now;
    }
    assert!(writers.iter_mut().all(|writer| writer.wait().unwrap().success()));
    assert_eq!(shapes_in(folder.path()).len(), 6 * 20);
}

#[test]
fn concurrent_threads_lose_nothing() {
    let folder = tempdir().unwrap();
    let path = &folder.path().join(FILE);
    thread::scope(|scope| {
        for id in 0..16 {
            scope.spawn(move || table_of([([id, 0], [1, 2, 3])]).save(path).unwrap());
        }
    });
    assert_eq!(shapes_in(folder.path()).len(), 16);
}

#[test]
fn a_killed_writer_loses_nothing_and_blocks_nobody() {
    if served_as_writer(1000) {
        return;
    }
    let folder = tempdir().unwrap();
    let draft = folder.path().join("tuned.json.partial");
    let mut saved = BTreeSet::new();
    for id in 0..24 {
        let mut writer = spawn_writer(folder.path(), id);
        let mut reports = BufReader::new(writer.stderr.take().unwrap()).lines();
        let first = reports.next();
        // Half die while their draft is being written, and the others at any point.
        match id % 2 {
            0 => while !draft.exists() && writer.try_wait().unwrap().is_none() {},
            _ => thread::sleep(Duration::from_micros(id * 400)),
        }
        writer.kill().unwrap();
        writer.wait().unwrap();
        let steps = first.into_iter().chain(reports).map_while(Result::ok);
        saved.extend(steps.filter_map(|step| Some(vec![id, step.parse().ok()?])));
        assert!(saved.contains(&vec![id, 0]));
        assert!(shapes_in(folder.path()).is_superset(&saved));
    }
    fs::write(&draft, "{\"format\": \"warp").unwrap();
    Table::new().save(folder.path().join(FILE)).unwrap();
    assert!(shapes_in(folder.path()).is_superset(&saved));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "the table and its lock");
}
