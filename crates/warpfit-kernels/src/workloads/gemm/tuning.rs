//! The product's variants in a tuning table.

use std::sync::LazyLock;

use warpfit::tune::{Choice, Space, Table, Trial, Tunable};
use warpfit::{Buffer, Error, Result, Variant};

use super::{GemmShape, GemmVariant, GroupedGemm};
use crate::workloads::{bf16, invalid};

static SPACE: LazyLock<Space<4>> = LazyLock::new(|| {
    let space = Space::new("grouped_gemm", ["groups", "rows", "k", "n"], GemmVariant::all());
    let sources = GemmVariant::all().map(|variant| variant.source(0));
    sources.fold(space.expect("the variants have distinct names"), |space, source| {
        space.source(&source)
    })
});

impl GroupedGemm {
    /// Takes the tile and the stages from `table`, if that has this kernel on this GPU.
    #[must_use]
    pub fn tuned(self, table: &Table) -> Self {
        Self { lookup: Some(table.lookup(self.gpu.device(), &SPACE)), ..self }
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
    GemmVariant::all()
        .nth(position)
        .ok_or_else(|| invalid(format!("there is no variant {position}")))
}

impl Tunable<4> for GroupedGemm {
    fn space(&self) -> &Space<4> {
        &SPACE
    }

    fn check(&self, position: usize, _: [u64; 4]) -> Result<()> {
        // The kernel strides, so whether it fits does not depend on the number of tiles.
        let request = variant_at(position)?.request(1);
        let planned =
            self.gpu.planner().choose([Variant::new(&self.slots[position].uncompiled, request)]);
        planned
            .map(drop)
            .map_err(|cause| Error::refused(SPACE.name(), std::panic::Location::caller(), cause))
    }

    fn compile(&self, position: usize, [_, _, k, _]: [u64; 4]) -> Result<()> {
        self.compile_variant(variant_at(position)?, k)
    }
}
