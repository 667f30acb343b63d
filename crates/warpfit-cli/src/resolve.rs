//! Finds the device that a user names.

use std::collections::HashMap;

use anyhow::{Context, Result};
use warpfit::{Device, Gpu};

/// A catalogue name, a device file, or `live[:N]`.
pub fn device(name: &str) -> Result<Device> {
    let index = match name.to_ascii_lowercase().strip_prefix("live") {
        Some("") => 0,
        Some(rest) if rest.starts_with(':') => {
            rest[1..].parse().with_context(|| format!("`{name}` is not like live:0"))?
        }
        _ => return Ok(warpfit_backend::hooks::find_device(name)?),
    };
    Ok(Gpu::open(index)?.device().clone())
}

/// Finds each name once, however many lines use it.
#[derive(Default)]
pub struct Devices(HashMap<String, Device>);

impl Devices {
    pub fn get(&mut self, name: &str) -> Result<Device> {
        if let Some(device) = self.0.get(name) {
            return Ok(device.clone());
        }
        let found = device(name)?;
        self.0.insert(name.to_owned(), found.clone());
        Ok(found)
    }
}
