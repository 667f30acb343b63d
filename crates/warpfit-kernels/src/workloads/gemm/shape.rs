//! The groups of a grouped product, cut into bands of rows for each height of tile.

use warpfit::{Buffer, Gpu, Result};

use super::GemmVariant;
use crate::workloads::row_length;

/// The kernel's `Band`: its first row, its rows, and its group.
pub(super) type Band = [u32; 3];

/// The sizes of a grouped product, ready on one GPU. Make it once and run it many times.
#[derive(Debug)]
pub struct GemmShape {
    group_rows: Vec<usize>,
    pub(super) rows: usize,
    pub(super) k: u32,
    pub(super) n: u32,
    bands: Vec<(u32, Buffer<Band>)>,
}

impl GemmShape {
    /// Groups of `group_rows` rows each, empty ones too, with `k` columns in and `n` columns out.
    ///
    /// # Errors
    /// A size is above 2^30, or the driver fails.
    pub fn new(gpu: &Gpu, group_rows: &[usize], k: usize, n: usize) -> Result<Self> {
        row_length("groups", group_rows.len())?;
        let (k, n) = (row_length("k", k)?, row_length("n", n)?);
        let rows = group_rows.iter().fold(0_usize, |sum, &rows| sum.saturating_add(rows));
        row_length("rows", rows)?;
        let mut heights: Vec<_> = GemmVariant::with_hopper().map(|it| it.tile()[0]).collect();
        heights.sort_unstable();
        heights.dedup();
        let upload = |height| Ok((height, gpu.upload(&cut_into_bands(group_rows, height))?));
        let bands = heights.into_iter().map(upload).collect::<Result<_>>()?;
        Ok(Self { group_rows: group_rows.to_vec(), rows, k, n, bands })
    }

    /// The rows of each group.
    pub fn group_rows(&self) -> &[usize] {
        &self.group_rows
    }

    /// The number of groups, their mean rows rounded up, `k` and `n`: what decides the best tile.
    pub fn dimensions(&self) -> [u64; 4] {
        let groups = self.group_rows.len();
        [groups as u64, self.rows.div_ceil(groups.max(1)) as u64, self.k.into(), self.n.into()]
    }

    pub(super) fn bands(&self, variant: GemmVariant) -> &Buffer<Band> {
        let position = self.bands.partition_point(|(height, _)| *height < variant.tile()[0]);
        &self.bands[position].1
    }

    pub(super) fn tiles(&self, variant: GemmVariant) -> u64 {
        self.bands(variant).len() as u64 * u64::from(self.n.div_ceil(variant.tile()[1]))
    }
}

fn cut_into_bands(group_rows: &[usize], height: u32) -> Vec<Band> {
    let (mut bands, mut first) = (Vec::new(), 0);
    for (group, &rows) in (0..).zip(group_rows) {
        let end = first + rows as u32;
        let tops = (first..end).step_by(height as usize);
        bands.extend(tops.map(|top| [top, height.min(end - top), group]));
        first = end;
    }
    bands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_stop_at_the_end_of_a_group_and_skip_empty_ones() {
        let bands = cut_into_bands(&[3, 0, 33, 16], 16);
        assert_eq!(bands, [[0, 3, 0], [3, 16, 2], [19, 16, 2], [35, 1, 2], [36, 16, 3]]);
    }
}
