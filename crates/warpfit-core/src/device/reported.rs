//! A device from its runtime's answers, with each vendor's corrections.

use std::convert::Infallible;

use super::{Arch, Device, Limits, Vendor};
use crate::InvalidInput;

/// What CUDA or HIP says of a device, uncorrected.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "each is the runtime's attribute of that name")]
pub struct Reported {
    pub name: String,
    /// `sm_90`, or a target id such as `gfx942:sramecc+:xnack-`.
    pub target: String,
    pub lanes: u64,
    pub threads_per_block: u64,
    pub block: [u64; 3],
    pub grid: [u64; 3],
    pub smem_per_block: u64,
    pub multiprocessors: u64,
    pub threads_per_multiprocessor: u64,
    pub cooperative: bool,
    /// This and those below are believed of CUDA only.
    pub smem_per_block_opt_in: u64,
    pub reserved_smem_per_block: u64,
    pub smem_per_multiprocessor: u64,
    pub blocks_per_multiprocessor: u64,
    pub registers_per_multiprocessor: u64,
    pub clusters: bool,
    pub driver_version: u64,
}

/// Parameters may pass 4,096 bytes from CUDA 12.1, on Volta and later.
const LARGE_PARAMS_DRIVER: u64 = 12_010;

/// RDNA pairs its compute units, and HIP counts pairs unless `GPU_ENABLE_WGP_MODE` is 0.
const RDNA_LANES: u64 = 32;
const RDNA_THREADS_PER_UNIT: u64 = 1024;
const RDNA_SMEM_PER_BLOCK: u64 = 64 * 1024;

impl Reported {
    /// The device as the planner should see it.
    ///
    /// # Errors
    /// The target is no architecture.
    pub fn device(&self) -> Result<Device, InvalidInput> {
        let arch: Arch = self.target.parse()?;
        let is_amd = arch.vendor() == Vendor::Amd;
        // HIP's name comes from a table in libdrm, which may be missing or too old.
        let name = match self.name.trim() {
            "" => format!("{} {arch}", if is_amd { "AMD" } else { "NVIDIA" }),
            name => name.to_owned(),
        };
        let Ok(device) = Device::queried(&name, arch, |limits| {
            limits.lanes = self.lanes;
            limits.max_threads_per_block = self.threads_per_block;
            limits.max_block = self.block.into();
            limits.max_grid = self.grid.into();
            // A partition or a mask of compute units changes only this.
            limits.sm_count = Some(self.multiprocessors);
            limits.max_threads_per_sm = self.threads_per_multiprocessor;
            match is_amd {
                true => self.overwrite_amd(arch, limits),
                false => self.overwrite_nvidia(arch, limits),
            }
            Ok::<_, Infallible>(())
        });
        Ok(device)
    }

    fn overwrite_nvidia(&self, arch: Arch, limits: &mut Limits) {
        limits.default_smem_per_block = self.smem_per_block;
        limits.max_smem_per_block = self.smem_per_block_opt_in;
        limits.smem_per_sm = self.smem_per_multiprocessor;
        limits.reserved_smem_per_block = self.reserved_smem_per_block;
        limits.max_blocks_per_sm = self.blocks_per_multiprocessor;
        limits.max_multi_warp_blocks_per_sm = self.blocks_per_multiprocessor;
        limits.registers_per_sm = self.registers_per_multiprocessor;
        limits.cooperative_threads_per_sm = limits.max_threads_per_sm * u64::from(self.cooperative);
        if !self.clusters {
            (limits.max_cluster, limits.max_large_cluster) = (1, 1);
        }
        if self.driver_version < LARGE_PARAMS_DRIVER || arch.version().0 < 7 {
            limits.max_param_bytes = Some(4096);
        }
    }

