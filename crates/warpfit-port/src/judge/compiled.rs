//! Compiled code: Triton cache entries, and kernels in binaries.

use warpfit_core::{Contract, Facts, Report, Request, Rule};
use warpfit_formats::binary;

use super::{Broken, Hearing, triton_contract};
use crate::evidence::{Seen, TritonEntry};
use crate::{ported, repair};

impl Hearing<'_> {
    pub(super) fn triton_entry(&mut self, seen: &Seen<TritonEntry>) {
        let TritonEntry { metadata, binary, spare, .. } = &seen.what;
        let crossing = self.crossing_of(seen);
        let is_native = crossing.is_native();
        let is_superseded = !is_native && !self.native_entries.is_empty();
        if !self.admits(is_native) {
            return;
        }
        let mut facts = binary
            .as_ref()
            .filter(|_| is_native)
            .map_or_else(Facts::new, |binary| binary.facts_on(self.target.arch()));
        facts.tensor_memory = metadata.tensor_memory;
        let contract =
            if metadata.cooperative { triton_contract().cooperative() } else { triton_contract() };
        let kernel = self.kernel(facts, contract);
        let mut request = Request::new().num_warps(metadata.num_warps.into()).smem(metadata.shared);
        if metadata.num_ctas > 1 {
            request = request.cluster(u64::from(metadata.num_ctas));
        }
        let mut violations = self.check(crossing, &kernel, &request);
        let choice = self.choice_of_warps(seen, &crossing.check(&kernel, &request));
        if let Some(choice) = choice.filter(|_| !is_superseded) {
            violations.retain(|broken| !ported::follows_from_warps(broken.violation.rule()));
            self.doubt_warps(&choice);
            self.source_picks_warps = true;
        }
        if let Some((name, first)) = spare.as_ref().filter(|_| is_native).zip(violations.first()) {
            return self.warn_of_spare(name, &first.violation, None);
        }
        if violations.is_empty() && !is_superseded {
            let most = self
                .judge
                .planner
                .headroom(&kernel, &request.grid(1))
                .map(|headroom| headroom.max_blocks);
            self.result.max_grid_x = self.result.max_grid_x.into_iter().chain(most).min();
        } else if is_native && self.native_entries.len() > 1 {
            self.note("the cache also keeps configurations that the autotuner rejected; if this is one, the program runs");
        }
        for Broken { violation, is_forecast } in violations {
            if is_superseded && matches!(violation.rule(), Rule::SharedMemory | Rule::TensorMemory)
            {
                continue;
            }
            let mut finding = self.finding(violation, seen);
            if finding.violation.rule() == Rule::SharedMemory && is_native {
                let fits = |bytes| {
                    !self
                        .judge
                        .planner
                        .check(&kernel, &request.smem(bytes))
                        .breaks(Rule::SharedMemory)
                };
                finding.repair = repair::fewer_stages(metadata, &self.native_entries, fits);
            }
            self.record(finding, is_forecast || is_superseded);
        }
        if !is_superseded {
            self.saw_smem(metadata.shared);
            self.doubt_foreign_triton(is_native);
        }
    }

    /// A cache names no launch, so the kernel's own file is searched.
    fn choice_of_warps(&self, seen: &Seen<TritonEntry>, report: &Report) -> Option<String> {
        let is_in_question = ported::may_be_ported(self.crossing_of(seen), self.target, report);
        let code = seen.what.code.as_ref().filter(|_| is_in_question)?;
        ported::choice(self.judge.sources[code.source].image.source_file(&code.what.name)?, None)
    }

    pub(super) fn build(&mut self, seen: &Seen<binary::Kernel>) {
        let (build, gpu) = (&seen.what, self.target.arch());
        let runs = build.target_on(gpu).is_some();
        if !self.admits(runs) {
            return;
        }
        let kernel = self.kernel(build.facts_on(gpu), Contract::new());
        let request = build
            .required_block
            .map_or_else(Request::new, |block| Request::new().block(block.map(u64::from)));
        // Porting to another vendor recompiles everything, which the report says once and not for each kernel.
        if !runs && kernel.facts().arch.is_some_and(|arch| arch.vendor() == gpu.vendor()) {
            let as_built = self.judge.planner.check(&kernel, &request);
            for violation in as_built.violations().iter().filter(|v| v.rule() == Rule::Arch) {
                self.record(self.finding(violation.clone(), seen), false);
            }
        }
        let crossing = self.crossing(runs.then_some(gpu));
        for Broken { violation, is_forecast } in self.check(crossing, &kernel, &request) {
            self.record(self.finding(violation, seen), is_forecast);
        }
        self.heed_stack(crossing, &crossing.check(&kernel, &request));
        self.saw_smem(seen.what.static_smem);
        // Another entry's metadata says nothing of a build for the target that has lost its own.
        if self.evidence.launches == 0 && (self.evidence.triton.is_empty() || runs) {
            self.doubt("compiled code does not state its grid, block or dynamic shared memory: add a trace, the records of `warpfit watch --record`, or Triton's JSON");
        }
    }
}
