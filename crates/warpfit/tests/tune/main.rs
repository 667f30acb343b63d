//! Tuning tables, their files and their lookups. None of it needs a GPU.

mod files;
mod format;
mod lookup;
mod processes;
mod rule;

use std::time::Duration;

use warpfit::tune::{Outcome, Space, Table};
use warpfit::{Device, Source};

const SMALL: usize = 0;
const WIDE: usize = 1;
const LARGE: usize = 2;

fn device(name: &str) -> Device {
    Device::named(name).expect("a catalogue name")
}

fn space_of(text: &str) -> Space<2> {
    let source = Source::new("gemm.cu", text).header("tile.h", "header").define("STAGES", 4);
    let space = Space::new("gemm", ["rows", "columns"], ["small", "wide", "large"]);
    space.expect("the names differ").source(&source)
}

fn space() -> Space<2> {
    space_of("line one\nline two\n")
}

fn timed(microseconds: u64) -> Outcome {
    Outcome::Timed(Duration::from_micros(microseconds))
}

/// An H100's table, with the microseconds of each variant at each shape.
fn table_of(runs: impl IntoIterator<Item = ([u64; 2], [u64; 3])>) -> Table {
    let (mut table, h100, space) = (Table::new(), device("h100"), space());
    for (shape, times) in runs {
        let outcomes = times.map(timed).into_iter().enumerate();
        table.record(&h100, &space, shape, outcomes).expect("there are three variants");
    }
    table
}
