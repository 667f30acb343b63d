//! A mutation fuzzer over every test file: any outcome but a panic will do.
//!
//! `WARPFIT_FUZZ_ROUNDS` sets the mutations of each file, and `WARPFIT_FUZZ_SEED` picks others.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use warpfit_formats::input::{self, Input};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound.max(1)
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    const TOKENS: [&[u8]; 14] = [
        b"\xff\xff\xff\xff\xff\xff\xff\xff",
        b"\xff\xff\xff\x7f",
        b"\0\0\0\0\0\0\0\0",
        b"\x01",
        b"\"",
        b"\\",
        b"{",
        b"]",
        b",",
        b"\n",
        b"e-99",
        b"18446744073709551615",
        b"\xc3\xa9",
        b"/*",
    ];
    // Headers sit at the start, and an ELF file's section table at the end.
    let at = match random.below(4) {
        0 => random.below(bytes.len().min(128)),
        1 => bytes.len() - random.below(bytes.len().min(2048)),
        _ => random.below(bytes.len()),
    };
    let token = TOKENS[random.below(TOKENS.len())];
    let end = |len: usize| (at + len).min(bytes.len());
    let (range, replacement) = match random.below(8) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..end(random.below(40)), Vec::new()),
        2 => (at..at, token.to_vec()),
        3 | 4 => (at..end(1), vec![random.below(256) as u8]),
        _ => (at..end(token.len()), token.to_vec()),
    };
    bytes.splice(range, replacement);
}

fn files_under(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let nested: io::Result<Vec<_>> =
        fs::read_dir(path)?.map(|entry| files_under(&entry?.path())).collect();
    Ok(nested?.concat())
}

#[test]
fn damaged_files_never_cause_a_panic() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (mut read, mut refused) = (0, 0);
    for path in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data")).unwrap() {
        let original = fs::read(&path).unwrap();
        if input::read(&original[..], &path).is_err() {
            continue;
        }
        let mut random = Random(setting("WARPFIT_FUZZ_SEED", 1) ^ original.len() as u64);
        for round in 0..setting("WARPFIT_FUZZ_ROUNDS", 100) {
            let mut bytes = original.clone();
            (0..=random.below(4)).for_each(|_| mutate(&mut bytes, &mut random));
            let outcome = std::panic::catch_unwind(|| {
                drop(warpfit_formats::binary::ptx_texts(&bytes));
                input::read(&bytes[..], &path).map(|_: Input<'_>| ())
            });
            match outcome.unwrap_or_else(|_| panic!("round {round} of {}", path.display())) {
                Ok(()) => read += 1,
                Err(_) => refused += 1,
            }
        }
    }
    println!("{read} damaged files were read and {refused} refused");
    assert!(read > 0 && refused > 0, "the mutations must reach both outcomes");
}
