//! The commands that read files: `inspect`, `port`, and `check --from`.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail as the test does")]

mod agreement;
mod inspect;
mod port;
mod ported;
mod reading;
mod real;
mod saved;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// The samples belong to the readers' tests, and commands are run among them.
const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../warpfit-formats/tests/data");

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    fn kernels(&self) -> Vec<Value> {
        self.json()["kernels"].as_array().unwrap().clone()
    }
}

fn run_args<'a>(args: impl IntoIterator<Item = &'a str>, stdin: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpfit"));
    command
        .args(args)
        .current_dir(DATA)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn pipe(stdin: &str, args: &str) -> Outcome {
    run_args(args.split_whitespace(), stdin)
}

fn run(args: &str) -> Outcome {
    pipe("", args)
}

/// The rules in a list of violations or forecasts.
fn rules(findings: &Value) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}
