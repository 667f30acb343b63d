//! A watched program's GPU, from the attributes that its own runtime gave.

use warpfit::{Device, InvalidInput, Reported};
use warpfit_watch::wire::Gpu;

pub fn device(gpu: &Gpu) -> Result<Device, InvalidInput> {
    // A driver that predates an attribute lacks the feature too.
    let get = |id| gpu.attributes.iter().find(|own| own.id == id).map_or(0, |own| own.value);
    let axes = |x: u64| [x, x + 1, x + 2].map(get);
    let name = gpu.name.clone();
    // The numbers are those of `hipDeviceAttribute_t` and of `CUdevice_attribute`.
    let reported = match gpu.hip_target.clone() {
        Some(target) => Reported {
            name,
            target,
            lanes: get(87),
            threads_per_block: get(56),
            block: axes(26),
            grid: axes(29),
            smem_per_block: get(74),
            multiprocessors: get(63),
            threads_per_multiprocessor: get(57),
            cooperative: get(10) != 0,
            ..Reported::default()
        },
        None if gpu.attributes.is_empty() => {
            return Err(InvalidInput::new("its driver gave no answer"));
        }
        None => Reported {
            name,
            target: format!("sm_{}{}", get(75), get(76)),
            lanes: get(10),
            threads_per_block: get(1),
            block: axes(2),
            grid: axes(5),
            smem_per_block: get(8),
            multiprocessors: get(16),
            threads_per_multiprocessor: get(39),
            cooperative: get(95) != 0,
            smem_per_block_opt_in: get(97),
            reserved_smem_per_block: get(111),
            smem_per_multiprocessor: get(81),
            blocks_per_multiprocessor: get(106),
            registers_per_multiprocessor: get(82),
            clusters: get(120) != 0,
            driver_version: gpu.version,
        },
    };
    reported.device()
}
