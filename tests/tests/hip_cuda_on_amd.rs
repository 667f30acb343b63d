//! CUDA source on the stand-in: what is planned and dispatched for it.

use warpfit::{BlockRule, Contract, Gpu, Lanes, Request, Rule, Source};
use warpfit_tests::standin;

const TEXT: &str = r#"
    extern "C" __global__ void total(int* x) { *x += __shfl_xor(*x, 16); }
    #ifdef __CUDA_ARCH__
    extern "C" __global__ void by_ptx(int* x) { asm("mov.u32 %0, %%laneid;" : "=r"(*x)); }
    #endif"#;

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_option_repairs_the_lanes_rule_even_in_stored_code() {
    standin::on("mi300x", || {
        let gpu = Gpu::open(0).unwrap();
        let contract = Contract::new().block(BlockRule::AnyWarps).lanes(Lanes::Exactly(32));
        let (source, request) = (Source::new("k.cu", TEXT), Request::for_grid(2).num_warps(3));
        let plain = gpu.compile(&source).unwrap().declare("total", contract).unwrap();
        let refusal = plain.plan(request).unwrap_err();
        assert_eq!(refusal.report().unwrap().violations()[0].rule(), Rule::Lanes);
        assert!(refusal.to_string().contains("Source::cuda_on_amd"), "{refusal}");

        let stored =
            warpfit::compile(&source.cuda_on_amd(), gpu.device().arch()).unwrap().code().to_vec();
        let module = gpu.load(stored).unwrap();
        let (total, x) = (module.declare("total", contract).unwrap(), gpu.zeros::<i32>(1).unwrap());
        standin::take_dispatches();
        // SAFETY: the kernel takes one pointer, and touches one integer.
        unsafe { gpu.launch(&total, request, &[&x]) }.unwrap();
        gpu.synchronize().unwrap();
        assert_eq!(standin::take_dispatches()[0].block, [96, 1, 1]);

        let error = module.declare("by_ptx", contract).unwrap_err().to_string();
        assert!(error.starts_with("`by_ptx` was left out: k.cu:4: inline PTX"), "{error}");
    });
}
