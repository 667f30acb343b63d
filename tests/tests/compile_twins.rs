//! Twins against the real compilers: what they accept, and what they assume.

#![allow(clippy::unwrap_used)]

use std::process::Command;

use warpfit::{Binary, Error, Source, TwinRefusal};
use warpfit_tests::twins::*;
use warpfit_twin::ptx::Module;

fn compile(source: &Source, arch: &str) -> warpfit::Result<Binary> {
    warpfit::compile(source, arch.parse().unwrap())
}

fn text(binary: &Binary) -> &str {
    std::str::from_utf8(binary.code()).unwrap().trim_end_matches('\0')
}

/// How many twins ptxas compiled.
fn assemble(binary: &Binary, arch: &str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), binary.code()).unwrap();
    let output = Command::new("ptxas")
        .args(["-v", "-arch", arch, "in.ptx"])
        .current_dir(&folder)
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    log.lines()
        .filter(|line| line.contains("Compiling entry") && line.contains("warpfit_twin"))
        .count()
}

fn refusal(source: &Source, arch: &str) -> TwinRefusal {
    match compile(source, arch) {
        Err(Error::NoTwin { reason, .. }) => reason,
        other => panic!("{arch}: not refused: {:?}", other.map(drop)),
    }
}

#[test]
#[ignore = "needs the compilers"]
fn ptxas_accepts_the_twins_of_nvcc_and_triton() {
    let ptx = |(_, text): File| Binary::from(text.as_bytes().to_vec());
    assert_eq!(
        assemble(&nvcc_kernels().try_fold(ptx(EXACT_PTX), Binary::twin).unwrap(), "sm_90"),
        14
    );
    for (file, kernel) in TRITON_PTX {
        assert_eq!(assemble(&ptx(file).twin(kernel).unwrap().twin(kernel).unwrap(), "sm_90"), 1);
    }
}

#[test]
#[ignore = "needs the compilers"]
fn ptxas_accepts_the_twins_of_cuda_source() {
    for (arch, option) in [("sm_80", "-lineinfo"), ("sm_100", "--use_fast_math")] {
        assert_eq!(
            assemble(
                &compile(&with_twins(EXACT, nvrtc_kernels()).option(option), arch).unwrap(),
                arch
            ),
            13
        );
    }
    let debug = with_twins(EXACT, ["helpers", "barriers"]).option("-G");
    assert_eq!(assemble(&compile(&debug, "sm_90").unwrap(), "sm_90"), 2);
    assert_eq!(
        assemble(&compile(&with_twins(CLUSTERS, ["clustered"]), "sm_90").unwrap(), "sm_90"),
        1
    );
}

#[test]
#[ignore = "needs the compilers"]
fn hiprtc_accepts_the_twins_of_hip_source() {
    compile(&with_twins(EXACT, PORTABLE), "gfx942").unwrap();
    for arch in ["gfx90a", "gfx1100", "gfx1201"] {
        compile(&with_twins(EXACT, ["helpers", "groups", TEMPLATE]), arch).unwrap();
    }
    let unusual = r#"
        #include "warpfit.h"
        #define KERNEL(name) static __global__ void name(float* out, char step = 1) noexcept
        namespace ops {
        KERNEL(k) { printf("%u", blockIdx.y); out[warpfit::thread_index()] = warpfit::block_sum(sinf(step)); }
        }"#;
    compile(&Source::new("k.hip", unusual).option("-O0").twin("ops::k"), "gfx942").unwrap();
}

#[test]
#[ignore = "needs the compilers"]
fn what_cannot_be_made_safe_is_refused_with_its_reason() {
    let waiting = [
        "volatile_barrier",
        "atomic_barrier",
        "swap_barrier",
        "fenced_flag",
        "look_back",
        "one_thread_polls",
        "time_limit",
        "adds_argument",
        "swaps_nothing",
        "recursive_wait",
    ];
    for (arch, option, more_waiting, unreachable) in [
        ("sm_90", "-lineinfo", None, ["pointer", "launch_number"]),
        ("sm_90", "-G", None, ["pointer", "launch_number"]),
        ("sm_100", "-lineinfo", None, ["pointer", "launch_number"]),
        ("gfx942", "-O3", Some("grid_sync"), ["packet", "assembly"]),
    ] {
        let source = |kernel| with_twins(REFUSED, [kernel]).option(option);
        compile(&source("harmless"), arch).unwrap();
        for kernel in waiting.into_iter().chain(more_waiting) {
            assert!(
                matches!(refusal(&source(kernel), arch), TwinRefusal::BlocksWait { .. }),
                "{kernel}"
            );
        }
        for kernel in ["assumes", "short_row"] {
            let refusal = refusal(&source(kernel), arch);
            assert!(matches!(refusal, TwinRefusal::NarrowIndex { .. }), "{kernel}: {refusal}");
        }
        for kernel in unreachable.into_iter().chain(["given_pointer"]) {
            assert!(
                matches!(refusal(&source(kernel), arch), TwinRefusal::UnreachableRead { .. }),
                "{kernel}"
            );
        }
    }
    let cubin = compile(&with_twins(REFUSED, []), "sm_90").unwrap();
    assert!(matches!(
        cubin.twin("harmless"),
        Err(Error::NoTwin { reason: TwinRefusal::NoPtx, .. })
    ));
}

