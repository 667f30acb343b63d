//! The stand-in itself: it works, and the recordings are what HIP answers on it.

use warpfit_tests::standin::{self, DEVICES};

fn probe(mode: &str, device: &str) -> String {
    let mut probe = standin::command(standin::root().join("bin/probe"), device);
    let output = probe.arg(mode).output().expect("the probe starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn memory_streams_events_and_launches_work() {
    assert_eq!(probe("selftest", "mi300x"), "gfx942: ok\n");
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_recordings_are_current() {
    for device in DEVICES {
        for table in ["attributes", "verdicts", "occupancy"] {
            // Releases differ in their attributes, their verdicts and RDNA's occupancy.
            if !standin::is_pinned() && (table != "occupancy" || device == "rx7900xtx") {
                continue;
            }
            let same = probe(table, device) == standin::recorded(table, device);
            assert!(same, "{table} changed on {device}: see `cargo xtask hip-record`");
        }
    }
}
