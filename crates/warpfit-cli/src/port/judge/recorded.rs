//! Launches that warpfit recorded, which bring their kernel's contract.

use warpfit::batch::Query;
use warpfit::{Device, LaunchPlanner, Variant};

use super::Hearing;
use crate::port::evidence::Seen;

impl Hearing<'_> {
    pub(super) fn recorded(&mut self, seen: &Seen<Query>) {
        let query = &seen.what;
        let home = query
            .device
            .clone()
            .into_iter()
            .chain(query.arch.map(|arch| arch.to_string()))
            .find_map(|name| Device::named(&name).ok());
        let is_native = home.as_ref().is_none_or(|home| home.arch() == self.target.arch());
        let Some(mut launches) = query.launches().ok().filter(|_| self.admits(is_native)) else {
            return;
        };
        let home = home.map(LaunchPlanner::new);
        for (kernel, request) in &mut launches {
            *request = self.with_allowed(request);
            if let Some(home) = &home {
                *kernel = home.kernel_on(self.target, kernel, request);
            }
        }
        let Some((kernel, request)) = launches.first() else { return };
        let report = self.judge.planner.check(kernel, request);
        self.saw_smem(report.smem().saturating_add(kernel.facts().static_smem.unwrap_or(0)));
        report.undecided().into_iter().for_each(|reason| self.doubt(reason));
        if !report.violations().is_empty()
            && let Ok(plan) = self
                .judge
                .planner
                .choose(launches.iter().map(|(kernel, request)| Variant::new(kernel, *request)))
        {
            let changes = plan.passed_over().iter().map(ToString::to_string);
            let changes: Vec<_> =
                changes.chain(plan.adjustments().iter().map(ToString::to_string)).collect();
            if self.result.notes.is_empty() {
                self.note(format!(
                    "it fits when planned, as its contract allows: {}",
                    changes.join("; ")
                ));
            }
            return;
        }
        for violation in report.violations() {
            let is_forecast = self.is_forecast(violation, is_native);
            let mut finding = self.finding(violation.clone(), seen);
            finding.source = query.site.clone().unwrap_or(finding.source);
            self.record(finding, is_forecast);
        }
        if self.result.triton {
            self.doubt_foreign_triton(is_native || !self.native_entries.is_empty());
        }
        self.measure(kernel, request);
    }
}
