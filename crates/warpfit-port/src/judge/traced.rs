//! Launches that a profiler saw.

use warpfit_core::{Contract, Dim3, Facts, Grouped, Request, Rule, Violation};
use warpfit_formats::trace::{Geometry, Shape};

use super::{Broken, Hearing, triton_contract};
use crate::evidence::Seen;
use crate::owner::Owner;
use crate::{ported, repair};

impl Hearing<'_> {
    pub(super) fn traced(&mut self, seen: &Seen<Shape>) {
        let (shape, origin) = (seen.what, self.judge.sources[seen.source].gpu);
        let crossing = self.crossing_of(seen);
        let is_native = crossing.is_native();
        let recorded = shape.shared.filter(|shared| shared.stated > 0 || shared.most < u64::MAX);
        recorded.iter().for_each(|shared| self.saw_smem(shared.stated));
        if !self.admits(is_native) {
            return;
        }
        let threads = Dim3::from(shape.block).product();
        let traced_warps = (self.result.triton
            && !is_native
            && threads.is_multiple_of(origin.lanes.max(1).into()))
        .then(|| u64::try_from(threads / u128::from(origin.lanes.max(1))).unwrap_or(u64::MAX));
        // Where the kernel was also compiled for the target, the trace adds only its grid.
        let native_warps =
            self.native_entries.iter().map(|entry| u64::from(entry.metadata.num_warps)).max();
        let has_own_build = !is_native && native_warps.is_some();
        let warps = native_warps.filter(|_| has_own_build).or(traced_warps);

        let mut facts = Facts::new();
        facts.registers = shape.registers.filter(|_| !has_own_build).map(u64::from);
        let contract = if warps.is_some() { triton_contract() } else { Contract::new() };
        let kernel = self.kernel(facts, contract);
        let request_for = |shape: Shape| {
            let request = Request::for_grid(shape.grid);
            let request =
                warps.map_or(request.block(shape.block), |warps| request.num_warps(warps));
            shape.cluster.map_or(request, |cluster| request.cluster(cluster))
        };
        let (lenient, strict) = readings(shape);
        let shared = shape.shared.filter(|_| !has_own_build);
        let certain = request_for(lenient).smem(shared.map_or(0, |shared| shared.least));
        // What ran on this architecture was within its shared memory, however it was rounded.
        let possible = request_for(strict)
            .smem(shared.map_or(0, |shared| if is_native { shared.least } else { shared.most }));

        let is_flat = shape.geometry == Geometry::Flattened;
        let mut broken: Vec<_> = self
            .check(crossing, &kernel, &certain)
            .into_iter()
            .map(|broken| broken.violation)
            .filter(|v| !is_flat || v.axis().is_none())
            .collect();
        for Broken { violation, .. } in self.check(crossing, &kernel, &possible) {
            if broken.iter().all(|certain| certain.rule() != violation.rule()) {
                self.doubt(doubt_about(&violation, &shape));
            }
        }
        let has_too_many_warps = broken.iter().any(|own| own.rule() == Rule::ThreadsPerBlock);
        if self.source_picks_warps && !is_native && has_too_many_warps {
            broken.retain(|own| !ported::follows_from_warps(own.rule()));
        }
        let stated =
            self.check(crossing, &kernel, &certain.smem(shared.map_or(0, |shared| shared.stated)));
        for Broken { violation, is_forecast } in
            stated.into_iter().filter(|Broken { violation: v, .. }| {
                broken.iter().any(|b| (b.rule(), b.axis()) == (v.rule(), v.axis()))
            })
        {
            if !is_forecast
                && violation.rule() == Rule::SharedMemory
                && !self.result.triton
                && !self.result.name.contains(['(', '<'])
            {
                self.note("if this is a Triton kernel, say so with --triton: its shared memory then changes with the target");
            }
            let mut finding = self.finding(violation, seen);
            if finding.violation.rule() == Rule::SharedMemory {
                finding.repair = repair::less_smem(
                    &finding.violation,
                    shared.is_some_and(|shared| shared.least == shared.most),
                );
            }
            self.record(finding, is_forecast);
        }
        if shape.shared.is_none() && !is_native && !has_own_build {
            self.doubt("the trace does not record its shared memory");
        }
        if self.result.triton {
            self.doubt_foreign_triton(is_native || has_own_build);
        }
        if !is_native {
            self.if_triton(seen, &certain, threads.div_ceil(origin.lanes.max(1).into()));
        }
        self.measure(&kernel, &certain);
        if shape.geometry == Geometry::Exact {
            self.traced_code(seen, &kernel, &certain);
        }
    }

    /// A kernel that may be Triton's would keep its warps, and so get another block.
    fn if_triton(&mut self, seen: &Seen<Shape>, request: &Request, warps: u128) {
        let is_open = self.evidence.may_be_triton && !self.result.triton;
        // Triton's blocks have one axis.
        if !is_open || self.result.owner != Owner::Yours || seen.what.block[1..] != [1, 1] {
            return;
        }
        let mut contract = triton_contract();
        contract.triton = true;
        let kernel = self.kernel(Facts::new(), contract).with_contract(contract);
        let request = request.num_warps(warps.try_into().unwrap_or(u64::MAX)).smem(0);
        for Broken { violation, .. } in self.check(self.crossing_of(seen), &kernel, &request) {
            if self.result.violations.iter().all(|own| own.violation.rule() != violation.rule()) {
                self.result.is_likely_triton = true;
                self.note("a plain name that is launched through the driver is likely Triton's, whose block grows with the warp size: settle it with --triton or --no-triton");
                let mut finding = self.finding(violation, seen);
                finding.needs_recompile = !finding.needs_stride;
                self.record(finding, true);
            }
        }
    }
}

/// The mildest and the harshest launch that the profiler's figures can stand for.
fn readings(shape: Shape) -> (Shape, Shape) {
    match shape.geometry {
        Geometry::Exact => (shape, shape),
        Geometry::GridUnitUnknown => (shape.with_grid_in_threads(), shape),
        Geometry::Flattened => {
            // No axis has lower limits than z.
            let mut on_z = shape;
            on_z.grid.reverse();
            on_z.block.reverse();
            on_z.cluster = shape.cluster.map(|[x, y, z]| [z, y, x]);
            (shape, on_z)
        }
    }
}

fn doubt_about(violation: &Violation, shape: &Shape) -> String {
    let rule = violation.rule();
    match (shape.shared.filter(|_| rule == Rule::SharedMemory), shape.geometry) {
        (Some(shared), _) if shared.most == u64::MAX => {
            "the trace records only part of its shared memory: the static or the dynamic part is unrecorded".to_owned()
        }
        (Some(shared), _) => format!(
            "the profiler rounded its shared memory, which is {} to {} bytes where {} fit: export sizes in bytes (nsys: --format csv:mem=B; ncu: --print-units base)",
            Grouped(shared.least),
            Grouped(shared.most),
            Grouped(violation.limit())
        ),
        (None, Geometry::Flattened) => {
            format!("the trace has only the product of the axes, and {rule} depends on each axis")
        }
        (None, _) => format!(
            "the trace does not say whether its grid counts blocks or work-items, and {rule} depends on that"
        ),
    }
}
