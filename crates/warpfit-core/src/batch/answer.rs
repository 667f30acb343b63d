//! The result of a query, in the form of the JSON output.

use serde::Serialize;

use super::Query;
use crate::{
    Adjustment, Block, Dim3, InvalidInput, Kernel, Launch, LaunchPlanner, PassedOver, Plan,
    PlanError, Report, Request, Resource, Rule, Variant, Verdict, Violation, Warning,
};

/// An answer lists at most this many launches.
const LISTED_LAUNCHES: usize = 1024;

/// What `check` or `plan` says. Each field is a JSON key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The outcome in a word.
    pub verdict: Verdict,
    /// The name of the device.
    pub device: String,
    /// Every broken rule.
    pub violations: Vec<Violation>,
    /// What breaks no rule, but may be wrong.
    pub warnings: Vec<Warning>,
    /// The rules that could not be judged in full.
    pub unchecked: Vec<Rule>,
    /// Why `index-width` is among them although the kernel's code was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<String>,
    /// The stated need that could not be decided.
    pub undecided: Option<String>,
    /// The planned warps, if the request counted warps or the kernel is compiled for them.
    pub num_warps: Option<u64>,
    /// Whether the kernel must be compiled for the planned block first.
    pub needs_recompile: bool,
    /// The name of the chosen variant, if there was a choice.
    pub variant: Option<String>,
    /// The preferred variants that were not taken.
    pub passed_over: Vec<PassedOver>,
    /// Resident blocks per SM; an upper bound while the kernel's facts are unchecked.
    pub blocks_per_sm: Option<u64>,
    /// What stops one more block from being resident.
    pub limited_by: Option<Resource>,
    /// The number of launches.
    pub launch_count: u64,
    /// The first 1,024 launches.
    pub launches: Vec<Launch>,
    /// Each change to the launch as written.
    pub adjustments: Vec<Adjustment>,
}

impl Query {
    /// Judges the launch as written: with variants, the first one.
    ///
    /// # Errors
    /// As [`launches`](Self::launches).
    pub fn check(&self, planner: &LaunchPlanner) -> Result<Answer, InvalidInput> {
        self.check_with(planner, &Kernel::default())
    }

    /// As [`check`](Self::check), with the reading of `known`, and its facts where the keys state none.
    ///
    /// # Errors
    /// As there.
    pub fn check_with(
        &self,
        planner: &LaunchPlanner,
        known: &Kernel,
    ) -> Result<Answer, InvalidInput> {
        let launches = self.launches_with(known)?;
        let (kernel, request) = &launches[0];
        let report = planner.check(kernel, request);
        let mut answer = Answer::from_report(planner, &report, kernel, request);
        answer.warnings.splice(..0, self.doubts());
        answer.variant = self.has_variants().then(|| kernel.name().to_owned());
        if let (Verdict::Fits, Some(grid), Some(block)) =
            (answer.verdict, report.grid(), report.block())
        {
            let (smem, offset) = (report.smem(), Dim3::new(0, 0, 0));
            answer.launches.push(Launch {
                grid,
                block,
                smem,
                offset,
                cluster: None,
                cooperative: false,
                slice: None,
            });
            answer.launch_count = 1;
        }
        Ok(answer)
    }

    /// Repairs the launch within the contract.
    ///
    /// # Errors
    /// As [`launches`](Self::launches), or neither a grid nor items are stated.
    pub fn plan(&self, planner: &LaunchPlanner) -> Result<Answer, InvalidInput> {
        self.plan_with(planner, &Kernel::default())
    }

    /// As [`plan`](Self::plan), with the reading of `known`, and its facts where the keys state none.
    ///
    /// # Errors
    /// As there.
    pub fn plan_with(
        &self,
        planner: &LaunchPlanner,
        known: &Kernel,
    ) -> Result<Answer, InvalidInput> {
        let launches = self.launches_with(known)?;
        let mut answer = match planner
            .choose(launches.iter().map(|(kernel, request)| Variant::new(kernel, *request)))
        {
            Ok(plan) => self.answer(planner, &plan, &launches),
            Err(PlanError::Recompile(plan)) => self.answer(planner, &plan, &launches),
            Err(PlanError::Refused(report)) => {
                Answer::from_report(planner, &report, &launches[0].0, &launches[0].1)
            }
            Err(PlanError::Invalid(invalid)) => return Err(invalid),
        };
        answer.warnings.splice(..0, self.doubts());
        Ok(answer)
    }

    fn answer<Stage>(
        &self,
        planner: &LaunchPlanner,
        plan: &Plan<Stage>,
        launches: &[(Kernel, Request)],
    ) -> Answer {
        let (kernel, request) = &launches[plan.variant()];
        let occupancy =
            (!plan.is_empty()).then(|| planner.occupancy(kernel, plan.block(), plan.smem()));
        let needs_recompile = plan.outline.needs_recompile;
        Answer {
            verdict: plan.verdict(),
            device: planner.device().name().to_owned(),
            violations: Vec::new(),
            warnings: plan.warnings(),
            unchecked: plan.unchecked().iter().collect(),
            gap: plan.outline.notes().gap.clone(),
            undecided: None,
            num_warps: (matches!(request.block, Block::Warps(_)) || needs_recompile)
                .then(|| plan.num_warps()),
            needs_recompile,
            variant: self.has_variants().then(|| kernel.name().to_owned()),
            passed_over: plan.passed_over().to_vec(),
            blocks_per_sm: occupancy.map(|occupancy| occupancy.blocks_per_sm),
            limited_by: occupancy.map(|occupancy| occupancy.limited_by),
            launch_count: plan.launch_count(),
            launches: plan.outline.launches().take(LISTED_LAUNCHES).collect(),
            adjustments: plan.adjustments(),
        }
    }
}

impl Answer {
    fn from_report(
        planner: &LaunchPlanner,
        report: &Report,
        kernel: &Kernel,
        request: &Request,
    ) -> Self {
        let occupancy = report.block().map(|block| planner.occupancy(kernel, block, report.smem()));
        Self {
            verdict: report.verdict(),
            device: planner.device().name().to_owned(),
            violations: report.violations().to_vec(),
            warnings: report.warnings(),
            unchecked: report.unchecked().iter().collect(),
            gap: report.gap.clone(),
            undecided: report.undecided().map(str::to_owned),
            num_warps: if let Block::Warps(warps) = request.block { Some(warps) } else { None },
            needs_recompile: false,
            variant: None,
            passed_over: report.passed_over().to_vec(),
            blocks_per_sm: occupancy.map(|occupancy| occupancy.blocks_per_sm),
            limited_by: occupancy.map(|occupancy| occupancy.limited_by),
            launch_count: 0,
            launches: Vec::new(),
            adjustments: Vec::new(),
        }
    }
}
