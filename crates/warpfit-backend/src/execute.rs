//! Executes a plan: one launch, or each slice with its offset.

use std::ffi::c_void;

use smallvec::SmallVec;
use warpfit_core::{LaunchPlanner, Plan, Request};

use crate::args::before_slice;
use crate::declared::Entry;
use crate::indices::{self, Extent};
use crate::runtime::{RawArg, RawStream};
use crate::wrap::Site;
use crate::{DeclaredKernel, Error, Result};

impl DeclaredKernel {
    /// [`launch`](Self::launch) with nothing taken for granted.
    ///
    /// # Safety
    /// As there.
    #[cold]
    #[inline(never)]
    pub(crate) unsafe fn launch_anew<'a>(
        &self,
        request: &Request,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
        site: Site,
    ) -> Result<Plan> {
        let plan = self.choose_for(self.variants(*request), args.clone(), site)?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(&plan, stream, args, None) }.map(|()| plan)
    }

    /// [`enqueue`](Self::enqueue) for any plan and any arguments.
    ///
    /// # Safety
    /// As there.
    #[cold]
    #[inline(never)]
    pub(crate) unsafe fn enqueue_any<'a>(
        &self,
        plan: &Plan,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
        site: Option<Site>,
    ) -> Result<()> {
        let entry = self.entry_for(plan, stream)?;
        entry.check_args(args.clone())?;
        if plan.is_empty() {
            return Ok(());
        }
        if let Some(site) = site {
            entry.judge(&self.planner, plan, args.clone(), site)?;
        }
        entry.function.prepare(plan.smem())?;
        let mut params: SmallVec<[*mut c_void; 16]> =
            args.clone().map(|arg| arg.pointer()).collect();
        let explicit = params.len();
        // A driver that is given too few arguments then meets a null, and not what lies beyond.
        params.extend([std::ptr::null_mut(); 2]);
        for (launched, launch) in (0..).zip(plan.launches()) {
            if let Some(slice) = &launch.slice {
                params[explicit] = std::ptr::from_ref(slice).cast_mut().cast();
            }
            // SAFETY: the stream is of the function's context, the caller vouches for the arguments,
            // and the driver copies them, the slice included, before it returns.
            let queued = unsafe {
                // The next kernel waits only for the last slice, so that must not overtake the others.
                if entry.is_dependent && launched == 0 && !launch.cooperative {
                    entry.function.launch_dependent(stream.handle, &launch, &mut params)
                } else {
                    entry.function.launch(stream.handle, &launch, &mut params)
                }
            };
            match queued {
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
        if !entry.is_dependent {
            entry.arg_sizes.get_or_init(|| args.map(|arg| arg.size).collect());
        }
        Ok(())
    }

    #[inline]
    fn entry_for(&self, plan: &Plan, stream: RawStream) -> Result<&Entry> {
        let (name, device) = (self.name(), self.planner.device());
        if stream.context != self.context {
            return Err(Error::invalid(format!(
                "`{name}` is loaded in another context than the stream's"
            )));
        }
        if !plan.is_for_device(device) {
            return Err(Error::invalid(format!(
                "the plan was made for another device than {device}"
            )));
        }
        self.entry_of(plan)
    }

    #[inline]
    pub(crate) fn entry_of(&self, plan: &Plan) -> Result<&Entry> {
        let name = self.name();
        let entry = self.entries.iter().find(|entry| plan.is_for_kernel(&entry.kernel));
        entry.ok_or_else(|| {
            Error::invalid(format!(
                "the plan was made for another kernel or contract than `{name}`"
            ))
        })
    }
}

impl Entry {
    /// Refuses a plan in which an index wraps with these arguments.
    #[inline]
    pub(crate) fn judge<'a>(
        &self,
        planner: &LaunchPlanner,
        plan: &Plan,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
        site: Site,
    ) -> Result<()> {
        let Some(reading) = self.kernel.reading() else { return Ok(()) };
        let contract = self.kernel.contract();
        if contract.rewritten || !contract.takes_slice() {
            let at = |position| args.clone().nth(position);
            return indices::judge(planner, &self.kernel, plan.into(), &at, site).map(drop);
        }
        // Code that reads its own slice is judged where its indices are least and greatest.
        let last = (plan.launch_count() > 1).then(|| plan.launches().last()).flatten();
        for launch in plan.launches().take(1).chain(last) {
            let at = |position| -> Option<RawArg> {
                match position + 1 == reading.parameters.len() {
                    true => launch.slice.as_ref().map(RawArg::new),
                    false => args.clone().nth(position),
                }
            };
            let own = Extent { grid: launch.grid, ..plan.into() };
            indices::judge(planner, self.function.kernel(), own, &at, site)?;
        }
        Ok(())
    }

    #[inline]
    fn check_args<'a>(&self, args: impl Iterator<Item = RawArg<'a>> + Clone) -> Result<()> {
        let (name, takes_slice) = (self.kernel.name(), self.kernel.contract().takes_slice());
        let count = args.clone().count() + usize::from(takes_slice);
        let Some(sizes) = self.function.leading_param_sizes(count) else { return Ok(()) };
        let explicit = if takes_slice { before_slice(name, &sizes)? } else { &sizes };
        crate::args::check(name, explicit, args)
    }
}
