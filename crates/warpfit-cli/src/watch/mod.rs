//! `warpfit watch`: judges every launch of a program that it does not change.

mod announce;
mod caller;
mod gpu;
mod image;
mod logged;
mod record;
mod site;
mod subject;
mod summary;
mod symbols;
mod tally;
mod watcher;
mod zone;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use warpfit_backend::{file, hooks};
use warpfit_port::{Form, Report, Verdict};

use self::record::Record;
use self::summary::Summary;
use self::watcher::Watcher;
use crate::port::{Knowledge, write_file};
use crate::resolve;
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
Failures and the summary go to standard error. A KERNEL is a name, in which * stands for any text.

Examples:
  warpfit watch -- ./app
  warpfit watch --also mi300x --report report.html -- python train.py
  warpfit watch --record launches.jsonl -- torchrun --nproc-per-node 8 train.py

Exit status: the program's own if that is not 0; else 1 if a launch fails, 3 if none was seen.")]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
    /// Judge each launch on this device too: a catalogue name, a device file, or live[:N]. WARPFIT_ALSO adds more
    #[arg(long, value_name = "DEVICE", value_delimiter = ',')]
    also: Vec<String>,
    /// Write port's report, as JSON or a web page by the extension
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// Append each distinct launch to this file, for `port` or `check --batch`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    knowledge: Knowledge,
    /// End with the whole report in place of a summary
    #[arg(long)]
    all: bool,
}

/// Whatever can be wrong with a report's path is found before a long run, not after it.
fn form_of(path: &Path) -> Result<Form> {
    let form = Form::of(path).with_context(|| {
        format!("--report takes a .json or .html file, which {} is not", path.display())
    })?;
    file::probe(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(form)
}

fn write_report(report: &Report, path: &Path, form: Form) -> Result<()> {
    write_file(path, &report.to_bytes(form)?)
}

/// As a shell gives it.
fn number(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(1, |code| code as u8)
}

pub fn run(args: &Args) -> Result<Status> {
    let forms = args.report.iter().map(|path| form_of(path)).collect::<Result<Vec<_>>>()?;
    let options = args.knowledge.options()?;
    let mut extra: Vec<_> =
        args.also.iter().map(|name| resolve::device(name)).collect::<Result<_>>()?;
    for target in hooks::extra_targets()? {
        if !extra.contains(target) {
            extra.push(target.clone());
        }
    }
    let record = args.record.as_deref().map(Record::open).transpose()?;

    let (program, arguments) = args.program.split_first().context("name a program")?;
    let name = program.to_string_lossy();
    let mut command = Command::new(program);
    command.args(arguments);
    let mut watcher = Watcher::new(options, extra, record);
    let ended = warpfit_watch::watch(command, &mut watcher)
        .with_context(|| format!("cannot watch {name}"))?;

    let summary = Summary::new(&watcher, &name, &ended);
    let written =
        args.report.iter().zip(forms).map(|(path, form)| write_report(&summary.report, path, form));
    let errors: Vec<_> = written.filter_map(Result::err).collect();
    // With standard error closed, the status and the reports still tell.
    _ = summary.write(&mut anstream::stderr().lock(), args.all);
    let record_error = watcher.record.as_ref().and_then(Record::error);
    let unwritten = errors.iter().chain(record_error).map(Status::report).max();
    Ok(match (number(ended.status), unwritten) {
        (status @ 1.., _) => Status::Programs(status),
        (0, Some(status)) => status,
        _ if watcher.announcer.has_failure() || summary.report.outcome() == Verdict::Fails => {
            Status::Fails
        }
        _ if summary.is_blind => Status::NothingJudged,
        _ => Status::Passes,
    })
}
