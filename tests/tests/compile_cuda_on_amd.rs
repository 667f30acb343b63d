//! Unchanged CUDA source through hiprtc and NVRTC, with no GPU.

use std::collections::BTreeMap;

use warpfit::{Binary, Source};
use warpfit_tests::child::in_child;
use warpfit_tests::programs::nvcc;

const MIXED: &str = include_str!("../data/halves/mixed.cu");
const LIBRARY: &str = include_str!("../data/halves/library.cu");

fn compile(source: &Source, target: &str) -> Result<Binary, String> {
    warpfit::compile(source, target.parse().expect("a target")).map_err(|error| error.to_string())
}

fn cuda(text: &str) -> Source {
    Source::new("k.cu", text).cuda_on_amd()
}

#[test]
#[ignore = "needs hiprtc"]
fn what_cannot_work_stops_only_its_own_kernels_and_is_named_by_its_line() {
    let mut expected = BTreeMap::new();
    for (line, text) in (1..).zip(MIXED.lines()) {
        let stopped =
            text.split_once("// stops ").into_iter().flat_map(|(_, names)| names.split(' '));
        expected.extend(stopped.map(|name| (name.to_owned(), format!("k.cu:{line}"))));
    }
    for target in ["gfx942", "gfx1100"] {
        let binary = compile(&cuda(MIXED), target).unwrap();
        let left_out =
            BTreeMap::from_iter(binary.left_out().into_iter().map(|own| (own.name, own.reason)));
        let place = |why: &str| why.split(": ").next().unwrap().to_owned();
        let places = left_out.iter().map(|(name, why)| (name.clone(), place(why)));
        assert_eq!(BTreeMap::from_iter(places), expected, "{left_out:#?}");
        for (kernel, cause) in [
            ("far_ptx", "inline PTX (`mov.u32`)"),
            ("by_wmma", "`wmma`"),
            ("by_cub", "CUB"),
            ("waiting", "waits"),
            ("hollow", "as 900"),
        ] {
            assert!(left_out[kernel].contains(cause), "{}", left_out[kernel]);
        }
        let mut kernels = binary.kernels();
        kernels.sort();
        assert_eq!(kernels, ["_Z4fillI6__halfEvPT_", "chosen_plain", "far_plain", "from_ampere"]);
        assert_eq!(
            binary.warnings(),
            ["k.cu: compiled without cub/cub.cuh, mma.h, vector, which hiprtc lacks"]
        );
    }
}

#[test]
#[ignore = "needs hiprtc"]
fn the_advice_of_a_refusal_works() {
    let source = cuda(MIXED).define("__CUDA_ARCH__", 900).define("WARPFIT_TRUST_WAITS", 1);
    let binary = compile(&source, "gfx942").unwrap();
    for kernel in ["only_on_hopper", "hollow", "waiting"] {
        assert!(binary.kernels().contains(&kernel.to_owned()), "{kernel}");
    }
    assert!(
        binary.warnings().iter().any(|own| own.contains("waits") && own.ends_with("`waiting`"))
    );
}

#[test]
#[ignore = "needs hiprtc"]
fn the_headers_serve_each_family_under_nvccs_names() {
    for target in ["gfx90a", "gfx942", "gfx1100"] {
        let binary = compile(&cuda(LIBRARY), target).unwrap();
        assert_eq!((binary.left_out(), binary.warnings()), (vec![], vec![]));
        let mut kernels = binary.kernels();
        kernels.sort();
        let names = [
            "_Z8quantisePK6float4P15__nv_fp8x4_e4m3Pi",
            "_Z9soft_signI13__nv_bfloat16EvPKT_PS1_l",
            "_Z9soft_signI6__halfEvPKT_PS1_l",
        ];
        assert_eq!(kernels, names);
    }
    assert!(compile(&Source::new("k.cu", LIBRARY), "gfx942").is_err());
}

