//! Runs tests on the pretend CUDA driver of `tests/pretend-cuda`, and reads what it logged.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde::Deserialize;
use tempfile::TempDir;

use crate::child::{in_child, this_program};

const LOG: &str = "PRETEND_CUDA_LOG";

/// A folder that holds the driver under the real one's names, and its log.
pub struct Driver(TempDir);

impl Driver {
    /// Finds the library that cargo has built beside this test.
    pub fn install() -> Self {
        let library = Path::new(&this_program()).with_file_name("libpretend_cuda.so");
        assert!(library.exists(), "cargo has not built {}", library.display());
        let folder = tempfile::tempdir().expect("a temporary folder");
        for name in ["libcuda.so", "libcuda.so.1"] {
            std::os::unix::fs::symlink(&library, folder.path().join(name)).expect("a link");
        }
        Self(folder)
    }

    /// Where a linker finds `-lcuda`.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// A command whose program, and its children, find this driver before any other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.variables());
        command
    }

    /// What those programs have done since the last call.
    pub fn take_events(&self) -> Vec<Event> {
        take(&self.folder().join("log"))
    }

    fn variables(&self) -> [(&'static str, OsString); 2] {
        let mut path = self.folder().as_os_str().to_owned();
        if let Some(rest) = env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
            path.extend([":".as_ref(), rest.as_os_str()]);
        }
        [("LD_LIBRARY_PATH", path), (LOG, self.folder().join("log").into())]
    }
}

/// Runs `test` in a process whose CUDA driver is the pretend one.
#[track_caller]
pub fn on(test: impl FnOnce()) {
    on_with(&[], test);
}

/// As [`on`], with more environment variables.
#[track_caller]
pub fn on_with(more: &[(&str, &OsStr)], test: impl FnOnce()) {
    let driver = Driver::install();
    let own = driver.variables();
    let own = own.each_ref().map(|(name, value)| (*name, value.as_os_str()));
    in_child("the pretend driver", &[&own, more].concat(), test);
}

/// A PTX module with one kernel, whose parameters have types such as `u64` or `b8 [48]`.
pub fn ptx(name: &str, parameters: &[&str], directives: &str, body: &str) -> String {
    let declare = |(index, kind): (usize, &&str)| match kind.split_once(' ') {
        Some((kind, count)) => format!(".param .align 8 .{kind} p{index}{count}"),
        None => format!(".param .{kind} p{index}"),
    };
    let parameters = Vec::from_iter(parameters.iter().enumerate().map(declare)).join(", ");
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n\
         .visible .entry {name}({parameters})\n{directives}\n{{\n{body}\nret;\n}}\n"
    )
}

/// A line of the driver's log.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// A launch ran or was refused. One that is captured runs with its graph.
    Launch(Launch),
    /// An image was handed to the driver, which may have refused it.
    Load,
    /// A module was unloaded.
    Unload {
        /// Whether any stream was being captured.
        during_capture: bool,
    },
    /// A context was destroyed.
    DestroyContext,
}

/// A launch as the driver saw it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Launch {
    /// The kernel's symbol.
    pub kernel: String,
    /// The GPU's ordinal.
    pub gpu: usize,
    /// Blocks per axis.
    pub grid: [u32; 3],
    /// Threads per block.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub smem: u32,
    /// The cluster that the launch asked for.
    pub cluster: Option<[u32; 3]>,
    /// Whether it was cooperative.
    pub cooperative: bool,
    /// Whether it was a programmatic dependent launch.
    pub dependent: bool,
    /// The bytes of each argument, unless it was refused.
    pub arguments: Vec<Vec<u8>>,
    /// The `CUresult`.
    pub status: u32,
}

/// Inside [`on`]: what has happened since the last call.
pub fn take_events() -> Vec<Event> {
    take(env::var_os(LOG).expect("called inside `pretend::on`").as_ref())
}

/// The launches among [`take_events`].
pub fn take_launches() -> Vec<Launch> {
    let launch = |event| if let Event::Launch(launch) = event { Some(launch) } else { None };
    take_events().into_iter().filter_map(launch).collect()
}

fn take(log: &Path) -> Vec<Event> {
    let text = fs::read_to_string(log).unwrap_or_default();
    fs::write(log, "").expect("the log is writable");
    text.lines().map(|line| serde_json::from_str(line).expect("a line is one event")).collect()
}
