//! The grouped product: the tile follows the shape, and the stages follow shared memory.

mod hopper;
mod shape;
mod tuning;
mod variant;

use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warpfit::{
    Axis, Buffer, Contract, DeclaredKernel, Error, Gpu, Kernel, Mapping, Plan, Result, Variant,
};

pub use shape::GemmShape;
pub use variant::GemmVariant;

use super::{BF16_PER_CHUNK, PORTABLE, bf16, expect_shape};

const CONTRACT: Contract = PORTABLE.mapping(Axis::X, Mapping::PerBlock(1)).stride(Axis::X);

/// A grouped matrix product in bfloat16, summed in `f32` on the matrix units.
///
/// `a` is rows × k, with the groups' rows one after another. `b` is groups × n × k. Each row of
/// `c`, which is rows × n, becomes that row of `a` times the transpose of its group's matrix.
#[derive(Debug)]
pub struct GroupedGemm {
    gpu: Gpu,
    /// One for each variant, by its index.
    slots: Vec<Slot>,
    /// Set once the compiler has refused a variant for Hopper, which the others then replace.
    has_old_compiler: AtomicBool,
    tuned: Option<tuning::Tuned>,
}

#[derive(Debug)]
struct Slot {
    /// Stands in for the kernel, so that a variant that cannot fit is never compiled.
    uncompiled: Kernel,
    /// For any k, and for a k of whole chunks.
    compiled: [OnceLock<DeclaredKernel>; 2],
}

impl GroupedGemm {
    /// The product on `gpu`. Each variant is compiled when it is first planned.
    pub fn new(gpu: &Gpu) -> Self {
        let slot = |variant: GemmVariant| Slot {
            uncompiled: Kernel::new(&variant.to_string(), variant.facts(), CONTRACT),
            compiled: Default::default(),
        };
        let slots = GemmVariant::with_hopper().map(slot).collect();
        Self { gpu: gpu.clone(), slots, has_old_compiler: AtomicBool::new(false), tuned: None }
    }

    /// The variants that suit `shape`, best first: by the [table](Self::tuned), or by rule of thumb.
    pub fn preference(&self, shape: &GemmShape) -> Vec<GemmVariant> {
        self.tuned_order(shape).unwrap_or_else(|| variant::preference(shape, self.gpu.device()))
    }

    /// Runs the first variant of the [`preference`](Self::preference) that fits.
    ///
    /// # Errors
    /// As [`run_first_of`](Self::run_first_of).
    #[track_caller]
    pub fn run(
        &self,
        shape: &GemmShape,
        a: &Buffer<bf16>,
        b: &Buffer<bf16>,
        c: &mut Buffer<bf16>,
    ) -> Result<(GemmVariant, Plan)> {
        self.run_first_of(&self.preference(shape), shape, a, b, c)
    }

    /// Runs the first of `variants` that fits.
    ///
    /// # Errors
    /// The buffers do not have the shape, no variant fits, the compiler is missing, or the driver fails.
    #[track_caller]
    pub fn run_first_of(
        &self,
        variants: &[GemmVariant],
        shape: &GemmShape,
        a: &Buffer<bf16>,
        b: &Buffer<bf16>,
        c: &mut Buffer<bf16>,
    ) -> Result<(GemmVariant, Plan)> {
        let (k, n) = (shape.k as usize, shape.n as usize);
        expect_shape(&self.gpu, "a", a, &[shape.rows, k])?;
        expect_shape(&self.gpu, "b", b, &[shape.group_rows().len(), n, k])?;
        expect_shape(&self.gpu, "c", c, &[shape.rows, n])?;
        let (variant, kernel, plan) = self.plan(variants, shape)?;
        let bands = shape.bands(variant);
        expect_shape(&self.gpu, "shape", bands, &[bands.len()])?;
        let count = bands.len() as u64;
        // SAFETY: the arguments are the kernel's. The bands lie within the shapes that were just
        // checked, and the plan has the block and shared memory that the variant is compiled for.
        unsafe { self.gpu.execute(kernel, &plan, &[a, b, c, bands, &count, &shape.n, &shape.k]) }?;
        Ok((variant, plan))
    }

    fn compiled(&self, variant: GemmVariant, k: u64) -> &OnceLock<DeclaredKernel> {
        &self.slots[variant.index()].compiled[usize::from(k.is_multiple_of(BF16_PER_CHUNK))]
    }

    fn compile_variant(&self, variant: GemmVariant, k: u64) -> Result<()> {
        if self.compiled(variant, k).get().is_none() {
            let source = variant.source(k as usize);
            let module = match variant.facts().arch {
                Some(arch) => self.gpu.load(warpfit::compile(&source, arch)?)?,
                None => self.gpu.compile(&source)?,
            };
            let kernel = module.declare("grouped_gemm", CONTRACT)?;
            self.compiled(variant, k).get_or_init(|| kernel.named(&variant.to_string()));
        }
        Ok(())
    }

    /// `variant` as the planner sees it, with its real facts once it is compiled.
    fn candidate(&self, variant: GemmVariant, k: u64, tiles: u64) -> Variant<'_> {
        let slot = &self.slots[variant.index()];
        let kernel = self.compiled(variant, k).get().and_then(|kernel| kernel.kernels().next());
        let compiles =
            slot.uncompiled.facts().arch.is_none() || !self.has_old_compiler.load(Relaxed);
        Variant::new(kernel.unwrap_or(&slot.uncompiled), variant.request(tiles))
            .needs(hopper::WHOLE_CHUNKS, variant.takes(k))
            .needs(hopper::NEW_COMPILER, compiles)
    }

    /// Chooses, compiles the choice, and chooses again with its real facts.
    #[track_caller]
    fn plan(
        &self,
        variants: &[GemmVariant],
        shape: &GemmShape,
    ) -> Result<(GemmVariant, &DeclaredKernel, Plan)> {
        let k = shape.k.into();
        let candidates =
            variants.iter().map(|&variant| self.candidate(variant, k, shape.tiles(variant)));
        let site = Location::caller();
        loop {
            let likely = self.gpu.planner().choose(candidates.clone());
            let likely = likely.map_err(|cause| Error::refused("grouped_gemm", site, cause))?;
            let variant = variants[likely.variant()];
            let Some(kernel) = self.compiled(variant, k).get() else {
                match self.compile_variant(variant, k) {
                    Err(Error::Compile { .. }) if variant.facts().arch.is_some() => {
                        self.has_old_compiler.store(true, Relaxed);
                    }
                    outcome => outcome?,
                }
                continue;
            };
            // The two choices differ only if another thread has compiled a variant in between.
            let plan = kernel.choose(candidates.clone())?;
            if plan.variant() == likely.variant() {
                return Ok((variant, kernel, plan));
            }
        }
    }
}
