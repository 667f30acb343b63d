//! The sizes as the choice of a block sees them. They are rounded, so that one choice holds for a
//! whole cell of requests, and a memo can find where it changes by asking once for each cell.

use crate::dim::round_up;
use crate::judge::Case;
use crate::{Dim3, Request};

/// Up to this width, the idle threads at the end of each row of items matter.
const NARROW_ITEMS: u64 = 4096;

/// The end of the quarter of a doubling that holds `size`.
pub(crate) fn cell_end(size: u64) -> u64 {
    round_up(size, 1 << size.max(4).ilog2().saturating_sub(2))
}

impl Case<'_> {
    fn warp_or_cell_end(&self, size: u64, narrow: u64) -> u64 {
        let is_narrow = size <= round_up(narrow, self.lanes);
        cell_end(size).min(if is_narrow { round_up(size, self.lanes) } else { u64::MAX })
    }

    /// The same for the items on x, where there are several rows of them.
    pub(crate) fn width_cell_end(&self, width: u64) -> u64 {
        self.warp_or_cell_end(width, NARROW_ITEMS)
    }

    /// The same for a row's length, which also bounds the block.
    pub(crate) fn row_cell_end(&self, row_len: u64) -> u64 {
        self.warp_or_cell_end(row_len, self.limits.max_threads_per_block)
    }

    /// The request, with each size at the end of its cell.
    pub(super) fn coarse_request(&self) -> Request {
        let coarse = |size: Dim3| Dim3::from_fn(|axis| cell_end(size[axis]));
        let items = self.request.items.map(|items| match items.y > 1 || items.z > 1 {
            true => Dim3 { x: self.width_cell_end(items.x), ..coarse(items) },
            false => coarse(items),
        });
        let row_len = self.request.row_len.map(|row_len| self.row_cell_end(row_len));
        Request { items, grid: self.request.grid.map(coarse), row_len, ..*self.request }
    }
}
