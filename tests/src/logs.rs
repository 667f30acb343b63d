//! Collects what warpfit logs, in a test that has its process to itself.

use std::sync::{Mutex, PoisonError};

use log::{LevelFilter, Log, Metadata, Record};

struct Collector(Mutex<Vec<String>>);

static COLLECTOR: Collector = Collector(Mutex::new(Vec::new()));

impl Log for Collector {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(record.args().to_string());
    }

    fn flush(&self) {}
}

/// The messages that `work` logs at `level` or above. Outside it there is no logging.
pub fn during(level: LevelFilter, work: impl FnOnce()) -> Vec<String> {
    // An earlier call may have set it.
    _ = log::set_logger(&COLLECTOR);
    log::set_max_level(level);
    work();
    log::set_max_level(LevelFilter::Off);
    std::mem::take(&mut COLLECTOR.0.lock().unwrap_or_else(PoisonError::into_inner))
}
