//! Every adjustment goes to `log`.

#![cfg(test)]

use std::sync::Mutex;

use warpfit_core::{Axis, BlockRule, Contract, Device, Facts, Kernel, LaunchPlanner, Request};

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[test]
fn each_adjustment_is_logged_and_a_legal_launch_is_quiet() {
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Info);
    let contract = Contract::new().items_per_block(1).block(BlockRule::AnyWarps).offset(Axis::Y);
    let (planner, kernel) = (
        LaunchPlanner::new(Device::named("h100").unwrap()),
        Kernel::new("rows", Facts::new(), contract),
    );
    planner.plan(&kernel, &Request::for_grid(8).block(64)).unwrap();
    planner.plan(&kernel, &Request::for_grid([8, 70_000]).block(2048)).unwrap();
    assert_eq!(
        *LINES.0.lock().unwrap(),
        [
            "rows: adjusted[threads-per-block]: block.x 2,048 → 1,024",
            "rows: adjusted[grid-dim]: launches 1 → 2"
        ]
    );
}
