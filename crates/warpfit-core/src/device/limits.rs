//! A device's limits as plain data, and the values that they can take.

use std::ops::RangeInclusive;

use crate::{Dim3, Grouped, InvalidInput};

/// What a device allows. An SM is what the driver calls a multiprocessor: on AMD a compute unit,
/// and on RDNA a pair of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
#[non_exhaustive]
pub struct Limits {
    /// Threads in a warp.
    pub lanes: u64,
    /// Threads in a block.
    pub max_threads_per_block: u64,
    /// Threads along each axis of a block.
    pub max_block: Dim3,
    /// Blocks along each axis of a grid.
    pub max_grid: Dim3,
    /// Grid × block along one axis, if that is limited.
    pub max_threads_per_axis: Option<u64>,
    /// Threads in one launch, if that is limited.
    pub max_threads_per_launch: Option<u64>,
    /// Static plus dynamic shared memory of a block, in bytes, after any opt-in.
    pub max_smem_per_block: u64,
    /// The same without an opt-in.
    pub default_smem_per_block: u64,
    /// Bytes of kernel parameters, if the limit is known.
    pub max_param_bytes: Option<u64>,
    /// Blocks in a cluster; 1 if the device has no clusters.
    pub max_cluster: u64,
    /// The same, for a kernel that has permission for large clusters.
    pub max_large_cluster: u64,
    /// SMs. An architecture has no count.
    pub sm_count: Option<u64>,
    /// Resident threads on an SM.
    pub max_threads_per_sm: u64,
    /// Resident blocks on an SM.
    pub max_blocks_per_sm: u64,
    /// The same for blocks of several warps, each of which takes a barrier on AMD.
    pub max_multi_warp_blocks_per_sm: u64,
    /// Bytes of shared memory on an SM.
    pub smem_per_sm: u64,
    /// Bytes of those that the driver takes for each block.
    pub reserved_smem_per_block: u64,
    /// A block's shared memory is allocated in multiples of this many bytes.
    pub smem_granule: u64,
    /// Parts of an SM with a register file of their own.
    pub partitions_per_sm: u64,
    /// 32-bit registers on an SM.
    pub registers_per_sm: u64,
    /// A warp's registers are allocated in multiples of this.
    pub register_granule: u64,
    /// Registers of one thread.
    pub max_registers_per_thread: u64,
    /// Scalar registers of a partition, where they can run out.
    pub scalar_registers_per_partition: Option<u64>,
    /// Resident threads that the runtime grants a cooperative launch on an SM; 0 if it has none.
    pub cooperative_threads_per_sm: u64,
    /// The partitions of an SM that the runtime counts for a cooperative launch. It counts that
    /// share of the SM's shared memory too.
    pub cooperative_partitions_per_sm: u64,
}

/// One number among the limits.
struct Field<'a> {
    name: &'static str,
    value: &'a mut u64,
    /// What the planner's arithmetic and the drivers' argument types can hold.
    valid: RangeInclusive<u64>,
    /// What a real GPU could report.
    plausible: RangeInclusive<u64>,
    /// Whether a launch under a lower value is still legal on the device.
    lowerable: bool,
}

const U32: u64 = u32::MAX as u64;
const KIB: u64 = 1024;

