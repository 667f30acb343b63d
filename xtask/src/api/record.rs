//! The two records of a listing: `NAME.txt` is released, and `unreleased/NAME.txt` was added since.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::change::Change;
use super::text;
use crate::process::entries;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compare,
    Update,
    Release,
    Reset,
}

pub struct Records {
    folder: PathBuf,
}

impl Records {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The names of the released records.
    pub fn names(&self) -> Result<Vec<String>> {
        let name = |path: &PathBuf| Some(path.file_name()?.to_str()?.strip_suffix(".txt")?.into());
        Ok(entries(&self.folder)?.iter().filter_map(name).collect())
    }

    /// Writes nothing unless every listing passes.
    pub fn apply(&self, action: Action, listings: &[(&str, String)]) -> Result<()> {
        let (mut breaking, mut unrecorded, mut files) = (0, 0, Vec::new());
        for (name, listing) in listings {
            let [released, unreleased] =
                ["", "unreleased"].map(|age| self.folder.join(age).join(format!("{name}.txt")));
            let change = Change::between(&read(&released)?, listing);
            change.breaking.iter().for_each(|line| eprintln!("breaking    {name}: {line}"));
            breaking += change.breaking.len();
            if matches!(action, Action::Release | Action::Reset) {
                files.extend([(released, listing.clone()), (unreleased, String::new())]);
                continue;
            }
            let added = text(change.added);
            let since = Change::between(&read(&unreleased)?, &added);
            for line in
                since.breaking.into_iter().chain(since.added.iter().map(|new| format!("+ {new}")))
            {
                eprintln!("unreleased  {name}: {line}");
                unrecorded += 1;
            }
            files.push((unreleased, added));
        }
        ensure!(
            breaking == 0 || action == Action::Reset,
            "the released interface breaks in {breaking} of its lines: undo that. \
             CONTRIBUTING.md says what to do if it is meant"
        );
        if action == Action::Compare {
            // What is not recorded could later vanish unseen.
            ensure!(
                unrecorded == 0,
                "nothing released breaks; record the rest: `cargo xtask api --update`"
            );
            return Ok(());
        }
        files.iter().try_for_each(|(path, text)| {
            write(path, text).with_context(|| format!("cannot write {}", path.display()))
        })
    }
}

/// A record with no lines has no file.
fn read(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        text => text.with_context(|| format!("cannot read {}", path.display())),
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

#[cfg(test)]
mod tests {
    use super::Action::{Compare, Release, Reset, Update};
    use super::{Action, Records};

    /// Takes the steps in order, from a release of `--grid`, and checks whether each passes.
    #[track_caller]
    fn follow(steps: &[(Action, &str, bool)]) {
        let folder = tempfile::tempdir().unwrap();
        let records = Records::new(folder.path().to_owned());
        for (at, &(action, words, passes)) in
            [(Release, "--grid", true)].iter().chain(steps).enumerate()
        {
            let result = records.apply(action, &[("flags", words.replace(',', "\n"))]);
            assert_eq!(result.is_ok(), passes, "step {at}: {result:?}");
        }
    }

    #[test]
    fn only_a_reset_drops_a_released_line() {
        follow(&[
            (Compare, "--args", false),
            (Update, "--args", false),
            (Release, "--args", false),
            (Compare, "--grid", true),
            (Reset, "--args", true),
            (Compare, "--args", true),
        ]);
    }

    #[test]
    fn an_unreleased_line_is_recorded_and_may_go_again() {
        follow(&[
            (Compare, "--grid,--args", false),
            (Update, "--grid,--args", true),
            (Compare, "--grid,--args", true),
            (Compare, "--grid", false),
            (Update, "--grid", true),
            (Compare, "--grid", true),
        ]);
    }

    #[test]
    fn a_release_freezes_what_was_added() {
        follow(&[
            (Update, "--grid,closed A", true),
            (Update, "--grid,closed A,x // part of A", true),
            (Release, "--grid,closed A", true),
            (Compare, "--grid,closed A", true),
            (Update, "--grid,closed A,x // part of A", false),
            (Update, "--grid", false),
        ]);
    }
}
