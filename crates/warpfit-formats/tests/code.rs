//! From an image to a kernel's code and its source.

use std::path::Path;

use warpfit_core::reading::{Argument, Outcome, Place, Sizes};
use warpfit_formats::code::{NO_PTX, Program};

const LINED: &[u8] = include_bytes!("data/nvcc/lined.sm_90.cubin");

fn place_of_wrap(program: Program) -> Option<Place> {
    let indices = program.read("clear_rows", None).ok()?.indices?;
    let arguments = &vec![Argument::Other, Argument::Integer(1 << 16)];
    match indices.judge(Sizes { grid: (1 << 16).into(), block: 32.into(), arguments }) {
        Outcome::Wraps(wrap) => wrap.place,
        _ => None,
    }
}

#[test]
fn a_source_that_has_moved_is_found_beside_the_file_or_in_memory() {
    let place = place_of_wrap(Program::new(LINED)).unwrap();
    assert_eq!((&*place.file, place.line, place.text), ("/src/lined.cu", 8, None));
    let cubin = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/nvcc/lined.sm_90.cubin");
    let beside = place_of_wrap(Program::new(LINED).beside(&cubin)).unwrap();
    assert!(beside.text.unwrap().contains("out[start +"));
    let given = Program::new(LINED).beside(&cubin).with_source("lined.cu", &"given\n".repeat(8));
    assert_eq!(place_of_wrap(given).unwrap().text.unwrap(), "given");
}

#[test]
#[cfg(unix)]
fn a_source_that_is_no_regular_file_is_not_opened() {
    let text = &warpfit_formats::binary::ptx_texts(LINED).unwrap()[0];
    let place = place_of_wrap(Program::new(text.replace("/src/lined.cu", "/dev/zero"))).unwrap();
    assert_eq!((&*place.file, place.text), ("/dev/zero", None));
}

#[test]
fn code_that_is_missing_or_damaged_says_which() {
    let why = |image: &[u8]| Program::new(image).read("_Z6pairedPf", None).unwrap_err();
    assert_eq!(why(include_bytes!("data/nvcc/app.sm_90.cubin")), NO_PTX);
    let fatbin = include_bytes!("data/nvcc/app.fatbin");
    assert!(why(&fatbin[..100]).contains("truncated or corrupt"));
    assert!(why(b".version 8.0 .target sm_80 .entry cut() {").contains("cannot be read"));
    assert_eq!(Program::new(fatbin).code("_Z6pairedPf", None).unwrap().target(), "sm_90");
}

#[test]
fn the_newest_code_that_runs_is_taken() {
    let entry = |sm: u8| {
        let text = format!(".version 8.0 .target sm_{sm} .entry idle() {{ ret; }}");
        let mut header = [0; 64];
        (header[0], header[4], header[8], header[28]) = (1, 64, text.len() as u8, sm);
        [&header, text.as_bytes()].concat()
    };
    let body = [80, 100, 90].map(entry).concat();
    let header = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
    let program = Program::new([&header[..], &(body.len() as u64).to_le_bytes(), &body].concat());
    let target = |gpu: &str| program.code("idle", gpu.parse().ok()).unwrap().target();
    assert_eq!(["sm_86", "sm_120", "gfx942"].map(target), ["sm_80", "sm_100", "sm_90"]);
}
