//! What the code of the listed kernels shows.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use warpfit::{Arch, Rule};
use warpfit_formats::binary::{Form, Kernel};
use warpfit_formats::code::Program;
use warpfit_port::{Name, ShownReading, in_parallel, printable};

use crate::output::{HEADING, painted};

/// One for each name, however many architectures it was built for.
pub struct Readings<'a>(BTreeMap<&'a str, Result<ShownReading, String>>);

impl<'a> Readings<'a> {
    pub fn new(program: &Program, kernels: &[&'a Kernel], gpu: Option<Arch>) -> Self {
        let nvidias = kernels.iter().filter(|kernel| kernel.form != Form::CodeObject);
        let names: HashSet<_> = nvidias.map(|kernel| kernel.name.as_str()).collect();
        let read = |&name: &&'a str| (name, program.read(name, gpu).map(|own| (&own).into()));
        Self(in_parallel(&Vec::from_iter(names), read).into_iter().collect())
    }

    pub fn of(&self, kernel: &Kernel) -> Option<&ShownReading> {
        let reading = self.0.get(kernel.name.as_str())?.as_ref().ok();
        reading.filter(|_| kernel.form != Form::CodeObject)
    }

    /// Signs of 32 lanes are shown in full. Most kernels have the other findings, so those get a line each.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut unread = BTreeMap::<_, u64>::new();
        for (name, reading) in &self.0 {
            let reading = match reading {
                Ok(reading) => reading,
                Err(why) => {
                    *unread.entry(why).or_default() += 1;
                    continue;
                }
            };
            let mut lines = Vec::new();
            for finding in &reading.findings {
                match finding.rule {
                    Rule::Lanes => lines.extend(painted(&finding.shown())),
                    rule => lines.push(format!("note[{rule}]: {}", ShownReading::brief(finding))),
                }
            }
            lines.extend(
                reading.gap.iter().map(|gap| format!("note: not read in full: {}", printable(gap))),
            );
            if !lines.is_empty() {
                writeln!(
                    out,
                    "{HEADING}{}{HEADING:#}\n  {}",
                    Name::new(name).short,
                    lines.join("\n  ")
                )?;
            }
        }
        unread.iter().try_for_each(|(why, count)| {
            writeln!(out, "note: for {count} of {} kernels {}", self.0.len(), printable(why))
        })
    }
}
