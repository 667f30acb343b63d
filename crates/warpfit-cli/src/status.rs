//! The exit status.

use std::io::Write;
use std::process::ExitCode;

use warpfit::Verdict;
use warpfit_port::printable;

use crate::output::ERROR;

/// In rising order of what decides the status of several results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    NothingJudged,
    Passes,
    Fails,
    BadInput,
    /// That of a watched program.
    Programs(u8),
}

impl Status {
    /// Prints an error that ends the command.
    pub fn report(error: &anyhow::Error) -> Self {
        // An error can quote a name. Its own further lines are indented, so no name starts a line.
        let lines: Vec<_> = format!("{error:#}")
            .lines()
            .map(|line| printable(line.strip_prefix("  ").unwrap_or(line)))
            .collect();
        // There is nowhere left to say that standard error is closed.
        let _ = writeln!(anstream::stderr(), "{ERROR}error{ERROR:#}: {}", lines.join("\n  "));
        match error.downcast_ref() {
            Some(warpfit::Error::Unavailable(_)) => Self::NothingJudged,
            _ => Self::BadInput,
        }
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Fits | Verdict::Repaired | Verdict::Empty => Self::Passes,
            Verdict::Fails => Self::Fails,
            _ => Self::NothingJudged,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Passes => 0,
            Status::Fails => 1,
            Status::BadInput => 2,
            Status::NothingJudged => 3,
            Status::Programs(status) => status,
        })
    }
}