    /// Four of HIP's attributes are wrong in some release, and are derived from sound ones in all of
    /// them: the opt-in shared memory, and the shared memory, blocks and registers of a
    /// multiprocessor. docs/hip.md lists what each release reports.
    fn overwrite_amd(&self, arch: Arch, limits: &mut Limits) {
        let has_pairs = self.lanes == RDNA_LANES && arch.version() < (12, 5);
        let counts_pairs = has_pairs && self.threads_per_multiprocessor > RDNA_THREADS_PER_UNIT;
        // A block of RDNA 1 to 4 reaches one unit's half of the pool, whichever figure HIP gives.
        let smem_per_block = match arch.version() {
            (10 | 11, _) | (12, 0) => self.smem_per_block.min(RDNA_SMEM_PER_BLOCK),
            _ => self.smem_per_block,
        };

        limits.max_smem_per_block = smem_per_block;
        limits.default_smem_per_block = smem_per_block;
        limits.smem_per_sm = smem_per_block.saturating_mul(if counts_pairs { 2 } else { 1 });
        if let Some(warps) = self.threads_per_multiprocessor.checked_div(self.lanes) {
            limits.max_blocks_per_sm = warps;
        }
        if self.threads_per_multiprocessor == RDNA_THREADS_PER_UNIT && has_pairs {
            limits.partitions_per_sm /= 2;
            limits.registers_per_sm /= 2;
            limits.max_multi_warp_blocks_per_sm /= 2;
        }
        if !self.cooperative {
            limits.cooperative_threads_per_sm = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reported(target: &str, lanes: u64, multiprocessors: u64) -> Reported {
        Reported {
            target: target.into(),
            lanes,
            threads_per_block: 1024,
            block: [1024; 3],
            grid: [i32::MAX as u64, 65_536, 65_536],
            smem_per_block: 65_536,
            multiprocessors,
            threads_per_multiprocessor: 2048,
            cooperative: true,
            ..Reported::default()
        }
    }

    fn limits(reported: &Reported) -> Limits {
        let device = reported.device().unwrap();
        assert_eq!(device.warnings(), [""; 0]);
        *device.limits()
    }

    fn catalogue(name: &str) -> Limits {
        *Device::named(name).unwrap().limits()
    }

    #[test]
    fn each_generation_gives_its_catalogue_entry() {
        let mi100 = Reported { threads_per_multiprocessor: 2560, ..reported("gfx908", 64, 120) };
        let mi355x = Reported { smem_per_block: 163_840, ..reported("gfx950:xnack-", 64, 256) };
        for (name, reported) in [
            ("mi100", mi100),
            ("mi210", reported("gfx90a:sramecc+:xnack-", 64, 104)),
            ("mi300x", reported("gfx942:sramecc+:xnack-", 64, 304)),
            ("mi355x", mi355x),
            ("rx7900xtx", reported("gfx1100", 32, 48)),
            ("rx7800xt", reported("gfx1101", 32, 30)),
            ("rx9060xt", reported("gfx1200", 32, 16)),
            ("rx9070xt", reported("gfx1201", 32, 32)),
        ] {
            assert_eq!(limits(&reported), catalogue(name), "{name}");
        }
    }

    #[test]
    fn y_and_z_stop_at_65535_whatever_is_reported() {
        for most in [65_536, i32::MAX as u64, u32::MAX.into()] {
            let grid = [i32::MAX as u64, most, most];
            let limits = limits(&Reported { grid, ..reported("gfx942", 64, 304) });
            assert_eq!((limits.max_grid.y, limits.max_grid.z), (65_535, 65_535));
        }
    }

    #[test]
    fn a_partition_differs_only_in_its_count() {
        let mut whole = catalogue("mi300x");
        whole.sm_count = Some(38);
        assert_eq!(limits(&reported("gfx942:sramecc+:xnack-", 64, 38)), whole);
    }

    #[test]
    fn single_units_of_rdna_add_up_to_the_same_gpu() {
        let totals = |limits: Limits| {
            [limits.max_threads_per_sm, limits.smem_per_sm, limits.registers_per_sm]
                .into_iter()
                .chain([limits.partitions_per_sm, limits.max_multi_warp_blocks_per_sm])
                .map(|each| each * limits.sm_count.unwrap())
                .collect::<Vec<_>>()
        };
        let units = Reported { threads_per_multiprocessor: 1024, ..reported("gfx1100", 32, 96) };
        assert_eq!(totals(limits(&units)), totals(catalogue("rx7900xtx")));
    }

    #[test]
    fn the_pool_of_a_pair_is_not_taken_for_a_blocks_limit() {
        let per_pair = Reported { smem_per_block: 131_072, ..reported("gfx1100", 32, 48) };
        assert_eq!(limits(&per_pair), catalogue("rx7900xtx"));
    }

    #[test]
    fn an_unknown_gpu_is_taken_at_its_word() {
        let future = Reported { smem_per_block: 327_680, ..reported("gfx1310", 32, 128) };
        assert_eq!(future.device().unwrap().name(), "AMD gfx1310");
        assert_eq!((limits(&future).lanes, limits(&future).max_smem_per_block), (32, 327_680));
    }

    #[test]
    fn nonsense_is_replaced_with_a_warning_or_refused() {
        let broken = Reported { smem_per_block: 0, ..reported("gfx942", 0, 304) }.device().unwrap();
        assert_eq!(*broken.limits(), catalogue("mi300x"));
        assert!(broken.warnings()[0].contains("lanes = 0"));
        assert!(reported("", 64, 304).device().is_err());
    }

    #[test]
    fn no_cooperative_support_grants_nothing() {
        let without = Reported { cooperative: false, ..reported("gfx942", 64, 304) };
        assert_eq!(limits(&without).cooperative_threads_per_sm, 0);
    }
}
