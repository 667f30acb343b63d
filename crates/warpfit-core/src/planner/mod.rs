//! The two verbs, over variants and extra targets.

mod at_launch;
mod elsewhere;

use self::elsewhere::check_elsewhere;
use crate::judge::Case;
use crate::plan::{MAX_LAUNCHES, Outline};
use crate::{
    Device, Dim3, Headroom, InvalidInput, Kernel, Occupancy, PassedOver, Plan, PlanError, Report,
    Request, Variant, Verdict, Violation, occupancy,
};

/// Judges and repairs launches for one device. It holds no state, so threads can share it.
#[derive(Clone, Debug)]
pub struct LaunchPlanner {
    device: Device,
    extra_targets: Vec<Device>,
    max_launches: u64,
}

impl LaunchPlanner {
    /// A planner for `device`.
    pub fn new(device: Device) -> Self {
        Self { device, extra_targets: Vec::new(), max_launches: MAX_LAUNCHES }
    }

    /// Also judges each request on `device`, with its own lanes and limits.
    ///
    /// `check` then fails where the launch as written would fail there, and `plan` fails where
    /// that device's own planner would refuse. The plan itself stays this device's: a repair that
    /// only the extra target needs is a warning. A limit that only a compiler's choice for this
    /// device would break there is a warning too. If it is shared memory, `check` is unknown.
    #[must_use]
    pub fn also(mut self, device: Device) -> Self {
        self.extra_targets.push(device);
        self
    }

    /// Lowers the most launches that a plan may have from 2^20. With 1, nothing is sliced.
    #[must_use]
    pub fn max_launches(self, launches: u64) -> Self {
        Self { max_launches: launches.clamp(1, MAX_LAUNCHES), ..self }
    }

    /// The same planner under [lower limits](Device::lowered). Extra targets keep their own.
    ///
    /// # Errors
    /// As there.
    pub fn lowered(&self, lower: impl FnOnce(&mut crate::Limits)) -> Result<Self, InvalidInput> {
        Ok(Self { device: self.device.lowered(lower)?, ..self.clone() })
    }

    /// The device that plans are made for.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The devices added by [`also`](Self::also).
    pub fn extra_targets(&self) -> &[Device] {
        &self.extra_targets
    }

    /// How many such blocks one SM holds, with `smem` bytes of dynamic shared memory each.
    pub fn occupancy(&self, kernel: &Kernel, block: impl Into<Dim3>, smem: u64) -> Occupancy {
        occupancy::occupancy(self.device.limits(), kernel.facts(), block.into().product(), smem)
    }

    /// The limit on the grid that the launch as written is nearest to, if one axis grows.
    /// There is none without a block and some work.
    pub fn headroom(&self, kernel: &Kernel, request: &Request) -> Option<Headroom> {
        request.validate(kernel).ok()?;
        Case::new(&self.device, kernel, request).headroom()
    }

    /// Judges a launch as written, however little of it is stated. Given items and a block but no
    /// grid, it judges the smallest grid that covers them. A request that has no meaning is
    /// [`Unknown`](crate::Verdict::Unknown).
    pub fn check(&self, kernel: &Kernel, request: &Request) -> Report {
        if let Err(invalid) = request.validate(kernel) {
            return Report::unjudged(invalid.to_string());
        }
        let case = Case::new(&self.device, kernel, request);
        let mut report = case.check();
        for target in &self.extra_targets {
            check_elsewhere(&case, target, &mut report);
        }
        report
    }

    /// Whether [`check`](Self::check) says `Fits`, at a fraction of its cost when it does.
    #[inline]
    pub fn fits(&self, kernel: &Kernel, request: &Request) -> bool {
        (self.extra_targets.is_empty()
            && Case::new(&self.device, kernel, request).legal_as_written().is_some())
            || self.check(kernel, request).verdict() == Verdict::Fits
    }

