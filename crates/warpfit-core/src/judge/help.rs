//! Says what would fit, with the usual cure first.

use super::advice::{Advice, best, largest};
use super::{Breach, Case, Fault, Shape};
use crate::dim::{AXES, saturate};
use crate::{Axis, BlockRule, Dim3, Facts, Grouped, Mapping};

impl Case<'_> {
    pub(super) fn help(&self, fault: &Fault, shape: &Shape, grid: Dim3) -> String {
        let axis = fault.breach.axis().unwrap_or(Axis::X);
        let limit = Grouped(fault.limit);
        let advice = Advice::new(self, shape, fault.breach);
        match fault.breach {
            Breach::EmptyGrid(_) => {
                "skip the launch if there is no work (allow empty-grid); if there is, \
                 a count has wrapped: state the items in 64 bits"
                    .to_owned()
            }
            Breach::GridDim(_) | Breach::ThreadsPerAxis(_) | Breach::StrideIndex(_) => {
                advice.on_axis(grid, axis)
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
            Breach::FlatIndex if self.request.row_len.is_none() && !self.tile_follows_block(Axis::X) => {
                "slices do not cure the kernel's own index arithmetic: if it computes in 64 bits, \
                 state the index width u64; if a block takes a row, state the width and the row length"
                    .to_owned()
            }
            Breach::FlatIndex => {
                "slices do not cure the kernel's own index arithmetic: if it computes in 64 bits, \
                 state the index width u64"
                    .to_owned()
            }
            Breach::RowLength => "index in 64 bits, or split the rows".to_owned(),
            Breach::EmptyBlock(_) | Breach::EmptyCluster => "an unused axis is 1".to_owned(),
            Breach::BlockDim(_)
            | Breach::ThreadsPerBlock
            | Breach::LaunchBounds
            | Breach::RegistersPerBlock
            | Breach::PartialWarp
            | Breach::WarpsNotPow2
            | Breach::ThreadsNotPow2
            | Breach::UnlistedBlock => advice.on_block(),
            Breach::RegistersPerThread => advice.on_registers(saturate(fault.limit)),
            Breach::RequiredBlock(_) => {
                "launch the block that the kernel was compiled for, or recompile it".to_owned()
            }
            Breach::Lanes if (fault.requested, fault.limit) == (32, 64) => {
                "compile its CUDA source with Source::cuda_on_amd (in C++, -include cuda_on_amd.h), \
                 which runs each wave as two 32-lane warps; or use a variant written for 64 lanes"
                    .to_owned()
            }
            Breach::Lanes => format!(
                "use a variant written for {limit} lanes, or take the warp size from the device"
            ),
            Breach::Smem => advice.on_smem(saturate(fault.limit)),
            Breach::SmemOptIn => format!(
                "the device has room: first call cudaFuncSetAttribute(kernel, \
                 cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                fault.requested
            ),
            Breach::SmemBelowFormula => {
                match advice.left(&advice.launch.smem(saturate(fault.limit))) {
                    Some(_) => format!("request {limit} bytes, or leave the size to the contract"),
                    None => "use a smaller block, and leave the size to the contract".to_owned(),
                }
            }
            Breach::ThreadsPerLaunch => {
                advice.on_total(grid)
                    + ". HIP itself checks each axis only: to rely on that, allow \
                       threads-per-launch (`--allow threads-per-launch`, or `Request::allow`)"
                    + &self.inference_hint()
            }
            Breach::LauncherOverflow => {
                "give each program more work, or make the kernel stride and declare it".to_owned()
                    + &self.inference_hint()
            }
            Breach::Coverage(_) => advice.on_coverage(grid, axis),
            Breach::Overrun(_) => advice.on_overrun(grid, axis),
            Breach::ItemCount(_) | Breach::PaddedIndex(_) => {
                advice.on_items(axis, saturate(fault.limit))
            }
            Breach::Residency => advice.on_total(grid) + &self.inference_hint(),
            Breach::NoCooperative => {
                "split the kernel into several launches at its grid-wide barriers".to_owned()
            }
            Breach::ClusterSize => advice.on_cluster(saturate(fault.limit)),
            Breach::ClusterRequired => {
                "leave the cluster out, and the kernel's own is used".to_owned()
            }
            Breach::ClusterRemainder(_) => advice.on_remainder(grid, axis),
            Breach::ParamBytes => {
                format!("pass at most {limit} bytes, and the rest through a pointer")
            }
            Breach::TensorMemory if fault.limit != 0 => {
                "use a smaller tile; fewer warps or stages seldom lower this".to_owned()
            }
            Breach::Stack => "move the kernel's large local arrays into a buffer".to_owned(),
            Breach::Arch | Breach::TensorMemory => {
                format!("compile the kernel for {}", self.device.arch())
            }
            Breach::TooManyLaunches => {
                "use a kernel that strides, or give each block more work".to_owned()
            }
        }
    }
}

