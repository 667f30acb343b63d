//! Tuning for the workloads whose launch has one number to choose.
//!
//! The first variant leaves that number to the planner, and the others set it to a power of two.

use std::sync::{Arc, LazyLock};

use warpfit::tune::{Lookup, Origin, Space, Table, Trial};
use warpfit::{Buffer, Source};

use super::{BiasGradient, CrossEntropy, bf16};

fn space(name: &str, source: &Source, setting: &str, most: u64) -> Space<2> {
    let powers = (0..=most.ilog2()).map(|exponent| format!("{setting}={}", 1 << exponent));
    let space =
        Space::new(name, ["rows", "columns"], ["planned".to_owned()].into_iter().chain(powers));
    space.expect("the variants have distinct names").source(source)
}

fn setting(position: usize) -> Option<u64> {
    1_u64.checked_shl(position.checked_sub(1)?.try_into().ok()?)
}

/// The planner's rule follows the real shape, so only a table that has that shape overrides it.
pub(super) fn tuned_setting(lookup: Option<&Lookup<2>>, shape: [u64; 2]) -> Option<u64> {
    let choice = lookup?.choose(shape);
    setting(*choice.order().first().filter(|_| choice.origin() == Origin::Tuned)?)
}

impl CrossEntropy {
    /// Its variants in a tuning table: the planner's warps, or 1 to 32.
    pub fn space() -> &'static Space<2> {
        static SPACE: LazyLock<Space<2>> =
            LazyLock::new(|| space("cross_entropy", &CrossEntropy::source(), "warps", 32));
        &SPACE
    }

    /// Takes the warps from `table`, at the shapes that it has for this GPU.
    #[must_use]
    pub fn tuned(mut self, table: &Table) -> Self {
        self.lookup = Some(Arc::new(table.lookup(self.gpu.device(), Self::space())));
        self
    }

    /// A [`run`](Self::run) on logits and losses, for a [`Tuner`](warpfit::tune::Tuner), which
    /// restores the logits.
    pub fn trial<'a>(
        &self,
        logits_and_losses: &'a mut (Buffer<bf16>, Buffer<f32>),
        columns: usize,
        targets: &'a Buffer<i32>,
    ) -> Trial<'a, (Buffer<bf16>, Buffer<f32>), 2> {
        let mut workload = self.clone();
        workload.lookup = None;
        let shape = [targets.len() as u64, columns as u64];
        let trial = Trial::new(shape, logits_and_losses, move |position, (logits, losses)| {
            workload.num_warps = setting(position);
            workload.run(logits, columns, targets, 1.0, losses)
        });
        trial.restore(|(logits, _)| logits)
    }
}

impl BiasGradient {
    /// Its variants in a tuning table: a grid that fills the GPU, or 1 to 1,024 blocks down each column.
    pub fn space() -> &'static Space<2> {
        static SPACE: LazyLock<Space<2>> =
            LazyLock::new(|| space("bias_gradient", &BiasGradient::source(), "row_blocks", 1024));
        &SPACE
    }

    /// Takes the blocks down each column from `table`, at the shapes that it has for this GPU.
    #[must_use]
    pub fn tuned(mut self, table: &Table) -> Self {
        self.lookup = Some(table.lookup(self.gpu.device(), Self::space()));
        self
    }

    /// A [`run`](Self::run), for a [`Tuner`](warpfit::tune::Tuner).
    pub fn trial<'a>(
        &'a mut self,
        gradient: &'a Buffer<bf16>,
        rows: usize,
        sums: &'a mut Buffer<f32>,
    ) -> Trial<'a, Buffer<f32>, 2> {
        Trial::new([rows as u64, sums.len() as u64], sums, move |position, sums| {
            self.run_with(setting(position), gradient, rows, sums)
        })
    }
}
