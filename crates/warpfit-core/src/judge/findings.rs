//! Adds what a kernel's code shows to what its facts and its contract gave.

use super::strides::is_refuted;
use super::{Case, refuses};
use crate::dim::AXES;
use crate::location::Location;
use crate::reading::{Finding, Matters, Outcome};
use crate::{
    BlockRule, Contract, Dim3, Indexing, Kernel, Lanes, Report, RequiredBlock, Rule, Warning,
};

/// The warp of the GPUs that PTX is written for.
const NARROW: u64 = 32;

/// Whether a contract leaves room for a finding, on some device.
fn is_open(finding: &Finding, contract: &Contract) -> bool {
    match finding.matters {
        Matters::WithoutArguments => false,
        Matters::IfBlockChanges => {
            !matches!(contract.block, BlockRule::Fixed | BlockRule::Recompile)
        }
        // Triton compiles again for the target's lanes.
        _ => contract.lanes == Lanes::Unstated && !contract.triton,
    }
}

/// The widest warp on which a launch that is legal as written needs no look at the reading.
pub(crate) fn quiet_lanes(kernel: &Kernel) -> u64 {
    let (Some(reading), contract) = (kernel.reading(), kernel.contract()) else { return u64::MAX };
    if !kernel.is_judged_at_launch()
        || AXES.into_iter().any(|axis| is_refuted(kernel, axis))
        || (contract.index_width.is_some() && contract.indexing.contains(&Indexing::Infer))
    {
        return 0;
    }
    let open = reading.findings.iter().filter(|finding| is_open(finding, contract));
    let quiet =
        open.map(|finding| if finding.matters == Matters::IfBlockChanges { 0 } else { NARROW });
    quiet.min().unwrap_or(u64::MAX)
}

/// Adds the warnings that are not there yet: several devices may give the same one.
pub(crate) fn add_new(warnings: &mut Vec<Warning>, more: Vec<Warning>) {
    for warning in more {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}

impl From<&Finding> for Warning {
    fn from(Finding { rule, message, help, place, .. }: &Finding) -> Self {
        let (help, at) = (Some(help.clone()), Location::of(place.as_ref()));
        Self { rule: *rule, message: message.clone(), help, at }
    }
}

impl Case<'_> {
    fn block_or_required(&self, block: Option<Dim3>) -> Option<Dim3> {
        match self.facts.required_block {
            RequiredBlock::Exactly(required) => block.or(Some(required)),
            _ => block,
        }
    }

    /// The warnings of lanes, of the block and of the contract, for a launch of `block`.
    pub(crate) fn code_warnings(&self, block: Option<Dim3>) -> Vec<Warning> {
        let bound = self.facts.max_threads.unwrap_or(u64::MAX).into();
        let threads = self.block_or_required(block).map_or(bound, Dim3::product);
        let is_wide = self.lanes > NARROW;
        let applies = |finding: &&Finding| {
            is_open(finding, self.contract)
                && match finding.matters {
                    Matters::OnWideWarps => is_wide,
                    Matters::AcrossHalves => is_wide && threads > NARROW.into(),
                    Matters::InHalfAWarp => is_wide && threads < self.lanes.into(),
                    Matters::IfBlockChanges | Matters::WithoutArguments => true,
                }
        };
        let findings = self.kernel.reading().into_iter().flat_map(|reading| &reading.findings);
        let warnings = findings.filter(applies).map(|finding| {
            let mut warning = Warning::from(finding);
            if finding.matters != Matters::IfBlockChanges {
                warning.message += &format!("; {} has {} lanes", self.device, self.lanes);
            }
            warning
        });
        self.refutations().chain(warnings).collect()
    }

    /// Completes a report of the stated rules. That of a `refusal` leaves out a wrap that a plan
    /// would cure.
    pub(crate) fn with_code(&self, mut report: Report, is_refusal: bool) -> Report {
        report.findings = self.code_warnings(report.block);
        self.blame_contract(&mut report);
        let Some((grid, block)) = report.grid.zip(self.block_or_required(report.block)) else {
            if self.judges_overflow() {
                let said = self.say_unknown(Some("judging its indices takes a grid and a block"));
                report.gap = said.amend(&mut report.unchecked, &mut report.cautions);
                report.findings.extend(said.warning);
            }
            return report;
        };
        let Some(outcome) = self.overflow(grid, block) else { return report };
        let is_curable = is_refusal && refuses(&outcome) && self.cure(grid, block).is_some();
        let said = self.say(&outcome, grid, block);
        if outcome == Outcome::Safe || refuses(&outcome) {
            report.violations.retain(|violation| violation.rule != Rule::IndexWidth);
        }
        let is_left_to_plan = is_curable && !report.violations.is_empty();
        report.gap = said.amend(&mut report.unchecked, &mut report.cautions);
        report.violations.extend(said.violation.filter(|_| !is_left_to_plan));
        report.findings.extend(said.warning);
        report
    }
}
