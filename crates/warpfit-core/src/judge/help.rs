//! Says what would fit.

use super::{Breach, Case, Fault, Shape};
use crate::dim::{round_up, saturate};
use crate::{Axis, BlockRule, Dim3, GridPolicy, Grouped, Indexing};

impl Case<'_> {
    pub(super) fn help(&self, fault: &Fault, shape: &Shape, grid: Dim3) -> String {
        let axis = fault.breach.axis().unwrap_or(Axis::X);
        let limit = Grouped(fault.limit);
        match fault.breach {
            Breach::EmptyGrid(_) => {
                "skip the launch if there is no work (allow empty-grid); if there is, \
                 a count has wrapped: state the items in 64 bits"
                    .to_owned()
            }
            Breach::GridDim(_) | Breach::ThreadsPerAxis(_) | Breach::StrideIndex(_) => {
                self.axis_help(shape, axis)
            }
            Breach::LogicalGrid(_) if fault.limit < u32::MAX.into() => {
                "its compiler may have assumed the hardware's index ranges: make the twin from \
                 the kernel's source"
                    .to_owned()
            }
            Breach::LogicalGrid(_) => {
                "blockIdx has 32 bits: give each block more work, or write the kernel for stride \
                 or offset indexing"
                    .to_owned()
            }
            Breach::FlatIndex => {
                "slices do not cure the kernel's own index arithmetic: if it computes in 64 bits, \
                 state the index width u64"
                    .to_owned()
            }
            Breach::EmptyBlock(_) => "an unused axis is 1".to_owned(),
            Breach::BlockDim(_) if !self.counts_warps() && axis != Axis::X => {
                format!("block.{axis} = {limit} fits; x is the longest axis")
            }
            Breach::BlockDim(_)
            | Breach::ThreadsPerBlock
            | Breach::LaunchBounds
            | Breach::RegistersPerBlock
            | Breach::PartialWarp
            | Breach::WarpsNotPow2 => self.block_help(shape),
            Breach::RegistersPerThread => format!("recompile with at most {limit} registers"),
            Breach::RequiredBlock(_) => {
                "launch the block that the kernel was compiled for, or recompile it".to_owned()
            }
            Breach::Lanes => format!(
                "use a variant written for {limit} lanes, or take the warp size from the device"
            ),
            Breach::Smem => {
                match saturate(fault.limit).checked_sub(self.facts.static_smem.unwrap_or(0)) {
                    Some(left) => format!(
                        "{} bytes of dynamic shared memory fit: use a variant with fewer stages or a smaller tile",
                        Grouped(left)
                    ),
                    None => format!(
                        "the static share alone is too large: recompile it to at most {limit} bytes"
                    ),
                }
            }
            Breach::SmemOptIn => format!(
                "the device has room: first call cudaFuncSetAttribute(kernel, \
                 cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                fault.requested
            ),
            Breach::SmemBelowFormula => {
                format!("request {limit} bytes, or leave the size to the contract")
            }
            Breach::ThreadsPerLaunch => {
                format!(
                    "{} blocks of this size fit in all. HIP itself checks each axis only: to rely on \
                 that, allow threads-per-launch (`--allow threads-per-launch`, or `Request::allow`)",
                    Grouped(fault.limit / shape.threads.max(1))
                ) + &self.inference_hint()
            }
            Breach::LauncherOverflow => {
                "give each program more work, or make the kernel stride and declare it".to_owned()
                    + &self.inference_hint()
            }
            Breach::Coverage(_) => format!(
                "grid.{axis} = {} covers them; leave the grid out to have it derived",
                Grouped(self.covering(shape, axis))
            ),
            Breach::ItemCount(_) | Breach::PaddedIndex(_) => format!(
                "index in 64 bits, or give each call at most {} items; a cap or slices do not cure this",
                Grouped(fault.limit - fault.limit % u128::from(shape.tile[axis]))
            ),
            Breach::Residency => {
                format!(
                    "a grid of {limit} blocks is the most; a kernel that is declared to stride is reduced to fit"
                ) + &self.inference_hint()
            }
            Breach::NoCooperative => {
                "split the kernel into several launches at its grid-wide barriers".to_owned()
            }
            Breach::EmptyCluster => "an unused axis is 1".to_owned(),
            Breach::ClusterSize => self.cluster_help(fault),
            Breach::ClusterRequired => {
                "leave the cluster out, and the kernel's own is used".to_owned()
            }
            Breach::ClusterRemainder(_) => format!(
                "the grid counts blocks, not clusters: grid.{axis} = {} is the next multiple",
                Grouped(round_up(grid[axis], self.cluster_along(axis)))
            ),
            Breach::ParamBytes => {
                format!("pass at most {limit} bytes, and the rest through a pointer")
            }
            Breach::TensorMemory if fault.limit == 0 => {
                format!("compile the kernel for {}", self.device.arch())
            }
            Breach::TensorMemory => {
                "use a smaller tile; fewer warps or stages seldom lower this".to_owned()
            }
            Breach::Stack => "move the kernel's large local arrays into a buffer".to_owned(),
            Breach::Arch => format!("compile the kernel for {}", self.device.arch()),
            Breach::TooManyLaunches => {
                "use a kernel that strides, or give each block more work".to_owned()
            }
        }
    }

    fn block_help(&self, shape: &Shape) -> String {
        let axis = self.contract.block_axis.unwrap_or(Axis::X);
        // Shared memory that no block can cure is another violation's business.
        let ignores_smem = self.contract.smem.is_none();
        let fits = |smaller: &Shape| {
            let mut fits = true;
            self.block_faults(smaller, &mut |fault| {
                fits &= ignores_smem && matches!(fault.breach, Breach::Smem | Breach::SmemOptIn)
            });
            fits
        };
        let Some(smaller) = self.whole_warp_shapes(shape.block, axis).find(fits) else {
            return format!(
                "no block of whole warps fits by shrinking {axis} alone; a warp has {} lanes, and a block at most {} threads",
                self.lanes,
                Grouped(
                    self.limits
                        .max_threads_per_block
                        .min(self.facts.max_threads.unwrap_or(u64::MAX))
                )
            );
        };
        let what = match self.counts_warps() {
            true => format!("num_warps = {}", smaller.block.x / self.lanes),
            false => format!("a block of {}", smaller.block),
        };
        let how = match self.contract.block {
            BlockRule::Fixed => ", if the kernel is right for it: declare a block rule",
            _ if self.flexible_axis(shape.block).is_none() => {
                ", but the planner may change the block only once the contract has the mapping of \
                 items and, for a block of several axes, the block axis"
            }
            BlockRule::Recompile => " (recompile the kernel)",
            _ => "",
        };
        format!("{what} fits{how}")
    }

    fn axis_help(&self, shape: &Shape, axis: Axis) -> String {
        let most = self.axis_cap(shape, axis).0;
        if most == 0 {
            return "no grid of this block is small enough: index in 64 bits, or split the work"
                .to_owned();
        }
        let fits = format!("grid.{axis} = {} fits", Grouped(most));
        match self.indexing(axis) {
            Indexing::Direct | Indexing::Infer => format!("{fits}, but {}", self.why_no_cap(axis)),
            _ if self.request.policy == GridPolicy::Never => {
                format!("{fits}, but the grid policy is `never`")
            }
            Indexing::Offset if self.contract.cooperative => {
                format!("{fits}; a cooperative launch is never sliced")
            }
            _ if self.unit(axis) > most => {
                format!("{fits}, which is less than one granule of {}", Grouped(self.unit(axis)))
            }
            Indexing::Stride => format!("{fits}; the kernel strides, so `plan` can cap the grid"),
            Indexing::Offset => {
                format!("{fits}; the kernel takes an offset, so `plan` can slice the grid")
            }
        }
    }

    fn cluster_help(&self, fault: &Fault) -> String {
        let large = self.limits.max_large_cluster;
        match fault.limit {
            1 => "use a variant without clusters".to_owned(),
            limit if fault.requested <= large.into() => {
                format!(
                    "a cluster of {limit} fits, and one of up to {large} if the kernel has permission for large clusters"
                )
            }
            limit => format!("a cluster of {limit} fits"),
        }
    }
}
