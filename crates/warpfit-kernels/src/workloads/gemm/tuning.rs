//! The product's variants in a tuning table.

use std::sync::LazyLock;

use warpfit::tune::{Choice, Estimate, Lookup, Origin, Space, Table, Trial, Tunable};
use warpfit::{Buffer, Device, Error, Result};

use super::{GemmShape, GemmVariant, GroupedGemm, hopper, variant};
use crate::workloads::{bf16, invalid};

/// Two spaces, so that a change for Hopper outdates no other GPU's table.
static PORTABLE: LazyLock<Space<4>> = LazyLock::new(|| space_of(GemmVariant::all()));
static HOPPER: LazyLock<Space<4>> = LazyLock::new(|| space_of(GemmVariant::with_hopper()));

static VARIANTS: LazyLock<Vec<GemmVariant>> =
    LazyLock::new(|| GemmVariant::with_hopper().collect());

fn space_of(variants: impl Iterator<Item = GemmVariant> + Clone) -> Space<4> {
    let space = Space::new("grouped_gemm", ["groups", "rows", "k", "n"], variants.clone());
    let sources = variants.map(|variant| variant.source(0));
    sources.fold(space.expect("the variants have distinct names"), |space, source| {
        space.source(&source)
    })
}

fn space_on(device: &Device) -> &'static Space<4> {
    if hopper::arch().runs_on(device.arch()) { &HOPPER } else { &PORTABLE }
}

/// A table's part for the product on one GPU.
#[derive(Debug)]
pub(super) struct Tuned {
    lookup: Lookup<4>,
    /// Whether it was tuned without the variants for Hopper.
    is_portable: bool,
}

impl Tuned {
    fn new(table: &Table, device: &Device) -> Self {
        let rule = |dimensions @ [groups, rows, _, n]: [u64; 4], position: usize| {
            let variant = VARIANTS[position];
            let [height, width, _] = variant.tile().map(u64::from);
            let tiles =
                groups.saturating_mul(rows.div_ceil(height)).saturating_mul(n.div_ceil(width));
            estimate(variant, dimensions, tiles, device)
        };
        let has_times =
            |space| table.lookup(device, space).choose([1; 4]).origin() != Origin::AuthorOrder;
        let own = space_on(device);
        let space = if has_times(own) || !has_times(&PORTABLE) { own } else { &PORTABLE };
        Self {
            lookup: table.lookup_by(device, space, rule),
            is_portable: std::ptr::eq(space, &*PORTABLE),
        }
    }

    fn choice(
        &self,
        dimensions: [u64; 4],
        tiles: impl Fn(GemmVariant) -> u64,
        device: &Device,
    ) -> Choice<'_> {
        self.lookup.choose_by(dimensions, |position| {
            estimate(VARIANTS[position], dimensions, tiles(VARIANTS[position]), device)
        })
    }

    /// Amends `by_rule`, the variants in the order of the rule of thumb.
    fn order(&self, choice: Choice<'_>, mut by_rule: Vec<GemmVariant>) -> Vec<GemmVariant> {
        // What the table has never timed keeps the place that the rule gives it.
        let untimed = by_rule
            .iter()
            .copied()
            .take_while(|variant| self.is_portable && variant.is_for_hopper());
        let (untimed, order) = (Vec::from_iter(untimed), choice.order());
        if choice.tuned_shape().is_some() {
            return untimed
                .into_iter()
                .chain(order.iter().map(|&position| VARIANTS[position]))
                .collect();
        }
        // The table leaves out those whose output was wrong.
        by_rule.retain(|variant| untimed.contains(variant) || order.contains(&variant.index()));
        by_rule.sort_by_key(|variant| {
            (!untimed.contains(variant), order.first() != Some(&variant.index()))
        });
        by_rule
    }
}

