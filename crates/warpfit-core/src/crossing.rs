//! What carries over when a launch is taken from one GPU to another.
//!
//! What the author wrote is a fact there too. What a compiler or a framework chose for the first
//! GPU will be chosen again, so a limit that only such a figure breaks is a forecast.

use crate::judge::Case;
use crate::{
    Arch, Device, Facts, Kernel, Report, Request, RequiredBlock, Rule, Violation, occupancy,
};

/// The way from the GPU that a launch was made for to the one that it is judged on.
#[derive(Clone, Copy, Debug)]
pub struct Crossing<'a> {
    from: Option<Arch>,
    to: &'a Device,
    is_retuned: bool,
}

impl<'a> Crossing<'a> {
    /// An origin that is not known is taken for another architecture.
    pub fn new(from: Option<Arch>, to: &'a Device) -> Self {
        Self { from: from.map(Arch::hardware), to, is_retuned: false }
    }

    /// Says whether a framework tunes the launch again for each architecture.
    #[must_use]
    pub fn retuned(self, is_retuned: bool) -> Self {
        Self { is_retuned, ..self }
    }

    /// Whether both GPUs are of one architecture, so that every figure is a fact.
    pub fn is_native(&self) -> bool {
        self.from == Some(self.to.arch())
    }

    /// The launch without what a compiler will choose again.
    pub fn carry(&self, kernel: &Kernel, request: &Request) -> (Kernel, Request) {
        let facts = Facts { resident_clusters: None, ..*kernel.facts() };
        if self.is_native() {
            return (kernel.with_facts(facts), *request);
        }
        let is_triton = Case::new(self.to, kernel, request).is_triton();
        let keeps_smem = !is_triton || kernel.contract().smem.is_some();
        let carried = Facts {
            registers: None,
            scalar_registers: None,
            arch: None,
            lanes: None,
            blocks_per_sm: None,
            tensor_memory: None,
            smem_opt_in: None,
            static_smem: facts.static_smem.filter(|_| keeps_smem),
            max_threads: self.authors_bound(&facts, is_triton),
            required_block: if is_triton { RequiredBlock::Unknown } else { facts.required_block },
            ..facts
        };
        let smem = request.smem.filter(|_| keeps_smem);
        (kernel.with_facts(carried), Request { smem, ..*request })
    }

    /// The launch bounds, unless they only follow from the build.
    fn authors_bound(&self, facts: &Facts, is_triton: bool) -> Option<u64> {
        // The CUDA driver reports the limit that the registers set as the kernel's maximum.
        let by_registers = self.from.zip(facts.registers).map(|(arch, registers)| {
            let limits = arch.usual_limits();
            occupancy::threads_by_registers(&limits, occupancy::lanes(&limits, facts), registers)
                .min(limits.max_threads_per_block)
        });
        let is_of_warps = |most: u64| match facts.required_block {
            RequiredBlock::Exactly(block) => is_triton && block.product() == most.into(),
            _ => false,
        };
        facts.max_threads.filter(|&most| Some(most) != by_registers && !is_of_warps(most))
    }

    /// Judges the launch as written. The report's violations are those of the facts, and it keeps
    /// the [forecasts](Report::forecasts) apart.
    pub fn check(&self, kernel: &Kernel, request: &Request) -> Report {
        if let Err(invalid) = request.validate(kernel) {
            return Report::unjudged(invalid.to_string());
        }
        let (carried, firm_request) = self.carry(kernel, request);
        let case = Case::new(self.to, &carried, &firm_request);
        let mut report = case.check();
        if self.is_native() {
            return report;
        }
        let facts = self.chosen_again(&case, kernel.facts());
        let again = Case::new(self.to, &kernel.with_facts(facts), request).check_stated();
        let is_new = |rule| is_compilers(rule) && !report.breaks(rule);
        let by_compiler: Vec<_> =
            again.violations.into_iter().filter(|violation| is_new(violation.rule)).collect();
        // A framework's grid follows from the user's tensors, unless it generates the kernel too.
        let by_framework =
            |rule: Rule| self.is_retuned && (case.is_triton() || !rule.limits_grid());
        (report.forecasts, report.violations) =
            report.violations.into_iter().partition(|violation| by_framework(violation.rule));
        report.forecasts.extend(by_compiler);
        Report { smem: again.smem, ..report }
    }

    /// Whether a forecast keeps a launch with known facts from fitting. One of registers only
    /// warns, since their count on one architecture says little of that on another.
    pub fn leaves_open(forecast: &Violation) -> bool {
        forecast.rule != Rule::Registers
    }

    /// The facts on the target, if its compiler chooses as the first one did.
    fn chosen_again(&self, carried: &Case, first: &Facts) -> Facts {
        // A compiler keeps to the registers that a thread may have, and to any bound that it is given.
        let is_unbounded = carried.facts.max_threads.is_none() && !carried.is_triton();
        let most = carried.limits.max_registers_per_thread;
        Facts {
            registers: first.registers.filter(|_| is_unbounded).map(|count| count.min(most)),
            static_smem: first.static_smem,
            tensor_memory: first.tensor_memory.filter(|_| carried.has_tensor_memory()),
            ..*carried.facts
        }
    }
}

fn is_compilers(rule: Rule) -> bool {
    matches!(rule, Rule::Registers | Rule::SharedMemory | Rule::TensorMemory)
}
