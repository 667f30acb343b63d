//! `warpfit::cuda::load` on what nvcc makes: it refuses none of it, and all of it once damaged.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use warpfit::{Error, Source};
use warpfit_tests::pretend;

/// Each kind of memory, since some sections have a size and no bytes.
const SOURCE: &str = r#"
    __device__ float zeros[1 << 20], ones[2] = {1, 1};
    __constant__ float table[4096];
    __managed__ float managed[1 << 18];
    extern "C" __global__ void k(int i) {
        __shared__ float tile[12000];
        float stack[9000];
        tile[i] = stack[i] = table[i] + ones[i] + managed[i];
        __syncthreads();
        zeros[i] = tile[i + 1] + stack[2 * i];
    }"#;

#[test]
#[ignore = "needs NVRTC and nvcc"]
fn whole_images_reach_the_driver_and_damaged_ones_do_not() {
    pretend::on(|| {
        let folder = tempfile::tempdir().unwrap();
        let (source, image) = (folder.path().join("k.ptx"), folder.path().join("image"));
        let ptx = warpfit::compile(&Source::new("k.cu", SOURCE), "compute_75".parse().unwrap());
        fs::write(&source, ptx.unwrap().code().strip_suffix(&[0]).unwrap()).unwrap();
        let context = warpfit::cuda::context(0).unwrap();
        let load = |code: &[u8]| warpfit::cuda::load(&context, code).unwrap_err();
        for options in [
            "-cubin -arch=sm_75",
            "-cubin -arch=sm_90a -G",
            "-cubin -arch=sm_90 -rdc=true",
            "-cubin -arch=sm_100",
            "-cubin -arch=sm_120 -rdc=true -lineinfo",
            "-fatbin -arch=sm_100 --no-compress",
            "-fatbin -arch=sm_90 -Xfatbin=-compress-all",
        ] {
            let mut nvcc = Command::new("nvcc");
            nvcc.args(options.split(' ')).arg(&source).arg("-o").arg(&image);
            assert!(nvcc.status().unwrap().success(), "{options}");
            let mut code = fs::read(&image).unwrap();
            let whole = load(&code);
            assert!(matches!(whole, Error::Driver { .. }), "{options}: {whole}");
            assert!(matches!(load(&code[..code.len() - 1]), Error::Invalid(_)), "{options}");
            if options.ends_with("--no-compress") {
                let cubin = code.windows(4).position(|magic| magic == b"\x7fELF").unwrap();
                // The fifth byte of the offset of its table of sections.
                code[cubin + 44] = 1;
                assert!(matches!(load(&code), Error::Invalid(_)));
            }
        }
    });
}
