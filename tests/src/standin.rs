//! Runs tests on AMD's HIP runtime over the HSA stand-in, and reads what it dispatched.
//!
//! Put such a test in `tests/tests/hip_*.rs`, mark it `#[ignore = "needs the HIP stand-in"]` and
//! run `cargo xtask hip-test`. No kernel is executed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde::{Deserialize, Deserializer};
use tempfile::NamedTempFile;

use crate::child::in_child;

/// The GPUs that the stand-in can be, by their names in the catalogue.
pub const DEVICES: [&str; 3] = ["mi300x", "mi250x", "rx7900xtx"];

const LOG: &str = "HSA_STANDIN_LOG";

/// Runs `test` in a process whose one HIP device is `device`.
#[track_caller]
pub fn on(device: &str, test: impl FnOnce()) {
    on_with(device, &[], test);
}

/// As [`on`], with more environment variables, which take precedence.
#[track_caller]
pub fn on_with(device: &str, more: &[(&str, &OsStr)], test: impl FnOnce()) {
    let log = NamedTempFile::new().expect("a temporary file for the dispatch log");
    let root = root();
    let variables = [
        ("ROCM_PATH", root.as_os_str()),
        ("HSA_STANDIN_DEVICE", device.as_ref()),
        (LOG, log.path().as_os_str()),
    ];
    in_child(device, &[&variables, more].concat(), test);
}

/// Runs `test` as each of [`DEVICES`], giving it the name.
#[track_caller]
pub fn on_each(test: impl Fn(&str)) {
    for device in DEVICES {
        on(device, || test(device));
    }
}

/// A command that runs `program` with `device` as its one HIP device.
pub fn command(program: impl AsRef<Path>, device: &str) -> Command {
    let mut command = crate::child::command(program.as_ref());
    command.env("ROCM_PATH", root()).env("HSA_STANDIN_DEVICE", device);
    command
}

/// Whether the runtime is the HIP 6.3.3 that the recordings and the docs' figures are from.
pub fn is_pinned() -> bool {
    env::var_os("HSA_STANDIN_UNPINNED").is_none()
}

/// The `ROCM_PATH` that selects the stand-in.
pub fn root() -> PathBuf {
    set_by_xtask("HSA_STANDIN_ROOT")
}

/// A `ROCM_PATH` with the same runtime but no stand-in, which sees only real GPUs.
pub fn packaged_rocm() -> PathBuf {
    set_by_xtask("HSA_STANDIN_PACKAGED_ROCM")
}

pub(crate) fn set_by_xtask(name: &str) -> PathBuf {
    let path = env::var_os(name);
    path.unwrap_or_else(|| panic!("{name} is not set: run `cargo xtask hip-test` or `cpp-test`"))
        .into()
}

/// What HIP answered as `device`: its `attributes`, `verdicts` or `occupancy`, as CSV.
pub fn recorded(table: &str, device: &str) -> String {
    let path = format!("{}/hsa-standin/recorded/{table}-{device}.csv", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A packet that HIP wrote to the GPU's queue.
#[derive(Clone, Debug, Deserialize)]
pub struct Dispatch {
    /// The kernel's symbol.
    pub kernel: String,
    /// The GPU's ordinal.
    pub gpu: usize,
    /// Threads per block.
    #[serde(rename = "workgroup")]
    pub block: [u64; 3],
    /// Threads per axis, not blocks.
    #[serde(rename = "grid")]
    pub threads: [u64; 3],
    /// Static plus dynamic shared memory, in bytes.
    #[serde(rename = "group_segment_size")]
    pub shared_memory: u64,
    /// Whether it went to the cooperative queue.
    pub cooperative: bool,
    /// The kernel's arguments as laid out in memory, followed by HIP's hidden ones.
    #[serde(rename = "kernarg", deserialize_with = "from_hex")]
    pub arguments: Vec<u8>,
    builtin: bool,
}

impl Dispatch {
    /// Blocks per axis.
    pub fn grid(&self) -> [u64; 3] {
        std::array::from_fn(|axis| {
            assert_eq!(self.threads[axis] % self.block[axis], 0, "a partial block in {self:?}");
            self.threads[axis] / self.block[axis]
        })
    }

    /// The `index`th eight bytes of the arguments.
    pub fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|byte| self.arguments[8 * index + byte]))
    }
}

/// Inside [`on`]: the launches since the last call, without HIP's own copies and fills.
/// Synchronize the stream first.
pub fn take_dispatches() -> Vec<Dispatch> {
    let path = env::var_os(LOG).expect("called inside `standin::on`");
    take_from(path.as_ref())
}

/// Runs a [`command`] to its end, and returns with its output the launches that it made.
pub fn run(command: &mut Command) -> (Output, Vec<Dispatch>) {
    let log = NamedTempFile::new().expect("a temporary file for the dispatch log");
    let output = command.env(LOG, log.path()).output().expect("the program starts");
    (output, take_from(log.path()))
}

fn take_from(path: &Path) -> Vec<Dispatch> {
    let log = fs::read_to_string(path).expect("the dispatch log is readable");
    fs::write(path, "").expect("the dispatch log is writable");
    log.lines()
        .map(|line| serde_json::from_str::<Dispatch>(line).expect("a line is one dispatch"))
        .filter(|dispatch| !dispatch.builtin)
        .collect()
}

fn from_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let hex = <&str>::deserialize(deserializer)?;
    (0..hex.len() / 2)
        .map(|byte| u8::from_str_radix(&hex[2 * byte..][..2], 16).map_err(serde::de::Error::custom))
        .collect()
}
