//! The `warpfit` command: arguments in, report out.

mod bench;
mod devices;
mod explain;
mod inspect;
mod launch;
mod output;
mod port;
mod progress;
mod resolve;
mod selftest;
mod status;
mod tune;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use warpfit_port::lookup::Verb;

use crate::output::Output;
use crate::status::Status;

/// Will this GPU launch run on that device, and if not, what would?
#[derive(Parser)]
#[command(
    name = "warpfit",
    version,
    after_help = "\
Examples:
  warpfit check --device mi300x --grid 4096 --num-warps 32
  warpfit plan --device mi300x --items 5000000000 --block 256 --indexing stride
  warpfit port trace.json --to mi300x
  warpfit watch --also mi300x -- python train.py
  warpfit devices h100
  python -m warpfit run --dry mi300x -m pytest tests/   (Triton, with no GPU)

Exit status: 0 nothing fails (a repair included); 1 something fails;
2 bad usage or unreadable input; 3 nothing could be judged."
)]
enum Command {
    /// List the catalogue and the live GPUs, or show one device
    Devices(devices::Args),
    /// Judge a launch as written
    #[command(after_help = "\
Examples:
  warpfit check --device mi300x --grid 4096 --num-warps 32
  warpfit check --device h100 --also mi300x --grid 64,70000 --block 256 --smem 98304
  echo '{\"device\": \"a100\", \"block\": [1, 1, 71]}' | warpfit check --batch -")]
    Check(launch::Args),
    /// Repair a launch, as far as the kernel's contract allows
    #[command(after_help = "\
Examples:
  warpfit plan --device mi300x --grid 4096 --num-warps 32
  warpfit plan --device mi300x --items 5000000000 --block 256 --indexing twin
  warpfit plan --device h100 --grid 8,200000 --block 128 --indexing direct,offset
  warpfit plan --device h100 --items 8192 --row-len 32000")]
    Plan(launch::Args),
    /// Show the cause and the cure of a rule
    Explain(explain::Args),
    /// Execute plans on each live GPU and verify the results
    Selftest(selftest::Args),
    /// List the kernels of a compiled file, and their facts
    Inspect(inspect::Args),
    /// Would these Triton caches, binaries or traces run on another device?
    Port(port::Args),
    /// Run any program, and judge every launch that it makes
    Watch(watch::Args),
    /// Time the four workloads on a live GPU
    Bench(bench::Args),
    /// Find the workloads' fastest variants on a live GPU, and keep them in a table
    Tune(tune::Args),
    /// Write a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn completions(shell: clap_complete::Shell, out: &mut Output) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "warpfit", &mut script);
    out.line(String::from_utf8_lossy(&script)).map(|()| Status::Passes)
}

fn run(command: Command, out: &mut Output) -> anyhow::Result<Status> {
    match command {
        Command::Devices(args) => devices::run(&args, out),
        Command::Check(args) => launch::run(Verb::Check, args, out),
        Command::Plan(args) => launch::run(Verb::Plan, args, out),
        Command::Explain(args) => explain::run(&args, out),
        Command::Completions { shell } => completions(shell, out),
        Command::Selftest(args) => selftest::run(&args, out),
        Command::Inspect(args) => inspect::run(&args, out),
        Command::Port(args) => port::run(&args, out),
        Command::Watch(args) => watch::run(&args),
        Command::Bench(args) => bench::run(&args, out),
        Command::Tune(args) => tune::run(&args, out),
    }
}

fn main() -> ExitCode {
    let mut out = Output::new();
    let result = match Command::try_parse() {
        Ok(command) => run(command, &mut out),
        Err(_) if std::env::args_os().nth(1).is_some_and(|word| word == "run") => {
            Err(anyhow::anyhow!(
                "`run` starts a Python program, so it is `python -m warpfit run`, from the wheel"
            ))
        }
        Err(error) if error.use_stderr() => error.exit(),
        // The help or the version. clap's own printing would take a full disk for success.
        Err(text) => {
            out.write(|out| write!(out, "{}", text.render().ansi())).map(|()| Status::Passes)
        }
    };
    let flushed = out.flush();
    result
        .and_then(|status| flushed.map(|()| status))
        .unwrap_or_else(|error| Status::report(&error))
        .into()
}
