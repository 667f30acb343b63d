//! Lists the public Rust API from rustdoc's JSON.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use public_api::PublicItem;
use public_api::tokens::Token;
use serde_json::Value;

use crate::process::{cargo, run, workspace};

/// Each crate, and how the names of its frozen items start. The last two are internal, but users
/// reach those items through re-exports.
const CRATES: [(&str, &str); 7] = [
    ("warpfit", ""),
    ("warpfit-core", ""),
    ("warpfit-cuda", ""),
    ("warpfit-hip", ""),
    ("warpfit-kernels", ""),
    ("warpfit-backend", ""),
    ("warpfit-twin", "warpfit_twin::Refusal"),
];

/// Traits that a type lacks, which it may gain, and unstable ones, which come with the compiler.
const UNPROMISED: [&str; 4] =
    [" !core::", "core::Freeze", "core::UnsafeUnpin", "core::StructuralPartialEq"];

/// Follows a field, a variant or a required method of something that is [`closed`].
pub const PART_OF: &str = " // part of ";

/// The line which says that users can name every part of `whole`, so that it cannot gain one.
pub fn closed(whole: &str) -> String {
    format!("closed {whole}")
}

pub fn all() -> Result<Vec<(&'static str, String)>> {
    // Build scripts watch RUSTC_BOOTSTRAP, so a shared folder would be rebuilt at every switch.
    let target = workspace().join("target/api");
    run(cargo()
        .args("doc --quiet --lib --no-deps --all-features --locked --target-dir".split(' '))
        .arg(&target)
        .args(CRATES.iter().flat_map(|(name, _)| ["--package", name]))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json"))?;
    let list = |(name, frozen): (&'static str, &str)| {
        let module = name.replace('-', "_");
        let lines =
            lines(&module, &target.join(format!("doc/{module}.json"))).with_context(|| {
                format!(
                    "cannot list {name}. rustdoc's JSON changes between releases: use the Rust of \
                 .github/workflows/ci.yml, or raise it together with public-api in xtask/Cargo.toml"
                )
            })?;
        let kept = lines.into_iter().filter(|line| subject(&module, line).starts_with(frozen));
        Ok((name, super::text(kept)))
    };
    CRATES.into_iter().map(list).collect()
}

fn lines(module: &str, json: &Path) -> Result<Vec<String>> {
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let docs: Value = serde_json::from_str(&fs::read_to_string(json)?)?;
    let (mut lines, mut wholes) = (Vec::new(), HashMap::new());
    for item in api.items() {
        let mut line = render(module, item);
        if let Some(parts) = all_parts(&docs["index"], item.id().0) {
            let whole = subject(module, &line).to_owned();
            wholes.extend(parts.into_iter().map(|part| (part, whole.clone())));
            lines.push(closed(&whole));
        }
        if let Some(whole) = wholes.get(&u64::from(item.id().0)) {
            line = format!("{line}{PART_OF}{whole}");
        }
        lines.push(line);
    }
    let mut seen = BTreeSet::new();
    lines.retain(|line| {
        !UNPROMISED.iter().any(|name| line.contains(name)) && seen.insert(line.clone())
    });
    Ok(lines)
}

/// The first of the crate's own paths in a line.
fn subject<'a>(module: &str, line: &'a str) -> &'a str {
    let path = line.split([' ', '<', '(']).find(|word| word.starts_with(module));
    path.unwrap_or(line).trim_end_matches(':')
}

/// The parts of an item whose users may name them all: the variants of an exhaustive enum, the
/// fields of an exhaustive struct or variant, the required items of a trait that is not sealed.
fn all_parts(index: &Value, id: u32) -> Option<Vec<u64>> {
    let item = &index[id.to_string()];
    let (kind, inner) = item["inner"].as_object()?.iter().next()?;
    let fields = |shape: &'static str| {
        let shape = &inner["kind"][shape];
        (shape["has_stripped_fields"] == false).then_some(&shape["fields"])
    };
    let parts = match kind.as_str() {
        _ if item["attrs"].to_string().contains("non_exhaustive") => None,
        "enum" => Some(&inner["variants"]),
        "struct" => fields("plain"),
        "variant" => fields("struct"),
        "trait" if !inner["bounds"].to_string().to_lowercase().contains("sealed") => {
            Some(&inner["items"])
        }
        _ => None,
    }?;
    let is_required = |part: &u64| index[part.to_string()]["inner"]["function"]["has_body"] != true;
    Some(parts.as_array()?.iter().filter_map(Value::as_u64).filter(is_required).collect())
}

/// Names another crate's type as `crate::Type`. rustdoc gives the private module that defines it,
/// which may change freely.
fn render(module: &str, item: &PublicItem) -> String {
    let (mut line, mut path) = (String::new(), Vec::new());
    for token in item.tokens() {
        match token {
            Token::Identifier(segment) => path.push(segment.as_str()),
            Token::Symbol(symbol) if symbol == "::" && !path.is_empty() => path.push("::"),
            _ => {
                if matches!(token, Token::Type(_)) && path.first() != Some(&module) {
                    path.truncate(2);
                }
                line.extend(path.drain(..).chain([token.text()]));
            }
        }
    }
    line.extend(path);
    line
}
