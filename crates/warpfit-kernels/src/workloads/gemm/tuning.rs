//! The product's variants in a tuning table.

use std::sync::LazyLock;

use warpfit::tune::{Choice, Space, Table, Trial, Tunable};
use warpfit::{Buffer, Error, Result};

use super::{GemmShape, GemmVariant, GroupedGemm, hopper};
use crate::workloads::{bf16, invalid};

/// Two spaces, so that a change for Hopper outdates no other GPU's table.
static PORTABLE: LazyLock<Space<4>> = LazyLock::new(|| space_of(GemmVariant::all()));
static HOPPER: LazyLock<Space<4>> = LazyLock::new(|| space_of(GemmVariant::with_hopper()));

fn space_of(variants: impl Iterator<Item = GemmVariant> + Clone) -> Space<4> {
    let space = Space::new("grouped_gemm", ["groups", "rows", "k", "n"], variants.clone());
    let sources = variants.map(|variant| variant.source(0));
    sources.fold(space.expect("the variants have distinct names"), |space, source| {
        space.source(&source)
    })
}

impl GroupedGemm {
    /// Takes the tile and the stages from `table`, if that has this kernel on this GPU.
    #[must_use]
    pub fn tuned(self, table: &Table) -> Self {
        Self { lookup: Some(table.lookup(self.gpu.device(), self.space())), ..self }
    }

    /// What the table says of `shape`, if there is one.
    pub fn choice(&self, shape: &GemmShape) -> Option<Choice<'_>> {
        self.lookup.as_ref().map(|lookup| lookup.choose(shape.dimensions()))
    }

    /// The product of these buffers, for a [`Tuner`](warpfit::tune::Tuner).
    pub fn trial<'a>(
        &'a self,
        shape: &'a GemmShape,
        a: &'a Buffer<bf16>,
        b: &'a Buffer<bf16>,
        c: &'a mut Buffer<bf16>,
    ) -> Trial<'a, Buffer<bf16>, 4> {
        Trial::new(shape.dimensions(), c, move |position, c| {
            self.run_first_of(&[variant_at(position)?], shape, a, b, c)
        })
    }

    /// [Dimensions](GemmShape::dimensions) that span the usual sizes, in under 1 GB each.
    pub fn tuning_shapes() -> impl Iterator<Item = [u64; 4]> {
        let outer =
            [1, 4, 16, 64].map(|groups| [4, 16, 32, 64, 128, 512, 2048].map(|rows| [groups, rows]));
        let inner = [512, 4096].map(|k| [16, 64, 256, 1024, 4096].map(|n| [k, n]));
        let shapes = outer.into_iter().flatten().flat_map(move |[groups, rows]| {
            inner.into_iter().flatten().map(move |[k, n]| [groups, rows, k, n])
        });
        shapes.filter(|[groups, rows, k, n]| {
            groups * rows * n <= 1 << 25 && groups * k * (rows + n) <= 3 << 27
        })
    }

    pub(super) fn tuned_order(&self, shape: &GemmShape) -> Option<Vec<GemmVariant>> {
        let choice = self.choice(shape).filter(|choice| choice.tuned_shape().is_some())?;
        choice.order().iter().map(|&position| variant_at(position).ok()).collect()
    }
}

fn variant_at(position: usize) -> Result<GemmVariant> {
    GemmVariant::with_hopper()
        .nth(position)
        .ok_or_else(|| invalid(format!("there is no variant {position}")))
}

impl Tunable<4> for GroupedGemm {
    fn space(&self) -> &Space<4> {
        if hopper::arch().runs_on(self.gpu.device().arch()) { &HOPPER } else { &PORTABLE }
    }

    fn check(&self, position: usize, [_, _, k, _]: [u64; 4]) -> Result<()> {
        // The kernel strides, so whether it fits does not depend on the number of tiles.
        let planned = self.gpu.planner().choose([self.candidate(variant_at(position)?, k, 1)]);
        planned.map(drop).map_err(|cause| {
            Error::refused(self.space().name(), std::panic::Location::caller(), cause)
        })
    }

    fn compile(&self, position: usize, [_, _, k, _]: [u64; 4]) -> Result<()> {
        self.compile_variant(variant_at(position)?, k)
    }
}
