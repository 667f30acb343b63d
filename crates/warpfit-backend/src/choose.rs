//! Plans a declared kernel: among its variants, and with the arguments where they are known.

use std::ptr;

use warpfit_core::reading::Outcome;
use warpfit_core::{Kernel, Plan, PlanError, Variant};

use crate::doubts::log_plan;
use crate::runtime::RawArg;
use crate::values::RawArgs;
use crate::wrap::{Site, with_driver_residency};
use crate::{DeclaredKernel, Error, Result, hooks, indices, values};

impl DeclaredKernel {
    #[doc(hidden)]
    #[inline]
    pub fn choose_at<'a>(
        &self,
        variants: impl Iterator<Item = Variant<'a>> + Clone,
        site: Site,
    ) -> Result<Plan> {
        if let Some(recorder) = hooks::recorder() {
            recorder.write_launch(self.planner.device(), variants.clone(), site)?;
        }
        self.conclude(self.first_fit(variants)?, site)
    }

    /// As [`choose_at`](Self::choose_at), and no index of the plan is known to wrap with `args`.
    #[doc(hidden)]
    #[inline]
    pub fn choose_for<'a, 'b>(
        &self,
        variants: impl Iterator<Item = Variant<'a>> + Clone,
        args: impl Iterator<Item = RawArg<'b>> + Clone,
        site: Site,
    ) -> Result<Plan> {
        if self.kernels().all(|kernel| kernel.reading().is_none()) {
            return self.choose_at(variants, site);
        }
        let at = |position| args.clone().nth(position);
        if let Some(recorder) = hooks::recorder() {
            let stated = |variant: &Variant| Ok(values::stated(variant.kernel(), &at));
            replacing(variants.clone(), stated, |variants| {
                recorder.write_launch(self.planner.device(), variants.iter().copied(), site)
            })?;
        }
        let Ok(mut plan) = self.first_fit(variants.clone())? else {
            return self.choose_exactly(variants, &at, site);
        };
        let entry = self.entry_of(&plan)?;
        match indices::outcome(&entry.kernel, (&plan).into(), &at) {
            Outcome::Safe => plan.settle_index_width(),
            Outcome::Unknown if !entry.kernel.contract().takes_slice() => {}
            Outcome::Wraps(wrap) if !wrap.needs_data => {
                return self.choose_exactly(variants, &at, site);
            }
            _ => entry.judge(&self.planner, &plan, args.clone(), site)?,
        }
        log_plan(self.name(), site, &plan);
        Ok(plan)
    }

    /// Planning with the arguments takes whole proofs, so it is left for a launch that needs a cap,
    /// another variant or the benefit of a proof.
    #[cold]
    fn choose_exactly<'a, 'b>(
        &self,
        variants: impl Iterator<Item = Variant<'a>>,
        args: &impl RawArgs<'b>,
        site: Site,
    ) -> Result<Plan> {
        let stated = |variant: &Variant| Ok(values::stated(&self.with_residency(variant)?, args));
        replacing(variants, stated, |variants| {
            self.conclude(self.planner.choose(variants.iter().copied()), site)
        })
    }

    /// The outer error is the driver's.
    #[inline]
    fn first_fit<'a>(
        &self,
        variants: impl Iterator<Item = Variant<'a>> + Clone,
    ) -> Result<Result<Plan, PlanError>> {
        let first = variants.clone().next().filter(|first| first.unmet_need().is_none());
        let position =
            |first: &Variant| self.kernels().position(|own| ptr::eq(own, first.kernel()));
        let Some((position, first)) = first.as_ref().and_then(position).zip(first) else {
            return self.first_fit_anew(variants);
        };
        if let Some(plan) = self.search(position, first.request()) {
            plan.log_adjustments(first.kernel().name());
            return Ok(Ok(plan));
        }
        let planned = self.first_fit_anew(variants)?;
        if let Some(plan) = planned.as_ref().ok().filter(|plan| plan.variant() == 0) {
            self.remember(position, first.request(), plan);
        }
        Ok(planned)
    }

    fn first_fit_anew<'a>(
        &self,
        variants: impl Iterator<Item = Variant<'a>> + Clone,
    ) -> Result<Result<Plan, PlanError>> {
        if self.kernels().any(|kernel| kernel.contract().cooperative) {
            let choose = |variants: &[Variant]| Ok(self.planner.choose(variants.iter().copied()));
            return replacing(variants, |variant| self.with_residency(variant), choose);
        }
        Ok(self.planner.choose(variants))
    }

    #[inline]
    fn conclude(&self, planned: Result<Plan, PlanError>, site: Site) -> Result<Plan> {
        if let Ok(plan) = &planned {
            log_plan(self.name(), site, plan);
        }
        planned.map_err(|cause| Error::refused(self.name(), site, cause))
    }

    fn with_residency(&self, variant: &Variant) -> Result<Kernel> {
        let kernel = variant.kernel();
        match self.entries.iter().find(|entry| entry.kernel == *kernel) {
            Some(entry) if kernel.contract().cooperative => {
                with_driver_residency(&*entry.function, &self.planner, kernel, variant.request())
            }
            _ => Ok(kernel.clone()),
        }
    }
}

/// Calls `then` with each of `variants` under another `kernel`.
#[cold]
fn replacing<'a, T>(
    variants: impl Iterator<Item = Variant<'a>>,
    kernel: impl Fn(&Variant) -> Result<Kernel>,
    then: impl FnOnce(&[Variant]) -> Result<T>,
) -> Result<T> {
    let variants: Vec<_> = variants.collect();
    let kernels = variants.iter().map(kernel).collect::<Result<Vec<_>>>()?;
    let replaced = variants.iter().zip(&kernels).map(|(variant, kernel)| {
        let need = variant.unmet_need();
        Variant::new(kernel, *variant.request()).needs(need.unwrap_or_default(), need.is_none())
    });
    then(&replaced.collect::<Vec<_>>())
}
