//! Bad input that HIP would not notice, or not survive, and what a checked launch logs.

#![cfg(test)]

use log::LevelFilter::{Debug, Warn};
use warpfit::Error;
use warpfit::hip::{self, LaunchConfig};
use warpfit_tests::{logs, shapes, standin};

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_copy_beyond_an_allocation_is_refused() {
    standin::on("mi300x", || {
        let mut memory = hip::open(0).unwrap().allocate(1).unwrap();
        let written = memory.write(&[0; 4096]);
        for copied in [written, memory.read(1, &mut [0]), memory.read(usize::MAX, &mut [0; 2])] {
            assert!(matches!(copied, Err(Error::Invalid(_))), "{copied:?}");
        }
        memory.write(&[7]).unwrap();
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn code_with_a_segment_beyond_its_end_is_refused() {
    standin::on("mi300x", || {
        let context = hip::context(0).unwrap();
        let binary = hip::compile(&shapes::source(), "gfx942".parse().unwrap()).unwrap();
        let mut code = binary.code().to_vec();
        let loaded = (64..).step_by(56).find(|&header| code[header] == 1).unwrap();
        // The fifth byte of the segment's offset.
        code[loaded + 8 + 4] = 1;
        let error = hip::load(&context, &code).unwrap_err();
        assert!(error.to_string().contains("cannot load the code"), "{error}");
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_checked_launch_logs_as_it_does_on_cuda() {
    standin::on("mi300x", || {
        let (stream, module) = shapes::load(&shapes::source()).unwrap();
        let function = module.load_function("plain").unwrap();
        let logged = |level, (x, y)| {
            let config =
                LaunchConfig { grid_dim: (x, y, 1), block_dim: (8, 1, 1), shared_mem_bytes: 0 };
            // SAFETY: the kernel takes one `u64`, and the stand-in runs nothing.
            let launch = || unsafe { stream.fit_builder(&function).arg(&0_u64).launch(config) };
            logs::during(level, || launch().unwrap()).len()
        };
        assert_eq!([(4, 1); 3].map(|grid| logged(Debug, grid)), [1, 0, 0]);
        let grids = [(65_536, 1), (1, 4_096), (65_536, 4_096), (65_536, 4_096)];
        assert_eq!(grids.map(|grid| logged(Warn, grid)), [0, 0, 1, 1]);
    });
}
