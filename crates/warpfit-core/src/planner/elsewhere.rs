//! The same request on the extra targets.

use super::LaunchPlanner;
use crate::judge::{Case, add_new};
use crate::plan::Outline;
use crate::{Crossing, Device, Kernel, PlanError, Report, Request, Rule, Violation, Warning};

impl LaunchPlanner {
    #[cold]
    pub(super) fn outline_elsewhere(
        &self,
        target: &Device,
        kernel: &Kernel,
        request: &Request,
    ) -> Result<Outline, Box<Report>> {
        let crossing = Crossing::new(Some(self.device.arch()), target);
        let (carried, firm_request) = crossing.carry(kernel, request);
        let mut outline = Case::new(target, &carried, &firm_request).search(self.max_launches)?;
        let forecasts = crossing.check(kernel, request).forecasts;
        outline.notes_mut().warnings.extend(forecasts.iter().map(Violation::as_forecast));
        Ok(outline)
    }

    /// What is undecided here still fails if an extra target refuses it.
    #[cold]
    pub(super) fn decide_elsewhere(
        &self,
        mut own: PlanError,
        plan: impl Fn(&Device) -> Result<Outline, PlanError>,
    ) -> PlanError {
        if let PlanError::Refused(report) = &mut own
            && report.violations.is_empty()
        {
            for refusal in self.extra_targets.iter().filter_map(|target| plan(target).err()) {
                report
                    .violations
                    .extend_from_slice(refusal.report().map_or(&[], Report::violations));
            }
        }
        own
    }

    #[cold]
    pub(super) fn plan_elsewhere(
        &self,
        own: &mut Outline,
        plan: impl Fn(&Device) -> Result<Outline, PlanError>,
    ) -> Result<(), PlanError> {
        let mut refusal: Option<Box<Report>> = None;
        for target in &self.extra_targets {
            match plan(target) {
                Ok(theirs) => {
                    own.unchecked = own.unchecked.union(theirs.unchecked);
                    let ours = own.adjustments();
                    let only_there =
                        theirs.adjustments().into_iter().filter(|theirs| !ours.contains(theirs));
                    own.notes_mut().warnings.extend(only_there.map(|adjustment| {
                        Warning::new(
                            adjustment.rule,
                            format!("on {target} the plan has {}", adjustment.change),
                        )
                    }));
                    add_new(&mut own.notes_mut().warnings, theirs.notes().warnings.clone());
                }
                Err(PlanError::Refused(report)) if report.violations.is_empty() => {
                    own.unchecked = own.unchecked.with(Rule::Residency);
                    let message = report.undecided().unwrap_or_default().to_owned();
                    own.notes_mut().warnings.push(Warning::new(Rule::Residency, message));
                }
                Err(PlanError::Refused(report)) => match &mut refusal {
                    Some(first) => first.violations.extend(report.violations),
                    None => refusal = Some(report),
                },
                Err(invalid) => return Err(invalid),
            }
        }
        refusal.map_or(Ok(()), |report| Err(PlanError::Refused(report)))
    }
}

#[cold]
pub(super) fn check_elsewhere(case: &Case, target: &Device, report: &mut Report) {
    let theirs = Crossing::new(Some(case.device.arch()), target).check(case.kernel, case.request);
    for violation in theirs.violations {
        if !report.violations.iter().any(|own| own.message == violation.message) {
            report.violations.push(violation);
        }
    }
    let open =
        theirs.forecasts.iter().find(|forecast| Crossing::leaves_open(forecast)).map(|forecast| {
            format!(
                "{} on {target} is only a forecast until the kernel is compiled for it",
                forecast.rule
            )
        });
    report.unchecked = report.unchecked.union(theirs.unchecked);
    report.undecided = report.undecided.take().or(theirs.undecided).or(open.map(Into::into));
    report.forecasts.extend(theirs.forecasts);
    add_new(&mut report.findings, theirs.findings);
    report.gap = report.gap.take().or(theirs.gap);
}
