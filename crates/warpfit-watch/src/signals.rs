//! Passes signals on to the program, which starts with the signal state that we were given.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{mem, ptr};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

pub struct Signals(pub File);

impl Signals {
    /// Blocks them here, and has `program` undo that.
    pub fn take(program: &mut Command) -> io::Result<Self> {
        let plain =
            [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];
        // SAFETY: zeros are an empty set, the descriptor is new, and the closure makes only calls
        // that are allowed after a fork.
        unsafe {
            let (mut taken, mut before) = (mem::zeroed(), mem::zeroed());
            for signal in plain.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX()) {
                libc::sigaddset(&raw mut taken, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const taken, &raw mut before);
            // Where that signal is ignored, a child leaves no status.
            let for_children = libc::signal(SIGCHLD, libc::SIG_DFL);
            program.pre_exec(move || {
                libc::signal(SIGCHLD, for_children);
                libc::sigprocmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
                Ok(())
            });
            match libc::signalfd(-1, &raw const taken, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                file => Ok(Self(File::from_raw_fd(file))),
            }
        }
    }

    /// `child` has not been waited for, so its number is still its own.
    pub fn pass_on(&mut self, child: &Child) {
        let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
        while self.0.read_exact(&mut bytes).is_ok() {
            // SAFETY: it is a struct of integers, of this size.
            let sent: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
            let signal = sent.ssi_signo.cast_signed();
            // A terminal signals the whole group, apart from a hang-up to the leader of its session.
            // SAFETY: these calls take only integers.
            unsafe {
                let is_ours_alone =
                    signal == SIGALRM || signal == SIGHUP && libc::getsid(0) == libc::getpid();
                let has_it = sent.ssi_code == libc::SI_KERNEL && !is_ours_alone
                    || sent.ssi_pid == child.id();
                if signal != SIGCHLD && !has_it {
                    libc::kill(child.id().cast_signed(), signal);
                }
            }
        }
    }
}
