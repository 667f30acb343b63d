//! Holds the public Rust API to its record in `xtask/api`, one line for each item.

mod change;
mod listing;

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::workspace;
use change::Change;

/// The options of `cargo xtask api`.
#[derive(clap::Args, Default)]
pub struct Check {
    /// Record additions. A breaking change is still refused.
    #[arg(long)]
    update: bool,
    /// Record the API as it is, breaking changes included.
    #[arg(long, conflicts_with = "update")]
    reset: bool,
}

impl Check {
    pub fn run(&self) -> Result<()> {
        eprintln!("== the public API");
        let (mut breaking, mut added, mut records) = (0, 0, Vec::new());
        for (name, listing) in listing::all()? {
            let path = workspace().join(format!("xtask/api/{name}.txt"));
            if !self.reset {
                let recorded = fs::read_to_string(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                let change = Change::between(&recorded, &listing);
                change.breaking.iter().for_each(|line| eprintln!("breaking  {line}"));
                change.added.iter().for_each(|line| eprintln!("new       {line}"));
                breaking += change.breaking.len();
                added += change.added.len();
            }
            records.push((path, listing));
        }
        ensure!(
            breaking == 0,
            "the public API breaks in {breaking} of its lines. If that is meant, or you know that \
             no caller can tell, run `cargo xtask api --reset`"
        );
        if !(self.update || self.reset) {
            // An item that is not recorded could later vanish unseen.
            ensure!(added == 0, "nothing breaks; record what is new: `cargo xtask api --update`");
            return Ok(());
        }
        for (path, listing) in records {
            fs::write(&path, listing)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
