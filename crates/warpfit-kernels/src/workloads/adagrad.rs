//! Sparse Adagrad: a direct kernel while it fits, and its strided twin beyond.

use warpfit::{
    Axis, BlockRule, Buffer, DeclaredKernel, Gpu, GridPolicy, Mapping, Plan, Request, Result,
    Source,
};

use super::{PORTABLE, expect_shape, row_length};

const THREADS: u64 = 1024;
/// The direct kernel and its twin, moving one float at a time, then four.
const KERNELS: [[&str; 2]; 2] =
    [["adagrad_direct<1>", "adagrad_strided<1>"], ["adagrad_direct<4>", "adagrad_strided<4>"]];

/// Row-wise Adagrad on some rows of an embedding table, with a block of (group, 1024 / group).
#[derive(Clone, Debug)]
pub struct SparseAdagrad {
    gpu: Gpu,
    any_width: DeclaredKernel,
    by_fours: DeclaredKernel,
    learning_rate: f32,
    epsilon: f32,
}

impl SparseAdagrad {
    /// The kernels' source.
    pub fn source() -> Source {
        let text = include_str!("../../kernels/sparse_adagrad.cu");
        KERNELS
            .into_iter()
            .flatten()
            .fold(Source::new("sparse_adagrad.cu", text), Source::instantiate)
    }

    /// Compiles the kernels for `gpu`.
    ///
    /// # Errors
    /// The compiler is missing, or the driver fails.
    pub fn new(gpu: &Gpu, learning_rate: f32, epsilon: f32) -> Result<Self> {
        let module = gpu.compile(&Self::source())?;
        let contract = PORTABLE
            .mapping(Axis::X, Mapping::PerBlockRow)
            .block(BlockRule::AnyWarps)
            .block_axis(Axis::Y);
        let [any_width, by_fours] = KERNELS.map(|[direct, twin]| {
            // Under the largest legal grid most blocks would pay for a loop that runs once.
            let twin = module.declare(twin, contract.stride(Axis::X))?;
            let twin = twin.adapt(|request| request.policy(GridPolicy::Always));
            module.declare(direct, contract)?.or(twin)
        });
        let (any_width, by_fours) = (any_width?, by_fours?);
        Ok(Self { gpu: gpu.clone(), any_width, by_fours, learning_rate, epsilon })
    }

    /// For each index, with `g` its row of `gradients`: adds the mean of `g²` to its moment, then
    /// takes `learning_rate × g ÷ (√moment + epsilon)` from its `width` weights.
    ///
    /// An index beyond the table is skipped. The indices must differ: the row of a repeated one
    /// gets an unspecified mix of its updates. The plan's variant is 1 if the twin ran.
    ///
    /// # Errors
    /// The buffers do not have one row for each moment or index, no launch fits, or the driver fails.
    #[track_caller]
    pub fn run(
        &self,
        weights: &mut Buffer<f32>,
        moments: &mut Buffer<f32>,
        width: usize,
        indices: &Buffer<u32>,
        gradients: &Buffer<f32>,
    ) -> Result<Plan> {
        let (table_rows, count) = (moments.len(), indices.len());
        expect_shape(&self.gpu, "moments", moments, &[table_rows])?;
        expect_shape(&self.gpu, "weights", weights, &[table_rows, width])?;
        expect_shape(&self.gpu, "indices", indices, &[count])?;
        expect_shape(&self.gpu, "gradients", gradients, &[count, width])?;
        let (table_rows, count, width) =
            (table_rows as u64, count as u64, row_length("width", width)?);

        let (kernel, pieces) = match width % 4 {
            0 => (&self.by_fours, width / 4),
            _ => (&self.any_width, width),
        };
        let group = u64::from(pieces).next_power_of_two().min(self.gpu.device().limits().lanes);
        let request = Request::for_items(count).block([group, THREADS / group]);
        let (rate, epsilon) = (&self.learning_rate, &self.epsilon);
        // SAFETY: the arguments are the kernels'. They stay within the shapes that were just
        // checked, since they test each index, and a buffer starts on a multiple of four floats.
        unsafe {
            self.gpu.launch(
                kernel,
                request,
                &[weights, moments, indices, gradients, &table_rows, &count, &width, rate, epsilon],
            )
        }
    }
}
