//! Modules, their functions and what can be asked about those.

use std::ffi::{c_char, c_int, c_uint};

use serde_json::json;

use crate::h200::{self, limit};
use crate::pointers::{Out, Text};
use crate::ptx;
use crate::state::{Driver, Function, Handle, Module, log};
use crate::status::*;

const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;

impl Driver {
    pub fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let context = self.context()?;
        log(&json!({"event": "load"}));
        let is_binary = image.starts_with(b"\x7fELF") || image.starts_with(b"\x50\xed\x55\xba");
        require(!is_binary, NO_BINARY_FOR_GPU)?;
        let text = String::from_utf8_lossy(image);
        require(text.contains(".version"), INVALID_IMAGE)?;
        let entries = ptx::entries(&text).ok_or(INVALID_PTX)?;
        let variables = ptx::variables(&text)
            .map(|(name, size)| Ok((name.into(), (self.allocate(size)?, size))));
        let variables = variables.collect::<Result<_>>()?;
        let module = self.modules.add(Module { context, functions: Vec::new(), variables });
        for entry in entries {
            let max_dynamic_smem =
                limit("MAX_SHARED_MEMORY_PER_BLOCK").saturating_sub(entry.static_smem);
            let function =
                Function { context, module, entry, max_dynamic_smem, large_clusters: false };
            self.modules.get(module)?.functions.push(self.functions.add(function));
        }
        Ok(module)
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        let Module { functions, variables, .. } = self.modules.remove(module)?;
        for (address, _) in variables.values() {
            self.allocations.remove(address);
        }
        for function in functions {
            self.functions.remove(function)?;
        }
        log(&json!({"event": "unload", "during_capture": self.is_capturing()}));
        Ok(())
    }

    pub fn function(&mut self, module: Handle, name: &[u8]) -> Result<Handle> {
        let is_named = |function: &Function| function.entry.name.as_bytes() == name;
        let mut functions = self.modules.get(module)?.functions.iter().copied();
        let found = functions.find(|&handle| self.functions.get(handle).is_ok_and(|f| is_named(f)));
        found.ok_or(NOT_FOUND)
    }
}

/// By its value in `CUfunction_attribute`.
fn attribute(function: &Function, which: c_int) -> Result<u64> {
    let entry = &function.entry;
    Ok(match which {
        0 => h200::max_threads(entry),
        1 => entry.static_smem,
        2 | 3 => 0,
        4 => entry.registers,
        5 | 6 => 90,
        MAX_DYNAMIC_SHARED_SIZE_BYTES => function.max_dynamic_smem,
        11..=13 => entry.required_cluster.map_or(0, |size| size[which as usize - 11].into()),
        NON_PORTABLE_CLUSTER_SIZE_ALLOWED => function.large_clusters.into(),
        _ => return Err(INVALID_VALUE),
    })
}

fn occupancy(function: &Function, threads: c_int, smem: usize) -> Result<c_int> {
    require(threads > 0, INVALID_VALUE)?;
    Ok(h200::blocks_per_sm(function, threads as u64, smem as u64) as c_int)
}

exports! {
    driver;

    fn cuModuleLoadData(module: Out<Handle>, image: Text) {
        module.set(driver.load(image.bytes()?)?)
    }

    fn cuModuleLoad(module: Out<Handle>, path: Text) {
        let image = std::fs::read(&*String::from_utf8_lossy(path.bytes()?));
        module.set(driver.load(&image.map_err(|_| FILE_NOT_FOUND)?)?)
    }

    fn cuModuleUnload(module: Handle) {
        driver.unload(module)
    }

    fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.function(module, name.bytes()?)?)
    }

    fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, module: Handle, name: Text) {
        let found = *driver.modules.get(module)?.variables.get(name.bytes()?).ok_or(NOT_FOUND)?;
        // Either result is optional.
        address.set(found.0).or(size.set(found.1))
    }

    fn cuFuncGetModule(module: Out<Handle>, function: Handle) {
        module.set(driver.functions.get(function)?.module)
    }

    fn cuFuncGetName(name: Out<*const c_char>, function: Handle) {
        name.set(driver.functions.get(function)?.entry.name.as_ptr())
    }

    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) {
        let bytes = driver.functions.get(function)?.entry.parameters.get(index).ok_or(INVALID_VALUE)?;
        // The size is optional.
        _ = size.set(bytes.len());
        offset.set(bytes.start)
    }

    fn cuFuncGetAttribute(value: Out<c_int>, which: c_int, function: Handle) {
        value.set(attribute(driver.functions.get(function)?, which)? as c_int)
    }

    fn cuFuncSetAttribute(function: Handle, which: c_int, value: c_int) {
        let function = driver.functions.get(function)?;
        let value = u64::try_from(value).map_err(|_| INVALID_VALUE)?;
        let fits = value + function.entry.static_smem <= limit("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN");
        match which {
            MAX_DYNAMIC_SHARED_SIZE_BYTES if fits => function.max_dynamic_smem = value,
            NON_PORTABLE_CLUSTER_SIZE_ALLOWED => function.large_clusters = value != 0,
            _ => return Err(INVALID_VALUE),
        }
        Ok(())
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<c_int>, function: Handle, threads: c_int, smem: usize,
    ) {
        blocks.set(occupancy(driver.functions.get(function)?, threads, smem)?)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<c_int>, function: Handle, threads: c_int, smem: usize, _flags: c_uint,
    ) {
        blocks.set(occupancy(driver.functions.get(function)?, threads, smem)?)
    }
}