#[test]
#[ignore = "needs the compilers"]
fn a_narrowed_index_is_found_however_it_gets_there() {
    let kernels =
        NARROWING.1.lines().filter_map(|own| own.strip_prefix("KERNEL(")?.split_once(')'));
    let mut wrong = Vec::new();
    for (kernel, _) in kernels.clone() {
        for (arch, option) in [("sm_90", "-lineinfo"), ("sm_90", "-G"), ("gfx942", "-O3")] {
            let is_refused = match compile(&with_twins(NARROWING, [kernel]).option(option), arch) {
                Err(Error::NoTwin { reason: TwinRefusal::NarrowIndex { .. }, .. }) => true,
                other => other.map(|_| false).unwrap(),
            };
            wrong.extend((is_refused != kernel.starts_with("narrow_")).then_some((kernel, option)));
        }
    }
    assert_eq!((wrong, kernels.count()), (vec![], 16));
}

#[test]
#[ignore = "needs the compilers"]
fn a_hip_twin_gets_no_state_of_its_own() {
    let source = |table: &str| {
        let kernel = "__global__ void k(int* out) { out[blockIdx.x] = table[*out]; }";
        Source::new("k.hip", &format!("{table} table[2] = {{3, 4}}; {kernel}")).twin("k")
    };
    compile(&source("__device__ const int"), "gfx942").unwrap();
    for writable in ["__device__ int", "__constant__ int"] {
        assert_eq!(refusal(&source(writable), "gfx942"), TwinRefusal::separate_state("table"));
    }
}

#[test]
#[ignore = "needs the compilers"]
fn the_slice_neither_hides_a_variable_nor_breaks_the_module() {
    let clash = "__device__ unsigned warpfit_slice[16];
        __global__ void k(unsigned* out) { out[blockIdx.y] = warpfit_slice[threadIdx.x]; }";
    let binary = compile(&Source::new("k.cu", clash).twin("k"), "sm_90").unwrap();
    assert!(text(&binary).contains("warpfit_slice_[48]") && assemble(&binary, "sm_90") == 1);
    let large = |bytes: u32| {
        let kernel = "__global__ void k(int* out, Large large) { out[blockIdx.y] = large.a[1]; }";
        Source::new("k.cu", &format!("struct Large {{ char a[{bytes}]; }}; {kernel}")).twin("k")
    };
    assert_eq!(assemble(&compile(&large(32_704), "sm_90").unwrap(), "sm_90"), 1);
    assert!(matches!(refusal(&large(32_705), "sm_90"), TwinRefusal::NoRoomForSlice { .. }));
}

/// The header of a newer hiprtc reads `blockIdx` from the builtin, as `early` does here.
#[test]
#[ignore = "needs the compilers"]
fn a_read_in_hiprtcs_own_header_sees_the_slice() {
    let early = "__device__ uint3 early() { return uint3(__builtin_amdgcn_workgroup_id_x(),
        __builtin_amdgcn_workgroup_id_y(), __builtin_amdgcn_workgroup_id_z()); }\n";
    let kernel = "__global__ void k() {
        if (early().x != blockIdx.x || early().y != blockIdx.y || early().z != blockIdx.z)
            warpfit_twin::bypassed(); }";
    let twin = warpfit_twin::hip::Twin::new(kernel, &[], "k", 1024);
    let source = Source::new("k.hip", &(early.to_owned() + twin.source())).instantiate(twin.name());
    assert!(compile(&source, "gfx942").is_err());
    compile(&twin.options().fold(source, |source, own| source.option(&own)), "gfx942").unwrap();
}

