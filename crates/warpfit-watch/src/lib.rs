//! Runs a program with a library preloaded that sees its GPU launches, and hands them to an
//! [`Observer`]. The library is in `preload`. Neither it nor this crate knows a launch rule.
//!
//! This crate is internal to warpfit and makes no promise of a stable interface.

#[cfg(supported)]
mod folder;
#[cfg(supported)]
mod peer;
#[cfg(supported)]
mod session;
#[cfg(supported)]
mod signals;
pub mod wire;

use std::io;
use std::process::{Command, ExitStatus};

use crate::wire::{Reply, Request};

/// What takes the launches of a program and its children.
pub trait Observer {
    /// What it keeps for each process that launches.
    type Process: Default;

    /// Answers a process that waits.
    fn answer(&mut self, process: &mut Self::Process, request: Request) -> Reply;

    /// Takes a record of the [ring](wire::ring), and says whether the process's zones still stand.
    fn record(
        &mut self,
        process: &mut Self::Process,
        event: u64,
        function: u64,
        changes: &mut dyn Iterator<Item = (usize, u64)>,
    ) -> bool;
}

/// How a watched program ended.
pub struct Ended {
    /// The program's own.
    pub status: ExitStatus,
    /// The processes that launched something and outlived it.
    pub still_running: usize,
    /// The processes that a fault of ours left unwatched from some point on.
    pub lost: usize,
}

/// Runs `program` to its end. Signals that are sent to this process are passed on to it, and stay
/// blocked here afterwards. No other thread may be running that takes them.
///
/// # Errors
/// The program cannot be started, or this is not Linux with glibc on x86-64 or AArch64.
pub fn watch(program: Command, observer: &mut impl Observer) -> io::Result<Ended> {
    #[cfg(supported)]
    return session::run(program, observer);
    #[cfg(not(supported))]
    {
        _ = (program, observer);
        let reason = "watching needs Linux with glibc, on x86-64 or AArch64";
        Err(io::Error::new(io::ErrorKind::Unsupported, reason))
    }
}
