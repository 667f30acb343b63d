//! The rules again, as plainly as they can be put, and with none of the planner's code.

use warpfit_core::{
    Axis, Block, BlockRule, Contract, Device, Dim3, Facts, IndexWidth, Indexing, Kernel, Lanes,
    LaunchPlanner, Limits, Mapping, Request, RequiredBlock, Rule,
};

pub const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

#[derive(Debug)]
pub struct Problem {
    pub device: Device,
    pub kernel: Kernel,
    pub request: Request,
    pub max_launches: u64,
}

/// Why a launch is wrong.
pub type Judgement = Result<(), &'static str>;

pub fn require(holds: bool, rule: &'static str) -> Judgement {
    if holds { Ok(()) } else { Err(rule) }
}

fn times(a: u64, b: u64) -> u128 {
    u128::from(a) * u128::from(b)
}

impl Problem {
    pub fn planner(&self) -> LaunchPlanner {
        LaunchPlanner::new(self.device.clone()).max_launches(self.max_launches)
    }

    pub fn limits(&self) -> &Limits {
        self.device.limits()
    }

    pub fn facts(&self) -> &Facts {
        self.kernel.facts()
    }

    pub fn contract(&self) -> &Contract {
        self.kernel.contract()
    }

    pub fn lanes(&self) -> u64 {
        self.facts().lanes.unwrap_or(self.limits().lanes)
    }

    pub fn indexing(&self, axis: Axis) -> Indexing {
        self.contract().indexing[axis as usize]
    }

    pub fn cluster(&self) -> Dim3 {
        self.request.cluster.or(self.facts().required_cluster).unwrap_or(Dim3::ONE)
    }

    pub fn is_whole_units(&self, blocks: u64, axis: Axis) -> bool {
        blocks.is_multiple_of(self.contract().granule[axis])
            && blocks.is_multiple_of(self.cluster()[axis])
    }

    pub fn written_block(&self) -> Option<Dim3> {
        match self.request.block {
            Block::Threads(block) => Some(block),
            Block::Warps(warps) => Some(warps.saturating_mul(self.lanes()).into()),
            _ => None,
        }
    }

    pub fn mapping(&self, axis: Axis) -> Mapping {
        let is_triton = matches!(self.request.block, Block::Warps(_))
            && self.contract().block == BlockRule::Recompile;
        match self.contract().mapping[axis as usize] {
            Mapping::Unstated
                if self.request.row_len.is_some() || (axis == Axis::X && is_triton) =>
            {
                Mapping::PerBlock(1)
            }
            mapping => mapping,
        }
    }

    /// The items that one block takes.
    pub fn tile(&self, block: Dim3, axis: Axis) -> u64 {
        match self.mapping(axis) {
            Mapping::PerThread(items) => block[axis].saturating_mul(items),
            Mapping::PerBlock(items) => items,
            Mapping::PerBlockRow => block.y,
            _ => block[axis],
        }
    }

    pub fn work(&self, block: Dim3, axis: Axis) -> u128 {
        let as_written =
            |grid: Dim3| times(grid[axis], self.tile(self.written_block().unwrap_or(block), axis));
        self.request
            .items
            .map_or_else(|| as_written(self.request.grid.unwrap()), |items| items[axis].into())
    }

    pub fn smem(&self, block: Dim3) -> u64 {
        let threads = block.product().min(1 << 20) as u64;
        match (self.contract().smem, self.request.smem) {
            (Some(_), Some(bytes)) if Some(block) == self.written_block() => bytes,
            (Some(formula), _) => (formula.fixed)
                .saturating_add(formula.per_warp.saturating_mul(threads.div_ceil(self.lanes())))
                .saturating_add(formula.per_thread.saturating_mul(threads)),
            (None, bytes) => bytes.unwrap_or(0),
        }
    }

    /// The grid that goes with `block` before any cap.
    pub fn full_grid(&self, block: Dim3) -> Dim3 {
        let written = self.written_block().unwrap_or(block);
        AXES.map(|axis| match self.request.grid {
            Some(grid)
                if self.tile(written, axis) == self.tile(block, axis)
                    || self.indexing(axis) == Indexing::Stride =>
            {
                grid[axis]
            }
            _ => {
                let blocks = self.work(block, axis).div_ceil(self.tile(block, axis).into());
                blocks
                    .next_multiple_of(self.cluster()[axis].max(1).into())
                    .try_into()
                    .unwrap_or(u64::MAX)
            }
        })
        .into()
    }