    /// Makes the launch legal, as far as the contract allows: shrinks the block, then reduces
    /// strided axes, then slices offset axes. Each adjustment goes to [`log`] at the info level.
    ///
    /// # Errors
    /// No repair fits, the repair needs a recompile, or the request has no meaning.
    pub fn plan(&self, kernel: &Kernel, request: &Request) -> Result<Plan, PlanError> {
        self.unless_legal(kernel, request, &|| finish(self.repair(kernel, request)?, kernel))
    }

    /// The launch as it is if it needs nothing, and otherwise whatever `repair` gives.
    fn unless_legal(
        &self,
        kernel: &Kernel,
        request: &Request,
        repair: &dyn Fn() -> Result<Plan, PlanError>,
    ) -> Result<Plan, PlanError> {
        let case = Case::new(&self.device, kernel, request);
        if self.extra_targets.is_empty()
            && case.keeps_legal_grid()
            && let Some((shape, grid)) = case.legal_as_written()
        {
            return Ok(Plan::new(case.unchanged(&shape, grid)));
        }
        repair()
    }

    /// What [`plan`](Self::plan) gives, with nothing logged. One that needs a recompile is only to
    /// be compared.
    pub(crate) fn plan_unlogged(&self, kernel: &Kernel, request: &Request) -> Option<Plan> {
        let repair = || self.repair(kernel, request).map(Plan::new);
        self.unless_legal(kernel, request, &repair).ok()
    }

    /// Whether `plan`, a choice among variants, is also the plan of `kernel` by itself.
    #[doc(hidden)]
    pub fn plans_alone(&self, kernel: &Kernel, request: &Request, plan: &Plan) -> bool {
        self.plan_unlogged(kernel, request).as_ref() == Some(plan)
    }

    fn repair(&self, kernel: &Kernel, request: &Request) -> Result<Outline, PlanError> {
        let there = |target: &Device| self.outline(Some(target), kernel, request);
        let own = self.outline(None, kernel, request);
        let mut outline = own.map_err(|error| self.decide_elsewhere(error, there))?;
        if !self.extra_targets.is_empty() {
            self.plan_elsewhere(&mut outline, there)?;
        }
        Ok(outline)
    }

