//! What the tuner says while it works.

use std::fmt;
use std::io::{IsTerminal, Write};

use super::Entry;
use super::table::ShapeText;

/// The steps for one shape, in their order.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Stage<'a> {
    /// The table of this device has picked `done` of the `total` variants that fit.
    Seeded(&'a str),
    /// Variants are being compiled.
    Compiling,
    /// Each runs once, and any outputs are compared.
    Checking,
    /// Rounds of timing.
    Timing,
    /// The shape is in the table.
    Finished(Entry<'a>),
}

/// How far the tuner is with one shape. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// The shape.
    pub shape: &'a [u64],
    /// The step.
    pub stage: Stage<'a>,
    /// How many of the step's variants or rounds are done.
    pub done: usize,
    /// How many it has at most.
    pub total: usize,
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, shape, stage, done, total } = self;
        let step = match stage {
            Stage::Finished(entry) => return entry.fmt(f),
            Stage::Seeded(device) => &format!("seeded by {device}, trying"),
            Stage::Compiling => "compiling",
            Stage::Checking => "checking",
            Stage::Timing => "timing",
        };
        write!(f, "{kernel} {}: {step} {done}/{total}", ShapeText(shape))
    }
}

impl Progress<'_> {
    /// Writes it to standard error, as a tuner does by default. A terminal shows the passing steps on
    /// one line, and a log gets only the results.
    pub fn show(&self) {
        let mut stderr = std::io::stderr().lock();
        let lasts = matches!(self.stage, Stage::Seeded(_) | Stage::Finished(_));
        // A closed stream is no reason to stop tuning.
        let _ = match (stderr.is_terminal(), lasts) {
            (true, true) => writeln!(stderr, "\x1b[K{self}"),
            (true, false) => write!(stderr, "\x1b[K{self}\r"),
            (false, true) => writeln!(stderr, "{self}"),
            (false, false) => Ok(()),
        };
    }
}
