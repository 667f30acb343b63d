//! The text of a table, and merging.

use proptest::prelude::*;
use serde_json::json;
use warpfit::tune::{Origin, TableError};

use super::*;

/// Never edit this file: every later warpfit must read it, and find its source unchanged.
pub const VERSION_1: &str = include_str!("../data/table-v1.json");

#[test]
fn the_stored_version_1_table_opens() {
    let table: Table = VERSION_1.parse().unwrap();
    let h100 = table.lookup(&device("h100"), &space());
    assert_eq!(h100.choose([16, 4096]).order(), [WIDE, SMALL, LARGE]);
    assert_eq!(h100.choose([4096, 4096]).order(), [LARGE, WIDE, SMALL]);
    let mi300x = table.lookup(&device("mi300x"), &space());
    assert_eq!(mi300x.choose([4096, 4096]).order(), [SMALL, LARGE]);
    assert_eq!(
        table.entries().next().unwrap().to_string(),
        "gemm 4096x4096: `small` in 90.0µs, the fastest of 1; 1 dropped; `wide` is wrong: value 32 differs"
    );
    assert!(table.to_string().lines().eq(VERSION_1.lines()), "{table}");
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let table: Table = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n")).parse().unwrap();
    let lookup = table.lookup(&device("h100"), &space_of("line one\r\nline two\r\n"));
    assert_eq!(lookup.choose([16, 4096]).origin(), Origin::Tuned);
}

#[test]
fn each_kind_of_damage_is_named() {
    for (from, to, problem) in [
        ("warpfit-tuning", "warpfit-device", "\"format\" is not \"warpfit-tuning\""),
        ("\"version\": 1,", "", "no version"),
        ("\"version\": 1", "\"version\": 0", "no version"),
        ("[16,4096]", "[16]", "`gemm` has 2 dimensions, and a run with the shape 16"),
        ("7000}", "0}", "expected a nonzero u64 at line"),
        ("7000}", "-7}", "expected a nonzero u64 at line"),
        ("\"dropped\"", "\"droped\"", "unknown field `droped`"),
        ("\"arch\": \"sm_90\",", "", "missing field `arch`"),
    ] {
        let error = VERSION_1.replacen(from, to, 1).parse::<Table>().unwrap_err();
        assert!(matches!(error, TableError::Damaged { .. }), "{error}");
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
fn a_table_cut_short_never_opens() {
    for end in 0..VERSION_1.trim_end().len() {
        assert!(VERSION_1[..end].parse::<Table>().is_err(), "{end}");
    }
}

#[test]
fn a_newer_table_is_called_newer_whatever_it_holds() {
    let error = r#"{"format": "warpfit-tuning", "version": 2, "kernels": 7}"#.parse::<Table>();
    assert!(matches!(error, Err(TableError::Newer { version: 2, .. })));
}

#[test]
fn a_new_outcome_replaces_one_from_a_clock_that_runs_ahead() {
    let ahead: Table = VERSION_1.replace("1798171", "9798171").parse().unwrap();
    let mut table = ahead.clone();
    table.record(&device("mi300x"), &space(), [4096, 4096], [(WIDE, timed(1))]).unwrap();
    table.merge(&ahead);
    let lookup = table.lookup(&device("mi300x"), &space());
    assert_eq!(lookup.choose([4096, 4096]).order(), [WIDE, SMALL, LARGE]);
}

#[test]
fn whatever_is_recorded_can_be_read_back() {
    let space = Space::new("\"\\\n", [], ["{é}", "\0"]).unwrap();
    let mut table = Table::new();
    assert_eq!(table.to_string().parse::<Table>().unwrap(), table);
    let extremes = [Duration::ZERO, Duration::MAX].map(Outcome::Timed).into_iter().enumerate();
    table.record(&device("sm_90"), &space, [], extremes).unwrap();
    assert_eq!(table.to_string().parse::<Table>().unwrap(), table);
    assert_eq!(table.lookup(&device("sm_90"), &space).choose([]).origin(), Origin::Tuned);
}

#[test]
fn variants_that_do_not_exist_or_repeat_are_refused() {
    let mut table = Table::new();
    let error = table.record(&device("h100"), &space(), [1, 1], [(0, timed(1)), (3, timed(1))]);
    assert_eq!(error.unwrap_err().to_string(), "`gemm` has 3 variants, so none is at 3");
    assert!(table.is_empty());
    assert!(Space::new("gemm", ["n"], ["a", "b", "a"]).is_err());
    assert!(Space::new("gemm", ["n"], [""; 0]).is_err());
}

/// Few keys, shapes and instants, so that two tables often disagree.
fn any_table() -> impl Strategy<Value = Table> {
    let run = (0..2_u8, 0..2_u64, 0..2_u64, "[ab]", 0..4_u64).prop_map(
        |(device, size, unix_ms, variant, time)| {
            let mut run = json!({"shape": [size], "unix_ms": unix_ms});
            match time {
                0 => run["wrong"] = json!({variant: "it differs"}),
                _ => run["nanoseconds"] = json!({variant: time}),
            }
            json!({"kernel": "k", "source": "0", "device": device.to_string(), "arch": "sm_90",
                   "dimensions": ["n"], "runs": [run]})
        },
    );
    prop::collection::vec(run, 0..8).prop_map(|kernels| {
        let file = json!({"format": "warpfit-tuning", "version": 1, "kernels": kernels});
        file.to_string().parse().expect("a valid table")
    })
}

fn merged(tables: &[&Table]) -> Table {
    let mut all = Table::new();
    tables.iter().for_each(|table| all.merge(table));
    all
}

proptest! {
    #[test]
    fn merging_heeds_no_order_and_loses_no_variant(a in any_table(), b in any_table(), c in any_table()) {
        let all = merged(&[&a, &b, &c]);
        prop_assert_eq!(&all, &merged(&[&c, &merged(&[&b, &a]), &a]));
        prop_assert_eq!(&all, &all.to_string().parse().unwrap());
        for own in a.entries() {
            let same = all.entries().find(|it| (it.device(), it.shape()) == (own.device(), own.shape()));
            let kept = same.unwrap().outcomes();
            prop_assert!(own.outcomes().iter().all(|own| kept.iter().any(|kept| kept.0 == own.0)));
        }
    }
}
