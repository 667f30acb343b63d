//! `warpfit check` and `warpfit plan`.

mod flags;
mod text;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use warpfit::batch::{Answer, Query, repeated_keys};
use warpfit_formats::text::TextReader;
use warpfit_port::lookup::{Binaries, FromFile, Verb};
use warpfit_port::printable;

use crate::output::{Output, WARNING};
use crate::progress::read_input;
use crate::resolve::Devices;
use crate::status::Status;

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
    let (query, from_file) = args.flags.into_query()?;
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
struct Known {
    devices: Devices,
    binaries: Binaries,
}

impl Default for Known {
    fn default() -> Self {
        Self { devices: Devices::default(), binaries: Binaries::new(read_input) }
    }
}

fn answer(verb: Verb, query: Query, from_file: &FromFile, known: &mut Known) -> Result<Answer> {
    let planner = query.planner(|name| known.devices.get(name))?;
    known.binaries.answer(verb, query, from_file, &planner)
}

/// On standard error, since it is about no rule and changes no answer.
fn warn_of_repeats(place: impl Display, json: &str) {
    if let Some(repeats) = repeated_keys(json) {
        let text = printable(&format!("{place}: {repeats}"));
        _ = writeln!(anstream::stderr(), "{WARNING}warning{WARNING:#}: {text}");
    }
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
            warn_of_repeats(format_args!("line {number}"), text);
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
