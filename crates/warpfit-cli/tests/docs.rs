//! Runs each `$ warpfit ...` in the `console` blocks of the docs, and compares its output.

#![cfg(test)]

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The page with what its commands print now, and the number of commands.
fn refreshed(page: &str, root: &Path) -> (String, usize) {
    let (mut text, mut commands, mut is_console) = (String::new(), 0, false);
    for line in page.lines() {
        if line.starts_with("```") {
            is_console = line == "```console";
        } else if is_console {
            let Some(command) = line.strip_prefix("$ ") else { continue };
            let words = shlex::split(command).unwrap();
            assert_eq!(
                words[0], "warpfit",
                "a console block runs warpfit alone; use `sh` for `{command}`"
            );
            let output = Command::new(env!("CARGO_BIN_EXE_warpfit"))
                .args(&words[1..])
                .current_dir(root)
                .output()
                .unwrap();
            text += &format!(
                "{line}\n{}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            );
            commands += 1;
            continue;
        }
        text += &format!("{line}\n");
    }
    (text, commands)
}

#[test]
fn the_docs_show_what_the_commands_print() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut commands = 0;
    for path in pages
        .chain([root.join("README.md")])
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
    {
        let page = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        let (current, count) = refreshed(&page, &root);
        commands += count;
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
    assert!(commands >= 5, "only {commands} commands were found");
}
