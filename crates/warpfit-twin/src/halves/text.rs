//! Preprocessed source as tokens that know where they came from, and can be edited in place.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use crate::lex;

pub(super) struct Text<'a> {
    /// A `#pragma` line is one token.
    pub tokens: Vec<&'a str>,
    origins: Vec<Origin<'a>>,
    edits: HashMap<usize, String>,
    cut: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Origin<'a> {
    file: &'a str,
    line: usize,
    is_ours: bool,
    follows_space: bool,
}

/// The text for a compiler, with the offset of each token.
pub(super) struct Rendered {
    pub text: String,
    offsets: Vec<usize>,
    lines: Vec<usize>,
}

impl Rendered {
    /// The token at a line and column, which count from 1.
    pub fn token_at(&self, line: usize, column: usize) -> Option<usize> {
        let (start, next) = (*self.lines.get(line.checked_sub(1)?)?, *self.lines.get(line)?);
        let offset = start.saturating_add(column.saturating_sub(1)).min(next - 1);
        let after = self.offsets.partition_point(|&start| start <= offset);
        after.checked_sub(1).filter(|_| offset < self.text.len())
    }
}

impl<'a> Text<'a> {
    /// `name` gives the name under which a file is reported, and whether it is one of our headers.
    pub fn new(preprocessed: &'a str, name: impl Fn(&'a str) -> (&'a str, bool)) -> Self {
        let (mut tokens, mut origins) = (Vec::new(), Vec::new());
        let mut origin = Origin { file: "", line: 1, is_ours: false, follows_space: true };
        let offset = |token: &str| token.as_ptr().addr() - preprocessed.as_ptr().addr();
        let mut end = 0;
        for mut token in lex::tokens(preprocessed) {
            let start = offset(token);
            if start < end || token == "\n" {
                continue;
            }
            origin.line += preprocessed[end..start].matches('\n').count();
            origin.follows_space = start > end;
            if token == "#" {
                token = preprocessed[start..].lines().next().unwrap_or(token);
            }
            end = start + token.len();
            if let Some((line, file)) = line_marker(token) {
                (origin.file, origin.is_ours) = name(file);
                origin.line = line.saturating_sub(1);
                continue;
            }
            tokens.push(token);
            origins.push(origin);
            origin.line += token.matches('\n').count();
        }
        Self { cut: vec![false; tokens.len()], tokens, origins, edits: HashMap::new() }
    }

    /// `file:line`.
    pub fn place(&self, at: usize) -> String {
        format!("{}:{}", self.origins[at].file, self.origins[at].line)
    }

    pub fn is_ours(&self, at: usize) -> bool {
        self.origins[at].is_ours
    }

    pub fn is_cut(&self, at: usize) -> bool {
        self.cut[at]
    }

    pub fn is_edited(&self, at: usize) -> bool {
        self.edits.contains_key(&at)
    }

    /// Some tokens as they were written, on one line.
    pub fn spelling(&self, range: Range<usize>) -> String {
        let spaced =
            |at: usize| [if self.origins[at].follows_space { " " } else { "" }, self.tokens[at]];
        range.flat_map(spaced).collect()
    }

    /// Puts `with` in the place of some tokens.
    pub fn replace(&mut self, range: Range<usize>, with: String) {
        self.edits.retain(|at, _| !range.contains(at));
        self.edits.insert(range.start, with);
        self.cut[range].fill(true);
    }

    /// Puts text on either side of a token.
    pub fn surround(&mut self, at: usize, before: &str, after: &str) {
        if self.cut[at] {
            return;
        }
        let own = self.edits.remove(&at).unwrap_or_else(|| spelling(self.tokens[at]));
        self.edits.insert(at, format!("{before}{own}{after}"));
    }

    /// With `has_lines`, the compiler reports the original files and lines. Without, each word has
    /// a line to itself, since hiprtc 7 counts columns after it has expanded its macros.
    pub fn render(&self, prelude: &str, has_lines: bool) -> Rendered {
        let (mut text, mut offsets, mut last) = (prelude.to_owned(), Vec::new(), ("", 0));
        for (at, origin) in self.origins.iter().enumerate() {
            if (origin.file, origin.line) != last {
                last = (origin.file, origin.line);
                text.push('\n');
                if has_lines {
                    let _ = writeln!(text, "#line {} \"{}\"", origin.line, origin.file);
                }
            } else if origin.follows_space {
                text.push(if has_lines { ' ' } else { '\n' });
            }
            offsets.push(text.len());
            match self.edits.get(&at) {
                Some(edit) => text.push_str(edit),
                None if self.cut[at] => {}
                None if self.tokens[at].starts_with('#') => text += &spelling(self.tokens[at]),
                None => text.push_str(self.tokens[at]),
            }
        }
        let lines = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Rendered { lines: lines.collect(), text, offsets }
    }
}

fn spelling(token: &str) -> String {
    if token.starts_with('#') { format!("\n{token}\n") } else { token.to_owned() }
}

/// `# 12 "file" 2`, or `#line 12 "file"`.
fn line_marker(directive: &str) -> Option<(usize, &str)> {
    let rest = directive.strip_prefix('#')?.trim_start_matches("line").trim_start();
    let (line, file) = rest.split_once(" \"")?;
    Some((line.parse().ok()?, file.rsplit_once('"')?.0))
}