    /// Plans the first of `variants` that fits, repairs included.
    ///
    /// ```
    /// use warpfit_core::{Contract, Device, Facts, Kernel, LaunchPlanner, Request, Variant};
    ///
    /// let [eight, four] = ["8 stages", "4 stages"].map(|name| Kernel::new(name, Facts::new(), Contract::new()));
    /// let request = Request::for_grid(512).block(128);
    /// let plan = LaunchPlanner::new(Device::named("rtx3090")?).choose([
    ///     Variant::new(&eight, request.smem(131_072)),
    ///     Variant::new(&four, request.smem(65_536)),
    /// ])?;
    /// assert_eq!(plan.variant(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`plan`](Self::plan). A refusal has the violations of every variant.
    pub fn choose<'a>(
        &self,
        variants: impl IntoIterator<Item = Variant<'a>, IntoIter: Clone>,
    ) -> Result<Plan, PlanError> {
        let variants = variants.into_iter();
        let choose = || self.choose_with_repairs(variants.clone());
        match &variants.clone().next() {
            Some(Variant { kernel, request, unmet_need: None }) => {
                self.unless_legal(kernel, request, &choose)
            }
            _ => choose(),
        }
    }

    fn choose_with_repairs<'a>(
        &self,
        variants: impl Iterator<Item = Variant<'a>> + Clone,
    ) -> Result<Plan, PlanError> {
        let there = |target: &Device| Ok(self.first_variant(Some(target), variants.clone())?.0);
        let own = self.first_variant(None, variants.clone());
        let (mut outline, kernel) = own.map_err(|error| self.decide_elsewhere(error, there))?;
        if !self.extra_targets.is_empty() {
            self.plan_elsewhere(&mut outline, there)?;
        }
        finish(outline, kernel)
    }

    /// Plans for the planner's own device, or for an extra `target`.
    #[inline]
    fn outline(
        &self,
        target: Option<&Device>,
        kernel: &Kernel,
        request: &Request,
    ) -> Result<Outline, PlanError> {
        request.validate(kernel)?;
        if request.grid.is_none() && request.items.is_none() {
            return Err(InvalidInput::new(
                "a plan needs the work: state a grid, or items, or both",
            )
            .into());
        }
        match target {
            None => Case::new(&self.device, kernel, request).search(self.max_launches),
            Some(target) => self.outline_elsewhere(target, kernel, request),
        }
        .map_err(PlanError::Refused)
    }

    fn first_variant<'a>(
        &self,
        target: Option<&Device>,
        variants: impl Iterator<Item = Variant<'a>>,
    ) -> Result<(Outline, &'a Kernel), PlanError> {
        let mut passed_over = Vec::new();
        let mut refusals = Vec::new();
        for (position, Variant { kernel, request, unmet_need }) in variants.enumerate() {
            if let Some(need) = unmet_need {
                passed_over.push(PassedOver::new(kernel.name(), format!("it needs {need}"), None));
                continue;
            }
            match self.outline(target, kernel, &request) {
                Ok(outline) if position == 0 => return Ok((outline, kernel)),
                Ok(mut outline) => {
                    outline.variant = position;
                    outline.notes_mut().passed_over = passed_over;
                    outline.notes_mut().chosen = kernel.name().to_owned();
                    return Ok((outline, kernel));
                }
                Err(PlanError::Refused(report)) => {
                    let reason =
                        report.violations.first().map(Violation::message).or(report.undecided());
                    let reason = reason.unwrap_or_default().to_owned();
                    passed_over.push(PassedOver::new(kernel.name(), reason, Some(&report)));
                    refusals.push(*report);
                }
                Err(invalid) => return Err(invalid),
            }
        }
        Err(refuse_all(refusals, passed_over))
    }
}

#[cold]
fn refuse_all(mut refusals: Vec<Report>, passed_over: Vec<PassedOver>) -> PlanError {
    if refusals.is_empty() {
        let reasons: String = passed_over.iter().map(|variant| format!("; {variant}")).collect();
        return InvalidInput::new(format!("there is no variant for this shape{reasons}")).into();
    }
    if passed_over.len() == 1 {
        return refusals.swap_remove(0).into();
    }
    // While one variant is undecided, so is the choice.
    let undecided = refusals.iter().position(|report| report.violations.is_empty());
    let mut report = refusals.swap_remove(undecided.unwrap_or(0));
    if undecided.is_none() {
        let named = |variant: &PassedOver| {
            let name = variant.name.clone();
            variant
                .violations
                .clone()
                .into_iter()
                .map(move |violation| Violation { variant: Some(name.clone()), ..violation })
        };
        report.violations = passed_over.iter().flat_map(named).collect();
    }
    Report { passed_over, ..report }.into()
}

#[inline]
fn finish(outline: Outline, kernel: &Kernel) -> Result<Plan, PlanError> {
    if log::log_enabled!(log::Level::Info) {
        log_adjustments(&outline, kernel.name());
    }
    match outline.needs_recompile {
        true => Err(PlanError::Recompile(Box::new(Plan::new(outline)))),
        false => Ok(Plan::new(outline)),
    }
}

impl Plan {
    /// Logs what the planner did when it made this plan for `kernel`.
    #[doc(hidden)]
    #[inline]
    pub fn log_adjustments(&self, kernel: &str) {
        if self.outline.is_repaired() && log::log_enabled!(log::Level::Info) {
            log_adjustments(&self.outline, kernel);
        }
    }
}

#[cold]
fn log_adjustments(outline: &Outline, kernel: &str) {
    for variant in &outline.notes().passed_over {
        log::info!("{variant}");
    }
    outline.each_adjustment(|adjustment| log::info!("{kernel}: {adjustment}"));
}
