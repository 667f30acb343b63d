//! What to change, and what the change needs.

use warpfit_core::reading::Place;
use warpfit_core::{Device, Grouped, Rule, Violation, Warning};
use warpfit_formats::triton::Metadata;

use crate::assessment::{Assessment, Finding};
use crate::evidence::TritonEntry;
use crate::owner::Owner;

/// The core's help, unless the user cannot act on that.
pub fn help(violation: &Violation, owner: Owner, is_triton: bool) -> String {
    match violation.rule() {
        Rule::Cluster if is_triton => "num_ctas = 1 fits".to_owned(),
        rule if rule.limits_grid() && owner != Owner::Yours => {
            let parts = violation.requested().div_ceil(violation.limit().max(1));
            format!(
                "the {} makes this launch, so give it less at a time: split the batch, or whichever \
                 size this grid follows, into {} or more calls",
                owner.name(),
                Grouped(parts)
            )
        }
        _ => violation.help().to_owned(),
    }
}

pub fn finding(violation: Violation, kernel: &Assessment, launches: u64, source: &str) -> Finding {
    let is_triton = kernel.triton;
    let rule = violation.rule();
    let is_launch_only = matches!(
        rule,
        Rule::BlockDim
            | Rule::ThreadsPerBlock
            | Rule::LaunchBounds
            | Rule::BlockRule
            | Rule::EmptyGrid
            | Rule::Coverage
    );
    Finding {
        repair: help(&violation, kernel.owner, is_triton),
        needs_recompile: !rule.limits_grid() && (is_triton || !is_launch_only),
        needs_stride: rule.limits_grid(),
        launches,
        source: source.to_owned(),
        site: None,
        violation,
    }
}

/// The warning for a launch that breaks `rule`, and that the program passes over.
pub fn spare_warning(name: &str, rule: Rule, message: &str, site: Option<&str>) -> Warning {
    let place = site.and_then(|site| {
        let (file, line) = site.rsplit_once(':')?;
        Some(Place { file: file.to_owned(), line: line.parse().ok()?, text: None })
    });
    let help = "it is compiled only to be passed over: leave it out on this GPU".to_owned();
    Warning::new(rule, format!("{name} cannot run: {message}")).with_help(help, place.as_ref())
}

pub fn call_it_a_forecast(finding: &mut Finding, owner: Owner, target: &Device) {
    let arch = target.arch();
    finding.repair = match (owner, finding.violation.rule()) {
        (Owner::Framework, _) => format!(
            "the framework tunes this kernel again for {arch}; only a trace from there can tell"
        ),
        (_, Rule::SharedMemory | Rule::Registers | Rule::TensorMemory) => {
            format!(
                "the compiler chose this figure for another architecture; compile for {arch} to learn the real one"
            )
        }
        _ => format!(
            "this configuration has no build for {arch}; if it is still in use, {}",
            finding.repair
        ),
    };
}

/// A trace has the sum of static and dynamic shared memory, so its repair speaks of the sum.
pub fn less_smem(violation: &Violation, is_exact: bool) -> String {
    let bound = if is_exact { "at least" } else { "about" };
    let excess = Grouped(violation.requested().saturating_sub(violation.limit()));
    format!(
        "use {bound} {excess} bytes less, static and dynamic together: a smaller tile, or fewer stages"
    )
}

/// The most pipeline stages whose shared memory `fits`: as compiled if the cache has it, or else estimated.
pub fn fewer_stages(
    entry: &Metadata,
    cache: &[&TritonEntry],
    fits: impl Fn(u64) -> bool,
) -> String {
    let stages = u64::from(entry.num_stages.unwrap_or(1));
    // From sm_90 on Triton keeps a tile buffer for each stage, and elsewhere one fewer.
    let sm = entry.arch.as_deref().and_then(|arch| {
        arch.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse::<u32>().ok()
    });
    let buffers = |stages: u64| {
        if sm.is_some_and(|sm| (90..120).contains(&sm)) { stages } else { stages - 1 }.max(1)
    };
    let mut estimates = (1..stages.min(64))
        .rev()
        .map(|fewer| (fewer, (entry.shared / buffers(stages)) * buffers(fewer)));
    let Some((fewer, bytes)) = estimates.find(|&(_, bytes)| fits(bytes)) else {
        return "fewer stages are unlikely to be enough: use a smaller tile, and recompute the grid".to_owned();
    };
    let is_in_cache = cache.iter().map(|other| &other.metadata).any(|other| {
        (other.num_stages.map(u64::from), other.num_warps, other.shared)
            == (Some(fewer), entry.num_warps, bytes)
    });
    let certainty =
        if is_in_cache { "fits, as the cache shows:" } else { "should fit, at an estimated" };
    format!(
        "num_stages = {fewer} {certainty} {} bytes; or use a smaller tile, and recompute the grid",
        Grouped(bytes)
    )
}
