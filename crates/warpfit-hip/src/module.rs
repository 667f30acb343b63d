//! Loaded code objects.

use std::ffi::CString;
use std::sync::Arc;

use warpfit_formats::amd;

use crate::sys::{Handle, call};
use crate::target::kernels_for;
use crate::{Error, HipContext, HipFunction, Result};

const LISTED_KERNELS: usize = 8;

/// Code that is loaded on one device. It stays loaded while a clone or one of its functions lives.
#[derive(Clone, Debug)]
pub struct HipModule(Arc<Inner>);

struct Inner {
    handle: Handle,
    context: HipContext,
    kernels: Vec<amd::Kernel>,
    notes: Vec<amd::Note>,
    /// HIP may go on reading the image, and reads it through aligned pointers.
    image: Box<[u64]>,
}

/// Loads a code object or a HIP bundle: from [`compile`](crate::compile), `hipcc --genco` or an
/// `.hsaco` file.
///
/// # Errors
/// The code is damaged, or is for other GPUs.
pub fn load(context: &HipContext, code: &[u8]) -> Result<HipModule> {
    // HIP takes no length, so it would read past the end of code that is cut short.
    let kernels = kernels_for(code, context.target())?;
    let mut image = vec![0_u64; code.len().div_ceil(8)].into_boxed_slice();
    bytemuck::cast_slice_mut(&mut image)[..code.len()].copy_from_slice(code);

    let hip = context.bind()?;
    let mut handle = Handle::NULL;
    // SAFETY: the image is whole and outlives the module, and it writes one handle.
    unsafe { call!(&hip, hipModuleLoadData(&mut handle.0, image.as_ptr().cast())) }?;
    let notes = amd::read_notes(code);
    Ok(HipModule(Arc::new(Inner { handle, context: context.clone(), kernels, notes, image })))
}

impl HipModule {
    /// The kernel called `name`, as the code object stores it.
    ///
    /// # Errors
    /// There is no such kernel. The error lists those that there are.
    pub fn load_function(&self, name: &str) -> Result<HipFunction> {
        let Inner { handle: module, context, kernels, notes, .. } = &*self.0;
        if let Some(note) = notes.iter().find(|note| note.stops && note.kernel == name) {
            return Err(Error::invalid(format!("`{name}` was left out: {}", note.text)));
        }
        let metadata = find(kernels, name)?;
        let symbol = CString::new(name).map_err(|_| no_such_kernel(kernels, name))?;
        let hip = context.bind()?;
        let mut handle = Handle::NULL;
        // SAFETY: the module is live, the name is a C string, and it writes one handle.
        unsafe { call!(&hip, hipModuleGetFunction(&mut handle.0, module.0, symbol.as_ptr())) }?;
        Ok(HipFunction::described(context, handle, metadata, Some(self.clone())))
    }

    /// The `hipModule_t`, valid while this lives.
    pub fn as_raw(&self) -> *mut std::ffi::c_void {
        self.0.handle.0
    }
}

pub(crate) fn find<'a>(kernels: &'a [amd::Kernel], name: &str) -> Result<&'a amd::Kernel> {
    kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| no_such_kernel(kernels, name))
}

fn no_such_kernel(kernels: &[amd::Kernel], name: &str) -> Error {
    let names: Vec<_> = kernels.iter().take(LISTED_KERNELS).map(|kernel| &*kernel.name).collect();
    let more = if kernels.len() > names.len() { " and more" } else { "" };
    Error::invalid(format!("the module has no kernel `{name}`: it has {names:?}{more}"))
}

impl Drop for Inner {
    fn drop(&mut self) {
        let owned = (self.handle, self.context.clone(), std::mem::take(&mut self.image));
        crate::capture::outside(move || {
            let (handle, context, _image) = &owned;
            // SAFETY: we own the handle and no function of it is left, and its launches end first.
            context.release(|hip| unsafe {
                call!(hip, hipDeviceSynchronize())?;
                call!(hip, hipModuleUnload(handle.0))
            });
        });
    }
}

impl std::fmt::Debug for Inner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.kernels.iter().map(|kernel| &kernel.name)).finish()
    }
}
