//! `warpfit tune`.

mod workloads;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use serde_json::json;
use warpfit::Gpu;
use warpfit::tune::{Entry, Outcome, Stage, Table, Tuner};
use warpfit_port::printable;

use self::workloads::{Session, Shape, Workload};
use crate::bench::rig::Rig;
use crate::output::{HEADING, Output};
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpfit tune
  warpfit tune grouped-gemm --shape 64x64x4096x16 --shape 8x2048x4096x4096
  warpfit tune --seed h100.json --table mi300x.json
  warpfit tune --merge h100.json mi300x.json --table all.json

The table is saved after each shape, and shapes that it has are skipped, so a run can be stopped
and started again. Several runs can share one table. If a shape cannot be tuned or a variant's output
is wrong, the exit status is 1. With no GPU it is 3.")]
pub struct Args {
    /// What to tune; the sparse update has nothing to choose [default: all]
    workloads: Vec<Workload>,
    /// A shape of the one workload named, such as 8192x32000 [default: the usual sizes]
    #[arg(long = "shape", value_name = "SIZES")]
    shapes: Vec<Shape>,
    /// The table to add to
    #[arg(long, value_name = "FILE", default_value = "warpfit-tuning.json")]
    table: PathBuf,
    /// Time the shapes that the table has, too
    #[arg(long)]
    again: bool,
    /// Try only the best variants of another GPU's table that fit this one
    #[arg(long, value_name = "FILE")]
    seed: Option<PathBuf>,
    /// How many of those to try
    #[arg(long, value_name = "N", default_value_t = 5, requires = "seed", value_parser = positive())]
    best: usize,
    /// The most timings of one variant at one shape
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = positive())]
    timings: usize,
    /// Give slow variants all their timings too
    #[arg(long)]
    exhaustive: bool,
    /// Do not check that the variants' outputs agree
    #[arg(long)]
    no_compare: bool,
    /// The GPU's position in `warpfit devices`
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: usize,
    /// Time nothing: merge these tables into the table
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = TIMING)]
    merge: Vec<PathBuf>,
    /// Time nothing: list the table's winners
    #[arg(long, conflicts_with_all = TIMING)]
    show: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
}

const TIMING: [&str; 8] =
    ["workloads", "shapes", "again", "seed", "timings", "exhaustive", "no_compare", "gpu"];

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    if args.merge.is_empty() && !args.show {
        return tune(args, out);
    }
    if !args.merge.is_empty() {
        let mut merged = Table::new();
        for path in &args.merge {
            merged.merge(&Table::open(path)?);
        }
        merged.save(&args.table)?;
    }
    let table = Table::open(&args.table)?;
    if args.json {
        let entries: Vec<_> = table.entries().map(describe).collect();
        return out.json(&json!({"entries": entries})).map(|()| Status::Passes);
    }
    let mut device = None;
    for entry in table.entries().filter(|_| args.show) {
        if device.replace(entry.device()) != Some(entry.device()) {
            out.line(format_args!("{HEADING}{}{HEADING:#}", printable(entry.device())))?;
        }
        out.line(format_args!("  {}", printable(&entry.to_string())))?;
    }
    out.line(format_args!("shapes in {}: {}", args.table.display(), table.entries().count()))?;
    Ok(Status::Passes)
}

fn tune(args: &Args, out: &mut Output) -> Result<Status> {
    let jobs = jobs(args)?;
    let known = Table::open_or_empty(&args.table)?;
    let seed = args.seed.as_ref().map(Table::open).transpose()?;
    let gpu = Gpu::open(args.gpu)?;
    // A table that cannot be written should not cost a search first.
    Table::new().save(&args.table)?;

    let mut tuner = Tuner::new(&gpu).rounds(args.timings).on_progress(|progress| {
        if !matches!(progress.stage, Stage::Finished(_)) {
            progress.show();
        }
    });
    if args.exhaustive {
        tuner = tuner.exhaustive();
    }
    if let Some(seed) = &seed {
        tuner = tuner.seed(seed, args.best);
    }
    let mut session = Session::new(Rig::new(gpu.clone(), 1)?, tuner, !args.no_compare);
    let mut show =
        |line: String| if args.json { Ok(()) } else { out.line(line).and_then(|()| out.flush()) };
    show(format!("{HEADING}{}{HEADING:#} ({})", gpu.device(), gpu.device().arch()))?;

    let total = jobs.len();
    let is_due = |(workload, shape): &(Workload, Shape)| {
        args.again || !session.is_in(&known, *workload, shape)
    };
    let jobs: Vec<_> = jobs.into_iter().filter(is_due).collect();
    let (mut entries, mut errors, mut all_agree) = (Vec::new(), Vec::new(), true);
    for (number, (workload, shape)) in (1..).zip(&jobs) {
        let line = match session.tune(*workload, shape) {
            Ok(entry) => {
                all_agree &=
                    !entry.outcomes().iter().any(|(_, found)| matches!(found, Outcome::Wrong(_)));
                entries.push(describe(entry));
                entry.to_string()
            }
            Err(error @ warpfit::Error::Unavailable(_)) => return Err(error.into()),
            Err(error) => {
                // After a fault nothing else can run.
                gpu.synchronize().with_context(|| error.to_string())?;
                errors.push(
                    json!({"workload": workload, "shape": shape.0, "message": error.to_string()}),
                );
                format!("{shape} failed: {error}")
            }
        };
        session.table().save(&args.table)?;
        show(format!("[{number}/{}] {line}", jobs.len()))?;
    }

    let (tuned, failed, skipped) = (entries.len(), errors.len(), total - jobs.len());
    let hint = if skipped > 0 { " (--again times them)" } else { "" };
    show(format!(
        "{tuned} tuned, {failed} failed, {skipped} already in {}{hint}",
        args.table.display()
    ))?;
    if args.json {
        out.json(&json!({"entries": entries, "errors": errors, "skipped": skipped}))?;
    }
    Ok(if failed == 0 && all_agree { Status::Passes } else { Status::Fails })
}

fn jobs(args: &Args) -> Result<Vec<(Workload, Shape)>> {
    if args.shapes.is_empty() {
        let all = Workload::value_variants().iter();
        let named =
            all.filter(|workload| args.workloads.is_empty() || args.workloads.contains(workload));
        return Ok(named
            .flat_map(|&each| each.shapes().into_iter().map(move |shape| (each, shape)))
            .collect());
    }
    let [workload] = args.workloads[..] else {
        bail!("--shape needs one workload, as in `warpfit tune cross-entropy --shape 8192x32000`");
    };
    args.shapes.iter().map(|shape| Ok((workload, workload.accept(shape)?))).collect()
}

fn describe(entry: Entry) -> serde_json::Value {
    let microseconds = |outcome: &Outcome| outcome.time().map(|time| time.as_nanos() as f64 / 1e3);
    let variants = entry.outcomes().into_iter().map(|(name, outcome)| {
        let problem = outcome.time().is_none().then(|| outcome.to_string());
        json!({"name": name, "microseconds": microseconds(outcome), "problem": problem})
    });
    json!({
        "device": entry.device(),
        "kernel": entry.kernel(),
        "shape": entry.shape(),
        "winner": entry.winner().map(|(name, _)| name),
        "variants": variants.collect::<Vec<_>>(),
    })
}
