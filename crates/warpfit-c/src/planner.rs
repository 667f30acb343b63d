//! Making and changing planners.

use std::ffi::c_int;
use std::ptr;

use serde_json::Value;
use warpfit_backend::hooks::{self, Recorder};
use warpfit_backend::{Error, Result};
use warpfit_core::{Axis, LaunchPlanner, Limits, Reported};

use crate::abi::{self, Text, verdict};
use crate::boundary::{self, guard, null, optional_text, read, text};

/// `warpfit_planner`.
pub struct Handle {
    pub planner: LaunchPlanner,
    pub recorder: Option<&'static Recorder>,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_planner_named(
    device: Text,
    report: *mut *mut abi::Report,
) -> *mut Handle {
    // SAFETY: the pointers are as the header says.
    unsafe {
        guard(report, ptr::null_mut(), |_| {
            let planner = LaunchPlanner::new(hooks::find_device(text(device, "the device")?)?);
            Ok(Box::into_raw(Box::new(Handle { planner, recorder: None })))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_planner_live(
    device: *const abi::Device,
    report: *mut *mut abi::Report,
) -> *mut Handle {
    // SAFETY: the pointers are as the header says.
    unsafe {
        guard(report, ptr::null_mut(), |draft| {
            let device = reported(&read(device)?)?.device()?;
            if let Some(draft) = draft {
                device.warnings().iter().for_each(|warning| draft.line(warning));
            }
            let handle = Handle { planner: hooks::planner(device)?, recorder: hooks::recorder() };
            Ok(Box::into_raw(Box::new(handle)))
        })
    }
}

unsafe fn reported(device: &abi::Device) -> Result<Reported> {
    // SAFETY: the strings are as the header says.
    let (name, target) = unsafe {
        (optional_text(device.name, "the device's name")?, text(device.arch, "the device's arch")?)
    };
    Ok(Reported {
        name: name.unwrap_or_default().to_owned(),
        target: target.to_owned(),
        lanes: device.lanes,
        threads_per_block: device.max_threads_per_block,
        block: device.max_block,
        grid: device.max_grid,
        smem_per_block: device.smem_per_block,
        multiprocessors: device.sm_count,
        threads_per_multiprocessor: device.max_threads_per_sm,
        cooperative: device.cooperative != 0,
        smem_per_block_opt_in: device.smem_per_block_opt_in,
        reserved_smem_per_block: device.reserved_smem_per_block,
        smem_per_multiprocessor: device.smem_per_sm,
        blocks_per_multiprocessor: device.max_blocks_per_sm,
        registers_per_multiprocessor: device.registers_per_sm,
        clusters: device.clusters != 0,
        driver_version: device.driver_version,
    })
}

/// Replaces the planner by what `change` makes of it, unless that fails.
unsafe fn change(
    handle: *mut Handle,
    report: *mut *mut abi::Report,
    change: impl FnOnce(&LaunchPlanner) -> Result<LaunchPlanner>,
) -> c_int {
    // SAFETY: the pointers are as the header says, and no other thread uses the planner.
    unsafe {
        guard(report, verdict::ERROR, |_| {
            let handle = handle.as_mut().ok_or_else(|| null("the planner"))?;
            handle.planner = change(&handle.planner)?;
            Ok(0)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_planner_also(
    handle: *mut Handle,
    device: Text,
    report: *mut *mut abi::Report,
) -> c_int {
    // SAFETY: the pointers are as the header says.
    unsafe {
        change(handle, report, |planner| {
            Ok(planner.clone().also(hooks::find_device(text(device, "the device")?)?))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_planner_lower(
    handle: *mut Handle,
    limit: Text,
    value: u64,
    report: *mut *mut abi::Report,
) -> c_int {
    // SAFETY: the pointers are as the header says.
    unsafe {
        change(handle, report, |planner| {
            let wanted = with_limit(planner.device().limits(), text(limit, "the limit")?, value)?;
            Ok(planner.lowered(|limits| *limits = wanted)?)
        })
    }
}

/// The limits go through a device file's form, which has a name for each.
fn with_limit(limits: &Limits, name: &str, value: u64) -> Result<Limits> {
    let unknown = || {
        Error::invalid(format!(
            "unknown limit `{name}`: use one of a device file, such as max_threads_per_block or max_grid.y"
        ))
    };
    let mut all = serde_json::to_value(limits).map_err(|_| unknown())?;
    let place = match name.split_once('.') {
        Some((key, axis)) => {
            let axis = axis.parse::<Axis>()? as usize;
            all.get_mut(key).and_then(|axes| axes.get_mut(axis))
        }
        None => all.get_mut(name),
    };
    *place.ok_or_else(unknown)? = Value::from(value);
    serde_json::from_value(all).map_err(|_| unknown())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_planner_free(handle: *mut Handle) {
    // SAFETY: it is null or one of ours.
    unsafe { boundary::free(handle) }
}
