//! Signs that a Triton program picks other warps on AMD than those that were seen on NVIDIA.
//!
//! `num_warps = 16 if is_hip() else 32` launches 32 warps on an H100, and is right on both. Only a
//! dry run can tell what such a program launches, so a sign turns a failure into an open question.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use warpfit_core::{Crossing, Device, Report, Rule, Vendor};
use warpfit_formats::code::read_source;

const AMD: [&str; 4] = ["hip", "amd", "rocm", "cdna"];
const LANES: [&str; 2] = [".warp_size", "warpSize"];
/// The most imports that are followed for one launch.
const MAX_IMPORTS: usize = 64;

/// Whether a rule is one that fewer warps may keep.
pub fn follows_from_warps(rule: Rule) -> bool {
    use Rule::{BlockDim, LaunchBounds, ThreadsPerAxis, ThreadsPerBlock, ThreadsPerLaunch};
    matches!(rule, ThreadsPerBlock | BlockDim | LaunchBounds | ThreadsPerAxis | ThreadsPerLaunch)
}

/// Whether a Triton launch has too many warps for an AMD `target` that it was not made on.
pub fn may_be_ported(crossing: Crossing, target: &Device, report: &Report) -> bool {
    !crossing.is_native()
        && target.arch().vendor() == Vendor::Amd
        && report.breaks(Rule::ThreadsPerBlock)
}

/// The line that picks warps by the GPU, for the launch at the last Python line that `site` names.
pub fn choice_for_launch(site: &str) -> Option<String> {
    let (before, after) = site.rsplit_once(".py:")?;
    let file = format!("{}.py", before.rsplit_once(" (").map_or(before, |(_, inner)| inner));
    let line = after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    choice(Path::new(&file), Some(line))
}

/// The same for any launch of a kernel in `file`, or for the one at `line`.
pub(crate) fn choice(file: &Path, line: Option<usize>) -> Option<String> {
    let module = Module::open(file)?;
    let launch = match line {
        Some(line) => module.statement(line.checked_sub(1)?),
        None => module.lines.join("\n"),
    };
    if states_many_warps(&launch) {
        return None;
    }
    // All of the file counts, since warps are passed around and kept for the backward pass.
    let mut pending = VecDeque::from([(module, None)]);
    let mut seen = BTreeSet::new();
    while let Some((module, name)) = pending.pop_front() {
        let lines = module.reached_from(name.as_deref());
        if let Some(at) = lines.iter().find(|&&at| module.picks_warps(at)) {
            return Some(format!("{}:{}", module.path.display(), at + 1));
        }
        let used = lines.iter().flat_map(|&at| words(&module.lines[at]));
        let used: BTreeSet<_> = used.chain(name.as_deref()).collect();
        for (from, name, alias) in module.imports() {
            if used.contains(&*alias)
                && seen.len() < MAX_IMPORTS
                && let Some(path) = module.find(&from)
                && seen.insert((path.clone(), name.clone()))
            {
                pending.extend(Module::open(&path).map(|module| (module, Some(name))));
            }
        }
    }
    None
}

