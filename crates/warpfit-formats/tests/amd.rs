//! AMD code objects and bundles against the facts in the READMEs of `tests/data`.

use std::io::Write;

use warpfit_formats::Error;
use warpfit_formats::amd::read_kernels;

const PLAIN: &[u8] = include_bytes!("data/hip-bundle/plain.co");
const COMPRESSED: &[u8] = include_bytes!("data/hip-bundle/compressed.co");
const XENT: &[u8] = include_bytes!("data/triton-cache/xent-gfx942-w32/row_xent.hsaco");

#[test]
fn a_code_object_states_its_facts() {
    let [kernel] = &read_kernels(XENT).unwrap()[..] else { panic!("one kernel") };
    assert_eq!(
        (kernel.name.as_str(), kernel.processor(), kernel.lanes),
        ("row_xent", "gfx942", 64)
    );
    assert_eq!(
        (kernel.max_threads, kernel.vgprs, kernel.sgprs, kernel.static_lds),
        (1024, 25, 30, 0)
    );
    let last = kernel.arguments.last().unwrap();
    assert_eq!((kernel.kernarg_size, last.offset, last.size), (48, 40, 8));
}

#[test]
fn bundles_hold_each_kernel_for_each_target() {
    for image in [PLAIN, COMPRESSED] {
        let kernels = read_kernels(image).unwrap();
        let mut facts: Vec<_> = kernels
            .iter()
            .map(|k| (k.processor(), k.name.as_str(), k.lanes, k.static_lds, k.max_threads))
            .collect();
        facts.sort_unstable();
        let expected = [
            ("gfx1100", "bounded", 32, 0, 256),
            ("gfx1100", "plain", 32, 16384, 1024),
            ("gfx942", "bounded", 64, 0, 256),
            ("gfx942", "plain", 64, 16384, 1024),
        ];
        assert_eq!(facts, expected);
    }
}

#[test]
fn every_header_version_and_codec_is_read_in_a_padded_sequence() {
    let (size, frame) = (PLAIN.len() as u64, &COMPRESSED[24..]);
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(PLAIN).unwrap();
    let version1 =
        [b"CCOB\x01\0\0\0", &size.to_le_bytes()[..4], &[0; 8], &zlib.finish().unwrap()].concat();
    let total = frame.len() as u64 + 32;
    let version3 =
        [&b"CCOB\x03\0\x01\0"[..], &total.to_le_bytes(), &size.to_le_bytes(), &[0; 8], frame]
            .concat();
    let sequence = [&version1, PLAIN, &version3, COMPRESSED].join(&[0; 37][..]);
    assert_eq!(read_kernels(&sequence).unwrap().len(), 16);
}

#[test]
fn every_truncation_is_an_error() {
    for image in [PLAIN, COMPRESSED, XENT] {
        for len in (0..image.len()).step_by(7) {
            assert!(read_kernels(&image[..len]).is_err(), "{len} of {} bytes", image.len());
        }
    }
}

#[test]
fn an_absurd_unpacked_size_is_refused_before_unpacking() {
    let mut image = COMPRESSED.to_vec();
    image[12..16].fill(0xff);
    assert!(matches!(read_kernels(&image), Err(Error::OverLimit(_))));
}
