//! The report and the last lines, once the program has ended.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{self, Write};
use std::rc::Rc;

use warpfit::{LaunchPlanner, Vendor};
use warpfit_port::{Evidence, Owner, Report, counted, some_of};
use warpfit_watch::Ended;

use super::subject::Index;
use super::tally::{Group, Tally};
use super::watcher::Watcher;
use crate::output::{HEADING, WARNING};

/// What can hide every launch.
const BLIND: &str = "a program that is static or setuid, clears LD_PRELOAD or loads its GPU code with \
                     RTLD_DEEPBIND, and launches that a static CUDA runtime before 12.9 refuses";

pub struct Summary {
    pub report: Report,
    /// Whether so little was seen that no failure is no pass.
    pub is_blind: bool,
    seen: String,
    gaps: Vec<String>,
}

impl Summary {
    pub fn new(watcher: &Watcher, program: &str, ended: &Ended) -> Self {
        let report_on = |target: &Rc<LaunchPlanner>, is_live: bool| {
            let tallies = watcher
                .tallies
                .iter()
                .filter(|own| !is_live || Rc::ptr_eq(&own.subject.live, target));
            let (mut evidence, gpu) =
                (Evidence::default(), is_live.then(|| target.device().name().to_owned()));
            evidence.add_launches(program, gpu, tallies.flat_map(|tally| tally.launched(is_live)));
            Report::new(target.device(), evidence, &watcher.options)
        };
        let gaps = gaps(watcher, ended);
        let live = watcher.live.iter().map(|target| report_on(target, true)).collect();
        let extra = watcher.extra.iter().map(|target| report_on(target, false)).collect();
        let judged: u64 = watcher.tallies.iter().map(Tally::launches).sum();
        Self {
            report: Report::of_run(live, extra, &gaps),
            is_blind: judged == 0 || ended.lost > 0,
            seen: seen(watcher, judged + watcher.unjudged_launches),
            gaps,
        }
    }

    pub fn write(&self, out: &mut dyn Write, all: bool) -> io::Result<()> {
        writeln!(out, "{HEADING}warpfit{HEADING:#}: {}", self.seen)?;
        if all {
            return self.report.write_text(out, true);
        }
        self.report.write_summary(out)?;
        self.report
            .warnings()
            .iter()
            .try_for_each(|line| writeln!(out, "  {WARNING}warning{WARNING:#}: {line}"))?;
        self.gaps.iter().try_for_each(|gap| writeln!(out, "  not checked: {gap}"))
    }
}

fn kernels<'a>(tallies: impl Iterator<Item = &'a Tally>) -> usize {
    let names =
        tallies.filter(|tally| !tally.groups.is_empty()).map(|own| own.subject.kernel.name());
    names.collect::<HashSet<_>>().len()
}

fn seen(watcher: &Watcher, launches: u64) -> String {
    let kernels = counted(kernels(watcher.tallies.iter()), "kernel", "kernels");
    let mut seen = format!("saw {} of {kernels}", counted(launches, "launch", "launches"));
    if watcher.processes > 1 {
        seen += &format!(" in {}", counted(watcher.processes, "process", "processes"));
    }
    if watcher.graph_launches > 0 {
        let graphs = counted(watcher.graph_launches, "launch of a graph", "launches of graphs");
        seen += &format!(", and {graphs}, whose kernels count once, when captured or added");
    }
    seen
}

fn gaps(watcher: &Watcher, ended: &Ended) -> Vec<String> {
    let judged =
        |own: &&Tally| own.subject.owner != Owner::Library && !own.subject.targets.is_empty();
    let with = |wanted: fn(&Tally) -> bool| {
        kernels(watcher.tallies.iter().filter(judged).filter(|tally| wanted(tally)))
    };
    let unread = with(|tally| tally.subject.reading.is_none());
    let is_unproved = |own: &Tally| own.groups.iter().any(|own| own.class.index == Index::Unproved);
    // The largest launches are the likeliest to wrap.
    let mut named =
        Vec::from_iter(watcher.tallies.iter().filter(judged).filter(|own| is_unproved(own)));
    named.sort_by_key(|tally| Reverse(tally.groups.iter().map(Group::size).max()));
    let mut seen = HashSet::new();
    named.retain(|tally| seen.insert(tally.subject.kernel.name()));
    let unproved = named.len();
    let is_curable = with(|own| {
        own.subject.reading.is_none()
            && own.subject.owner == Owner::Yours
            && own.subject.device().arch().vendor() == Vendor::Nvidia
    }) > 0;
    let cure = if is_curable { " (nvcc and NVRTC keep it with -lineinfo)" } else { "" };
    let in_kernels = |count| counted(count, "kernel", "kernels");
    let processes = |count| counted(count, "process", "processes");
    let gaps = [
        (usize::from(watcher.tallies.is_empty()), BLIND.to_owned()),
        (unread, format!("index overflow in {} with no PTX{cure}", in_kernels(unread))),
        (
            unproved,
            format!(
                "index overflow in {} for which it was neither found nor ruled out: {}",
                in_kernels(unproved),
                some_of(named.iter().map(|tally| tally.subject.name.short.as_str()))
            ),
        ),
        (
            ended.still_running,
            format!(
                "later launches of {} that outlived the program",
                processes(ended.still_running)
            ),
        ),
        (
            ended.lost,
            format!(
                "later launches of {}, through a fault of warpfit's own",
                processes(ended.lost)
            ),
        ),
    ];
    let counted = gaps.into_iter().filter_map(|(count, gap)| (count > 0).then_some(gap));
    watcher.gaps.iter().cloned().chain(counted).collect()
}
