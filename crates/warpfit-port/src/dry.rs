//! The report of a dry run, which also says what the program did not launch.

use serde::{Deserialize, Serialize};
use warpfit_core::Device;

use crate::evidence::{Evidence, Launched};
use crate::names::printable;
use crate::options::Options;
use crate::report::{Report, counted};

/// A kernel, and a line of the program.
#[derive(Deserialize, Serialize)]
pub struct Mention {
    /// The kernel's name.
    pub name: String,
    /// Such as `ops.py:41`.
    pub site: String,
}

/// What stands in a program's source, and did not happen in its run. Each field is a JSON key.
#[derive(Default, Deserialize, Serialize)]
pub struct Unreached {
    /// The kernels, with the lines that define them.
    pub never_launched: Vec<Mention>,
    /// The launches, of those kernels and of others.
    pub not_reached: Vec<Mention>,
}

impl Report {
    /// Judges `launches` that were compiled for `target`. The `ignored` kernels are not among them.
    pub fn of_dry_run(
        target: &Device,
        launches: Vec<Launched>,
        unreached: Unreached,
        ignored: Vec<String>,
        gaps: Vec<String>,
    ) -> Self {
        let mut evidence = Evidence::default();
        evidence.add_launches("dry run", None, launches);
        let mut report = Self::new(target, evidence, &Options::default());
        if report.kernels.is_empty() {
            report.answer = "No Triton launch was judged".to_owned();
        }
        let missed = [
            (
                unreached.never_launched.len(),
                "kernel was never launched",
                "kernels were never launched",
            ),
            (unreached.not_reached.len(), "launch was not reached", "launches were not reached"),
        ];
        for (count, one, many) in missed.into_iter().filter(|(count, ..)| *count > 0) {
            report.answer += &format!("; {}", counted(count, one, many));
        }
        Self { unreached: Some(unreached), ignored, not_checked: gaps, ..report }
    }

    /// The lists of what was not launched, each under its title.
    pub(crate) fn unreached(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let lists = self.unreached.iter().flat_map(|own| {
            [("Not reached", &own.not_reached), ("Never launched", &own.never_launched)]
        });
        let line = |Mention { name, site }: &Mention| printable(&format!("{name} at {site}"));
        lists
            .filter(|(_, list)| !list.is_empty())
            .map(move |(title, list)| (title, list.iter().map(line).collect()))
    }
}
