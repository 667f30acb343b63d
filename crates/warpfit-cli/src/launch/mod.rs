//! `warpfit check` and `warpfit plan`.

mod flags;
mod from_file;
mod text;
mod triton;

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use warpfit::Rule;
use warpfit::batch::{Answer, Query};
use warpfit_formats::text::TextReader;

use self::from_file::{Binaries, Found, FromFile};
use crate::output::Output;
use crate::resolve::Devices;
use crate::status::Status;

#[derive(Clone, Copy)]
pub enum Verb {
    Check,
    Plan,
}

#[derive(clap::Args)]
pub struct Args {
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Read one JSON object a line (- is standard input), with the flags' names as keys and _ for -,
    /// and write one JSON result a line. Flags fill in what a line leaves out
    #[arg(long, value_name = "FILE")]
    batch: Option<PathBuf>,
    #[command(flatten)]
    flags: flags::Flags,
}

pub fn run(verb: Verb, args: Args, out: &mut Output) -> Result<Status> {
    let from_file = args.flags.from_file.clone();
    let query = args.flags.into_query()?;
    if let Some(path) = &args.batch {
        return batch(verb, path, &query, &from_file, out);
    }
    let answer = answer(verb, query, &from_file, &mut Known::default())?;
    if args.json {
        out.json(&answer)?;
    } else {
        text::lines(&answer).into_iter().try_for_each(|line| out.line(line))?;
    }
    Ok(answer.verdict.into())
}

/// What earlier lines have looked up.
#[derive(Default)]
struct Known {
    devices: Devices,
    binaries: Binaries,
}

fn answer(verb: Verb, query: Query, from_file: &FromFile, known: &mut Known) -> Result<Answer> {
    let planner = query.planner(|name| known.devices.get(name))?;
    let Found { kernel, launch, unread } = from_file.find(planner.device(), &mut known.binaries)?;
    let query = query.over(&launch);
    let mut answer = match verb {
        Verb::Check => query.check_with(&planner, &kernel)?,
        Verb::Plan => query.plan_with(&planner, &kernel)?,
    };
    if answer.unchecked.contains(&Rule::IndexWidth) {
        let unused = query
            .args
            .map(|_| "the arguments need the kernel's code: name it with --from".to_owned());
        answer.gap = answer.gap.or(unread).or(unused.filter(|_| kernel.reading().is_none()));
    }
    Ok(answer)
}

fn batch(
    verb: Verb,
    path: &Path,
    defaults: &Query,
    from_file: &FromFile,
    out: &mut Output,
) -> Result<Status> {
    let unreadable = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(File::open(path).with_context(unreadable)?),
    };
    // Whoever feeds a pipe may wait for each answer before writing the next line.
    let is_stream = !path.is_file();
    let mut reader = TextReader::new(source).with_context(unreadable)?;
    let (mut known, mut status) = (Known::default(), Status::NothingJudged);
    let mut line = String::new();
    for number in 1_u64.. {
        line.clear();
        // A stream may never end. A file is judged in full, so that the status is the whole file's.
        if (is_stream && out.is_closed())
            || reader.read_line(&mut line).with_context(unreadable)? == 0
        {
            break;
        }
        // Files that were joined may each bring a byte-order mark.
        let text = line.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let mut answer_line = || {
            let mut keys = serde_json::from_str(text).context("not JSON")?;
            let from_file = from_file.take_from(&mut keys)?;
            answer(verb, Query::from_value(&keys)?.over(defaults), &from_file, &mut known)
        };
        match answer_line() {
            Ok(answer) => {
                status = status.max(answer.verdict.into());
                out.json(&answer)?;
            }
            Err(error) => {
                status = Status::BadInput;
                out.json(
                    &json!({ "verdict": "error", "message": format!("line {number}: {error:#}") }),
                )?;
            }
        }
        if is_stream {
            out.flush()?;
        }
    }
    Ok(status)
}
