//! The tuner's settings, and the table that it fills.

use std::fmt;

use super::search::{Search, cannot_tune};
use super::{Entry, Progress, Space, Stage, Table, Trial};
use crate::{Buffer, Gpu, Result};

/// A kernel whose variants can be checked and compiled before any of them runs.
///
/// A [`TunedKernel`](super::TunedKernel) is one. So is a bare [`Space`], for variants that are
/// compiled already: the trial's launch then refuses those that do not fit.
pub trait Tunable<const N: usize>: Sync {
    /// Its name, source and variants.
    fn space(&self) -> &Space<N>;

    /// Refuses a variant that cannot fit `shape`, without compiling it.
    ///
    /// # Errors
    /// The planner's refusal.
    fn check(&self, _variant: usize, _shape: [u64; N]) -> Result<()> {
        Ok(())
    }

    /// Compiles a variant, unless it has been. Several threads call it at once.
    ///
    /// # Errors
    /// The compiler is missing or refuses the source.
    fn compile(&self, _variant: usize, _shape: [u64; N]) -> Result<()> {
        Ok(())
    }
}

impl<const N: usize> Tunable<N> for Space<N> {
    fn space(&self) -> &Self {
        self
    }
}

/// Times variants on one GPU, a shape at a time, and collects the results in a [`Table`].
pub struct Tuner<'a> {
    pub(super) gpu: Gpu,
    pub(super) rounds: usize,
    pub(super) exhaustive: bool,
    pub(super) seed: Option<(&'a Table, usize)>,
    pub(super) progress: Box<dyn FnMut(&Progress) + 'a>,
    flush_bytes: usize,
    flush: Option<Buffer<u8>>,
    table: Table,
}

impl<'a> Tuner<'a> {
    /// A tuner for `gpu`, with an empty table.
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            rounds: 15,
            exhaustive: false,
            seed: None,
            progress: Box::new(|progress| progress.show()),
            flush_bytes: 256 << 20,
            flush: None,
            table: Table::new(),
        }
    }

    /// Times a variant at most this often instead of 15 times, and at least once.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: rounds.max(1), ..self }
    }

    /// Times every variant in every round. Otherwise those that are clearly slower leave early.
    #[must_use]
    pub fn exhaustive(self) -> Self {
        Self { exhaustive: true, ..self }
    }

    /// Clears this many bytes before each timing instead of 256 MiB. That empties the GPU's cache, and
    /// keeps it busy while the host enqueues the launch. With 0, times include the host's delay.
    #[must_use]
    pub fn flush_bytes(self, bytes: usize) -> Self {
        Self { flush_bytes: bytes, flush: None, ..self }
    }

    /// Searches where `table` points: of the variants that another device or an earlier source
    /// timed, only the `best` that fit here are tried. Those that it has no time for are tried too.
    #[must_use]
    pub fn seed(self, table: &'a Table, best: usize) -> Self {
        Self { seed: Some((table, best.max(1))), ..self }
    }

    /// Reports to `progress` instead of [standard error](Progress::show).
    #[must_use]
    pub fn on_progress(self, progress: impl FnMut(&Progress) + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// The GPU that it times.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// All that it has tuned so far. Save it after each shape, and a kill loses at most one.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Drops the variants that do not fit, compiles the rest, compares their outputs if the trial
    /// asks for it, and times them.
    ///
    /// # Errors
    /// The stream is being captured, no variant runs, one launches nothing on the tuner's `Gpu`,
    /// most outputs differ from the first, the compiler is missing, or a variant faults. The table
    /// is then as it was.
    pub fn tune<D, const N: usize>(
        &mut self,
        kernel: &impl Tunable<N>,
        mut trial: Trial<'_, D, N>,
    ) -> Result<Entry<'_>> {
        let (space, shape) = (kernel.space(), trial.shape);
        let failed = |why| cannot_tune(space, &shape, why);
        if self.gpu.is_capturing()? {
            return Err(failed("nothing can be timed during graph capture"));
        }
        trial.reset(&self.gpu)?;
        let outcomes = Search::new(self, kernel, &mut trial).run();
        let restored = trial.reset(&self.gpu);
        let outcomes = outcomes?;
        restored?;

        let device = self.gpu.device();
        self.table.record(device, space, shape, outcomes)?;
        let entry = self.table.get(device, space, shape);
        let entry = entry.ok_or_else(|| failed("no variant ran"))?;
        let stage = Stage::Finished(entry);
        (self.progress)(&Progress {
            kernel: space.name(),
            shape: &shape,
            stage,
            done: 1,
            total: 1,
        });
        Ok(entry)
    }

    pub(super) fn flush_cache(&mut self) -> Result<()> {
        match &mut self.flush {
            Some(buffer) => buffer.zero(),
            None => self.gpu.zeros(self.flush_bytes).map(|buffer| self.flush = Some(buffer)),
        }
    }
}

impl fmt::Debug for Tuner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}
