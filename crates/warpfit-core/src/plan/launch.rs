//! One launch of a plan.

use super::Outline;
use crate::Dim3;

/// One launch of a plan. Its grid, block and shared memory all fit `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Launch {
    /// The grid, in blocks.
    pub grid: Dim3,
    /// The block, in threads.
    pub block: Dim3,
    /// Bytes of dynamic shared memory.
    pub smem: u64,
    /// The first block of this slice in the logical grid.
    pub offset: Dim3,
    /// The cluster, in blocks, if there is one.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub cluster: Option<Dim3>,
    /// Whether it must be a cooperative launch.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub cooperative: bool,
    /// The argument to append, if the kernel has an offset axis.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub slice: Option<SliceArg>,
}

/// A launch with no slice, cluster or cooperation, in the drivers' own widths.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlainLaunch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub smem: u32,
}

/// Every size of a launch fits.
#[inline(always)]
pub(crate) fn narrow(size: Dim3) -> [u32; 3] {
    [size.x as u32, size.y as u32, size.z as u32]
}

impl From<PlainLaunch> for Launch {
    #[inline]
    fn from(PlainLaunch { grid, block, smem }: PlainLaunch) -> Self {
        let [grid, block] = [grid, block].map(|size| size.map(u64::from).into());
        let (smem, offset) = (smem.into(), Dim3::new(0, 0, 0));
        Self { grid, block, smem, offset, cluster: None, cooperative: false, slice: None }
    }
}

/// The last argument of a kernel that has an offset axis: `warpfit::Slice` in `warpfit.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct SliceArg {
    /// The first block of this launch in the logical grid.
    pub offset: [u64; 3],
    /// The logical grid on an offset axis, and the launched grid on every other.
    pub grid: [u64; 3],
}

impl Outline {
    /// x varies fastest.
    #[inline]
    pub(crate) fn launches(&self) -> impl Iterator<Item = Launch> + '_ {
        let mut next = Dim3::new(0, 0, 0);
        (0..self.launch_count).map(move |_| {
            let offset = next;
            let grid = Dim3::from_fn(|axis| self.slice[axis].min(self.grid[axis] - offset[axis]));
            for axis in crate::dim::AXES {
                next[axis] += grid[axis];
                if next[axis] < self.grid[axis] {
                    break;
                }
                next[axis] = 0;
            }
            Launch {
                grid,
                block: self.block,
                smem: self.smem,
                offset,
                cluster: self.cluster,
                cooperative: self.cooperative,
                slice: self
                    .takes_slice
                    .then(|| SliceArg { offset: offset.into(), grid: self.grid.into() }),
            }
        })
    }
}
