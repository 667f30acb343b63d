//! Cross entropy: the block follows the row and the device.

use std::sync::Arc;

use warpfit::tune::Lookup;
use warpfit::{
    Axis, BlockRule, Buffer, DeclaredKernel, Device, Gpu, Mapping, Plan, Request, Result, Source,
};

use super::tuning::tuned_setting;
use super::{BF16_PER_CHUNK, CHUNK_BYTES, PORTABLE, bf16, expect_shape, row_length};

/// Cross entropy with its gradient, one block a row.
#[derive(Clone, Debug)]
pub struct CrossEntropy {
    pub(super) gpu: Gpu,
    kernel: DeclaredKernel,
    pub(super) num_warps: Option<u64>,
    pub(super) lookup: Option<Arc<Lookup<2>>>,
}

impl CrossEntropy {
    /// The kernel's source.
    pub fn source() -> Source {
        Source::new("cross_entropy.cu", include_str!("../../kernels/cross_entropy.cu"))
    }

    /// Compiles the kernel for `gpu`.
    ///
    /// # Errors
    /// The compiler is missing, or the driver fails.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let contract = PORTABLE
            .mapping(Axis::X, Mapping::PerBlock(1))
            .stride(Axis::X)
            .block(BlockRule::AnyWarps);
        let kernel = gpu.compile(&Self::source())?.declare("cross_entropy", contract)?;
        Ok(Self { gpu: gpu.clone(), kernel, num_warps: None, lookup: None })
    }

    /// Asks for this many warps a block instead of the planner's choice. It shrinks if it must.
    #[must_use]
    pub fn num_warps(self, warps: u64) -> Self {
        Self { num_warps: Some(warps), ..self }
    }

    /// Writes each row's loss, and replaces its `columns` logits by `scale` times the gradient.
    ///
    /// A row whose target is negative is ignored: its loss and gradient are zero. A target beyond
    /// the row makes both NaN.
    ///
    /// # Errors
    /// The buffers do not have one row for each target, no launch fits, or the driver fails.
    #[track_caller]
    pub fn run(
        &self,
        logits: &mut Buffer<bf16>,
        columns: usize,
        targets: &Buffer<i32>,
        scale: f32,
        losses: &mut Buffer<f32>,
    ) -> Result<Plan> {
        let rows = targets.len();
        expect_shape(&self.gpu, "targets", targets, &[rows])?;
        expect_shape(&self.gpu, "logits", logits, &[rows, columns])?;
        expect_shape(&self.gpu, "losses", losses, &[rows])?;
        let (rows, columns) = (rows as u64, row_length("columns", columns)?);

        let kept = self.chunks_to_keep(columns.into());
        // Only a reading tells the planner that a thread takes a chunk at a time.
        let is_read = self.kernel.kernels().any(|kernel| kernel.reading().is_some());
        let row_len = u64::from(columns).div_ceil(if is_read { 1 } else { BF16_PER_CHUNK });
        let request = Request::for_rows(rows, row_len).smem(u64::from(kept) * CHUNK_BYTES);
        let tuned = tuned_setting(self.lookup.as_deref(), [rows, columns.into()]);
        let request = self.num_warps.or(tuned).map_or(request, |warps| request.num_warps(warps));
        // SAFETY: the arguments are the kernel's. It stays within the shapes that were just
        // checked, whatever the targets are, and within `kept` chunks of shared memory.
        unsafe {
            self.gpu.launch(
                &self.kernel,
                request,
                &[logits, targets, losses, &rows, &columns, &scale, &kept],
            )
        }
    }

    /// How much of a row waits in shared memory between the two passes.
    fn chunks_to_keep(&self, columns: u64) -> u32 {
        let static_smem = self.kernel.kernels().filter_map(|kernel| kernel.facts().static_smem);
        // An extra target judges this same request, so it must fit there too.
        let limit = |device: &Device| device.limits().max_smem_per_block;
        let targets = self.gpu.planner().extra_targets().iter();
        let room = targets.map(limit).fold(limit(self.gpu.device()), u64::min);
        let room = room.saturating_sub(static_smem.sum());
        (columns / BF16_PER_CHUNK).min(room / CHUNK_BYTES) as u32
    }
}
