//! Executes a plan: one launch, or each slice with its offset.

use std::ffi::c_void;

use smallvec::SmallVec;
use warpfit_core::Plan;

use crate::args::before_slice;
use crate::declared::Entry;
use crate::runtime::{RawArg, RawStream};
use crate::{DeclaredKernel, Error, Result};

impl DeclaredKernel {
    /// Enqueues every launch of `plan`, appending the slice argument where the kernel takes one.
    ///
    /// # Safety
    /// `stream` must be live. The arguments must have the types of the kernel's parameters, the
    /// kernel must be sound with them, and its contract must be true.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn execute<'a>(
        &self,
        plan: &Plan,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
    ) -> Result<()> {
        let entry = self.entry_for(plan, stream)?;
        entry.check_args(args.clone())?;
        if plan.is_empty() {
            return Ok(());
        }
        entry.function.prepare(plan.smem())?;
        let mut params: SmallVec<[*mut c_void; 16]> = args.map(|arg| arg.pointer()).collect();
        let explicit = params.len();
        // A driver that is given too few arguments then meets a null, and not what lies beyond.
        params.extend([std::ptr::null_mut(); 2]);
        for (launched, launch) in (0..).zip(plan.launches()) {
            if let Some(slice) = &launch.slice {
                params[explicit] = std::ptr::from_ref(slice).cast_mut().cast();
            }
            // SAFETY: the stream is of the function's context, the caller vouches for the arguments,
            // and the driver copies them, the slice included, before it returns.
            match unsafe { entry.function.launch(stream.handle, &launch, &mut params) } {
                Ok(()) => {}
                Err(cause) if launched == 0 => return Err(cause),
                Err(cause) => {
                    let (kernel, total) = (entry.kernel.name().to_owned(), plan.launch_count());
                    return Err(Error::Interrupted {
                        kernel,
                        launched,
                        total,
                        cause: Box::new(cause),
                    });
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn entry_for(&self, plan: &Plan, stream: RawStream) -> Result<&Entry> {
        let (name, device) = (self.name(), self.planner.device());
        if stream.context != self.context() {
            return Err(Error::invalid(format!(
                "`{name}` is loaded in another context than the stream's"
            )));
        }
        if !plan.is_for_device(device) {
            return Err(Error::invalid(format!(
                "the plan was made for another device than {device}"
            )));
        }
        let entry = self.entries.iter().find(|entry| plan.is_for_kernel(&entry.kernel));
        entry.ok_or_else(|| {
            Error::invalid(format!(
                "the plan was made for another kernel or contract than `{name}`"
            ))
        })
    }
}

impl Entry {
    #[inline]
    fn check_args<'a>(&self, args: impl Iterator<Item = RawArg<'a>> + Clone) -> Result<()> {
        let (name, takes_slice) = (self.kernel.name(), self.kernel.contract().takes_slice());
        let count = args.clone().count() + usize::from(takes_slice);
        let Some(sizes) = self.function.leading_param_sizes(count) else { return Ok(()) };
        let explicit = if takes_slice { before_slice(name, &sizes)? } else { &sizes };
        crate::args::check(name, explicit, args)
    }
}