/// Whether a call has `num_warps=32` or more, with no condition.
fn states_many_warps(code: &str) -> bool {
    code.split("num_warps=").skip(1).any(|rest| {
        let value = rest.split([',', ')']).next().unwrap_or_default();
        value.trim().parse().is_ok_and(|warps: u64| warps >= 32)
    })
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A Python file, without its comments and docstrings.
struct Module {
    path: PathBuf,
    lines: Vec<String>,
}

impl Module {
    fn open(path: &Path) -> Option<Self> {
        let (text, mut is_in_string) = (read_source(path)?.replace("'''", "\"\"\""), false);
        let code = |line: &str| {
            let mut kept = String::new();
            for (at, piece) in line.split("\"\"\"").enumerate() {
                is_in_string ^= at > 0;
                kept += if is_in_string { "" } else { piece };
            }
            kept.split('#').next().unwrap_or_default().trim_end().to_owned()
        };
        Some(Self { path: path.to_owned(), lines: text.lines().map(code).collect() })
    }

    /// From a line on, until its brackets are closed.
    fn statement(&self, first: usize) -> String {
        let (mut text, mut open) = (String::new(), 0);
        for line in self.lines.iter().skip(first).take(200) {
            text += line;
            text.push('\n');
            open += line.matches('(').count() as isize - line.matches(')').count() as isize;
            if open <= 0 {
                break;
            }
        }
        text
    }

    /// A line, and those that are indented under it or under its `else`.
    fn suite(&self, first: usize) -> std::ops::Range<usize> {
        let depth = indent(&self.lines[first]);
        let belongs = |line: &&String| {
            let goes_on = [")", "]", "}", "else", "elif"].map(|own| line.trim().starts_with(own));
            line.is_empty()
                || indent(line) > depth
                || indent(line) == depth && goes_on.contains(&true)
        };
        first..first + 1 + self.lines[first + 1..].iter().take_while(belongs).count()
    }

    /// The lines of the definition of `name` and of those that it uses, or else all.
    fn reached_from(&self, name: Option<&str>) -> BTreeSet<usize> {
        let Some(name) = name else { return (0..self.lines.len()).collect() };
        let mut definitions = Vec::new();
        for (at, line) in self.lines.iter().enumerate().filter(|(_, own)| indent(own) == 0) {
            let mut head = words(line);
            match head.next() {
                Some("def" | "class") => definitions.extend(head.next().map(|own| (own, at))),
                Some("if") => {
                    let assigned = self.suite(at).filter(|&own| self.lines[own].contains(" = "));
                    let names = assigned.filter_map(|own| words(&self.lines[own]).next());
                    definitions.extend(names.map(|own| (own, at)));
                }
                first => definitions.extend(first.filter(|_| line.contains('=')).zip(Some(at))),
            }
        }
        let (mut reached, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(name) = pending.pop() {
            for (_, start) in definitions.extract_if(.., |(own, _)| *own == name) {
                let new = self.suite(start).filter(|&at| reached.insert(at));
                pending.extend(new.flat_map(|at| words(&self.lines[at])));
            }
        }
        reached
    }

    fn picks_warps(&self, at: usize) -> bool {
        let line = &self.lines[at];
        let is_amds = |part: &str| AMD.iter().any(|own| part.to_lowercase().starts_with(own));
        let asks = words(line).any(|word| matches!(word, "if" | "elif"))
            && words(line).flat_map(|word| word.split('_')).any(is_amds);
        let decided = || match words(line).next() {
            Some("if" | "elif") if line.ends_with([':', '(']) => self.suite(at),
            // The line before may start the expression.
            Some("if") => at.saturating_sub(2)..at + 1,
            _ => {
                at.saturating_sub(usize::from(at > 0 && self.lines[at - 1].ends_with('(')))..at + 1
            }
        };
        LANES.iter().any(|own| line.contains(own))
            || asks && self.lines[decided()].iter().any(|own| own.to_lowercase().contains("warp"))
    }

    /// The module, the name and the alias of each `from … import`.
    fn imports(&self) -> Vec<(String, String, String)> {
        let mut all = Vec::new();
        for at in (0..self.lines.len()).filter(|&at| self.lines[at].trim().starts_with("from ")) {
            let statement = self.statement(at);
            let Some((from, names)) = statement.trim_start()["from ".len()..].split_once(" import")
            else {
                continue;
            };
            for item in names.split(',') {
                let both = words(item).next().zip(words(item).last());
                all.extend(
                    both.map(|(name, alias)| (from.trim().into(), name.into(), alias.into())),
                );
            }
        }
        all
    }

    /// The file of a module of the same project, which lies under one of this file's folders.
    fn find(&self, module: &str) -> Option<PathBuf> {
        let name = module.trim_start_matches('.');
        let (dots, inner) = (module.len() - name.len(), name.replace('.', "/"));
        if ["torch", "triton"].contains(&module.split('.').next()?) {
            return None;
        }
        let folders = self.path.ancestors().skip(dots.max(1)).take(if dots > 0 { 1 } else { 16 });
        let forms = |folder: &Path| {
            [folder.join(format!("{inner}.py")), folder.join(&inner).join("__init__.py")]
        };
        folders.flat_map(forms).find(|path| path.is_file())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const SIZES: &str = "\
\"\"\"Use 16 warps if you are on AMD.\"\"\"
from .limits import (
    MOST as WIDEST,
)

def pick(n):
    return min(n // 256, WIDEST)

def fixed(n):
    # warps = 16 if is_hip() else 32
    return 32
";
    const LIMITS: &str =
        "if IS_ROCM:\n    a = b = 1\n\n    MOST = warps = 16\nelse:\n    MOST = 32\n";

    /// What is found for a launch in the last line of `code`.
    fn found(code: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let package = folder.path().join("ops");
        fs::create_dir(&package).unwrap();
        for (name, text) in [("sizes.py", SIZES), ("limits.py", LIMITS), ("norm.py", code)] {
            fs::write(package.join(name), text).unwrap();
        }
        let (file, line) = (package.join("norm.py"), code.lines().count());
        let site = format!("train.py:3, in step ({}:{line}, in forward)", file.display());
        choice_for_launch(&site).map(|place| place.rsplit('/').next().unwrap().to_owned())
    }

    #[test]
    fn a_choice_is_found_wherever_the_launch_can_have_it_from() {
        for (code, place) in [
            ("k[g](x, num_warps=32 if not is_hip() else 16)", "norm.py:1"),
            ("WARPS = (\n    16\n    if torch.version.hip\n    else 32\n)\nk[g](x)", "norm.py:3"),
            ("w = 1024 // target.warp_size\nk[g](x, num_warps=w)", "norm.py:1"),
            ("from ops.sizes import fixed, pick\nk[g](x, num_warps=pick(n))", "limits.py:1"),
            ("from .sizes import pick as p\nk[g](x, num_warps=p(n))", "limits.py:1"),
        ] {
            assert_eq!(found(code).as_deref(), Some(place), "{code}");
        }
    }

    #[test]
    fn other_mentions_of_amd_excuse_nothing() {
        for code in [
            "from ops.sizes import fixed\nk[g](x, num_warps=fixed(n))",
            "w = 16 if is_hip() else 32  # warps\nj[g](num_warps=w)\nk[g](x, num_warps=32)",
            "if is_hip():\n    extra = {'waves_per_eu': 2}\nk[g](x, num_warps=w, **extra)",
            "def test_warps_on_amd():\n    k[g](x, num_warps=16 if chip else 32)",
            "from .norm import w\nfrom ... import w\nfrom \nfrom  import\nk[g](x, num_warps=w)",
        ] {
            assert_eq!(found(code), None, "{code}");
        }
        assert_eq!(choice_for_launch("missing.py:1, in f"), None);
    }
}
