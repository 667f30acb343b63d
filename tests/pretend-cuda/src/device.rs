//! Starting the driver, naming errors and asking about devices.

use std::ffi::{c_char, c_int, c_uint};

use crate::h200;
use crate::pointers::Out;
use crate::state::Driver;
use crate::status::*;

impl Driver {
    pub fn device(&self, ordinal: c_int) -> Result {
        require(self.device_count > 0, NOT_INITIALIZED)?;
        require((0..self.device_count).contains(&ordinal), INVALID_DEVICE)
    }
}

exports! {
    driver;

    fn cuInit(flags: c_uint) {
        require(flags == 0, INVALID_VALUE)?;
        let count = std::env::var("PRETEND_CUDA_DEVICES");
        driver.device_count = count.map_or(1, |count| count.parse().expect("a number of GPUs"));
        require(driver.device_count > 0, NO_DEVICE)
    }

    fn cuDriverGetVersion(version: Out<c_int>) {
        version.set(h200::limit("DRIVER_VERSION") as c_int)
    }

    fn cuGetErrorName(code: u32, name: Out<*const c_char>) {
        name.set(std::ptr::null())?;
        name.set(describe(code).ok_or(INVALID_VALUE)?.0.as_ptr())
    }

    fn cuGetErrorString(code: u32, words: Out<*const c_char>) {
        words.set(std::ptr::null())?;
        words.set(describe(code).ok_or(INVALID_VALUE)?.1.as_ptr())
    }

    fn cuDeviceGetCount(count: Out<c_int>) {
        driver.device(0)?;
        count.set(driver.device_count)
    }

    fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) {
        driver.device(ordinal)?;
        device.set(ordinal)
    }

    fn cuDeviceGetName(name: Out<u8>, room: c_int, device: c_int) {
        driver.device(device)?;
        require(room > 0, INVALID_VALUE)?;
        let text = h200::RECORDED["NAME"].as_str().unwrap_or_default().bytes();
        name.fill(&text.take(room as usize - 1).chain([0]).collect::<Vec<_>>())
    }

    fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int, device: c_int) {
        driver.device(device)?;
        value.set(h200::attribute(attribute)? as c_int)
    }
}
