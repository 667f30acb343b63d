//! The kernels, and the sizes at which each is swept.

use warpfit::{Axis, BlockRule, Contract, GridPolicy, Request, Source};

use Kind::{Items, Plane, Rows, Strided};

/// Of each of the two buffers.
pub const BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
enum Kind {
    /// Each thread takes this many.
    Items(u64),
    /// A loop over the grid's threads, under the policy `always`.
    Strided,
    /// A thread for each element of a matrix, with a row on each `grid.y`.
    Plane,
    /// A block for each row.
    Rows,
}

/// A name, a kind, and the most bytes of a buffer that go to one element. Kernels that are slow
/// claim more, which keeps their sizes down.
type Kernel = (&'static str, Kind, u64);

#[derive(Clone, Copy)]
pub struct Set {
    pub name: &'static str,
    files: &'static [&'static str],
    kernels: &'static [Kernel],
}

pub const SETS: [Set; 3] = [
    Set {
        name: "own",
        files: &[include_str!("../../data/cuda/sweep.cu")],
        kernels: &[
            ("axpy", Items(1), 4),
            ("axpy_float4", Items(4), 4),
            ("axpy_strided", Strided, 4),
            ("gelu", Items(1), 4),
            ("row_sum", Rows, 4),
            ("rms_norm", Rows, 4),
            ("softmax", Rows, 4),
        ],
    },
    Set {
        name: "fitted",
        files: &[include_str!("kernels/items.cu"), include_str!("kernels/rows.cu")],
        kernels: &[
            ("invert_bytes", Items(1), 4),
            ("fill", Items(1), 4),
            ("fill_bytes", Items(1), 4),
            ("fill_float4", Items(4), 4),
            ("cast_to_bf16", Items(1), 4),
            ("relu_bf16", Items(1), 4),
            ("add_bf16", Items(1), 4),
            ("scale", Items(1), 4),
            ("scale_doubles", Items(1), 8),
            ("copy_chunks", Items(1), 16),
            ("silu_unrolled", Items(4), 4),
            ("adam", Items(1), 16),
            ("gather", Items(1), 16),
            ("scatter_add", Items(1), 16),
            ("stencil", Items(1), 8),
            ("permute", Items(1), 8),
            ("dropout", Items(1), 8),
            ("polynomial", Items(1), 16),
            ("escape_time", Items(1), 32),
            ("mix_registers", Items(1), 16),
            ("convolve", Items(1), 16),
            ("partial_sums", Items(1), 8),
            ("total", Items(1), 8),
            ("total_by_tree", Items(1), 8),
            ("invert_bytes_strided", Strided, 8),
            ("dot_strided", Strided, 8),
            ("histogram_strided", Strided, 16),
            ("gelu_bf16_strided", Strided, 8),
            ("add_bias", Plane, 16),
            ("transpose", Plane, 16),
            ("blur_bytes", Plane, 16),
            ("row_sum_plain", Rows, 4),
            ("row_max_bf16", Rows, 4),
            ("row_sum_float4", Rows, 4),
            ("row_sum_by_tree", Rows, 4),
            ("argmax", Rows, 4),
            ("matrix_vector", Rows, 4),
            ("log_sum_exp", Rows, 4),
            ("embedding", Rows, 4),
            ("copy_rows", Rows, 4),
            ("swiglu_bf16", Rows, 4),
            ("layer_norm", Rows, 4),
            ("rms_norm_float4", Rows, 4),
            ("rms_norm_bf16", Rows, 4),
            ("softmax_bf16x8", Rows, 4),
            ("softmax_in_place", Rows, 4),
            ("quantize_rows", Rows, 4),
            ("running_max", Rows, 4),
            ("row_histogram", Rows, 4),
            ("compare_bytes", Items(1), 4),
            ("dequantize", Items(1), 4),
            ("black_scholes", Items(1), 16),
            ("rotary_bf16", Items(2), 4),
            ("momentum_strided", Strided, 8),
            ("max_pool", Plane, 16),
            ("residual_norm_bf16", Rows, 4),
            ("softmax_gradient", Rows, 8),
            ("cosine", Rows, 8),
            ("count_mask", Rows, 4),
        ],
    },
    Set {
        name: "unseen",
        files: &[include_str!("kernels/unseen.cu")],
        kernels: &[
            ("lookup_bytes", Items(1), 4),
            ("widen_to_doubles", Items(1), 8),
            ("masked_fill", Items(1), 4),
            ("rgba_to_gray", Items(4), 4),
            ("squared_error_strided", Strided, 8),
            ("heat_step", Plane, 16),
            ("log_softmax_bf16", Rows, 4),
            ("norm_gradient", Rows, 8),
            ("row_variance", Rows, 4),
            ("scale_rows_bf16x4", Rows, 4),
        ],
    },
];

pub struct Case {
    pub kernel: &'static str,
    pub contract: Contract,
    pub request: Request,
    pub elements: u64,
    /// The kernel's last argument.
    pub size: u64,
}

impl Set {
    pub fn source(&self) -> Source {
        Source::new(&format!("{}.cu", self.name), &self.files.concat())
            .header("common.h", include_str!("kernels/common.h"))
    }

    pub fn cases(&self) -> Vec<Case> {
        self.kernels.iter().copied().flat_map(cases).collect()
    }
}

fn cases((kernel, kind, bytes): Kernel) -> impl Iterator<Item = Case> {
    let rule = if kernel.ends_with("by_tree") { BlockRule::Pow2Warps } else { BlockRule::AnyWarps };
    let (contract, most) = (Contract::new().block(rule), BYTES / bytes);
    let pairs = |sizes: &[u64], counts: &[u64]| {
        Vec::from_iter(
            sizes.iter().flat_map(|&size| counts.iter().map(move |&count| (size, count))),
        )
    };
    let sizes = match kind {
        Items(_) | Strided => {
            pairs(&[4_096, 50_000, 300_000, 1 << 20, 5_000_000, 40_000_000, most], &[1])
        }
        Plane => pairs(&[112, 640, 1_920, 5_000], &[64, 1_080, 12_000]),
        Rows => pairs(
            &[64, 128, 384, 1_024, 2_048, 4_096, 12_288, 32_768, 131_072],
            &[16, 128, 512, 2_048, 8_192, 65_536, 500_000],
        ),
    };
    sizes.into_iter().filter(move |(size, count)| size * count <= most).map(move |(size, count)| {
        let items = Request::for_items([size, count]);
        let (contract, request) = match kind {
            Items(each) => (contract.items_per_thread(each), items),
            Plane => (contract.items_per_thread(1), items),
            Strided => {
                (contract.items_per_thread(1).stride(Axis::X), items.policy(GridPolicy::Always))
            }
            Rows => (contract, Request::for_rows(count, size)),
        };
        Case { kernel, contract, request, elements: size * count, size }
    })
}
