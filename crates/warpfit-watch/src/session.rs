//! Starts the program, and serves its processes until it ends.

use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{env, io};

use crate::folder::Folder;
use crate::peer::Peer;
use crate::signals::Signals;
use crate::{Ended, Observer};

/// How often the rings are read. One holds the launches of a few such periods.
const PERIOD_MS: i32 = 20;

pub fn run<O: Observer>(mut program: Command, observer: &mut O) -> io::Result<Ended> {
    let mut signals = Signals::take(&mut program)?;
    let folder = Folder::create()?;
    // AddressSanitizer refuses to start behind another library. The user's own options come last.
    let mut sanitizer = std::ffi::OsString::from("verify_asan_link_order=0");
    env::var_os("ASAN_OPTIONS").iter().for_each(|own| sanitizer.extend([":".as_ref(), &**own]));
    let mut child =
        program.env("LD_PRELOAD", folder.preload()).env("ASAN_OPTIONS", sanitizer).spawn()?;

    // On waking, this process must not take the core from a thread that launches.
    // SAFETY: it reads the struct.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 })
    };

    let (mut peers, mut lost) = (Vec::<Peer<O::Process>>::new(), 0);
    loop {
        let status = child.try_wait()?;
        let sockets = peers.iter().map(|peer| peer.socket.as_raw_fd());
        let mut polled: Vec<_> = sockets
            .chain([folder.listener.as_raw_fd(), signals.0.as_raw_fd()])
            .map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 })
            .collect();
        let wait = if status.is_some() { 0 } else { PERIOD_MS };
        // SAFETY: it is given the list with its length.
        unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, wait) };

        let mut is_ready = polled.iter().map(|polled| polled.revents != 0);
        peers.retain_mut(|peer| {
            let is_ready = is_ready.next().unwrap_or(false);
            // A process whose line is dropped runs on unwatched.
            let is_open = catch_unwind(AssertUnwindSafe(|| {
                peer.drain(observer);
                !is_ready || peer.serve(observer).is_ok()
            }));
            let is_lost = is_open.is_err() || peer.has_given_up();
            lost += usize::from(is_lost);
            is_open.unwrap_or(false) && !is_lost
        });
        if let Some(status) = status {
            return Ok(Ended { status, still_running: peers.len(), lost });
        }
        while let Ok((socket, _)) = folder.listener.accept() {
            match Peer::greet(socket) {
                Ok(peer) => peers.push(peer),
                Err(error) => lost += usize::from(error.kind() != io::ErrorKind::BrokenPipe),
            }
        }
        signals.pass_on(&child);
    }
}