impl Limits {
    fn numbers(&mut self) -> [Field<'_>; 24] {
        macro_rules! fields {
            ($($($path:ident).+: $valid:expr, $plausible:expr, $lowerable:literal;)+) => {
                [$(Field {
                    name: stringify!($($path).+),
                    value: &mut self.$($path).+,
                    valid: $valid,
                    plausible: $plausible,
                    lowerable: $lowerable,
                }),+]
            };
        }
        fields! {
            lanes: 1..=1024, 8..=128, false;
            max_threads_per_block: 1..=65_536, 64..=8192, true;
            max_block.x: 1..=65_536, 64..=8192, true;
            max_block.y: 1..=65_536, 64..=8192, true;
            max_block.z: 1..=65_536, 16..=8192, true;
            max_grid.x: 1..=U32, 65_535..=U32, true;
            max_grid.y: 1..=U32, 65_535..=U32, true;
            max_grid.z: 1..=U32, 65_535..=U32, true;
            max_smem_per_block: 0..=U32 / 2, 16 * KIB..=1024 * KIB, true;
            default_smem_per_block: 0..=U32 / 2, 16 * KIB..=1024 * KIB, false;
            max_cluster: 1..=1024, 1..=64, true;
            max_large_cluster: 1..=1024, 1..=64, true;
            max_threads_per_sm: 1..=U32, 512..=16_384, true;
            max_blocks_per_sm: 1..=U32, 8..=256, true;
            max_multi_warp_blocks_per_sm: 1..=U32, 8..=256, true;
            smem_per_sm: 0..=U32, 16 * KIB..=1024 * KIB, false;
            reserved_smem_per_block: 0..=U32, 0..=8 * KIB, false;
            smem_granule: 1..=U32, 1..=8 * KIB, false;
            partitions_per_sm: 1..=1024, 1..=16, false;
            registers_per_sm: 1..=U32, 16 * KIB..=2048 * KIB, false;
            register_granule: 1..=U32, 1..=8192, false;
            max_registers_per_thread: 1..=U32, 63..=4096, false;
            cooperative_threads_per_sm: 0..=U32, 0..=16_384, true;
            cooperative_partitions_per_sm: 1..=1024, 1..=16, false;
        }
    }

    fn optional_ceilings(&mut self) -> [(&'static str, &mut Option<u64>); 5] {
        [
            ("max_threads_per_axis", &mut self.max_threads_per_axis),
            ("max_threads_per_launch", &mut self.max_threads_per_launch),
            ("max_param_bytes", &mut self.max_param_bytes),
            ("sm_count", &mut self.sm_count),
            ("scalar_registers_per_partition", &mut self.scalar_registers_per_partition),
        ]
    }

    pub(super) fn validate(mut self) -> Result<Self, InvalidInput> {
        for Field { name, value, valid, .. } in self.numbers() {
            if !valid.contains(value) {
                let [value, least, most] = [*value, *valid.start(), *valid.end()].map(Grouped);
                let message = format!("the limit {name} is {value}, but must be {least} to {most}");
                return Err(InvalidInput::new(message));
            }
        }
        for (name, value) in self.optional_ceilings() {
            if *value == Some(0) {
                return Err(InvalidInput::new(format!(
                    "the limit {name} is 0, but must be at least 1"
                )));
            }
        }
        Ok(self)
    }

    /// Replaces what no GPU could report by the `expected` value, and says what it replaced.
    pub(super) fn correct(&mut self, mut expected: Self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (field, expected) in self.numbers().into_iter().zip(expected.numbers()) {
            let odd_lanes = field.name == "lanes" && !field.value.is_power_of_two();
            if odd_lanes || !field.plausible.contains(field.value) {
                warnings.push(format!(
                    "the driver reports {} = {}, which is implausible; using the architecture's {}",
                    field.name,
                    Grouped(*field.value),
                    Grouped(*expected.value)
                ));
                *field.value = *expected.value;
            }
        }
        if let Some(count) = self.sm_count.take_if(|count| !(1..=65_536).contains(count)) {
            let count = Grouped(count);
            warnings
                .push(format!("the driver reports {count} SMs, which is implausible; ignoring it"));
        }
        warnings
    }

    /// The lower of `self` and `wanted`, limit by limit.
    pub(super) fn lowered_to(mut self, mut wanted: Self) -> Result<Self, InvalidInput> {
        for (field, wanted) in self.numbers().into_iter().zip(wanted.numbers()) {
            if !field.lowerable && field.value != wanted.value {
                let message =
                    format!("{} describes the hardware and cannot be lowered", field.name);
                return Err(InvalidInput::new(message));
            }
            *field.value = (*field.value).min(*wanted.value);
        }
        for ((_, value), (_, wanted)) in
            self.optional_ceilings().into_iter().zip(wanted.optional_ceilings())
        {
            *value = value.iter().chain(wanted.iter()).min().copied();
        }
        self.validate()
    }
}
