//! Way C as nearly every launch takes it: one plain launch, whose like has been made before. Any other,
//! and any that would be refused, goes the long way through `execute`.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::ptr;

use warpfit_core::memo::{Form, Recalled};
use warpfit_core::{PlainLaunch, Plan, Request, RuleSet};

use crate::declared::Entry;
use crate::plans::PLANS;
use crate::runtime::{RawArg, RawStream};
use crate::wrap::Site;
use crate::{DeclaredKernel, Result, doubts, local, quiet};

/// Room for the arguments of most kernels, and two nulls.
const ROOM: usize = 66;

/// The parameters of a launch, and the size of each.
struct Params<'a> {
    /// After the arguments come the nulls that `execute` explains.
    pointers: &'a mut [*mut c_void],
    sizes: &'a [usize],
}

impl DeclaredKernel {
    /// Plans `request` for these arguments, and enqueues the plan.
    ///
    /// # Safety
    /// As [`enqueue`](Self::enqueue).
    #[doc(hidden)]
    #[track_caller]
    #[inline(always)]
    pub unsafe fn launch<'a>(
        &self,
        request: &Request,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
    ) -> Result<Plan> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_in_form(Form::of(request), request, stream, args) }
    }

    /// # Safety
    /// As [`enqueue`](Self::enqueue).
    #[track_caller]
    #[inline(never)]
    unsafe fn launch_in_form<'a>(
        &self,
        form: Form,
        request: &Request,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
    ) -> Result<Plan> {
        let (site, mut room) = (Location::caller(), [MaybeUninit::uninit(); ROOM]);
        // SAFETY: it is dropped here.
        if let Some(memo) = unsafe { local::borrow(&PLANS) }
            && let Some((recalled, note)) = self.recall(&memo, form, request)
            && let Some(launch) = &recalled.plain_launch()
            && let Some(entry) = self.entries.first()
            && stream.context == self.context
            && let Some(params) = entry.fill(&mut room, args.clone())
            && let Some(is_proved) = entry.is_proved(launch, request.allowed, &params)
        {
            if note.level <= log::max_level() {
                self.log(recalled, is_proved, site);
            }
            // SAFETY: the stream is of the function's context, and the caller vouches for the rest.
            unsafe { entry.submit(stream, launch, params) }?;
            return Ok(recalled.settled_plan(is_proved));
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_anew(request, stream, args, site) }
    }

    /// Enqueues every launch of `plan`, appending the slice argument where the kernel takes one.
    /// A plan that was made without the arguments is first judged with them, for the call at `site`.
    ///
    /// # Safety
    /// `stream` must be live. The arguments must have the types of the kernel's parameters, the
    /// kernel must be sound with them, and its contract must be true.
    #[doc(hidden)]
    #[inline(never)]
    pub unsafe fn enqueue<'a>(
        &self,
        plan: &Plan,
        stream: RawStream,
        args: impl Iterator<Item = RawArg<'a>> + Clone,
        site: Option<Site>,
    ) -> Result<()> {
        let mut room = [MaybeUninit::uninit(); ROOM];
        if let Some(entry) = self.entries.iter().find(|entry| plan.is_for_kernel(&entry.kernel))
            && let Some(launch) = &plan.plain_launch()
            && stream.context == self.context
            && plan.is_for_device(self.planner.device())
            && let Some(params) = entry.fill(&mut room, args.clone())
            && (site.is_none() || entry.is_proved(launch, plan.allowed(), &params).is_some())
        {
            // SAFETY: the stream is of the function's context, and the caller vouches for the rest.
            return unsafe { entry.submit(stream, launch, params) };
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_any(plan, stream, args, site) }
    }

    #[cold]
    #[inline(never)]
    fn log(&self, plan: Recalled, is_proved: bool, site: Site) {
        doubts::log_recalled(self.name(), site, plan, is_proved);
    }
}

impl Entry {
    /// The parameters, if `args` have the sizes of the first launch's and there is room.
    #[inline(always)]
    fn fill<'a: 'p, 'p>(
        &'p self,
        room: &'p mut [MaybeUninit<*mut c_void>; ROOM],
        mut args: impl Iterator<Item = RawArg<'a>>,
    ) -> Option<Params<'p>> {
        let sizes = &**self.arg_sizes.get()?;
        let all = room.get_mut(..sizes.len() + 2)?;
        let (explicit, nulls) = all.split_last_chunk_mut()?;
        for (pointer, &size) in explicit.iter_mut().zip(sizes) {
            pointer.write(args.next().filter(|arg| arg.size == size)?.pointer());
        }
        *nulls = [MaybeUninit::new(ptr::null_mut()); 2];
        // SAFETY: each was written above, and `MaybeUninit` has the layout of its content.
        let pointers = unsafe { &mut *(ptr::from_mut(all) as *mut [*mut c_void]) };
        args.next().is_none().then_some(Params { pointers, sizes })
    }

    /// Whether the plan's indices are proved safe, unless one is found to wrap.
    #[inline(always)]
    fn is_proved(&self, launch: &PlainLaunch, allowed: RuleSet, params: &Params) -> Option<bool> {
        let Some(reading) = self.kernel.reading_of_plain_launch(allowed) else {
            return Some(false);
        };
        let (pointers, sizes) = (params.pointers.as_ptr(), params.sizes);
        let at = move |position: usize| {
            let size = *sizes.get(position)?;
            // SAFETY: there is a pointer for each size, and `fill` took both from one borrowed argument.
            Some(unsafe { RawArg::from_parts(*pointers.add(position), size) })
        };
        quiet::is_proved(reading, launch, at)
    }

    /// # Safety
    /// As [`Function::launch`](crate::runtime::Function::launch).
    #[inline(always)]
    unsafe fn submit(&self, stream: RawStream, launch: &PlainLaunch, params: Params) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.function.launch_plain(stream.handle, launch, params.pointers) }
    }
}
