//! An answer in the style of a compiler's messages.

use warpfit::batch::Answer;
use warpfit::{Dim3, Grouped, Launch, Rule, Verdict};
use warpfit_port::printable;

use crate::output::{GOOD, LABEL, WARNING, painted};

/// More slices than this are summed up.
const SHOWN_LAUNCHES: usize = 4;

pub fn lines(answer: &Answer) -> Vec<String> {
    let mut lines = headline(answer).into_iter().collect::<Vec<_>>();
    lines.extend(answer.violations.iter().flat_map(|violation| painted(&violation.shown())));
    if answer.violations.is_empty() {
        lines.extend(answer.passed_over.iter().map(|variant| detail("note", &variant.to_string())));
    }
    for adjustment in &answer.adjustments {
        lines.push(detail(
            &format!("adjusted[{}]", adjustment.rule),
            &adjustment.change.to_string(),
        ));
    }
    if let (true, Some(warps)) = (answer.needs_recompile, answer.num_warps) {
        lines.push(detail(
            "next",
            &format!("compile the kernel with num_warps = {warps}, then plan again with its facts"),
        ));
    }
    lines.extend(launches(answer).iter().map(|launch| detail("launch", launch)));
    lines.extend(occupancy(answer).map(|text| detail("occupancy", &text)));
    lines.extend(answer.warnings.iter().flat_map(|warning| painted(&warning.shown())));
    // A rule that is broken on the facts at hand needs no more of them.
    let is_open =
        |&&rule: &&Rule| answer.violations.iter().all(|violation| violation.rule() != rule);
    let names: Vec<_> = answer.unchecked.iter().filter(is_open).map(|rule| rule.name()).collect();
    if !names.is_empty() && answer.verdict != Verdict::Empty {
        lines.push(format!("{LABEL}unchecked{LABEL:#}, for want of facts: {}", names.join(", ")));
        let gap = answer.gap.as_deref().filter(|_| is_open(&&Rule::IndexWidth));
        lines.extend(gap.map(|gap| detail("note", &format!("index-width is unchecked: {gap}"))));
    }
    lines
}

fn detail(label: &str, text: &str) -> String {
    format!("  {LABEL}{label}{LABEL:#}: {}", printable(text))
}

fn headline(answer: &Answer) -> Option<String> {
    let Answer { verdict, device, .. } = answer;
    let subject = answer
        .variant
        .as_ref()
        .map_or_else(|| "the launch".to_owned(), |name| format!("variant `{name}`"));
    let (style, text) = match verdict {
        Verdict::Fits => (GOOD, format!("{subject} breaks no checked rule on {device}")),
        Verdict::Repaired => (GOOD, format!("{subject} runs on {device} as follows")),
        Verdict::Empty => {
            (GOOD, "the stated work is zero, so there is nothing to launch".to_owned())
        }
        Verdict::Unknown => (WARNING, answer.undecided.clone().unwrap_or_default()),
        _ => return None,
    };
    Some(format!("{style}{verdict}{style:#}: {}", printable(&text)))
}

fn launches(answer: &Answer) -> Vec<String> {
    let describe = |launch: &Launch| {
        let mut text = format!("grid {}, block {}", launch.grid, launch.block);
        if launch.smem != 0 {
            text += &format!(", {} bytes of dynamic shared memory", Grouped(launch.smem));
        }
        if answer.launch_count > 1 {
            let Dim3 { x, y, z } = launch.offset;
            text += &format!(", from block ({x}, {y}, {z})");
        }
        text
    };
    let mut lines: Vec<_> = answer.launches.iter().take(SHOWN_LAUNCHES).map(describe).collect();
    let rest = answer.launch_count - lines.len() as u64;
    lines.extend((rest != 0).then(|| format!("and {} more", Grouped(rest))));
    lines
}

fn occupancy(answer: &Answer) -> Option<String> {
    let (blocks, resource) =
        answer.blocks_per_sm.zip(answer.limited_by).filter(|_| answer.violations.is_empty())?;
    let lacks_facts =
        [Rule::Registers, Rule::SharedMemory].iter().any(|rule| answer.unchecked.contains(rule));
    let bound = if lacks_facts { "at most " } else { "" };
    Some(format!(
        "{bound}{blocks} {} per SM, limited by {resource}",
        if blocks == 1 { "block" } else { "blocks" }
    ))
}
