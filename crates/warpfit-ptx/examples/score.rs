//! Scores the reader on labelled kernels: `cargo run --release -p warpfit-ptx --example score -- LABELS`.
//!
//! Each line of LABELS is a kernel, with the keys of the known answers, and `ptx` and `entry` to
//! find it by. Every answer that differs from its label is printed.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use warpfit_core::reading::{Argument, Matters, Outcome, Reading, Sizes};
use warpfit_core::{Dim3, Rule};
use warpfit_ptx::Code;

/// For each question, how often each label met each answer.
#[derive(Default)]
struct Score(BTreeMap<(&'static str, String, String), usize>);

impl Score {
    fn add(
        &mut self,
        question: &'static str,
        label: &str,
        answer: &str,
        case: impl Fn() -> String,
    ) {
        if label != answer {
            println!("{question}: {label}, read as {answer}: {}", case());
        }
        *self.0.entry((question, label.into(), answer.into())).or_default() += 1;
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let labels = fs::read_to_string(env::args().nth(1).ok_or("name a file of labels")?)?;
    let (mut modules, mut score) = (HashMap::new(), Score::default());
    let (mut readings, mut judgements) = (Vec::new(), Vec::new());
    for line in labels.lines() {
        let label: Value = serde_json::from_str(line)?;
        let [path, entry] = ["ptx", "entry"].map(|key| label[key].as_str().unwrap_or_default());
        if !modules.contains_key(path) {
            let code = Code::parse(fs::read_to_string(path)?)?;
            modules
                .insert(path.to_owned(), code.with_sources(|file| fs::read_to_string(file).ok()));
        }
        let start = Instant::now();
        let reading = modules[path].read(entry).ok_or_else(|| format!("{path} has no {entry}"))?;
        readings.push(start.elapsed());
        score_kernel(&label, &reading, &mut score, &mut judgements);
    }
    for ((question, label, answer), count) in score.0 {
        println!("{question:12} {label:8} read as {answer:10} {count:5}");
    }
    for (what, mut times) in [("reading a kernel", readings), ("judging a launch", judgements)] {
        times.sort();
        if let Some(longest) = times.last() {
            println!("{what}: median {:.2?}, longest {longest:.2?}", times[times.len() / 2]);
        }
    }
    Ok(())
}

fn score_kernel(label: &Value, reading: &Reading, score: &mut Score, times: &mut Vec<Duration>) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let name =
        || format!("{} {}", text(&label["kernel"]), reading.gap.as_deref().unwrap_or_default());
    let dim = |value: &Value| Dim3::from([0, 1, 2].map(|axis| value[axis].as_u64().unwrap_or(1)));
    for (at, axis) in reading.axes.iter().enumerate() {
        score.add("axis", &text(&label["indexing"][at]), axis.usage.name(), name);
    }
    let width = reading.index_width.map_or("unknown", |width| width.name());
    score.add("width", &text(&label["index_width"]), width, name);

    let threads = dim(&label["launches"][0]["block"]).product();
    let warning = reading.findings.iter().find(|finding| match finding.matters {
        Matters::AcrossHalves => threads > 32,
        Matters::InHalfAWarp => threads < 64,
        _ => finding.rule == Rule::Lanes,
    });
    let lanes = if warning.is_some() { "32" } else { "any" };
    score.add("lanes", &text(&label["lanes"]), lanes, || format!("{} {warning:?}", name()));

    for launch in label["launches"].as_array().into_iter().flatten() {
        let argument = |own: &Value| {
            own.as_number().and_then(|own| own.as_i128()).map_or(Argument::Other, Argument::Integer)
        };
        let arguments: &Vec<_> =
            &launch["args"].as_array().into_iter().flatten().map(argument).collect();
        let sizes = Sizes { grid: dim(&launch["grid"]), block: dim(&launch["block"]), arguments };
        let start = Instant::now();
        let outcome = reading.indices.as_ref().map_or(Outcome::Unknown, |own| own.judge(sizes));
        times.push(start.elapsed());
        let answer = match &outcome {
            Outcome::Safe => "safe",
            Outcome::Unknown => "unknown",
            Outcome::Wraps(wrap) if wrap.needs_data => "may wrap",
            Outcome::Wraps(_) => "wraps",
        };
        let truth = if launch["overflows"] == true { "wraps" } else { "safe" };
        score.add("launch", truth, answer, || format!("{} {launch} {outcome:?}", name()));
    }
}
