//! `warpfit devices`.

use anyhow::Result;
use serde::Serialize;
use warpfit::{Device, Gpu, Grouped};
use warpfit_port::printable;

use crate::output::{HEADING, Output, WARNING};
use crate::resolve;
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpfit devices
  warpfit devices mi300x
  warpfit devices live --json > my-gpu.json")]
pub struct Args {
    /// A catalogue name, a device file, or live[:N]
    name: Option<String>,
    /// Write JSON; with NAME, a file that --device accepts
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    /// What `--device` takes.
    id: String,
    #[serde(flatten)]
    device: Device,
}

#[derive(Serialize)]
struct Listing {
    catalogue: Vec<Entry>,
    live: Vec<Entry>,
    /// Why there is no live GPU.
    live_error: Option<String>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    match (&args.name, args.json) {
        (Some(name), true) => out.pretty_json(&resolve::device(name)?)?,
        (Some(name), false) => describe(&resolve::device(name)?, out)?,
        (None, true) => out.json(&listing())?,
        (None, false) => list(&listing(), out)?,
    }
    Ok(Status::Passes)
}

fn listing() -> Listing {
    let gpus = Gpu::all();
    let live = gpus.iter().flatten().enumerate();
    Listing {
        catalogue: Device::catalogue().map(|(id, device)| Entry { id, device }).collect(),
        live: live
            .map(|(index, gpu)| Entry { id: format!("live:{index}"), device: gpu.device().clone() })
            .collect(),
        live_error: gpus.err().map(|error| error.to_string()),
    }
}

fn or_dash(value: Option<u64>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| Grouped(value).to_string())
}

fn list(listing: &Listing, out: &mut Output) -> Result<()> {
    let row = |[id, arch, lanes, sms, smem, name]: [&str; 6]| {
        format!("{id:<11} {arch:<8} {lanes:>5} {sms:>4} {smem:>13}  {name}").trim_end().to_owned()
    };
    out.line(format_args!(
        "{HEADING}{}{HEADING:#}",
        row(["device", "arch", "lanes", "SMs", "shared memory", "name"])
    ))?;
    for Entry { id, device } in listing.catalogue.iter().chain(&listing.live) {
        let limits = device.limits();
        let [lanes, sms, smem] =
            [Some(limits.lanes), limits.sm_count, Some(limits.max_smem_per_block)].map(or_dash);
        let name = if device.name() == id { "" } else { device.name() };
        out.line(row([id, &device.arch().to_string(), &lanes, &sms, &smem, &printable(name)]))?;
    }
    listing.live_error.iter().try_for_each(|error| out.line(format_args!("\nlive: {error}")))
}

fn describe(device: &Device, out: &mut Output) -> Result<()> {
    let limits = device.limits();
    let number = |value| or_dash(Some(value));
    let or = |value: Option<u64>, absent: &str| value.map_or_else(|| absent.to_owned(), number);
    out.line(format_args!("{HEADING}{}{HEADING:#} ({})", printable(device.name()), device.arch()))?;
    for (label, value) in [
        ("lanes per warp", number(limits.lanes)),
        ("threads per block", number(limits.max_threads_per_block)),
        ("block", limits.max_block.to_string()),
        ("grid", limits.max_grid.to_string()),
        ("threads an axis", or(limits.max_threads_per_axis, "no limit")),
        ("threads a launch", or(limits.max_threads_per_launch, "no limit")),
        ("shared memory a block", number(limits.max_smem_per_block)),
        ("  without an opt-in", number(limits.default_smem_per_block)),
        ("parameter bytes", or(limits.max_param_bytes, "not known")),
        (
            "blocks a cluster",
            or(Some(limits.max_cluster).filter(|&blocks| blocks > 1), "no clusters"),
        ),
        ("SMs", or(limits.sm_count, "an architecture has no count")),
        ("threads per SM", number(limits.max_threads_per_sm)),
        ("blocks per SM", number(limits.max_blocks_per_sm)),
        ("shared memory per SM", number(limits.smem_per_sm)),
        ("registers per SM", number(limits.registers_per_sm)),
    ] {
        out.line(format_args!("  {label:<22} {value}"))?;
    }
    device.warnings().iter().try_for_each(|warning| {
        out.line(format_args!("{WARNING}warning{WARNING:#}: {}", printable(warning)))
    })
}
