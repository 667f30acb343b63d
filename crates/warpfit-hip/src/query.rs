//! The answers of HIP about a device that can be trusted.

use std::ffi::{CStr, c_int};

use warpfit_core::Reported;

use crate::Result;
use crate::sys::abi::{DeviceAttribute, Properties};
use crate::sys::{Hip, call};

pub(crate) fn reported(hip: &Hip, ordinal: c_int) -> Result<Reported> {
    use DeviceAttribute::*;
    let number = |attribute| -> Result<u64> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(hip, hipDeviceGetAttribute(&mut value, attribute, ordinal)) }?;
        Ok(u64::from(value.cast_unsigned()))
    };
    let mut properties = Properties::EMPTY;
    // SAFETY: the suffix of the name fixes the layout that it writes.
    unsafe { call!(hip, hipGetDevicePropertiesR0600(&mut properties, ordinal)) }?;
    Ok(Reported {
        name: until_nul(&properties.name),
        target: until_nul(&properties.target),
        lanes: number(WarpSize)?,
        threads_per_block: number(MaxThreadsPerBlock)?,
        block: [number(MaxBlockX)?, number(MaxBlockY)?, number(MaxBlockZ)?],
        grid: [number(MaxGridX)?, number(MaxGridY)?, number(MaxGridZ)?],
        smem_per_block: number(SharedMemoryPerBlock)?,
        multiprocessors: number(Multiprocessors)?,
        threads_per_multiprocessor: number(MaxThreadsPerMultiprocessor)?,
        cooperative: number(CooperativeLaunch)? != 0,
        ..Reported::default()
    })
}

fn until_nul(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).trim().to_owned()
}
