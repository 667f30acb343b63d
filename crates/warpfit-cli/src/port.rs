//! `warpfit port`: would these Triton caches, binaries or traces run on another GPU?

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use warpfit::Rule;
use warpfit_backend::file;
use warpfit_port::{Evidence, Form, Options, Owner, Pattern, Problem, Report, Verdict, printable};

use crate::output::Output;
use crate::progress::read_input;
use crate::resolve;
use crate::status::Status;

#[derive(clap::Args)]
#[command(after_help = "\
A KERNEL is a name as the report shows it, bare or in full, in which * stands for any text.

Examples:
  warpfit port trace.json.gz --to mi300x
  warpfit port ~/.triton/cache trace.json --to mi300x --html report.html
  warpfit port launches.csv --to gfx942 --owner 'my_cutlass_*=yours' --ignore 'debug_*'")]
pub struct Args {
    /// Files or folders: Triton caches, compiled code, profiler traces, launch records. `-` is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The target: a catalogue name, a device file, or live[:N]
    #[arg(long, alias = "device", value_name = "DEVICE")]
    to: String,
    #[command(flatten)]
    knowledge: Knowledge,
    /// List every kernel, replaced ones too
    #[arg(long)]
    all: bool,
    /// Write the report as JSON
    #[arg(long)]
    json: bool,
    /// Write the report as one web page, to FILE or else to stdout
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
}

/// What the user says of the kernels. `watch` takes the same.
#[derive(clap::Args)]
pub struct Knowledge {
    /// Say whose a kernel is: yours, framework or library. The last match counts
    #[arg(long, value_name = "KERNEL=OWNER", value_parser = parse_owner)]
    owner: Vec<(Pattern, Owner)>,
    /// Say that a traced kernel is Triton's, so that it is judged by warps
    #[arg(long, value_name = "KERNEL")]
    triton: Vec<Pattern>,
    /// Say that a traced kernel is not Triton's, although its name and launch call suggest it
    #[arg(long, value_name = "KERNEL")]
    no_triton: Vec<Pattern>,
    /// Leave a kernel out
    #[arg(long, value_name = "KERNEL")]
    ignore: Vec<Pattern>,
    /// Leave out the kernels listed in a file, one a line; lines that start with # are comments
    #[arg(long, value_name = "FILE")]
    ignore_file: Vec<PathBuf>,
    /// Switch off a rule: threads-per-launch, empty-grid, index-width or contract
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = parse_policy_rule)]
    allow: Vec<Rule>,
}

fn parse_owner(text: &str) -> Result<(Pattern, Owner)> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(kernel, owner)| Some((Pattern::new(kernel), Owner::named(owner)?)));
    parsed.context("write KERNEL=yours, KERNEL=framework or KERNEL=library")
}

fn parse_policy_rule(text: &str) -> Result<Rule> {
    Some(text.parse::<Rule>()?)
        .filter(|rule| rule.is_policy())
        .context("that is a limit of the device, not a policy")
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let page_file = args.page_file()?;
    let target = resolve::device(&args.to)?;
    let options = args.knowledge.options()?;
    let evidence = Evidence::from_files(&args.paths, read_input);
    let status = complain(evidence.obstacles());
    if status == Status::BadInput {
        return Ok(status);
    }
    let report = Report::new(&target, evidence, &options);

    if let Some(path) = page_file {
        write_file(path, &report.to_bytes(Form::Html)?)?;
    }
    if args.json {
        out.json(&report)?;
    } else if args.html.is_some() && page_file.is_none() {
        out.write(|out| report.write_html(out))?;
    } else {
        out.write(|out| report.write_text(out, args.all))?;
    }
    if !report.unreadable().is_empty() {
        out.flush()?;
        return Ok(complain(report.unreadable()));
    }
    Ok(match report.outcome() {
        Verdict::Fails => Status::Fails,
        Verdict::Unknown => Status::NothingJudged,
        Verdict::Fits | Verdict::Replaced => Status::Passes,
    })
}

pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    file::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

/// Prints an error for each file.
fn complain<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Status {
    let error = |Problem { path, message }: &Problem| {
        anyhow!(printable(&format!("cannot read {path}: {message}")))
    };
    problems
        .into_iter()
        .map(|problem| Status::report(&error(problem)))
        .max()
        .unwrap_or(Status::Passes)
}

impl Args {
    /// The file that `--html` names, unless the page goes to stdout.
    fn page_file(&self) -> Result<Option<&Path>> {
        let is_page = |path| Form::of(path) == Some(Form::Html);
        match self.html.as_deref() {
            Some(path) if path == Path::new("-") && self.json => {
                bail!("--json and --html cannot share stdout: give --html a file")
            }
            Some(path) if path == Path::new("-") => Ok(None),
            // In `--html a.json b.json` the first input is taken for the page.
            Some(path) if !is_page(path) && path.metadata().is_ok_and(|file| file.len() > 0) => {
                bail!(
                    "--html would overwrite {}, which is not a web page; if it is an input, put --html last",
                    path.display()
                )
            }
            path => Ok(path),
        }
    }
}

impl Knowledge {
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            owners: self.owner.clone(),
            triton: self.triton.clone(),
            not_triton: self.no_triton.clone(),
            ignore: self.ignore_list()?,
            allowed: self.allow.clone(),
        })
    }

    fn ignore_list(&self) -> Result<Vec<Pattern>> {
        let mut patterns = self.ignore.clone();
        for path in &self.ignore_file {
            let text = File::open(path)
                .map_err(Into::into)
                .and_then(warpfit_formats::text::read_to_string);
            let text = text.with_context(|| format!("cannot read {}", path.display()))?;
            patterns.extend(
                text.lines()
                    .map(str::trim)
                    .filter(|line| !line.is_empty() && !line.starts_with('#'))
                    .map(Pattern::new),
            );
        }
        Ok(patterns)
    }
}
