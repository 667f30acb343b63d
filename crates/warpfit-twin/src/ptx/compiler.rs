//! Which compilers leave the block index its full 32 bits.

use std::ops::RangeInclusive;

/// What `%nctaid` can hold on the hardware, and so what a compiler may assume of it.
pub(super) const HARDWARE_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// The CUDA releases, as a major version and its minor ones, that were tested on each of their
/// targets up to `LAST_TARGET`. From sm_100 they all use a newer NVVM, which assumes the ranges.
const RELEASES: [(u32, RangeInclusive<u32>); 4] =
    [(11, 8..=8), (12, 0..=6), (12, 8..=9), (13, 0..=5)];
const NVVM: &str = "7.0.1";
const LAST_TARGET: u32 = 90;

/// `Ok` if the compiler that made `ptx` is tested not to assume the hardware's index ranges.
/// Otherwise that compiler and its target, in words.
pub(super) fn keeps_full_range(ptx: &str, target: &str) -> Result<(), String> {
    let banner = ptx.split("\n.version").next().unwrap_or_default();
    let word_after = |phrase: &str| banner.split_once(phrase)?.1.split([',', '\r', '\n']).next();
    let Some(release) = word_after("Cuda compilation tools, release ") else {
        let compiler = if banner.contains("LLVM NVPTX") { "LLVM" } else { "an unnamed compiler" };
        return Err(format!("{compiler} for {target}"));
    };
    if let Some(front_end) = other_front_end(ptx) {
        return Err(format!("{front_end} for {target}"));
    }
    let version = release
        .split_once('.')
        .and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    let tested = |(major, minor): (u32, u32)| {
        RELEASES.iter().any(|(own, minors)| *own == major && minors.contains(&minor))
    };
    if version.is_some_and(tested)
        && word_after("Based on NVVM ") == Some(NVVM)
        && number(target).is_some_and(|n| n <= LAST_TARGET)
    {
        return Ok(());
    }
    Err(format!("CUDA {release} for {target}"))
}

/// Parameters may pass 4,096 bytes from PTX 8.1, on sm_70 and later.
pub(super) fn max_parameter_bytes(ptx: &str, target: &str) -> u64 {
    let version = ptx.lines().find_map(|line| {
        let word = line.trim_start().strip_prefix(".version")?.split_whitespace().next()?;
        let (major, minor) = word.split_once('.')?;
        number(major).zip(number(minor))
    });
    if version >= Some((8, 1)) && number(target) >= Some(70) { 32_764 } else { 4096 }
}

fn number(word: &str) -> Option<u32> {
    word.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

/// Other languages reach NVVM too, under the same banner, and may state the ranges themselves, as
/// Rust-CUDA does. They can be told only by the names that they happen to leave.
fn other_front_end(ptx: &str) -> Option<&'static str> {
    let ends_rust_symbol = |(at, _): (usize, &str)| {
        let hash = ptx.as_bytes().get(at + 3..at + 20);
        matches!(hash, Some([digits @ .., b'E']) if digits.iter().all(u8::is_ascii_hexdigit))
    };
    if ptx.contains(".rs\"")
        || ptx.contains(" _RNv")
        || ptx.match_indices("17h").any(ends_rust_symbol)
    {
        return Some("Rust");
    }
    ptx.contains("NumbaEnv").then_some("Numba")
}
