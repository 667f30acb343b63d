//! Lists what the command accepts, by reading its help and then trying it.

use std::process::Output;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Lines;
use super::product::Product;

/// Batch keys that are no flags, and flags that are no batch keys.
const ONLY_KEYS: [&str; 2] = ["name", "site"];
const ONLY_FLAGS: [&str; 3] = ["batch", "help", "json"];

/// A line of the help: `-d, --device <DEVICE>`, `--html [<FILE>]` or `[WORKLOADS]...`.
#[derive(Debug, PartialEq)]
struct Argument<'a> {
    names: Vec<&'a str>,
    /// How it may be written after its name.
    forms: Vec<&'static str>,
}

impl<'a> Argument<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // A description that has a line of its own is indented further.
        let entry = line.strip_prefix("  ").filter(|rest| !rest.starts_with("     "))?.trim();
        let entry = entry.split("  ").next().filter(|it| it.starts_with(['-', '<', '[']))?;
        let (names, values): (Vec<_>, Vec<_>) =
            entry.split([' ', ',']).filter(|it| !it.is_empty()).partition(|it| it.starts_with('-'));
        let forms = [
            ("", values.first().is_none_or(|value| value.starts_with('['))),
            (" VALUE", !values.is_empty()),
            (" VALUE VALUE", values.last().is_some_and(|value| value.ends_with("..."))),
        ];
        let forms = forms.into_iter().filter_map(|(form, holds)| holds.then_some(form)).collect();
        Some(Self { names, forms })
    }
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    section.map_while(|line| line.split_whitespace().next())
}

/// The values that the error for a wrong one offers.
fn offered(error: &str) -> Vec<&str> {
    let list = ["use one of ", "[possible values: "].iter().find_map(|it| error.split_once(it));
    let list = list.and_then(|(_, rest)| rest.split([']', '\n']).next());
    list.into_iter().flat_map(|list| list.split(", ")).collect()
}

struct Survey<'a> {
    product: &'a Product,
    lines: Lines,
}

pub fn list(product: &Product) -> Result<Lines> {
    let mut survey = Survey { product, lines: Lines::new() };
    survey.command(&[])?;
    Ok(survey.lines)
}

impl Survey<'_> {
    fn run(&self, words: &[&[&str]]) -> Result<Output> {
        Ok(self.product.command(self.product.warpfit()?).args(words.concat()).output()?)
    }

    fn command(&mut self, path: &[&str]) -> Result<()> {
        let command = [&["warpfit"], path].concat().join(" ");
        self.lines.insert(command.clone());
        let help = String::from_utf8(self.run(&[path, &["-h"]])?.stdout)?;
        let mut keys = Vec::from(ONLY_KEYS.map(|key| (key.to_owned(), Vec::new())));
        for Argument { names, forms } in help.lines().filter_map(Argument::parse) {
            let long = names.last().copied();
            let words = self.words(&[path, long.as_slice()].concat(), forms.contains(&" VALUE"))?;
            let start = long.map_or(command.clone(), |long| format!("{command} {long}"));
            self.lines.extend(forms.iter().map(|form| format!("{start}{form}")));
            self.lines.extend(words.iter().map(|word| format!("{start} {word}")));
            self.lines
                .extend(names.iter().rev().skip(1).map(|short| format!("{start} is {short}")));
            let key = long.map(|long| long.trim_start_matches('-').replace('-', "_"));
            keys.extend(key.filter(|key| !ONLY_FLAGS.contains(&&**key)).map(|key| (key, words)));
        }
        if path == ["check"] {
            self.batch_keys(&keys)?;
        }
        subcommands(&help).try_for_each(|name| self.command(&[path, &[name]].concat()))
    }

    /// The keywords that may follow `start`.
    fn words(&self, start: &[&str], takes_value: bool) -> Result<Vec<String>> {
        let mut words = Vec::new();
        if takes_value {
            let error = String::from_utf8(self.run(&[start, &["?", "--help"]])?.stderr)?;
            // These two judge some values only once they run; `--help` stops the others before.
            let is_launch = matches!(start, ["check" | "plan", ..]);
            let end: &[_] = if is_launch { &["--device=h100", "--items=64"] } else { &["--help"] };
            for word in offered(&error) {
                if self.run(&[start, &[word], end])?.status.code() != Some(2) {
                    words.push(word.to_owned());
                }
            }
        }
        Ok(words)
    }

    /// Tries each key with its flag's keywords and a value of each type, all in one batch.
    fn batch_keys(&mut self, keys: &[(String, Vec<String>)]) -> Result<()> {
        let samples =
            json!([null, true, 32, "32", [2, 2], "h100", ["h100"], "sm_90", [{"name": "a"}]]);
        let (mut tried, mut batch) = (Vec::new(), String::new());
        for (key, words) in keys {
            let words = words.iter().flat_map(|word| [json!(word), json!([word])]);
            for value in super::items(&samples).cloned().chain(words) {
                // Some keys need items, and some cannot stand beside them.
                for mut line in [json!({"grid": 64}), json!({"items": 64, "block": 32})] {
                    line[key] = value.clone();
                    tried.push(format!("batch key {key}: {value}"));
                    batch += &format!("{line}\n");
                }
            }
        }
        self.product.write("keys.jsonl", &batch)?;
        let answers = self.run(&[&["check", "--device=h100", "--batch=keys.jsonl"]])?.stdout;
        let answers = String::from_utf8(answers)?;
        ensure!(answers.lines().count() == tried.len(), "`check --batch` left lines unanswered");
        for (line, answer) in tried.into_iter().zip(answers.lines()) {
            if serde_json::from_str::<Value>(answer)?["verdict"] != "error" {
                self.lines.insert(line);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_gives_names_and_forms() {
        let parse = |line| Argument::parse(line).map(|it| (it.names.join(" "), it.forms.join("|")));
        for (line, names, forms) in [
            ("      --json   Write <JSON>", "--json", ""),
            ("  -d, --device <DEVICE>  A name", "-d --device", " VALUE"),
            ("      --html [<FILE>]", "--html", "| VALUE"),
            ("  <PATH>...  Files", "", " VALUE| VALUE VALUE"),
        ] {
            assert_eq!(parse(line), Some((names.to_owned(), forms.to_owned())));
        }
        assert_eq!(parse("          - copy: a description"), None);
        assert_eq!(parse("  warpfit check --json"), None);
    }

    #[test]
    fn errors_offer_values_in_two_ways() {
        assert_eq!(offered("unknown lanes `?`: use one of 32, any\n\nFor more"), ["32", "any"]);
        assert_eq!(offered("invalid\n  [possible values: bash, zsh]\n"), ["bash", "zsh"]);
        assert!(offered("not a number").is_empty());
    }
}
