//! How far a grid is from its nearest limit.

use super::{Breach, Case, Ceiling};
use crate::dim::AXES;
use crate::{Axis, Rule};

/// The limit that a growing grid meets first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Headroom {
    /// The rule that sets the limit.
    pub rule: Rule,
    /// The axis, or `None` for a limit on the whole launch.
    pub axis: Option<Axis>,
    /// The blocks that the launch has along that axis, or in all.
    pub blocks: u128,
    /// The most that it may have, with this block.
    pub max_blocks: u64,
}

impl Headroom {
    /// The multiple of this size at which the limit is reached; below 1 if it is broken already.
    pub fn multiple(&self) -> f64 {
        self.max_blocks as f64 / self.blocks as f64
    }
}

impl Case<'_> {
    pub(crate) fn headroom(&self) -> Option<Headroom> {
        let shape = self.written_shape()?;
        let grid = self.grid_for(&shape).filter(|grid| !grid.has_zero())?;
        let mut all = Vec::new();
        let mut note = |ceiling: Ceiling, blocks: u128| {
            let (rule, axis) = (ceiling.breach.rule(), ceiling.breach.axis());
            all.push(Headroom { rule, axis, blocks, max_blocks: ceiling.most_blocks() });
        };
        // A y or z of one block is an axis that the kernel does not use, so it will not grow.
        for axis in AXES.into_iter().filter(|&axis| axis == Axis::X || grid[axis] > 1) {
            for ceiling in self.axis_ceilings(&shape, axis).into_iter().flatten() {
                note(ceiling, grid[axis].into());
            }
            if let Some(most) = self.most_blocks_before_a_wrap(grid, shape.block, axis) {
                note(Ceiling::new(Breach::PaddedIndex(axis), 1_u64, most), grid[axis].into());
            }
        }
        for ceiling in self.thread_ceiling(&shape).into_iter().chain(self.launcher_ceiling()) {
            note(ceiling, grid.product());
        }
        all.into_iter().min_by(|a, b| a.multiple().total_cmp(&b.multiple()))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Axis, Device, Dim3, Kernel, LaunchPlanner, Request, Rule, Verdict};

    #[test]
    fn the_grid_fits_up_to_its_headroom_and_no_further() {
        let planner = LaunchPlanner::new(Device::named("mi300x").unwrap());
        let kernel = Kernel::default();
        for (grid, block, rule, axis) in [
            ([301_152, 1], [1024, 1], Rule::ThreadsPerAxis, Some(Axis::X)),
            ([8, 4096], [128, 1], Rule::GridDim, Some(Axis::Y)),
            ([1000, 1], [32, 32], Rule::ThreadsPerLaunch, None),
        ] {
            let request = Request::for_grid(grid).block(block);
            let headroom = planner.headroom(&kernel, &request).unwrap();
            assert_eq!((headroom.rule, headroom.axis), (rule, axis));
            let verdict_at = |blocks| {
                let mut grid = Dim3::from(grid);
                grid[axis.unwrap_or(Axis::X)] = blocks;
                planner.check(&kernel, &request.grid(grid)).verdict()
            };
            assert_eq!(verdict_at(headroom.max_blocks), Verdict::Fits);
            assert_eq!(verdict_at(headroom.max_blocks + 1), Verdict::Fails);
        }
        assert_eq!(planner.headroom(&kernel, &Request::new().block(64)), None);
    }
}
