//! Contexts, and each thread's current one.

use std::ffi::{c_int, c_uint, c_void};

use serde_json::json;

use crate::pointers::Out;
use crate::state::{CURRENT, Context, Driver, Handle, Stream, current, log};
use crate::status::*;

impl Driver {
    fn primary(&self, device: c_int) -> Option<Handle> {
        self.contexts.find(|context| context.device == device && context.retained > 0)
    }

    fn push(&mut self, context: Handle) -> Result {
        self.contexts.get(context).map_err(|_| INVALID_CONTEXT)?;
        CURRENT.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }

    fn destroy(&mut self, context: Handle) -> Result {
        let device = self.contexts.remove(context).map_err(|_| INVALID_CONTEXT)?.device;
        self.modules.remove_all(|module| module.context == context);
        self.functions.remove_all(|function| function.context == context);
        self.streams.remove_all(|stream| stream.context == context);
        CURRENT.with_borrow_mut(|stack| stack.retain(|&other| other != context));
        log(&json!({"event": "destroy-context", "gpu": device}));
        Ok(())
    }
}

exports! {
    driver;

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) {
        driver.device(device)?;
        let new = Context { device, retained: 0 };
        let handle = driver.primary(device).unwrap_or_else(|| driver.contexts.add(new));
        driver.contexts.get(handle)?.retained += 1;
        context.set(handle)
    }

    fn cuDevicePrimaryCtxRelease_v2(device: c_int) {
        let handle = driver.primary(device).ok_or(INVALID_CONTEXT)?;
        let retained = &mut driver.contexts.get(handle)?.retained;
        *retained -= 1;
        if *retained == 0 { driver.destroy(handle) } else { Ok(()) }
    }

    fn cuDevicePrimaryCtxGetState(device: c_int, flags: Out<c_uint>, active: Out<c_int>) {
        driver.device(device)?;
        flags.set(0)?;
        active.set(driver.primary(device).is_some().into())
    }

    fn cuCtxCreate_v4(context: Out<Handle>, _options: *mut c_void, _flags: c_uint, device: c_int) {
        driver.device(device)?;
        let handle = driver.contexts.add(Context { device, retained: 0 });
        driver.push(handle)?;
        context.set(handle)
    }

    fn cuCtxDestroy_v2(context: Handle) {
        driver.destroy(context)
    }

    fn cuCtxGetCurrent(context: Out<Handle>) {
        driver.device(0)?;
        context.set(current().unwrap_or(0))
    }

    fn cuCtxSetCurrent(context: Handle) {
        require(context == 0 || driver.contexts.get(context).is_ok(), INVALID_CONTEXT)?;
        CURRENT.with_borrow_mut(Vec::pop);
        if context == 0 { Ok(()) } else { driver.push(context) }
    }

    fn cuCtxPushCurrent_v2(context: Handle) {
        driver.push(context)
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle>) {
        // The result is optional.
        _ = context.set(CURRENT.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)?);
        Ok(())
    }

    fn cuCtxGetDevice(device: Out<c_int>) {
        let context = driver.contexts.get(current().unwrap_or(0)).map_err(|_| INVALID_CONTEXT)?;
        device.set(context.device)
    }

    fn cuCtxSynchronize() {
        let context = driver.context()?;
        let captured = |stream: &Stream| stream.context == context && stream.capture.is_some();
        driver.streams.find(captured).map_or(Ok(()), |stream| driver.synchronize(stream))
    }
}
