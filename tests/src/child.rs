//! Runs part of a test in a process of its own, since a GPU runtime reads its environment once.

use std::ffi::{OsStr, OsString};
use std::panic::Location;
use std::process::Command;
use std::{env, thread};

const SELECTOR: &str = "WARPFIT_TEST_CHILD";

/// A script that starts a program on the C library that the HIP under test needs.
const LOADER: &str = "WARPFIT_TEST_LOADER";

/// A command that runs `program`, which may load HIP.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(loader) = env::var_os(LOADER) else { return Command::new(program) };
    let mut command = Command::new(loader);
    command.arg(program);
    command
}

/// Under a loader, the system takes that for the program.
pub(crate) fn this_program() -> OsString {
    let named = env::var_os(LOADER).and_then(|_| env::args_os().next());
    named.unwrap_or_else(|| env::current_exe().expect("the test binary has a path").into())
}

/// Runs the current test again with `variables` set, and `body` only there. Fails if `body` does.
///
/// The rest of the test runs in both processes. `label` tells apart the calls from one line.
#[track_caller]
pub fn in_child(label: &str, variables: &[(&str, &OsStr)], body: impl FnOnce()) {
    let this_call = format!("{label} at {}", Location::caller());
    let finished = format!("finished {this_call}\n");
    if let Ok(selected) = env::var(SELECTOR) {
        if selected == this_call {
            body();
            print!("{finished}");
        }
        return;
    }

    let test = thread::current();
    let output = command(this_program())
        .arg(test.name().expect("called on the test's own thread"))
        .args(["--exact", "--include-ignored", "--nocapture", "--quiet"])
        .env(SELECTOR, &this_call)
        .envs(variables.iter().copied())
        .output()
        .expect("the test binary starts");
    let stdout = String::from_utf8_lossy(&output.stdout);
    print!("{stdout}");
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{label}: {}", output.status);
    assert!(stdout.contains(&finished), "{label}: the child process never ran the test");
}
