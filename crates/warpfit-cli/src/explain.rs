//! `warpfit explain`.

use anyhow::Result;
use warpfit::Rule;

use crate::output::{HEADING, Output};
use crate::status::Status;

/// A link to docs/rules.md, which has a section for each rule.
const PAGE: &str = include_str!("rules.md");

#[derive(clap::Args)]
pub struct Args {
    /// A rule, such as threads-per-block [default: list them]
    rule: Option<Rule>,
}

fn section(rule: Rule) -> &'static str {
    let mut sections = PAGE.split("\n## ").filter_map(|section| section.split_once('\n'));
    sections.find(|(heading, _)| heading.trim() == rule.name()).map_or("", |(_, text)| text.trim())
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    if let Some(rule) = args.rule {
        out.line(format_args!("{HEADING}{rule}{HEADING:#}\n\n{}", section(rule)))?;
        return Ok(Status::Passes);
    }
    for &rule in Rule::ALL {
        let text = section(rule).replace('\n', " ");
        let first_sentence = text.split_inclusive(". ").next().unwrap_or_default().trim_end();
        out.line(format_args!("{HEADING}{rule:<19}{HEADING:#} {first_sentence}"))?;
    }
    Ok(Status::Passes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_rule_has_a_cause_and_a_cure() {
        for &rule in warpfit::Rule::ALL {
            assert!(super::section(rule).lines().any(str::is_empty), "{rule}");
        }
    }
}
