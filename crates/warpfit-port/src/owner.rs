//! Whose kernel it is, which decides whether its launch will be the same on the target.

use std::sync::LazyLock;

use serde::Serialize;
use wildmatch::WildMatch;

use crate::names::Name;

/// Whose a kernel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    /// It is launched on the target as it was written.
    Yours,
    /// A framework has the same kernel on the target, but tunes its launch again.
    Framework,
    /// A vendor's library, which brings other kernels for the target.
    Library,
}

/// The patterns are narrow, since a user's kernel taken for a library's would never be judged.
const LIBRARY: &str = "
    nccl* *::nccl* rccl* mscclKernel* mscclpp::* nvshmem* rocshmem*
    *cudnn* *xmma* cask_* nvjet_* cublas* *::cublas*
    maxwell_*gemm* volta_* turing_*gemm* ampere_* hopper_*gemm* sm??_*gemm* sm???_*gemm*
    cutlass::Kernel* cutlass::device_kernel cutlass?x_* cutlass_??_* cutlass_???_* cutlass_sm* cutlass__*
    gemv2?_kernel* gemvNSP_kernel* gemvx::* *::gemvx::* gemmSN_* gemmk1_kernel *gemm_largek_* magma_*
    splitKreduce_kernel reduce_1Block_kernel epilogue::impl::* implicit_convolve* precomputed_convolve* explicit_convolve*
    dgrad_engine dgrad2d_* wgrad_alg* wgrad2d_* winograd*Nonfused* winograd_nonfused::* fft2d_?2?_* nchwToNhwcKernel nhwcToNchwKernel
    cusparse* cusolver* cufft* cutensor* regular_fft* vector_fft* nvjpeg::* tensorrt_llm::* nvinfer1::* trt_*
    fmha_v2_* fmhaSm* bmm_*_sm1??* gemm_*_sm1??* deep_gemm::* moe::dev::*
    Cijk_* Custom_Cijk_* rocblas* hipblas* rocsolver* rocsparse* rocfft* fft_rtc_* __amd_rocclr_*
    MIOpen* miopen* igemm_*_gtc* naive_conv_* SubTensorOp* batched_transpose_*x* transpose_NCHW2CNHW* transpose_CNHW2NCHW*
    Im2d2Col* Col2Im* Op?dTensor*
    ck::* ck_tile::* aiter::*";

const FRAMEWORK: &str = "
    at::* at_cuda_detail::* c10::* c10d::* caffe2::* softmax_warp_* elementwise_kernel_with_index
    triton_ triton__* triton_???_fused* triton_poi* triton_red* triton_per* triton_tem* triton_for* triton_mm triton_bmm
    pytorch_flash::* flash::flash_* flash_fwd_*kernel flash_bwd_*kernel fmha_cutlass?_* flashinfer::*
    cub::* thrust::* rocprim::* hipcub::* Eigen::* tensorflow::* xla::*";

impl Owner {
    /// The owner that a name in a trace or a binary suggests.
    pub fn guess(name: &Name) -> Self {
        static PATTERNS: LazyLock<[(Owner, Vec<WildMatch>); 2]> = LazyLock::new(|| {
            let compile = |list: &str| list.split_whitespace().map(WildMatch::new).collect();
            [(Owner::Library, compile(LIBRARY)), (Owner::Framework, compile(FRAMEWORK))]
        });
        let matches = |patterns: &[WildMatch]| {
            patterns.iter().any(|pattern| pattern.matches(&name.qualified))
        };
        PATTERNS
            .iter()
            .find(|(_, patterns)| matches(patterns))
            .map_or(Self::Yours, |(owner, _)| *owner)
    }

    /// The owner that a user means by `word`.
    pub fn named(word: &str) -> Option<Self> {
        match word.trim().to_ascii_lowercase().as_str() {
            "yours" | "mine" => Some(Self::Yours),
            "framework" => Some(Self::Framework),
            "library" | "replaced" | "vendor" => Some(Self::Library),
            _ => None,
        }
    }

    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Yours => "yours",
            Self::Framework => "framework",
            Self::Library => "library",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_function_itself_decides() {
        for (name, owner) in [
            ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)", Owner::Library),
            ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm>(Params)", Owner::Library),
            (
                "turing_fp16_s1688cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc_tn_v1",
                Owner::Library,
            ),
            ("ampere_sgemm_128x64_nn", Owner::Library),
            ("triton_red_fused_sum_0", Owner::Framework),
            ("void at::native::reduce_kernel<512, 1>(R)", Owner::Framework),
            ("void my_gemm<cutlass::half_t>(cublasComplex*, at::Half)", Owner::Yours),
            ("gemv_kernel", Owner::Yours),
            ("triton_softmax_kernel", Owner::Yours),
        ] {
            assert_eq!(Owner::guess(&Name::new(name)), owner, "{name}");
        }
    }
}
