//! The bias gradient: a grid that fills the GPU, however narrow the matrix.

use warpfit::tune::Lookup;
use warpfit::{
    Axis, BlockRule, Buffer, DeclaredKernel, Gpu, GridPolicy, Plan, Request, Result, Source,
};

use super::tuning::tuned_setting;
use super::{BF16_PER_CHUNK, PORTABLE, bf16, expect_shape};

/// Chunks by rows.
const PARTIAL_BLOCK: [u64; 2] = [32, 8];
/// Fewer rows a thread are not worth another row of partial sums.
const LEAST_ROWS_PER_THREAD: u64 = 4;

/// The sum of each column of a matrix. It uses no atomics: the same plan gives the same bits.
#[derive(Debug)]
pub struct BiasGradient {
    pub(super) gpu: Gpu,
    partial: DeclaredKernel,
    finish: DeclaredKernel,
    partial_sums: Buffer<f32>,
    row_blocks: Option<u64>,
    pub(super) lookup: Option<Lookup<2>>,
}

impl BiasGradient {
    /// The kernels' source.
    pub fn source() -> Source {
        Source::new("bias_gradient.cu", include_str!("../../kernels/bias_gradient.cu"))
    }

    /// Compiles the kernels for `gpu`.
    ///
    /// # Errors
    /// The compiler is missing, or the driver fails.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let module = gpu.compile(&Self::source())?;
        let contract = PORTABLE.items_per_thread(1).block(BlockRule::AnyWarps).block_axis(Axis::Y);
        let over_rows = contract.items_per_thread([1, LEAST_ROWS_PER_THREAD]).stride(Axis::Y);
        Ok(Self {
            gpu: gpu.clone(),
            partial: module.declare("bias_partial", over_rows)?,
            finish: module.declare("bias_finish", contract)?,
            partial_sums: gpu.zeros(0)?,
            row_blocks: None,
            lookup: None,
        })
    }

    /// Asks for this many blocks down each column, at least 1, instead of as many as fill the GPU.
    #[must_use]
    pub fn row_blocks(self, blocks: u64) -> Self {
        Self { row_blocks: Some(blocks.max(1)), ..self }
    }

    /// Writes the sums of the `rows` rows of `gradient`. It returns the plan of the first of its
    /// two launches; the second adds up that one's blocks.
    ///
    /// # Errors
    /// `gradient` does not have one column for each sum, no launch fits, or the driver fails.
    #[track_caller]
    pub fn run(
        &mut self,
        gradient: &Buffer<bf16>,
        rows: usize,
        sums: &mut Buffer<f32>,
    ) -> Result<Plan> {
        let tuned = tuned_setting(self.lookup.as_ref(), [rows as u64, sums.len() as u64]);
        self.run_with(self.row_blocks.or(tuned), gradient, rows, sums)
    }

    #[track_caller]
    pub(super) fn run_with(
        &mut self,
        row_blocks: Option<u64>,
        gradient: &Buffer<bf16>,
        rows: usize,
        sums: &mut Buffer<f32>,
    ) -> Result<Plan> {
        let columns = sums.len();
        expect_shape(&self.gpu, "sums", sums, &[columns])?;
        expect_shape(&self.gpu, "gradient", gradient, &[rows, columns])?;
        let (rows, columns, count) = (rows as u64, columns as u64, gradient.len() as u64);

        let fold = rows_to_fold(columns);
        let width = columns * fold / BF16_PER_CHUNK;
        let request = Request::for_items([width, rows.div_ceil(fold)]).block(PARTIAL_BLOCK);
        let plan = self.partial.plan(match row_blocks {
            Some(blocks) if count > 0 => request.grid([width.div_ceil(PARTIAL_BLOCK[0]), blocks]),
            _ => request.policy(GridPolicy::Fill),
        })?;

        // The planner chose the grid, so the room for its results comes from the plan.
        let partial_rows = if plan.is_empty() { 0 } else { plan.grid().y * fold };
        let needed = (partial_rows * columns) as usize;
        if self.partial_sums.len() < needed {
            self.partial_sums = self.gpu.zeros(needed)?;
        }
        let request = Request::for_items(columns).block(finish_block(partial_rows, columns));
        let last = self.finish.plan(request)?;
        let partial_sums = &self.partial_sums;
        // SAFETY: the arguments are the kernels'. The first reads `count` values from an aligned
        // start and writes `needed`; the second reads those and writes `columns`.
        unsafe {
            self.gpu.execute(&self.partial, &plan, &[gradient, partial_sums, &count, &width])?;
            self.gpu.execute(
                &self.finish,
                &last,
                &[partial_sums, sums, &partial_rows, &columns],
            )?;
        }
        Ok(plan)
    }
}

/// How many rows the first kernel treats as one: enough for whole chunks, and for a narrow matrix
/// enough to leave few threads of a block without a column.
fn rows_to_fold(columns: u64) -> u64 {
    const TILE: u64 = PARTIAL_BLOCK[0] * BF16_PER_CHUNK;
    let suits = |width: u64| {
        width.is_multiple_of(TILE) || (width >= 16 * TILE && width.is_multiple_of(BF16_PER_CHUNK))
    };
    let mut fold = 1;
    while !suits(columns * fold) {
        fold *= 2;
    }
    fold
}

/// Columns by rows of partial sums. A narrow matrix leaves many such rows to few blocks.
fn finish_block(partial_rows: u64, columns: u64) -> [u64; 2] {
    let across = columns.next_power_of_two().min(8);
    [across, if partial_rows > 1024 { 1024 } else { 256 } / across]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folded_rows_are_whole_chunks_and_waste_few_threads() {
        for columns in 1..20_000 {
            let width = columns * rows_to_fold(columns);
            assert_eq!(width % BF16_PER_CHUNK, 0, "{columns}");
            assert!(width * 16 >= width.next_multiple_of(256) * 15, "{columns}");
        }
        assert_eq!([0, 768, 3072].map(rows_to_fold), [1; 3]);
    }
}