    /// Whether the contract lets the planner use `block`.
    pub fn may_use(&self, block: Dim3) -> bool {
        let contract = self.contract();
        let only_along = |axis: Axis, base: Dim3| {
            AXES.iter().all(|&other| other == axis || block[other] == base[other])
        };
        let Some(written) = self.written_block() else {
            let is_whole = block.product().is_multiple_of(self.lanes().into())
                || matches!(contract.block, BlockRule::Any | BlockRule::Pow2Threads);
            let row =
                self.request.row_len.unwrap_or(u64::MAX).clamp(1, 1 << 40).div_ceil(self.lanes());
            let row = if matches!(
                contract.block,
                BlockRule::Fixed | BlockRule::AnyWarps | BlockRule::Any
            ) {
                row
            } else {
                row.next_power_of_two()
            };
            return match self.facts().required_block {
                RequiredBlock::Exactly(required) => block == required,
                _ => {
                    only_along(contract.block_axis.unwrap_or(Axis::X), Dim3::ONE)
                        && (contract.listed_blocks().next().is_some()
                            || is_whole && block.product() <= times(row, self.lanes()))
                }
            };
        };
        let is_1d = written.y == 1 && written.z == 1;
        let shrinks_along = |axis: Axis| {
            let is_mapped = self.mapping(axis) != Mapping::Unstated
                || contract.mapping.contains(&Mapping::PerBlockRow);
            only_along(axis, written)
                && block[axis] < written[axis]
                && (block.x.is_multiple_of(self.lanes())
                    || !matches!(self.request.block, Block::Warps(_)))
                && (is_mapped || self.request.grid.is_none())
        };
        block == written
            || (contract.block != BlockRule::Fixed
                && contract.block_axis.or(is_1d.then_some(Axis::X)).is_some_and(shrinks_along))
    }

    pub fn judge_block(&self, block: Dim3, smem: u64) -> Judgement {
        let (limits, facts, contract, lanes) =
            (self.limits(), self.facts(), self.contract(), self.lanes());
        require(
            AXES.iter().all(|&axis| (1..=limits.max_block[axis]).contains(&block[axis])),
            "block-dim",
        )?;
        let threads = block.x * block.y * block.z;
        require(threads <= limits.max_threads_per_block, "threads-per-block")?;
        require(facts.max_threads.is_none_or(|most| threads <= most), "launch-bounds")?;
        if let Some(registers) = facts.registers {
            require(registers <= limits.max_registers_per_thread, "registers")?;
            let per_warp = (registers.max(1) * lanes).next_multiple_of(limits.register_granule);
            let fullest = threads.div_ceil(lanes).div_ceil(limits.partitions_per_sm);
            require(
                fullest * per_warp * limits.partitions_per_sm <= limits.registers_per_sm,
                "registers",
            )?;
        }
        require(
            !matches!(facts.required_block, RequiredBlock::Exactly(required) if required != block),
            "required-block",
        )?;
        let is_allowed = match contract.block {
            BlockRule::Fixed | BlockRule::Any => true,
            BlockRule::Pow2Threads => threads.is_power_of_two(),
            BlockRule::AnyWarps => threads.is_multiple_of(lanes),
            _ => threads.is_multiple_of(lanes) && (threads / lanes).is_power_of_two(),
        };
        let listed = Vec::from_iter(contract.listed_blocks());
        require(is_allowed && (listed.is_empty() || listed.contains(&threads)), "block-rule")?;
        require(!matches!(contract.lanes, Lanes::Exactly(assumed) if assumed != lanes), "lanes")?;
        require(
            smem.saturating_add(facts.static_smem.unwrap_or(0)) <= limits.max_smem_per_block,
            "shared-memory",
        )?;
        require(
            facts.param_bytes.zip(limits.max_param_bytes).is_none_or(|(bytes, most)| bytes <= most),
            "param-bytes",
        )?;
        require(facts.arch.is_none_or(|arch| arch.runs_on(self.device.arch())), "arch")?;
        let arch = self.device.arch().to_string();
        let columns = match &arch[..] {
            "sm_107" => 576,
            "sm_100" | "sm_101" | "sm_103" | "sm_110" => 512,
            _ => 0,
        };
        require(facts.tensor_memory.unwrap_or(0) <= columns, "tensor-memory")?;
        require(facts.stack_bytes.unwrap_or(0) <= 524_288 || arch.starts_with("gfx"), "stack")?;
        let most = if facts.large_clusters { limits.max_large_cluster } else { limits.max_cluster };
        require((1..=most.into()).contains(&self.cluster().product()), "cluster")?;
        require(facts.required_cluster.is_none_or(|required| required == self.cluster()), "cluster")
    }

