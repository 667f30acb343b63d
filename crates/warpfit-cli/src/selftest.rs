//! `warpfit selftest`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use warpfit::{Device, Gpu, Grouped};
use warpfit_backend::file;
use warpfit_kernels::selftest::{self, Outcome};

use crate::output::{ERROR, GOOD, HEADING, Output};
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Runs direct, strided, sliced and cooperative plans, sliced twins, and CUDA source that needs
32 lanes, and verifies that each item is visited exactly once. It needs NVRTC or hiprtc. Three
cases have more than 2^32 items, and need 600 MB of GPU memory. With no GPU the exit status is 3.")]
pub struct Args {
    /// Run only the cases whose names hold this text, such as "CUDA source". It can be repeated
    #[arg(long, value_name = "TEXT")]
    case: Vec<String>,
    /// Leave out the cases of more than a million items
    #[arg(long)]
    small: bool,
    /// List the chosen cases, and run none
    #[arg(long, conflicts_with_all = ["report", "json"])]
    list: bool,
    /// Write the JSON to a file too, to send to warpfit's authors. After a hang or a crash, it names the case
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Case {
    name: &'static str,
    passed: bool,
    items: u64,
    launch_count: Option<u64>,
    message: Option<String>,
}

#[derive(Serialize)]
struct Tested {
    device: String,
    /// What the GPU says of itself, as a device file.
    queried: Device,
    cases: Vec<Case>,
    /// Why the cases could not start.
    error: Option<String>,
}

#[derive(Default, Serialize)]
struct Summary {
    passed: bool,
    version: &'static str,
    system: String,
    /// The files of the vendors' libraries that are loaded, whose names hold their versions.
    libraries: BTreeSet<String>,
    gpus: Vec<Tested>,
    /// The case that has started and not ended.
    running: Option<&'static str>,
    message: Option<String>,
}

impl Args {
    fn chosen(&self) -> Result<Vec<&'static str>> {
        let holds = |name: &str, text: &String| name.to_lowercase().contains(&text.to_lowercase());
        let allowed = selftest::cases().filter(|&(_, is_small)| is_small || !self.small);
        let mut names = Vec::from_iter(allowed.map(|(name, _)| name));
        if let Some(text) =
            self.case.iter().find(|text| !names.iter().any(|name| holds(name, text)))
        {
            let small = if self.small { "small " } else { "" };
            bail!("no {small}case has `{text}` in its name; `warpfit selftest --list` lists them");
        }
        names.retain(|name| self.case.is_empty() || self.case.iter().any(|text| holds(name, text)));
        Ok(names)
    }

    fn save(&self, summary: &mut Summary) -> Result<()> {
        summary.libraries = libraries();
        let Some(path) = &self.report else { return Ok(()) };
        file::replace(path, (serde_json::to_string_pretty(summary)? + "\n").as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn libraries() -> BTreeSet<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let starts =
        ["libcuda.", "libnvrtc.", "libamdhip", "libhiprtc.", "libamd_comgr", "libhsa-runtime"];
    let files = maps.lines().filter_map(|line| line.rsplit('/').next());
    files
        .filter(|file| starts.iter().any(|start| file.starts_with(start)))
        .map(String::from)
        .collect()
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let chosen = args.chosen()?;
    if args.list {
        return chosen.iter().try_for_each(|name| out.line(name)).map(|()| Status::Passes);
    }
    let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    let mut summary = Summary { version: env!("CARGO_PKG_VERSION"), system, ..Summary::default() };
    let gpus = Gpu::all();
    summary.message = gpus.as_ref().err().map(ToString::to_string);
    args.save(&mut summary)?;

    let mut progress =
        |line: String| if args.json { Ok(()) } else { out.line(line).and_then(|()| out.flush()) };
    let mut statuses = Vec::new();
    for gpu in gpus.iter().flatten() {
        statuses.push(test(gpu, args, &chosen, &mut summary, &mut progress)?);
    }
    summary.passed = gpus.is_ok() && statuses.iter().all(|&status| status == Status::Passes);
    args.save(&mut summary)?;
    if args.json {
        out.json(&summary)?;
    } else if gpus.is_ok() {
        let cases = || summary.gpus.iter().flat_map(|gpu| &gpu.cases);
        let good = cases().filter(|case| case.passed).count();
        out.line(format_args!("{good} passed, {} failed", cases().count() - good))?;
    }
    gpus?;
    Ok(statuses.into_iter().max().unwrap_or(Status::NothingJudged))
}

fn test(
    gpu: &Gpu,
    args: &Args,
    chosen: &[&str],
    summary: &mut Summary,
    progress: &mut impl FnMut(String) -> Result<()>,
) -> Result<Status> {
    let (device, index) = (gpu.device(), summary.gpus.len());
    progress(format!("{HEADING}{device}{HEADING:#} ({})", device.arch()))?;
    let (name, queried) = (device.name().to_owned(), device.clone());
    summary.gpus.push(Tested { device: name, queried, cases: Vec::new(), error: None });
    let summary = RefCell::new(summary);
    let starts = |name| {
        let mut summary = summary.borrow_mut();
        summary.running = chosen.contains(&name).then_some(name);
        // The last save reports a failure.
        summary.running.inspect(|_| drop(args.save(&mut summary))).is_some()
    };
    let outcomes = match selftest::run_chosen(gpu, starts) {
        Ok(outcomes) => outcomes,
        Err(error) => {
            progress(format!("  {ERROR}not run{ERROR:#}: {error}"))?;
            summary.borrow_mut().gpus[index].error = Some(error.to_string());
            let lacks_compiler = matches!(error, warpfit::Error::Unavailable(_));
            return Ok(if lacks_compiler { Status::NothingJudged } else { Status::Fails });
        }
    };
    let mut status = Status::NothingJudged;
    for Outcome { name, items, result, .. } in outcomes {
        progress(match &result {
            Ok(plan) => format!(
                "  {GOOD}ok{GOOD:#}      {name}: {} items once each; grid {}, block {}, launches {}",
                Grouped(items),
                plan.grid(),
                plan.block(),
                Grouped(plan.launch_count())
            ),
            Err(message) => format!("  {ERROR}FAILED{ERROR:#}  {name}: {message}"),
        })?;
        let (passed, launch_count) =
            (result.is_ok(), result.as_ref().ok().map(|plan| plan.launch_count()));
        status = status.max(if passed { Status::Passes } else { Status::Fails });
        let case = Case { name, passed, items, launch_count, message: result.err() };
        summary.borrow_mut().gpus[index].cases.push(case);
    }
    summary.borrow_mut().running = None;
    Ok(status)
}
