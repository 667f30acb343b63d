//! Launches that bring their kernel's facts and contract.

use warpfit_core::{Crossing, Kernel, Plan, Request, Rule, Variant};

use super::{Broken, Hearing, push_new};
use crate::evidence::{Launched, Seen};
use crate::ported;

impl Hearing<'_> {
    pub(super) fn launched(&mut self, seen: &Seen<Launched>) {
        let crossing = self.crossing(seen.what.made_on);
        if !self.admits(crossing.is_native()) {
            return;
        }
        let as_told = |(kernel, request): &(Kernel, Request)| {
            // A cache, or the user, may know that the kernel is Triton's.
            let mut contract = *kernel.contract();
            contract.triton |= self.result.triton;
            (kernel.with_contract(contract), self.with_allowed(request))
        };
        let mut variants: Vec<_> = seen.what.variants.iter().map(as_told).collect();
        self.add_readings(crossing, &mut variants);
        let (kernel, request) = &variants[0];
        let mut report = crossing.check(kernel, request);
        let site = seen.what.site.as_deref().filter(|_| seen.what.is_as_written);
        site.into_iter().for_each(|site| push_new(&mut self.result.sites, site.to_owned()));
        let first = report.violations().iter().chain(&seen.what.uncompiled).next();
        if let Some((name, violation)) = seen.what.spare.as_ref().zip(first) {
            return self.warn_of_spare(name, violation, site);
        }
        self.saw_smem(report.smem().saturating_add(kernel.facts().static_smem.unwrap_or(0)));
        report.undecided().into_iter().for_each(|reason| self.doubt(reason));
        seen.what.doubt.iter().for_each(|reason| self.doubt(reason));
        seen.what.note.iter().for_each(|note| self.note(note));
        let is_planned = !report.violations().is_empty() && !seen.what.is_as_written;
        let plan = is_planned.then(|| self.plan(crossing, &variants)).flatten();
        if let Some(plan) = &plan {
            self.note_repairs(plan);
            let (kernel, request) = &variants[plan.variant()];
            report = crossing.check(kernel, request);
        } else {
            let (kernel, request) = crossing.carry(kernel, request);
            self.measure(&kernel, &request);
        }
        self.heed(&variants[plan.as_ref().map_or(0, Plan::variant)].0, &report);
        self.heed_stack(crossing, &report);
        let is_in_question = self.result.triton
            && plan.is_none()
            && ported::may_be_ported(crossing, self.target, &report);
        let choice = seen.what.site.as_ref().filter(|_| is_in_question).and_then(|site| {
            let known = self.choices.entry(site.clone());
            known.or_insert_with(|| ported::choice_for_launch(site)).clone()
        });
        choice.iter().for_each(|choice| self.doubt_warps(choice));
        let stands = |broken: &Broken| {
            let is_open = choice.is_some() && ported::follows_from_warps(broken.violation.rule());
            !is_open && (broken.is_forecast || plan.is_none())
        };
        let uncompiled = seen.what.uncompiled.iter().cloned();
        let uncompiled = uncompiled.map(|violation| Broken { violation, is_forecast: false });
        for Broken { violation, is_forecast } in
            Broken::all(&report).filter(stands).chain(uncompiled)
        {
            if is_forecast && !Crossing::leaves_open(&violation) {
                self.note(violation.as_forecast().message);
                continue;
            }
            let mut finding = self.finding(violation, seen);
            finding.source = seen.what.site.clone().unwrap_or(finding.source);
            finding.site = site.map(str::to_owned);
            if let (Rule::SharedMemory | Rule::TensorMemory, Some(advice)) =
                (finding.violation.rule(), &seen.what.advice)
            {
                finding.repair = advice.clone();
            }
            self.record(finding, is_forecast);
        }
        if self.result.triton && choice.is_none() && report.unchecked().contains(Rule::SharedMemory)
        {
            self.doubt_foreign_triton(crossing.is_native() || !self.native_entries.is_empty());
        }
    }

    fn plan(&self, crossing: Crossing, variants: &[(Kernel, Request)]) -> Option<Plan> {
        let carried: Vec<_> =
            variants.iter().map(|(kernel, request)| crossing.carry(kernel, request)).collect();
        let variants = carried.iter().map(|(kernel, request)| Variant::new(kernel, *request));
        self.judge.planner.choose(variants).ok()
    }

    fn note_repairs(&mut self, plan: &Plan) {
        if self.result.notes.is_empty() {
            let changes = plan.passed_over().iter().map(ToString::to_string);
            let changes: Vec<_> =
                changes.chain(plan.adjustments().iter().map(ToString::to_string)).collect();
            self.note(format!(
                "it fits when planned, as its contract allows: {}",
                changes.join("; ")
            ));
        }
    }
}
