//! Compiled code: Triton cache entries, and kernels in binaries.

use warpfit::{Contract, Facts, Kernel, Request, Rule};
use warpfit_formats::binary;

use super::{Hearing, triton_contract};
use crate::compiled;
use crate::port::evidence::{Seen, TritonEntry};
use crate::port::repair;

impl Hearing<'_> {
    pub(super) fn triton_entry(&mut self, seen: &Seen<TritonEntry>) {
        let TritonEntry { metadata, binary } = &seen.what;
        let is_native = self.judge.sources[seen.source].gpu.is(self.target);
        let is_superseded = !is_native && !self.native_entries.is_empty();
        if !self.admits(is_native) {
            return;
        }
        let facts = binary
            .as_ref()
            .filter(|_| is_native)
            .map_or_else(Facts::new, |binary| compiled::facts_on(binary, self.target));
        let contract =
            if metadata.cooperative { triton_contract().cooperative() } else { triton_contract() };
        let kernel = Kernel::new(&self.result.short_name, facts, contract);
        let mut request = Request::new().num_warps(metadata.num_warps.into()).smem(metadata.shared);
        if metadata.num_ctas > 1 {
            request = request.cluster(u64::from(metadata.num_ctas));
        }
        let violations = self.check(&kernel, &request);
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
        for violation in violations {
            if is_superseded && violation.rule() == Rule::SharedMemory {
                continue;
            }
            let is_forecast = is_superseded || self.is_forecast(&violation, is_native);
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
            self.record(finding, is_forecast);
        }
        if !is_superseded {
            self.saw_smem(metadata.shared);
            self.doubt_foreign_triton(is_native);
        }
    }

    pub(super) fn build(&mut self, seen: &Seen<binary::Kernel>) {
        let runs = compiled::target_on(&seen.what, self.target).is_some();
        if !self.admits(runs) {
            return;
        }
        let mut facts = compiled::facts_on(&seen.what, self.target);
        // Porting to another vendor recompiles everything, which the report says once and not for each kernel.
        let is_foreign =
            facts.arch.is_some_and(|arch| arch.vendor() != self.target.arch().vendor());
        if is_foreign {
            facts = compiled::source_facts(&seen.what);
        }
        let request = seen
            .what
            .required_block
            .map_or_else(Request::new, |block| Request::new().block(compiled::dim3(block)));
        for violation in
            self.check(&Kernel::new(&self.result.short_name, facts, Contract::new()), &request)
        {
            let is_forecast = violation.rule() != Rule::Arch && self.is_forecast(&violation, runs);
            self.record(self.finding(violation, seen), is_forecast);
        }
        self.saw_smem(seen.what.static_smem);
        // Another entry's metadata says nothing of a build for the target that has lost its own.
        if self.evidence.launches == 0 && (self.evidence.triton.is_empty() || runs) {
            self.doubt("compiled code does not state its grid, block or dynamic shared memory: add a trace, or Triton's JSON");
        }
    }
}