/// The rule of thumb's cost, and what the time grows with: the steps of one block, of the busiest SM
/// and of its waves of resident blocks, and the values that are read and written.
fn estimate(
    variant: GemmVariant,
    dimensions: [u64; 4],
    tiles: u64,
    device: &Device,
) -> Option<Estimate> {
    let limits = device.limits();
    if !variant.takes(dimensions[2]) || variant.smem() > limits.max_smem_per_block {
        return None;
    }
    let on_sm = tiles.div_ceil(limits.sm_count.unwrap_or(1));
    let (waves, on_sm) = (on_sm.div_ceil(variant.resident(limits).max(1)) as f64, on_sm as f64);
    let steps = dimensions[2].div_ceil(variant.tile()[2].into()) as f64;
    let [groups, rows, k, n] = dimensions.map(|size| size as f64);
    let (read, written) = (groups * k * (rows + n), groups * rows * n);
    let terms = [steps, on_sm, on_sm * steps, waves, waves * steps, read, written];
    Some(Estimate::new(variant.cost(tiles, limits) as f64).terms(terms))
}

impl GroupedGemm {
    /// Takes the tile and the stages from `table`, if that has this kernel on this GPU. Between
    /// the tuned shapes the rule of thumb decides, unless the table's timings know better.
    #[must_use]
    pub fn tuned(self, table: &Table) -> Self {
        Self { tuned: Some(Tuned::new(table, self.gpu.device())), ..self }
    }

    /// What the table says of `shape`, if there is one.
    pub fn choice(&self, shape: &GemmShape) -> Option<Choice<'_>> {
        let tiles = |variant| shape.tiles(variant);
        Some(self.tuned.as_ref()?.choice(shape.dimensions(), tiles, self.gpu.device()))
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
        let by_rule = variant::preference(shape, self.gpu.device());
        Some(self.tuned.as_ref()?.order(self.choice(shape)?, by_rule))
    }
}

fn variant_at(position: usize) -> Result<GemmVariant> {
    VARIANTS
        .get(position)
        .copied()
        .ok_or_else(|| invalid(format!("there is no variant {position}")))
}

impl Tunable<4> for GroupedGemm {
    fn space(&self) -> &Space<4> {
        space_on(self.gpu.device())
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use warpfit::tune::Outcome;

    use super::*;

    const SHAPE: [u64; 4] = [64, 64, 4096, 16];

    /// The first two variants on an H100, if the rule of thumb begins with `by_rule`.
    fn first_two(table: &Table, shape: [u64; 4], by_rule: &str) -> String {
        let h100 = Device::named("h100").unwrap();
        let (tuned, first) = (Tuned::new(table, &h100), by_rule.parse().unwrap());
        let tiles = |variant| if variant == first { 1 } else { 1 << 20 };
        let mut by_rule = VARIANTS.clone();
        by_rule.sort_by_key(|&variant| variant != first);
        format!("{:?}", &tuned.order(tuned.choice(shape, tiles, &h100), by_rule)[..2])
    }

    fn table(space: &Space<4>, outcomes: [(&str, Outcome); 2]) -> Table {
        let outcomes = outcomes.map(|(name, outcome)| (space.position(name).unwrap(), outcome));
        let mut table = Table::new();
        table.record(&Device::named("h100").unwrap(), space, SHAPE, outcomes).unwrap();
        table
    }

    fn timed(microseconds: u64) -> Outcome {
        Outcome::Timed(Duration::from_micros(microseconds))
    }

    #[test]
    fn a_table_from_before_the_variants_for_hopper_stays_in_use() {
        let table = table(&PORTABLE, [("64x64x64s2", timed(1)), ("32x32x128s4", timed(2))]);
        assert!(table.to_string().contains("9cb43f7a9ab3450a"), "the released digest: {table}");
        assert_eq!(first_two(&table, SHAPE, "16x16x256s4"), "[64x64x64s2, 32x32x128s4]");
        let hopper = "128x256x64s4-wgmma";
        assert_eq!(first_two(&table, SHAPE, hopper), format!("[{hopper}, 64x64x64s2]"));
    }

    #[test]
    fn one_tuned_shape_overrides_the_rule_nowhere_else_but_bars_a_wrong_variant() {
        let wrong = Outcome::Wrong("it differs".into());
        let table = table(&HOPPER, [("64x64x64s2", timed(1)), ("16x16x256s4", wrong)]);
        let elsewhere = [8, 2048, 4096, 4096];
        assert_eq!(first_two(&table, elsewhere, "128x128x64s3"), "[128x128x64s3, 16x16x256s2]");
        assert!(!first_two(&table, elsewhere, "16x16x256s4").contains("16x16x256s4"));
    }
}