impl Advice<'_> {
    fn on_block(&self) -> String {
        let Self { case, launch, .. } = self;
        let keeps_threads = launch.grid.is_some()
            && launch.items.is_none()
            && matches!(case.mapping(Axis::X), Mapping::PerThread(_));
        self.smaller_block().unwrap_or_else(|| match keeps_threads {
            true => "no smaller block fits with the same count of threads: if the kernel has a \
                     bounds check, state the items"
                .to_owned(),
            false => {
                format!("no block fits by shrinking one axis; a warp has {} lanes", case.lanes)
            }
        })
    }

    /// The largest block that cures the breach, with the grid that it needs.
    pub(super) fn smaller_block(&self) -> Option<String> {
        let Self { case, shape, launch, .. } = self;
        case.written_shape().or((shape.threads > 1).then_some(**shape))?;
        let first = match self.breach {
            Breach::BlockDim(axis) => axis,
            _ => case.contract.block_axis.unwrap_or(Axis::X),
        };
        let axes = [first].into_iter().chain(AXES.into_iter().filter(|&axis| axis != first));
        // With neither items nor a mapping, nothing says how the grid follows the block.
        let regrid = launch.items.is_some() || case.contract.mapping != [Mapping::Unstated; 3];
        let keeps_threads = regrid && launch.items.is_none() && launch.grid.is_some();
        let must_divide = keeps_threads || case.contract.no_bounds_check && launch.items.is_some();
        let left = |smaller: &Shape| self.left(&self.with_block(smaller, regrid));
        let shapes = axes.filter(|&axis| shape.block[axis] > 1);
        let is_legal = |smaller: &Shape| {
            // Shared memory that no block can cure is another violation's business.
            let (mut is_legal, ignores_smem) = (true, case.contract.smem.is_none());
            case.block_faults(smaller, &mut |fault| {
                is_legal &= ignores_smem && matches!(fault.breach, Breach::Smem | Breach::SmemOptIn)
            });
            if is_legal && must_divide {
                case.added_thread_faults(smaller, case.first_grid(smaller), &mut |_| {
                    is_legal = false
                });
            }
            is_legal
        };
        // Each try is a whole check, so after the largest legal block only usual ones get one.
        let is_tried =
            |(rank, smaller): &(usize, Shape)| *rank == 0 || smaller.threads.is_power_of_two();
        let shapes = shapes.flat_map(|axis| {
            let legal = case.smaller_shapes(shape.block, axis).filter(is_legal);
            legal.enumerate().filter(is_tried).map(|(_, smaller)| smaller)
        });
        let smaller = best(shapes, left)?;
        let what = match case.counts_warps() {
            true => format!("num_warps = {}", smaller.block.x / case.lanes),
            false => format!("a block of {}", smaller.block),
        };
        let grid = self.with_block(&smaller, regrid).grid.filter(|&grid| Some(grid) != launch.grid);
        let grid = grid.map(|grid| format!(" with a grid of {grid}")).unwrap_or_default();
        let is_flexible = |axis: Axis| smaller.block[axis] != shape.block[axis];
        let how = match case.contract.block {
            BlockRule::Fixed => ", if the kernel is right for it: declare a block rule",
            _ if !case.flexible_axis(shape.block).is_some_and(is_flexible) => {
                ", but the planner may change the block only once the contract has the mapping of \
                 items and, for a block of several axes, the block axis"
            }
            BlockRule::Recompile => " (recompile the kernel)",
            _ => "",
        };
        Some(format!("{what} fits{grid}{how}"))
    }

    fn on_registers(&self, limit: u64) -> String {
        let left = |count| self.left_with(&self.case.facts.registers(count), &self.launch);
        match largest(1, limit, left) {
            Some(most) => format!("recompile with at most {most} registers"),
            None => "recompile with fewer registers".to_owned(),
        }
    }

    fn on_smem(&self, limit: u64) -> String {
        let Self { case, shape, launch, .. } = self;
        let cure = "use a variant with fewer stages or a smaller tile";
        let Some(room) = limit.checked_sub(case.facts.static_smem.unwrap_or(0)) else {
            let room = limit.checked_sub(shape.smem);
            let cures =
                |&bytes: &u64| self.left_with(&case.facts.static_smem(bytes), launch).is_some();
            let to = room.filter(cures).map(|bytes| format!("at most {} bytes", Grouped(bytes)));
            let to = to.unwrap_or_else(|| "use less".to_owned());
            return format!("the static share alone is too large: recompile it to {to}");
        };
        match self.left(&launch.smem(room)) {
            Some(_) => format!("{} bytes of dynamic shared memory fit: {cure}", Grouped(room)),
            None => self.smaller_block().unwrap_or_else(|| cure.to_owned()),
        }
    }

    fn on_cluster(&self, limit: u64) -> String {
        let Self { case, launch, .. } = self;
        if limit == 1 {
            return "use a variant without clusters".to_owned();
        }
        let smaller = match best((2..=limit).rev(), |&blocks| self.left(&launch.cluster(blocks))) {
            Some(blocks) => format!("a cluster of {blocks} fits"),
            None => "use a smaller cluster, which must divide the grid".to_owned(),
        };
        match self.left_with(&Facts { large_clusters: true, ..*case.facts }, launch) {
            Some(_) => format!("{smaller}; or give the kernel permission for large clusters"),
            None => smaller,
        }
    }
}