#[test]
#[ignore = "needs hiprtc"]
fn a_source_for_nvrtc_keeps_its_own_definitions_options_and_instances() {
    let text = r#"
        #include "sizes.h"
        #include "warpfit.h"
        typedef unsigned long long uint64_t;
        static_assert(warpfit::LANES == 32 && warpSize == 32 && __is_same(uint64_t, unsigned long long));
        __device__ float rsqrt(float x) { return x; }
        __device__ float4 operator+(float4 a, float4 b) { return {a.x + b.x}; }
        __device__ void operator+=(float4& a, float4 b) { a = a + b; }
        float twice(float x) { return 2 * x; }
        template <int N> __global__ void scale(float4* x, uint64_t MASK1) {
            #pragma unroll
            x[MASK1] += x[N];
            #pragma unroll WIDE
            for (int i = 0; i < 9; i++) x[i].w = 0;
            x->y = warpfit::warp_sum(twice(rsqrt(x->z)));
        }"#;
    let source = cuda(text).header("sizes.h", "#define WIDE (2 * BASE)").define("BASE", 4);
    let source = source.option("--use_fast_math").option("-default-device").twin("scale<WIDE>");
    let binary = compile(&source, "gfx942").unwrap();
    assert_eq!(binary.kernels(), [binary.symbol("scale<WIDE>")]);
    assert!(binary.symbol("scale<WIDE>").contains("ILi8E"));
}

#[test]
#[ignore = "needs hiprtc"]
fn a_warning_names_only_the_kernels_that_reach_it() {
    let text = "__device__ int odd(int v) {
            if (threadIdx.x & 1) v = __shfl_sync(~0u, v, 0);
            return v; }
        __device__ void unused() { if (threadIdx.x < 5) __syncthreads(); }
        extern \"C\" __global__ void splits(int* x) { *x = odd(*x); }
        extern \"C\" __global__ void whole(int* x) { if (threadIdx.x < 32) *x = __shfl_sync(~0u, *x, 0); }";
    let binary = compile(&cuda(text), "gfx942").unwrap();
    assert_eq!(binary.kernels(), ["splits", "whole"]);
    let [warning] = &binary.warnings()[..] else { panic!("{:?}", binary.warnings()) };
    assert!(
        warning.starts_with("k.cu:2: `__shfl_sync`") && warning.ends_with("in `splits`"),
        "{warning}"
    );
}

#[test]
#[ignore = "needs hiprtc"]
fn a_source_with_nothing_to_give_fails_at_its_own_line() {
    for (text, words) in [
        (
            "\n__global__ void k(int* x) { *x = nonesuch; }",
            "k.cu:2: use of undeclared identifier 'nonesuch'",
        ),
        ("\n__global__ void k() { asm(\"bar.sync 1;\"); }", "k.cu:2: inline PTX (`bar.sync`)"),
        (
            "\nstatic_assert(warpSize == 64);\n__global__ void k() {}",
            "k.cu:2: error: static assertion",
        ),
        ("\n#include \"forgotten.h\"\n__global__ void k() {}", "'forgotten.h' file not found"),
        ("__global__ void k() { if (", "k.cu"),
    ] {
        let error = compile(&cuda(text), "gfx942").unwrap_err();
        assert!(
            error.starts_with("cannot compile k.cu for gfx942") && error.contains(words),
            "{error}"
        );
    }
}

#[test]
#[ignore = "needs NVRTC and the toolkit"]
fn nvrtc_finds_the_toolkits_headers() {
    let toolkit = std::path::Path::new(nvcc().get_program()).with_file_name("..");
    in_child("toolkit", &[("CUDA_PATH", toolkit.as_os_str())], || {
        let text = "#include <cuda_bf16.h>\n#include <stdint.h>\n#include <cmath>\n#include <cuda/std/limits>
            extern \"C\" __global__ void k(nv_bfloat16* x, uint32_t i) { x[i] = cuda::std::numeric_limits<float>::max() - INFINITY; }";
        assert_eq!(compile(&Source::new("k.cu", text), "sm_90").unwrap().kernels(), ["k"]);
        let selftest = compile(&warpfit_kernels::selftest::cuda_source(), "sm_90").unwrap();
        assert!(selftest.kernels().contains(&"narrow".to_owned()));
        // The self-test's twins, which only a card would otherwise ask for.
        compile(&warpfit_kernels::selftest::cuda_source().twin("shuffles"), "sm_90").unwrap();
        compile(&warpfit_kernels::selftest::source().twin("unsliced"), "sm_90").unwrap();
    });
}
