//! Puts a fault into words: which limit, and both numbers.

use super::launcher::launcher_overflow;
use super::{Breach, Case, Fault, Shape};
use crate::dim::saturate;
use crate::location::Location;
use crate::{
    Arch, Axis, Block, Crossing, Device, Dim3, Grouped, RequiredBlock, Violation, occupancy,
};

/// sm_107's second limit on a block's shared memory, for a function that asks for it.
const OVERSIZED_SMEM: u64 = 334_848;

impl Case<'_> {
    #[cold]
    #[inline(never)]
    pub(crate) fn explain(&self, fault: &Fault, shape: &Shape, grid: Option<Dim3>) -> Violation {
        let grid = grid.unwrap_or(Dim3::ONE);
        Violation {
            rule: fault.breach.rule(),
            requested: fault.requested,
            limit: fault.limit,
            message: self.message(fault, shape, grid),
            help: self.help(fault, shape, grid),
            note: self.note(fault),
            axis: fault.breach.axis(),
            device: self.device.name().to_owned(),
            variant: None,
            at: Location::default(),
        }
    }

    /// `32 warps × 64 lanes = 2,048 threads`, or as much of that as the caller wrote.
    fn threads_text(&self, shape: &Shape) -> String {
        let threads = Grouped(shape.threads);
        match self.request.block {
            Block::Warps(_) => {
                let warps = Grouped(shape.threads / u128::from(self.lanes));
                format!("{warps} warps × {} lanes = {threads} threads", self.lanes)
            }
            _ if shape.threads == shape.block.x.into() => format!("a block of {threads} threads"),
            _ => format!("a block of {} = {threads} threads", shape.block),
        }
    }

    fn message(&self, fault: &Fault, shape: &Shape, grid: Dim3) -> String {
        let Self { device, facts, .. } = self;
        let (requested, limit) = (Grouped(fault.requested), Grouped(fault.limit));
        let axis = fault.breach.axis().unwrap_or(Axis::X);
        let (blocks, tile) = (Grouped(grid[axis]), Grouped(shape.tile[axis]));
        let threads = self.threads_text(shape);
        let width = self.contract.index_width.map_or("the index", |width| width.name());
        let registers = facts.registers.unwrap_or(0);
        match fault.breach {
            Breach::EmptyGrid(_) => {
                format!("grid.{axis} is 0; {device} needs at least 1 block on each axis")
            }
            Breach::GridDim(_) => {
                format!("grid.{axis} is {requested} blocks; {device} allows {limit}")
            }
            Breach::LogicalGrid(_) => format!(
                "grid.{axis} is {requested} blocks over all slices; the kernel's code is known to be right for {limit}"
            ),
            Breach::FlatIndex => {
                let is_items =
                    self.request.items.is_some_and(|items| items.product() == fault.requested)
                        || grid.product().saturating_mul(shape.threads) != fault.requested;
                let unit = if is_items { "items" } else { "threads" };
                match self.contract.index_width {
                    Some(_) => format!("{requested} {unit} over all slices; {width} holds {limit}"),
                    None => format!(
                        "{requested} {unit} over all slices, and the kernel's index width is not stated; an int holds {limit}"
                    ),
                }
            }
            Breach::EmptyBlock(_) => {
                format!("block.{axis} is 0; {device} needs at least 1 thread on each axis")
            }
            Breach::BlockDim(_) => {
                format!("block.{axis} is {requested} threads; {device} allows {limit}")
            }
            Breach::ThreadsPerBlock => format!("{threads}; {device} allows {limit}"),
            Breach::LaunchBounds => {
                format!("{threads}; the kernel was compiled for at most {limit}")
            }
            Breach::RegistersPerThread => {
                format!("{requested} registers per thread; {device} allows {limit}")
            }
            Breach::RegistersPerBlock => format!(
                "{threads} at {} registers each takes {requested} registers after rounding; {device} has {limit} per SM",
                Grouped(registers)
            ),
            Breach::RequiredBlock(_) => match facts.required_block {
                RequiredBlock::Exactly(required) => format!(
                    "a block of {}; the kernel was compiled for exactly {required}",
                    shape.block
                ),
                _ => format!("block.{axis} is {requested}; the kernel was compiled for {limit}"),
            },
            Breach::PartialWarp => format!(
                "{threads} ends in a partial warp; the kernel needs whole warps, of {limit} lanes on {device}"
            ),
            Breach::WarpsNotPow2 => {
                format!("{requested} warps on {device}; the kernel needs a power of two")
            }
            Breach::ThreadsNotPow2 => format!("{threads}; the kernel needs a power of two"),
            Breach::UnlistedBlock => {
                format!("{threads}; the kernel is right for {} only", self.contract.block_sizes)
            }
            Breach::Lanes => format!(
                "the kernel assumes warps of {requested} lanes; on {device} they have {limit}"
            ),
            Breach::Smem => match facts.static_smem.filter(|&bytes| bytes != 0) {
                Some(bytes) => format!(
                    "{} dynamic + {} static = {requested} bytes of shared memory; {device} allows {limit}",
                    Grouped(shape.smem),
                    Grouped(bytes)
                ),
                None => format!("{requested} bytes of shared memory; {device} allows {limit}"),
            },
            Breach::SmemOptIn => format!(
                "{requested} bytes of dynamic shared memory; the kernel is opted in to {limit}"
            ),
            Breach::SmemBelowFormula => format!(
                "{requested} bytes of dynamic shared memory; with this block the kernel needs {limit}"
            ),
            Breach::ThreadsPerAxis(_)
                if self.request.block == Block::Open && shape.threads == 1 =>
            {
                format!("at least {requested} threads on {axis}; {device} allows {limit}")
            }
            Breach::ThreadsPerAxis(_) => format!(
                "{blocks} blocks × {} = {requested} threads on {axis}; {device} allows {limit}",
                Grouped(shape.block[axis])
            ),
            Breach::ThreadsPerLaunch => {
                format!("{requested} threads in one launch; {device} allows {limit}")
            }
            Breach::LauncherOverflow => launcher_overflow(fault.requested),
            Breach::Coverage(_) => {
                format!("{requested} items on {axis}; {blocks} blocks × {tile} cover {limit}")
            }
            Breach::Overrun(_) => format!(
                "tiles of {tile} reach {requested} items on {axis}, of {limit}; the kernel {} no bounds check",
                if self.contract.no_bounds_check { "has" } else { "may have" }
            ),
            Breach::RowLength => format!("a row of {requested} items; {width} holds {limit}"),
            Breach::ItemCount(_) => format!("{requested} items on {axis}; {width} holds {limit}"),
            Breach::PaddedIndex(_) => format!(
                "{blocks} blocks × {tile} reach index {requested} on {axis}; {width} holds {limit}"
            ),
            Breach::StrideIndex(_) => format!(
                "with a stride of {blocks} blocks × {tile}, the loop on {axis} counts to {requested}; {width} holds {limit}"
            ),
            Breach::Residency => format!(
                "{requested} blocks that wait for each other; {device} holds at most {limit} of them at once"
            ),
            Breach::NoCooperative => format!(
                "the kernel's blocks wait for each other; {device} has no cooperative launch"
            ),
            Breach::EmptyCluster => {
                "the cluster has an axis of 0; each needs at least 1 block".to_owned()
            }
            Breach::ClusterSize if fault.limit == 1 => {
                format!("a cluster of {requested} blocks; {device} has no clusters")
            }
            Breach::ClusterSize => {
                format!("a cluster of {requested} blocks; {device} allows this kernel {limit}")
            }
            Breach::ClusterRequired => format!(
                "a cluster of {}; the kernel was compiled for exactly {}",
                self.request.cluster.unwrap_or(Dim3::ONE),
                facts.required_cluster.unwrap_or(Dim3::ONE)
            ),
            Breach::ClusterRemainder(_) => format!(
                "grid.{axis} is {requested} blocks, which clusters of {limit} do not divide"
            ),
            Breach::ParamBytes => {
                format!("{requested} bytes of kernel parameters; {device} allows {limit}")
            }
            Breach::TensorMemory if fault.limit == 0 => {
                format!("{requested} columns of tensor memory; {device} has none")
            }
            Breach::TensorMemory => {
                format!("{requested} columns of tensor memory; {device} has {limit}")
            }
            Breach::Stack => {
                format!("{requested} bytes of stack per thread; {device} allows {limit}")
            }
            Breach::Arch => format!(
                "the kernel was compiled for {}, which does not run on {device} ({})",
                facts.arch.unwrap_or(device.arch()),
                device.arch()
            ),
            Breach::TooManyLaunches => {
                format!("the grid needs {requested} launches on {device}; a plan may have {limit}")
            }
        }
    }

    fn note(&self, fault: &Fault) -> Option<String> {
        match fault.breach {
            Breach::ThreadsPerBlock if self.counts_warps() && self.lanes > 32 => {
                let nvidia = Device::named("sm_90").ok()?;
                let crossing = Crossing::new(Some(self.device.arch()), &nvidia);
                crossing.check(self.kernel, self.request).violations.is_empty().then(|| {
                    "the same launch fits NVIDIA GPUs, whose warps have 32 lanes".to_owned()
                })
            }
            Breach::ThreadsPerAxis(_) if fault.limit == u32::MAX.into() => Some(
                "some HIP releases wrap this product and run part of the grid, with no error"
                    .to_owned(),
            ),
            Breach::Smem
                if self.device.arch().hardware() == Arch::sm(10, 7)
                    && fault.requested <= OVERSIZED_SMEM.into() =>
            {
                Some(format!(
                    "its oversized mode allows {} bytes, but warpfit neither sets nor sees that \
                     mode; for a kernel that runs in it, raise the limits in a device file",
                    Grouped(OVERSIZED_SMEM)
                ))
            }
            Breach::LaunchBounds => {
                let registers = self.facts.registers?;
                let by_registers =
                    occupancy::threads_by_registers(self.limits, self.real_lanes(), registers);
                (by_registers == saturate(fault.limit)).then(|| {
                    format!("that is as many as its {registers} registers per thread allow")
                })
            }
            _ => None,
        }
    }
}
