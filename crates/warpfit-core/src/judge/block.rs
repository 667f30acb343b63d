//! The rules that do not depend on the grid.

use super::{Breach, Case, Fault, Shape};
use crate::dim::{AXES, each_axis, round_up, saturate, times};
use crate::{BlockRule, Lanes, RequiredBlock, occupancy};

impl Case<'_> {
    /// What no block or grid can cure.
    #[inline(always)]
    pub(crate) fn kernel_faults(&self, report: &mut impl FnMut(Fault)) {
        let Self { limits, facts, contract, .. } = self;
        if let Some(arch) = facts.arch
            && !arch.runs_on(self.device.arch())
        {
            report(Breach::Arch.with(arch.number(), self.device.arch().number()));
        }
        if let Lanes::Exactly(assumed) = contract.lanes
            && assumed != self.lanes
        {
            report(Breach::Lanes.with(assumed, self.lanes));
        }
        if let Some(registers) = facts.registers {
            Breach::RegistersPerThread.if_above(registers, limits.max_registers_per_thread, report);
        }
        if let Some((bytes, limit)) = facts.param_bytes.zip(limits.max_param_bytes) {
            Breach::ParamBytes.if_above(bytes, limit, report);
        }
        self.memory_faults(report);
        if contract.cooperative && limits.cooperative_threads_per_sm == 0 {
            report(Breach::NoCooperative.with(1_u64, 0_u64));
        }
        if let Some(cluster) = self.cluster() {
            if cluster.has_zero() {
                report(Breach::EmptyCluster.with(0_u64, 1_u64));
            }
            let limit =
                if facts.large_clusters { limits.max_large_cluster } else { limits.max_cluster };
            Breach::ClusterSize.if_above(cluster.product(), limit, report);
        }
        if let Some((stated, required)) = self.request.cluster.zip(facts.required_cluster)
            && stated != required
        {
            report(Breach::ClusterRequired.with(stated.product(), required.product()));
        }
    }

    /// What a smaller block might cure.
    #[inline(always)]
    pub(crate) fn block_faults(&self, shape: &Shape, report: &mut impl FnMut(Fault)) {
        let Self { limits, facts, contract, .. } = self;
        let Shape { block, threads, smem, .. } = *shape;
        Breach::ThreadsPerBlock.if_above(threads, limits.max_threads_per_block, report);
        each_axis!(|axis| {
            if block[axis] == 0 {
                report(Breach::EmptyBlock(axis).with(0_u64, 1_u64));
            }
            // Whoever counts warps wrote no axis, so too many threads is their one fault.
            if !(self.counts_warps() && threads > limits.max_threads_per_block.into()) {
                Breach::BlockDim(axis).if_above(block[axis], limits.max_block[axis], report);
            }
        });
        if let Some(bound) = facts.max_threads {
            Breach::LaunchBounds.if_above(threads, bound, report);
        }
        if let Some(registers) = facts.registers {
            self.register_faults(saturate(threads), registers, report);
        }
        if let RequiredBlock::Exactly(required) = facts.required_block
            && let Some(axis) = AXES.into_iter().find(|&axis| block[axis] != required[axis])
        {
            report(Breach::RequiredBlock(axis).with(block[axis], required[axis]));
        }
        match contract.block {
            BlockRule::Fixed | BlockRule::Any => {}
            _ if threads == 0 => {}
            BlockRule::Pow2Threads if threads.is_power_of_two() => {}
            BlockRule::Pow2Threads => {
                report(Breach::ThreadsNotPow2.with(threads, 1_u128 << threads.ilog2()));
            }
            _ => self.warp_faults(threads, report),
        }
        if contract.block_sizes.is_stated() && !contract.block_sizes.contains(threads) {
            let nearest = contract.block_sizes.nearest(saturate(threads));
            report(Breach::UnlistedBlock.with(threads, nearest));
        }
        let total = u128::from(smem) + u128::from(facts.static_smem.unwrap_or(0));
        Breach::Smem.if_above(total, limits.max_smem_per_block, report);
        if let Some(opt_in) = facts.smem_opt_in
            && total <= limits.max_smem_per_block.into()
        {
            Breach::SmemOptIn.if_above(smem, opt_in, report);
        }
        if let Some(needed) =
            contract.smem.map(|formula| formula.bytes(saturate(threads), self.lanes))
            && smem < needed
        {
            report(Breach::SmemBelowFormula.with(smem, needed));
        }
    }

    /// Warps are spread evenly over the SM's partitions, so the fullest one decides.
    #[inline(always)]
    fn register_faults(&self, threads: u64, registers: u64, report: &mut impl FnMut(Fault)) {
        let (limits, lanes) = (self.limits, self.real_lanes());
        let per_warp = u128::from(occupancy::registers_per_warp(limits, lanes, registers));
        let round = lanes * limits.partitions_per_sm;
        // Comparing in registers × lanes passes nearly every block without a division.
        let padded = u128::from(threads) + u128::from(round);
        if times(padded, per_warp) > u128::from(limits.registers_per_sm * lanes) {
            let warps = round_up(threads.div_ceil(lanes), limits.partitions_per_sm);
            Breach::RegistersPerBlock.if_above(
                u128::from(warps) * per_warp,
                limits.registers_per_sm,
                report,
            );
        }
    }

    #[inline(always)]
    fn warp_faults(&self, threads: u128, report: &mut impl FnMut(Fault)) {
        let lanes = u128::from(self.lanes);
        let (warps, rest) = match u64::try_from(threads) {
            Ok(threads) if self.lanes.is_power_of_two() => (
                (threads >> self.lanes.trailing_zeros()).into(),
                (threads & (self.lanes - 1)).into(),
            ),
            Ok(threads) => ((threads / self.lanes).into(), (threads % self.lanes).into()),
            Err(_) => (threads / lanes, threads % lanes),
        };
        if rest != 0 {
            report(Breach::PartialWarp.with(threads, lanes));
        } else if self.contract.block != BlockRule::AnyWarps && !warps.is_power_of_two() {
            report(Breach::WarpsNotPow2.with(warps, 1_u128 << warps.ilog2()));
        }
    }
}
