//! Runs each `$ warpfit ...` in the `console` blocks of the docs, and compares its output.

#![cfg(test)]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const FENCE: &str = "```console\n";
/// As the last line shown, it stands for the rest of the output.
const ELISION: &str = "…";

/// A command and the output shown for it, with what the command prints now.
fn rerun(example: &str, samples: &Path) -> String {
    let (command, shown) = example.split_once('\n').unwrap();
    let words = shlex::split(command).unwrap();
    assert_eq!(words[0], "warpfit", "a console block runs warpfit alone; use `sh` for `{command}`");
    let output = Command::new(env!("CARGO_BIN_EXE_warpfit"))
        .args(&words[1..])
        .current_dir(samples)
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let mut lines: Vec<_> = printed.lines().collect();
    assert!(!lines.is_empty(), "`{command}`: {}", String::from_utf8_lossy(&output.stderr));
    if shown.lines().last() == Some(ELISION) {
        lines.truncate(shown.lines().count() - 1);
        lines.push(ELISION);
    }
    format!("$ {command}\n{}\n", lines.join("\n"))
}

fn refreshed(page: &str, samples: &Path) -> String {
    let mut parts = page.split(FENCE);
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (block, prose) = part.split_at(part.find("```").unwrap());
        text += FENCE;
        for example in format!("\n{}", block.trim_end()).split("\n$ ").skip(1) {
            text += &rerun(&format!("{example}\n"), samples);
        }
        text += prose;
    }
    text
}

#[test]
fn the_docs_show_what_the_commands_print() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let samples = root.join("crates/warpfit-formats/tests/data");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut blocks = 0;
    for path in pages.chain([root.join("README.md")]) {
        let page = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let current = refreshed(&page, &samples);
        blocks += page.matches(FENCE).count();
        if env::var_os("WARPFIT_UPDATE_DOCS").is_some() {
            fs::write(&path, &current).unwrap();
        } else if let Some((shown, printed)) =
            page.lines().zip(current.lines()).find(|(shown, printed)| shown != printed)
        {
            panic!(
                "{} shows\n{shown}\nbut the command prints\n{printed}\nWARPFIT_UPDATE_DOCS=1 rewrites it",
                path.display()
            );
        }
    }
    assert!(blocks >= 5, "only {blocks} console blocks were found");
}
