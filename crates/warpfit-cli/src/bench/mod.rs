//! `warpfit bench`.

mod cases;
pub mod rig;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use warpfit::{Gpu, tune};

use self::rig::Rig;
use crate::output::{ERROR, GOOD, HEADING, Output};
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpfit bench
  warpfit bench cross-entropy bias-gradient --sweep

Each figure is a median of timings by device events, from a cold cache. The largest shape needs
21 GB of GPU memory; a shape that cannot run is reported, and the exit status is then 1.
With no GPU it is 3.")]
pub struct Args {
    /// What to time [default: all]
    workloads: Vec<Workload>,
    /// Time other launch configurations beside the planner's
    #[arg(long)]
    sweep: bool,
    /// Launch by this table of `warpfit tune`
    #[arg(long, value_name = "FILE")]
    table: Option<std::path::PathBuf>,
    /// The GPU's position in `warpfit devices`
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: usize,
    /// Timings for each figure
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    timings: u32,
    /// Write JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Workload {
    /// The driver's copy, for scale; the shape is bytes
    Copy,
    /// Rows × columns
    CrossEntropy,
    /// Rows × width
    SparseAdagrad,
    /// Groups × rows of each × k × n
    GroupedGemm,
    /// Rows × columns
    BiasGradient,
}

#[derive(Serialize)]
struct Summary {
    device: String,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    workload: Workload,
    shape: &'static [usize],
    timings: Vec<Timing>,
    /// Why the timings stop short.
    error: Option<String>,
}

#[derive(Serialize)]
struct Timing {
    configuration: String,
    planned: bool,
    microseconds: f64,
    /// Counting each input and each output once.
    terabytes_per_second: f64,
    teraflops: Option<f64>,
}

/// The timings of one shape, shown as they come.
struct Table<'a> {
    args: &'a Args,
    tuning: &'a tune::Table,
    out: &'a mut Output,
    bytes: usize,
    operations: Option<usize>,
    timings: Vec<Timing>,
}

impl Table<'_> {
    /// `configurations` if a sweep was asked for, or else nothing.
    fn sweep<T>(&self, configurations: impl IntoIterator<Item = T>) -> Vec<T> {
        configurations.into_iter().filter(|_| self.args.sweep).collect()
    }

    fn planned(&mut self, configuration: &str, time: Duration) -> Result<()> {
        self.add(configuration, true, time)
    }

    fn other(&mut self, configuration: &str, time: Duration) -> Result<()> {
        self.add(configuration, false, time)
    }

    fn add(&mut self, configuration: &str, planned: bool, time: Duration) -> Result<()> {
        let microseconds = time.as_secs_f64() * 1e6;
        let rate = |count: usize| count as f64 / microseconds / 1e6;
        let (terabytes_per_second, teraflops) = (rate(self.bytes), self.operations.map(rate));
        let mut line = format!(
            "  {configuration:<26}{microseconds:>10.1} µs {terabytes_per_second:>6.2} TB/s"
        );
        line.extend(teraflops.map(|teraflops| format!(" {teraflops:>5.0} TFLOP/s")));
        line.extend(planned.then(|| format!("  {GOOD}planned{GOOD:#}")));
        let configuration = configuration.to_owned();
        let timing =
            Timing { configuration, planned, microseconds, terabytes_per_second, teraflops };
        self.timings.push(timing);
        self.show(line)
    }

    fn show(&mut self, line: String) -> Result<()> {
        if self.args.json { Ok(()) } else { self.out.line(line).and_then(|()| self.out.flush()) }
    }
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let tuning = &args.table.as_ref().map(tune::Table::open).transpose()?.unwrap_or_default();
    let rig = Rig::new(Gpu::open(args.gpu)?, args.timings)?;
    let device = rig.gpu.device();
    if !args.json {
        out.line(format_args!("{HEADING}{device}{HEADING:#} ({})", device.arch()))?;
    }
    let all = Workload::value_variants();
    let mut cases = Vec::new();
    for &workload in if args.workloads.is_empty() { all } else { &args.workloads } {
        for &shape in workload.shapes() {
            if out.is_closed() {
                break;
            }
            let mut table =
                Table { args, tuning, out, bytes: 0, operations: None, timings: Vec::new() };
            table.show(heading(workload, shape))?;
            let error = workload.measure(&rig, shape, &mut table).err();
            let error = error.map(|error| error.to_string());
            if let Some(error) = &error {
                table.show(format!("  {ERROR}FAILED{ERROR:#}  {error}"))?;
            }
            cases.push(Case { workload, shape, timings: table.timings, error });
        }
    }
    let passed = cases.iter().all(|case| case.error.is_none());
    if args.json {
        out.json(&Summary { device: device.name().to_owned(), cases })?;
    }
    Ok(if passed { Status::Passes } else { Status::Fails })
}

fn heading(workload: Workload, shape: &[usize]) -> String {
    let name = workload.to_possible_value().map(|value| value.get_name().to_owned());
    let sizes: Vec<_> =
        shape.iter().map(|&size| warpfit::Grouped(size as u64).to_string()).collect();
    format!("{HEADING}{}{HEADING:#} {}", name.unwrap_or_default(), sizes.join(" × "))
}
