//! What only the source shows: a shuffle's width, `warpSize` that a compiler folded, and `#if`.

use crate::source::{Site, Sources};

const AMD_MACROS: [&str; 7] =
    ["__HIP", "USE_HIP", "ROCM", "__AMDGCN", "__GFX", "HIPCC", "PLATFORM_AMD"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Whether the statement at a site contains one of `parts`, if its file is found.
pub(super) fn mentions(sources: &Sources, site: Site, parts: &[&str]) -> Option<bool> {
    sources.statement(site).map(|statement| parts.iter().any(|part| statement.contains(part)))
}

/// Whether the shuffle at a site is given a width, if it can be seen there.
pub(super) fn has_width(sources: &Sources, site: Site) -> Option<bool> {
    let statement = sources.statement(site)?;
    let call = &statement[statement.find("__shfl").or_else(|| statement.find("SHFL"))?..];
    let (name, arguments) = call.split_once('(')?;
    let (mut depth, mut count) = (0, 1);
    for character in arguments.chars() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' if depth == 0 => return Some(count > if name.contains("_sync") { 3 } else { 2 }),
            ')' | ']' | '}' => depth -= 1,
            ',' if depth == 0 => count += 1,
            _ => {}
        }
    }
    None
}

/// Whether the 32 in the statement at a site is 64 on AMD.
pub(super) fn follows_warp_size(sources: &Sources, site: Site) -> bool {
    let (Some(name), Some(statement)) = (sources.name(site), sources.statement(site)) else {
        return false;
    };
    let text = sources.text(name).unwrap_or_default();
    let is_constant = |word: &&str| {
        word.len() > 2 && ["warp", "wave"].iter().any(|own| word.to_lowercase().contains(own))
    };
    let is_64 = |word: &str| {
        text.lines().filter(|line| line.contains(word)).any(|line| {
            let defines = ["define", "constexpr", "const"].iter().any(|own| line.contains(own));
            let mut value = words(line.split("//").next().unwrap_or(line))
                .skip_while(|own| *own != word)
                .skip(1);
            defines
                && value.next().is_some_and(|own| {
                    own.starts_with("64") || own == "warpSize" || own.contains("WAVEFRONT")
                })
        })
    };
    words(&statement).filter(is_constant).any(|word| word == "warpSize" || is_64(word))
}

/// Whether the offsets of the shuffle at a site start from the warp size, in the loop's head.
pub(super) fn loop_follows_warp_size(sources: &Sources, site: Site) -> bool {
    let lines =
        (site.line.saturating_sub(3).max(1)..=site.line).rev().map(|line| Site { line, ..site });
    let mut heads = lines.filter(|&own| mentions(sources, own, &["for (", "for("]) == Some(true));
    heads.next().is_some_and(|head| follows_warp_size(sources, head))
}

/// Whether a site lies in a branch of an `#if` that asks for AMD. The PTX is of the other branch.
pub(super) fn is_for_nvidia_only(sources: &Sources, site: Site) -> bool {
    let Some(text) = sources.name(site).and_then(|name| sources.text(name)) else { return false };
    let mut open: Vec<bool> = Vec::new();
    for line in text.lines().take(site.line as usize) {
        let Some(directive) = line.trim_start().strip_prefix('#').map(str::trim_start) else {
            continue;
        };
        let asks = || AMD_MACROS.iter().any(|name| directive.contains(name));
        match open.last_mut() {
            _ if directive.starts_with("if") => open.push(asks()),
            Some(last) if directive.starts_with("elif") => *last |= asks(),
            _ if directive.starts_with("endif") => drop(open.pop()),
            _ => {}
        }
    }
    open.contains(&true)
}
