//! Holds everything that users can depend on to its record in `xtask/api`, one line for each thing.

mod change;
mod features;
mod flags;
mod headers;
mod listing;
mod outcomes;
mod product;
mod record;
mod toolkit;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::process::workspace;
use product::Product;
use record::{Action, Records};

/// The options of `cargo xtask api`.
#[derive(clap::Args, Default)]
pub struct Check {
    /// What to look at [default: all]
    parts: Vec<Part>,
    /// Record what is not released yet. The loss of a released line is refused.
    #[arg(long, group = "action")]
    update: bool,
    /// Make all that there is the released interface. The loss of a released line is refused.
    #[arg(long, group = "action")]
    release: bool,
    /// As --release, breaking changes included.
    #[arg(long, group = "action")]
    reset: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The Cargo features of the public crates
    Features,
    /// The functions, types and macros of the headers
    Headers,
    /// Subcommands, flags, their values, and the keys of a batch line
    Flags,
    /// Exit statuses, JSON keys and environment variables
    Outcomes,
    /// The Python package's names and flags
    Python,
    /// The Rust API
    Rust,
}

impl Part {
    /// The name of each of its records, with what the code has now.
    fn listings(self, product: &Product) -> Result<Vec<(&'static str, String)>> {
        let (name, lines) = match self {
            Self::Features => ("features", features::list()?),
            Self::Headers => ("headers", &headers::list()? | &toolkit::list()?),
            Self::Flags => ("flags", flags::list(product)?),
            Self::Outcomes => ("outcomes", outcomes::list(product)?),
            Self::Python => ("python", product.python_names()?),
            Self::Rust => return listing::all(),
        };
        Ok(vec![(name, text(lines))])
    }
}

type Lines = BTreeSet<String>;

fn text(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

impl Check {
    pub fn run(&self) -> Result<()> {
        eprintln!("== the public interfaces");
        let product = Product::new()?;
        let records = Records::new(workspace().join("xtask/api"));
        let parts = if self.parts.is_empty() { Part::value_variants() } else { &self.parts };
        let mut listings = Vec::new();
        for part in parts {
            listings.extend(part.listings(&product)?);
        }
        if self.parts.is_empty() {
            for name in records.names()? {
                let is_listed = listings.iter().any(|(listed, _)| *listed == name);
                ensure!(is_listed, "xtask/api/{name}.txt records something that is not listed");
            }
        }
        let action = match self {
            Self { reset: true, .. } => Action::Reset,
            Self { release: true, .. } => Action::Release,
            Self { update: true, .. } => Action::Update,
            _ => Action::Compare,
        };
        records.apply(action, &listings)
    }
}

/// The elements of an array; anything else has none.
fn items(array: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    array.as_array().into_iter().flatten()
}
