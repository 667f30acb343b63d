//! `warpfit watch` on whole programs, which are compiled here.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod cuda;
mod hip;
mod process;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use warpfit_tests::pretend::Driver;
use warpfit_tests::programs::succeed;

const WARPFIT: &str = env!("CARGO_BIN_EXE_warpfit");

fn data(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/watch/data").join(file)
}

/// `driver.c:41, `, for the line that ends in this comment.
fn line(file: &str, comment: &str) -> String {
    let source = fs::read_to_string(data(file)).expect("the source");
    let index = source.lines().position(|line| line.ends_with(&format!("// {comment}")));
    format!("{file}:{}, ", index.expect("the comment") + 1)
}

/// A folder with the pretend driver, in which programs are built and run.
struct Bench(Driver);

impl Bench {
    fn new() -> Self {
        Self(Driver::install())
    }

    /// With `./driver` built.
    fn with_program() -> Self {
        let bench = Self::new();
        bench.compile("driver.c", "driver", &["-lcuda", "-pthread"]);
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.folder().join(name)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.0.command(program);
        command.current_dir(self.0.folder());
        command
    }

    fn compile(&self, source: &str, output: &str, flags: &[&str]) {
        let mut cc = self.command("cc");
        succeed(
            cc.args(["-g", "-fPIC", "-L.", "-o", output]).arg(data(source)).args(flags).arg("-ldl"),
        );
    }

    /// The words are `watch`'s, with spaces between them.
    fn watching(&self, words: &str) -> Command {
        let mut command = self.command(WARPFIT);
        command.args(["watch", "--report=report.json"]).args(words.split(' '));
        command
    }

    fn watch(&self, words: &str) -> Watched {
        self.finish(self.watching(words).output().expect("warpfit starts"))
    }

    fn finish(&self, output: Output) -> Watched {
        let text = |bytes| String::from_utf8(bytes).expect("text");
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        eprintln!("{stderr}");
        let report = fs::read(self.path("report.json")).unwrap_or_default();
        _ = fs::remove_file(self.path("report.json"));
        let report = serde_json::from_slice(&report).unwrap_or_default();
        Watched { status: output.status.code().unwrap_or(-1), stdout, stderr, report }
    }

    /// Also runs the program alone, and sees that it prints and does the same.
    fn watch_unchanged(&self, program: &str) -> Watched {
        let mut words = program.split(' ');
        let alone = succeed(self.command(words.next().expect("a program")).args(words));
        let events = self.0.take_events();
        let watched = self.watch(&format!("-- {program}"));
        assert_eq!((&watched.stdout, self.0.take_events()), (&alone, events));
        watched
    }
}

struct Watched {
    status: i32,
    stdout: String,
    stderr: String,
    report: Value,
}

impl Watched {
    fn kernels(&self) -> &[Value] {
        self.report["kernels"].as_array().expect("a report")
    }

    fn kernel(&self, name: &str) -> &Value {
        self.kernels().iter().find(|kernel| kernel["short_name"] == name).expect("the kernel")
    }

    fn launches(&self) -> u64 {
        self.report["launches"].as_u64().expect("a report")
    }

    /// The violation, which must be in the report and must have been printed once.
    #[track_caller]
    fn finding(&self, kernel: &str, rule: &str, site: &str) -> &Value {
        let head = format!("error[{rule}]: {kernel}: ");
        let lines: Vec<_> = self.stderr.lines().collect();
        let printed =
            lines.windows(2).filter(|two| two[0].starts_with(&head) && two[1].contains(site));
        assert_eq!(printed.count(), 1, "{head} at {site}");
        let is_there = |own: &&Value| own["site"].as_str().is_some_and(|own| own.contains(site));
        let violations = self.kernel(kernel)["violations"].as_array().expect("a list");
        violations.iter().filter(is_there).find(|own| own["rule"] == rule).expect("it is reported")
    }

    fn errors(&self) -> usize {
        self.stderr.lines().filter(|line| line.starts_with("error")).count()
    }

    /// Whether the refusal at `site` is said to be unread.
    fn is_unread(&self, site: &str) -> bool {
        let is_refusal = |line: &&str| line.contains(site) && line.contains("refused with");
        self.stderr.lines().find(is_refusal).expect("a refusal").ends_with("never read the error")
    }
}
