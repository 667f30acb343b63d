//! The limit that Triton's launcher adds to the device's.

use super::{Breach, Case, Ceiling, Fault};
use crate::dim::saturate;
use crate::{Dim3, Grouped};

/// Both of Triton's launchers multiply the grid's axes as C `int`s to see whether there is work.
const MAX_PROGRAMS: u64 = i32::MAX as u64;

impl Case<'_> {
    /// Each program is one cluster.
    fn blocks_per_program(&self) -> u64 {
        self.cluster().map_or(1, |cluster| saturate(cluster.product()).max(1))
    }

    /// The programs of `grid`, if they are more than the launcher can count.
    pub(super) fn uncountable_programs(&self, grid: Dim3) -> Option<u128> {
        let programs = grid.product().div_ceil(self.blocks_per_program().into());
        (programs > MAX_PROGRAMS.into()).then_some(programs)
    }

    #[inline(always)]
    pub(super) fn launcher_faults(&self, grid: Dim3, report: &mut impl FnMut(Fault)) {
        if self.contract.triton
            && let Some(programs) = self.uncountable_programs(grid)
        {
            report(Breach::LauncherOverflow.with(programs, MAX_PROGRAMS));
        }
    }

    /// The same limit in blocks, for `plan` to solve.
    pub(crate) fn launcher_ceiling(&self) -> Option<Ceiling> {
        self.contract.triton.then(|| {
            let blocks = MAX_PROGRAMS.saturating_mul(self.blocks_per_program());
            Ceiling::new(Breach::LauncherOverflow, 1_u64, blocks)
        })
    }
}

pub(super) fn launcher_overflow(programs: u128) -> String {
    format!(
        "the grid has {} programs; Triton's launcher counts them in an int, and above {} it can \
         skip the launch with no error",
        Grouped(programs),
        Grouped(MAX_PROGRAMS)
    )
}