    /// The blocks that are certain to be resident. The recorded tables test occupancy itself.
    pub fn resident(&self, block: Dim3, smem: u64) -> u64 {
        let facts = self.facts();
        let per_sm = self.planner().occupancy(&self.kernel, block, smem).blocks_per_sm;
        let is_known = facts.blocks_per_sm.is_some() || facts.registers.is_some();
        let blocks = self.limits().sm_count.unwrap_or(1).saturating_mul(if is_known {
            per_sm
        } else {
            per_sm.min(1)
        });
        match self.cluster().product() as u64 {
            _ if self.limits().cooperative_threads_per_sm == 0 => 0,
            1 => blocks,
            cluster => cluster
                .min(self.limits().sm_count.map_or(u64::MAX, |count| count.saturating_mul(per_sm))),
        }
    }

    /// Judges one launch's grid, for a legal block.
    pub fn judge_launch(&self, grid: Dim3, block: Dim3, smem: u64) -> Judgement {
        let limits = self.limits();
        for axis in AXES {
            require(grid[axis] != 0, "empty-grid")?;
            require(grid[axis] <= limits.max_grid[axis], "grid-dim")?;
            require(
                limits
                    .max_threads_per_axis
                    .is_none_or(|most| times(grid[axis], block[axis]) <= most.into()),
                "threads-per-axis",
            )?;
            require(grid[axis].is_multiple_of(self.cluster()[axis]), "cluster")?;
        }
        let most = limits
            .max_threads_per_launch
            .filter(|_| !self.request.allowed.contains(Rule::ThreadsPerLaunch));
        require(
            most.is_none_or(|most| grid.product() * block.product() <= most.into()),
            "threads-per-launch",
        )?;
        require(
            !self.contract().triton || grid.product() / self.cluster().product() < 1 << 31,
            "launcher-overflow",
        )?;
        require(
            !self.contract().cooperative || grid.product() <= self.resident(block, smem).into(),
            "residency",
        )
    }

    /// Whether a thread lies beyond the work, in a kernel that is not known to check for that.
    pub fn overruns(&self, grid: Dim3, block: Dim3, axis: Axis) -> bool {
        let (items, tile) = (self.request.items, self.tile(block, axis));
        let is_unchecked = self.contract().no_bounds_check;
        if self.indexing(axis) == Indexing::Stride {
            let whole_tiles = self.tile(self.written_block().unwrap_or(block), axis);
            is_unchecked && !items.map_or(whole_tiles, |items| items[axis]).is_multiple_of(tile)
        } else {
            (is_unchecked || items.is_none()) && times(grid[axis], tile) > self.work(block, axis)
        }
    }

    /// Judges the grid over all slices.
    pub fn judge_work(&self, grid: Dim3, block: Dim3) -> Judgement {
        let max_index = self.contract().index_width.map(|width| u128::from(width.max_index()));
        for axis in AXES {
            let (work, covered) =
                (self.work(block, axis), times(grid[axis], self.tile(block, axis)));
            let strides = self.indexing(axis) == Indexing::Stride;
            require(strides || covered >= work, "coverage")?;
            require(!self.overruns(grid, block, axis), "coverage")?;
            let largest = if strides { (work - 1).saturating_add(covered) } else { covered - 1 };
            let count = self.request.items.map_or(0, |items| items[axis].into());
            require(max_index.is_none_or(|most| largest <= most && count <= most), "index-width")?;
            let is_sliced = self.indexing(axis) == Indexing::Offset;
            require(
                !is_sliced
                    || self.facts().max_logical_grid.is_none_or(|most| grid[axis] <= most[axis]),
                "grid-dim",
            )?;
        }
        let row_len = u128::from(self.request.row_len.unwrap_or(1).max(1));
        require(max_index.is_none_or(|most| row_len <= most), "index-width")?;
        let is_guess = self.request.items.is_none() && max_index.is_none();
        let items = AXES.map(|axis| match self.indexing(axis) {
            Indexing::Stride if is_guess => times(grid[axis], self.tile(block, axis)),
            _ => self.work(block, axis),
        });
        let items = items.into_iter().fold(row_len, u128::saturating_mul);
        let per_thread = AXES.iter().any(|&own| matches!(self.mapping(own), Mapping::PerThread(_)));
        let takes_rows = self.request.row_len.is_some() && max_index.is_some() && !per_thread;
        let threads = if takes_rows { 1 } else { block.product() };
        let flat = grid.product().saturating_mul(threads).max(items);
        require(
            !self.contract().rewritten || flat <= max_index.unwrap_or(i32::MAX as u128),
            "index-width",
        )
    }

    /// Whether the planner may reduce a strided axis to `blocks`.
    pub fn may_cap(&self, blocks: u64, block: Dim3, axis: Axis) -> bool {
        let is_narrow = self.contract().index_width != Some(IndexWidth::U64);
        self.is_whole_units(blocks, axis) && !(is_narrow && times(blocks, block[axis]) >= 1 << 31)
    }
}
