//! `warpfit selftest`.

use anyhow::Result;
use serde::Serialize;
use warpfit::{Gpu, Grouped};
use warpfit_kernels::selftest::{self, Outcome};

use crate::output::{ERROR, GOOD, HEADING, Output};
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Runs direct, strided, twin, sliced and cooperative plans, two of them over more than 2^32 items,
and verifies that each item is visited exactly once. It needs NVRTC or hiprtc, and 600 MB of GPU
memory. With no GPU the exit status is 3.")]
pub struct Args {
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
    cases: Vec<Case>,
    /// Why the cases could not start.
    error: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    passed: bool,
    gpus: Vec<Tested>,
    message: Option<String>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let gpus = match Gpu::all() {
        Ok(gpus) => gpus,
        Err(error) => {
            if args.json {
                out.json(&Summary {
                    passed: false,
                    gpus: Vec::new(),
                    message: Some(error.to_string()),
                })?;
            }
            return Err(error.into());
        }
    };
    let mut progress =
        |line: String| if args.json { Ok(()) } else { out.line(line).and_then(|()| out.flush()) };
    let (gpus, statuses): (Vec<_>, Vec<_>) =
        gpus.iter().map(|gpu| test(gpu, &mut progress)).collect::<Result<_>>()?;
    let passed = statuses.iter().all(|&status| status == Status::Passes);
    if args.json {
        out.json(&Summary { passed, gpus, message: None })?;
    } else {
        let cases = || gpus.iter().flat_map(|gpu| &gpu.cases);
        let good = cases().filter(|case| case.passed).count();
        out.line(format_args!("{good} passed, {} failed", cases().count() - good))?;
    }
    Ok(statuses.into_iter().max().unwrap_or(Status::NothingJudged))
}

fn test(gpu: &Gpu, progress: &mut impl FnMut(String) -> Result<()>) -> Result<(Tested, Status)> {
    let device = gpu.device();
    progress(format!("{HEADING}{device}{HEADING:#} ({})", device.arch()))?;
    let mut tested = Tested { device: device.name().to_owned(), cases: Vec::new(), error: None };
    let outcomes = match selftest::run(gpu) {
        Ok(outcomes) => outcomes,
        Err(error) => {
            progress(format!("  {ERROR}not run{ERROR:#}: {error}"))?;
            tested.error = Some(error.to_string());
            let lacks_compiler = matches!(error, warpfit::Error::Unavailable(_));
            return Ok((
                tested,
                if lacks_compiler { Status::NothingJudged } else { Status::Fails },
            ));
        }
    };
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
        let launch_count = result.as_ref().ok().map(|plan| plan.launch_count());
        tested.cases.push(Case {
            name,
            passed: result.is_ok(),
            items,
            launch_count,
            message: result.err(),
        });
    }
    let passed = tested.cases.iter().all(|case| case.passed);
    Ok((tested, if passed { Status::Passes } else { Status::Fails }))
}
