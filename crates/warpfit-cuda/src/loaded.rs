//! The code of the modules that were loaded through warpfit. The driver gives none back.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use cudarc::driver::{CudaFunction, CudaModule};
use warpfit_backend::code::ModuleCode;
use warpfit_core::Arch;
use warpfit_core::reading::Reading;

use crate::owner;

/// No other module can get an address while its `Weak` is here.
type Modules = Vec<(Weak<CudaModule>, Arc<ModuleCode>)>;

fn modules() -> MutexGuard<'static, Modules> {
    static MODULES: Mutex<Modules> = Mutex::new(Vec::new());
    MODULES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a copy of `image` until a later load finds that `module` is gone.
pub(crate) fn keep(module: &Arc<CudaModule>, image: &[u8]) {
    let code = Arc::new(ModuleCode::new(image));
    let mut modules = modules();
    modules.retain(|(module, _)| module.strong_count() > 0);
    modules.push((Arc::downgrade(module), code));
}

/// What the code of `function` shows, or why it cannot be read.
pub(crate) fn reading(
    function: &CudaFunction,
    symbol: Option<&str>,
    gpu: Arch,
) -> Result<Arc<Reading>, String> {
    let symbol = symbol.ok_or("a driver before CUDA 12.3 does not name its functions")?;
    let own = owner::module(function).map(Arc::as_ptr);
    let code =
        modules().iter().find(|entry| Some(entry.0.as_ptr()) == own).map(|own| own.1.clone());
    code.ok_or("its module was not loaded by `warpfit::cuda::load`")?.reading(symbol, gpu)
}
