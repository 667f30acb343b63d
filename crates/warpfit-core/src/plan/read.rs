//! Plans with what a kernel's code shows, and judges the launches that the plan would really make.

use super::{Asked, Outline};
use crate::judge::{Case, Said, refuses};
use crate::reading::Outcome;
use crate::{Axis, Dim3, Report, Rule};

/// Of a kernel that reads its own slice, at most this many launches are judged, and the last.
const JUDGED_SLICES: usize = 64;

type Found = Result<Outline, Box<Report>>;

impl Case<'_> {
    /// The request must be valid, and state a grid or items.
    #[inline]
    pub(crate) fn search(&self, max_launches: u64) -> Found {
        match self.kernel.reading() {
            Some(_) if !self.request.is_empty() => self.search_read(max_launches),
            _ => self.search_stated(max_launches),
        }
    }

    fn search_read(&self, max_launches: u64) -> Found {
        let search = |contract| self.under(contract, self.request).search_proved(max_launches);
        let hoped = self.contract_as_read(self.written_shape().map(|shape| shape.block));
        let outline = search(&hoped)?;
        // A stride over warps may not hold for the block that was found.
        let firm = self.contract_as_read(Some(outline.block));
        if firm == hoped || outline.block.x.is_multiple_of(self.lanes) {
            Ok(outline)
        } else {
            search(&firm)
        }
    }

    /// A proof outranks the contract's index width, so the first search goes without that.
    fn search_proved(&self, max_launches: u64) -> Found {
        if !self.judges_overflow() {
            let refusal = |report: Box<Report>| Box::new(self.with_code(*report, true));
            return self.conclude(self.search_stated(max_launches).map_err(refusal)?, None);
        }
        let lenient = self.request.allow(Rule::IndexWidth);
        let first = self.under(self.contract, &lenient).search_stated(max_launches);
        let first = first.map(|outline| (self.overflow_of(&outline), outline));
        let (outcome, outline) = match (first, self.search_stated(max_launches)) {
            (Ok((Some(Outcome::Safe), outline)), _) => (Some(Outcome::Safe), outline),
            (Ok((outcome, first)), Ok(second)) if first.has_launches_of(&second) => {
                (outcome, second)
            }
            (_, Ok(second)) => (self.overflow_of(&second), second),
            (Ok((Some(outcome), outline)), Err(_)) if refuses(&outcome) => (Some(outcome), outline),
            (Ok(_), Err(mut report)) => {
                report.findings = self.code_warnings(report.block);
                return Err(report);
            }
            (Err(_), Err(report)) => return Err(Box::new(self.with_code(*report, true))),
        };
        self.conclude(outline, outcome)
    }

    fn overflow_of(&self, outline: &Outline) -> Option<Outcome> {
        if !self.contract.reads_its_slice() {
            return self.overflow(outline.grid, outline.block);
        }
        let is_sampled = outline.launch_count > JUDGED_SLICES as u64;
        let last = is_sampled.then(|| outline.launches().last()).flatten();
        let mut worst = if is_sampled { Outcome::Unknown } else { Outcome::Safe };
        for launch in outline.launches().take(JUDGED_SLICES).chain(last) {
            match self.slice_overflow(launch.grid, launch.block, launch.slice?)? {
                outcome if refuses(&outcome) => return Some(outcome),
                Outcome::Safe => {}
                _ if matches!(worst, Outcome::Wraps(_)) => {}
                outcome => worst = outcome,
            }
        }
        Some(worst)
    }

    fn conclude(&self, mut outline: Outline, mut outcome: Option<Outcome>) -> Found {
        if outcome.as_ref().is_some_and(refuses)
            && let Some((axis, blocks)) = self.cure(outline.grid, outline.block)
        {
            let lowered = outline.lowered(axis, blocks);
            if self.overflow_of(&lowered) == Some(Outcome::Safe) {
                (outline, outcome) = (lowered, Some(Outcome::Safe));
            }
        }
        outline.allowed = self.request.allowed;
        let Outline { grid, block, smem, .. } = outline;
        let mut warnings = self.code_warnings(Some(block));
        if let Some(outcome) = outcome {
            let said = self.say(&outcome, grid, block);
            let gap = said.amend(&mut outline.unchecked, &mut outline.cautions);
            let Said { violation, warning, .. } = said;
            if let Some(violation) = violation {
                return Err(Box::new(Report {
                    violations: vec![violation],
                    undecided: None,
                    unchecked: outline.unchecked,
                    cautions: outline.cautions,
                    block: Some(block),
                    smem,
                    grid: Some(grid),
                    findings: warnings,
                    ..Report::unjudged(String::new())
                }));
            }
            warnings.extend(warning);
            outline.notes_mut().gap = gap;
        }
        if !warnings.is_empty() {
            outline.notes_mut().warnings = warnings;
        }
        Ok(outline)
    }
}

impl Outline {
    fn has_launches_of(&self, other: &Self) -> bool {
        (self.grid, self.slice, self.block) == (other.grid, other.slice, other.block)
    }

    /// The same with fewer `blocks` on a strided `axis`, so that no index wraps.
    fn lowered(&self, axis: Axis, blocks: u64) -> Self {
        let mut asked = self.asked.unwrap_or(Asked {
            block: self.block,
            num_warps: None,
            block_cause: None,
            grid_causes: [None; 3],
            slice_cause: None,
        });
        asked.grid_causes[axis as usize].get_or_insert(Rule::IndexWidth);
        let [grid, slice] = [self.grid, self.slice].map(|size: Dim3| size.with(axis, blocks));
        Self { grid, slice, asked: Some(asked), ..self.clone() }
    }
}