/// A later hiprtc may read the index without the library functions that the twin replaces.
#[test]
#[ignore = "needs the compilers"]
fn a_hip_twin_that_is_bypassed_does_not_compile() {
    let twin = warpfit_twin::hip::Twin::new(REFUSED.1, &[], "harmless", 1024);
    let bypassed = twin.source().replace("size_t __ockl_get_group_id", "size_t never_called");
    let Err(Error::Compile { log, .. }) =
        compile(&Source::new("k.hip", &bypassed).instantiate(twin.name()), "gfx942")
    else {
        panic!("it compiled")
    };
    assert!(
        matches!(warpfit_twin::hip::refusal(&log), TwinRefusal::UnreachableRead { .. }),
        "{log}"
    );
}

#[test]
#[ignore = "needs the compilers"]
fn the_users_own_names_and_errors_survive() {
    let shadowing = "struct Shape { dim3 gridDim; int n; };
        __global__ void k(Shape shape, int* out) { out[blockIdx.y] = shape.n; }";
    let source = Source::new("k.cu", shadowing).twin("k");
    assert!(text(&compile(&source, "sm_90").unwrap()).contains("_param_0[16]"));
    compile(&source, "gfx942").unwrap();
    for arch in ["sm_90", "gfx942"] {
        let error =
            compile(&Source::new("k.cu", "\n__global__ void k() { nonsense; }").twin("k"), arch)
                .unwrap_err()
                .to_string();
        assert!(
            (error.contains("k.cu(2)") || error.contains("k.cu:2")) && !error.contains("twin"),
            "{error}"
        );
    }
}

/// Sixty kernels, each with the texts of which one survives unless its compiler assumes a range.
fn probes() -> Vec<(String, &'static [&'static str])> {
    let mut probes = Vec::new();
    for (axis, beyond, bit) in
        [("x", "2147483648u", 31), ("y", "100000u", 17), ("z", "100000u", 17)]
    {
        for v in [format!("blockIdx.{axis}"), format!("gridDim.{axis}")] {
            let bodies: [(String, &[&str]); 10] = [
                (format!("if ({v} < {beyond}) o[0] = 1; else o[5] = 7777;"), &[" 7777;"]),
                (format!("if ({v} >> {bit}) o[5] = 7777;"), &[" 7777;"]),
                (format!("if ((int){v} < 0) o[5] = 7777;"), &[" 7777;"]),
                (format!("for (unsigned i = {v}; i > {beyond}; i /= 3) o[i] = 7777;"), &[" 7777;"]),
                (format!("o[0] = {v} / 12;"), &["-1431655765", "2863311531", "div.u32"]),
                (format!("o[0] = (size_t){v} * 32768;"), &["mul.wide.u32", "shl.b64"]),
                (format!("o[0] = (long long)(int){v};"), &["s64.s32"]),
                (format!("o[0] = __float_as_uint((float){v});"), &["f32.u32"]),
                (format!("o[0] = min({v}, 3000000000u);"), &["min.u32"]),
                (format!("o[0] = (size_t)({v} + threadIdx.x);"), &["add.s32"]),
            ];
            probes.extend(bodies);
        }
    }
    probes
}

/// To test another release, put its NVRTC first on the library path and pass `--nocapture`.
#[test]
#[ignore = "needs the compilers"]
fn no_twin_gets_a_grid_that_its_compiler_ruled_out() {
    let probes = probes();
    let kernel = |(at, (body, _)): (usize, &(String, _))| {
        format!("extern \"C\" __global__ void k{at}(size_t* o) {{ {body} }}\n")
    };
    let source =
        Source::new("probes.cu", &probes.iter().enumerate().map(kernel).collect::<String>());
    let lost = |binary: &Binary| {
        let is_lost = |at: &usize| {
            let body = text(binary)
                .split(&format!(".entry k{at}("))
                .nth(1)
                .unwrap()
                .split(".entry")
                .next()
                .unwrap();
            !probes[*at].1.iter().any(|witness| body.contains(witness))
        };
        (0..probes.len()).filter(is_lost).count()
    };
    let mut tested = 0;
    for target in
        [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]
    {
        let arch = format!("compute_{target}");
        // Each release has only some of the targets.
        let Ok(plain) = compile(&source, &arch) else { continue };
        let twin = Module::parse(text(&plain)).unwrap().twin("k0").unwrap();
        let from_source = compile(&source.clone().twin("k0"), &arch).unwrap();
        println!(
            "{arch}: {} of {} probes assume a range; held back as {:?}",
            lost(&plain),
            probes.len(),
            twin.untested_compiler()
        );
        assert_eq!(lost(&plain) > 0, twin.untested_compiler().is_some(), "{arch}");
        assert_eq!(lost(&from_source), 0, "{arch}");
        assert_eq!(
            Module::parse_hidden(text(&from_source))
                .unwrap()
                .twin("k1")
                .unwrap()
                .untested_compiler(),
            None
        );
        tested += 1;
    }
    assert!(tested >= 6);
}
