//! The tiles and pipeline depths that the product can be compiled for.

use std::fmt;
use std::str::FromStr;

use warpfit::{Device, Error, Facts, GridPolicy, Limits, Request, Source};

use super::{GemmShape, hopper};
use crate::workloads::{BF16_PER_CHUNK, invalid};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// Along m, n and k.
    pub size: [u32; 3],
    pub warps: [u32; 3],
    /// Deepest first.
    pub stages: &'static [u32],
}

/// Smallest first.
const TILES: &[Tile] = &[
    Tile { size: [16, 16, 256], warps: [1, 1, 4], stages: &[4, 2] },
    Tile { size: [32, 32, 128], warps: [1, 1, 4], stages: &[8, 6, 4, 2] },
    Tile { size: [16, 64, 128], warps: [1, 4, 1], stages: &[4, 3] },
    Tile { size: [32, 128, 64], warps: [1, 4, 1], stages: &[4, 3] },
    Tile { size: [64, 64, 64], warps: [2, 2, 1], stages: &[8, 6, 4, 2] },
    Tile { size: [64, 128, 64], warps: [2, 2, 1], stages: &[4, 3, 2] },
    Tile { size: [128, 128, 64], warps: [2, 2, 1], stages: &[3, 2] },
];

/// A tile with a number of pipeline stages. Its name, such as `64x128x64s4`, gives the tile along
/// m, n and k, then the stages. A name that ends in `-wgmma` is of a variant for Hopper alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GemmVariant {
    index: usize,
    tile: &'static Tile,
    stages: u32,
    is_hopper: bool,
}

impl GemmVariant {
    /// Every portable variant. Each is right for every shape, and compiles for every GPU.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::with_hopper().filter(|variant| !variant.is_hopper)
    }

    /// [`all`](Self::all), then those that only a GPU of `device`'s architecture has. On Hopper
    /// those need a `k` that is a positive multiple of 8, and NVRTC 12.6.
    pub fn on(device: &Device) -> impl Iterator<Item = Self> + Clone + use<> {
        let is_hopper = hopper::arch().runs_on(device.arch());
        Self::with_hopper().filter(move |variant| is_hopper || !variant.is_hopper)
    }

    pub(super) fn with_hopper() -> impl Iterator<Item = Self> + Clone {
        let tiles = TILES.iter().map(|tile| (tile, false));
        let tiles = tiles.chain(hopper::TILES.iter().map(|tile| (tile, true)));
        let all = tiles.flat_map(|(tile, own)| tile.stages.iter().map(move |&n| (tile, n, own)));
        all.enumerate().map(|(index, (tile, stages, is_hopper))| Self {
            index,
            tile,
            stages,
            is_hopper,
        })
    }

    /// What a block computes in one stage, along m, n and k.
    pub fn tile(self) -> [u32; 3] {
        self.tile.size
    }

    /// The stages that shared memory holds at once.
    pub fn stages(self) -> u32 {
        self.stages
    }

    /// The warps of a block.
    pub fn num_warps(self) -> u64 {
        self.tile.warps.iter().product::<u32>().into()
    }

    /// Bytes of shared memory.
    pub fn smem(self) -> u64 {
        let [m, n, k] = self.tile.size;
        let stages = u64::from(self.stages * (m + n) * k) * size_of::<half::bf16>() as u64;
        stages + if self.is_hopper { hopper::SMEM_BESIDE_STAGES } else { 0 }
    }

    /// The kernel's source for a product with this `k`. Only whether 8 divides it matters.
    /// A variant for Hopper compiles for `sm_90a`.
    pub fn source(self, k: usize) -> Source {
        if self.is_hopper {
            return hopper::source(self.tile.size[1], self.stages, self.smem());
        }
        let text = include_str!("../../../kernels/grouped_gemm.cu");
        let names = ["TILE_M", "TILE_N", "TILE_K", "WARPS_M", "WARPS_N", "WARPS_K"];
        let values = self.tile.size.into_iter().chain(self.tile.warps);
        let source = Source::new("grouped_gemm.cu", text)
            .define("STAGES", self.stages)
            .define("ALIGNED", (k as u64).is_multiple_of(BF16_PER_CHUNK));
        names
            .into_iter()
            .zip(values)
            .fold(source, |source, (name, value)| source.define(name, value))
    }

    pub(super) fn request(self, tiles: u64) -> Request {
        // A block for Hopper loads its next tile while it writes the last, so it stays.
        let policy = if self.is_hopper { GridPolicy::Fill } else { GridPolicy::OverflowOnly };
        Request::for_items(tiles).num_warps(self.num_warps()).smem(self.smem()).policy(policy)
    }

    /// What is known before it is compiled.
    pub(super) fn facts(self) -> Facts {
        let mut facts = Facts::new();
        facts.arch = self.is_hopper.then(hopper::arch);
        facts
    }

    pub(super) fn takes(self, k: u64) -> bool {
        !self.is_hopper || (k > 0 && k.is_multiple_of(BF16_PER_CHUNK))
    }

    /// The blocks that an SM's shared memory holds.
    pub(super) fn resident(self, limits: &Limits) -> u64 {
        limits.smem_per_sm / (self.smem() + limits.reserved_smem_per_block)
    }

    /// Goes by the bytes that the busiest SM loads, and then prefers Hopper's. Within a tile the
    /// deepest pipeline comes first, unless it leaves no room for a second block that has work to do.
    pub(super) fn cost(self, tiles: u64, limits: &Limits) -> u64 {
        let ([m, n, _], tiles_per_sm) = (self.tile(), tiles.div_ceil(limits.sm_count.unwrap_or(1)));
        let is_alone = self.resident(limits) < 2 && tiles_per_sm > 1;
        let ties = 2 * u64::from(!self.is_hopper) + u64::from(is_alone);
        tiles_per_sm.saturating_mul(4 * u64::from(m + n)).saturating_add(ties)
    }

    pub(super) fn is_for_hopper(self) -> bool {
        self.is_hopper
    }

    pub(super) fn index(self) -> usize {
        self.index
    }
}

impl fmt::Display for GemmVariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [m, n, k] = self.tile.size;
        let family = if self.is_hopper { "-wgmma" } else { "" };
        f.pad(&format!("{m}x{n}x{k}s{}{family}", self.stages))
    }
}

impl fmt::Debug for GemmVariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for GemmVariant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::with_hopper().find(|variant| variant.to_string() == name).ok_or_else(|| {
            let known: Vec<_> = Self::with_hopper().collect();
            invalid(format!("there is no variant `{name}`; the variants are {known:?}"))
        })
    }
}

/// The rule of thumb: the lowest cost first.
pub(super) fn preference(shape: &GemmShape, device: &Device) -> Vec<GemmVariant> {
    let mut variants: Vec<_> =
        GemmVariant::on(device).filter(|variant| variant.takes(shape.k.into())).collect();
    variants.sort_by_cached_key(|&variant| variant.cost(shape.tiles(variant), device.limits()));
    variants
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_and_parse_back() {
        for variant in GemmVariant::with_hopper() {
            assert_eq!(variant.to_string().parse::<GemmVariant>().unwrap(), variant);
        }
        let error = "64x64".parse::<GemmVariant>().unwrap_err().to_string();
        assert!(error.contains("no variant `64x64`") && error.contains("64x64x64s8"), "{error}");
    }
}
