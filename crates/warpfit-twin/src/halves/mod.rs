//! CUDA source for AMD, where each wave acts as two warps.
//!
//! The headers of `warpfit-hip-kernels` give the source its meaning. This takes it after
//! preprocessing, and marks what they cannot: inline PTX, waits, and whatever hiprtc then refuses.
//! Each mark concerns only the kernels that reach it.

mod log;
mod notes;
mod outline;
mod repair;
mod splits;
mod spread;
mod text;
mod waits;

use std::collections::HashMap;

pub use log::missing_library_header;
use notes::Notes;
use outline::{Declaration, Kind};
use text::{Rendered, Text};

/// The name under which a [`Program`] must be compiled.
pub const FILE: &str = "warpfit_preprocessed.hip";

/// Defining this turns the refusal of a wait into a warning.
pub const TRUST_WAITS: &str = "WARPFIT_TRUST_WAITS";

/// Macros of hiprtc's own header that a source may use as names.
const STRAY_MACROS: [&str; 9] = [
    "MASK1",
    "MASK2",
    "MAYBE_UNDEF",
    "ICMP_NE",
    "HW_ID",
    "XCC_ID",
    "DEPRECATED",
    "ADDRESS_SPACE_CONSTANT",
    "__local",
];

/// Preprocessed CUDA source, on its way to something that hiprtc accepts.
pub struct Program<'a> {
    edited: Edited<'a>,
    /// The source's own, without those of our headers.
    declarations: Vec<Declaration>,
    prelude: String,
    rounds: usize,
}

struct Edited<'a> {
    text: Text<'a>,
    notes: Notes,
    /// The declarations that were removed, by name, and why.
    removed: Vec<(String, String)>,
}

/// Something to say of the statement that holds a token.
struct Finding {
    at: usize,
    message: String,
    /// A token of the branch that is to blame.
    cause: Option<usize>,
}

impl<'a> Program<'a> {
    /// `file` takes a path in a line marker to its name in messages, and to whether it is one of
    /// our headers. The `hidden` names are macros for as long as hiprtc reads its own header.
    pub fn new(
        preprocessed: &'a str,
        file: impl Fn(&'a str) -> (&'a str, bool),
        hidden: &[String],
    ) -> Self {
        let text = Text::new(preprocessed, file);
        let mut declarations = outline::declarations(&text.tokens, 0, 0);
        declarations.retain(|own| !text.is_ours(own.range.end - 1));
        let names = hidden.iter().map(String::as_str).chain(STRAY_MACROS);
        Self {
            edited: Edited { text, notes: Notes::default(), removed: Vec::new() },
            declarations,
            prelude: names.flat_map(|name| ["#undef ", name, "\n"]).collect(),
            rounds: 0,
        }
    }

    /// Makes unannotated functions callable from kernels, as NVRTC's `-default-device` does.
    pub fn default_to_device(&mut self) {
        let text = &mut self.edited.text;
        for function in outline::functions(&self.declarations) {
            let head = &text.tokens[function.head()];
            let is_placed = |own: &&str| {
                matches!(
                    *own,
                    "__device__" | "__global__" | "__host__" | "static_assert" | "typedef"
                )
            };
            if !head.iter().any(is_placed) {
                text.surround(
                    function.range.start,
                    "\n#pragma clang force_cuda_host_device begin\n",
                    "",
                );
                text.surround(
                    function.range.end - 1,
                    "",
                    "\n#pragma clang force_cuda_host_device end\n",
                );
            }
        }
    }

    /// Marks inline PTX, waits, and meetings under branches.
    pub fn mark(&mut self, trusts_waits: bool) {
        let tokens = &self.edited.text.tokens;
        let (splits, waits) =
            (splits::find(tokens, &self.declarations), waits::find(tokens, &self.declarations));
        for finding in splits {
            self.insert(&finding, Notes::caution);
        }
        for mut finding in waits {
            if !trusts_waits {
                finding.message += &format!("; if it never is, define {TRUST_WAITS}");
            }
            self.insert(&finding, if trusts_waits { Notes::caution } else { Notes::stop });
        }
        for function in outline::functions(&self.declarations) {
            for at in function.body().map_or(0..0, |body| body.range.clone()) {
                let text = &self.edited.text;
                if let Some(instruction) =
                    inline_ptx(&text.tokens[at..]).filter(|_| !text.is_cut(at))
                {
                    let why = format!(
                        "{}: inline PTX (`{instruction}`) cannot run on AMD",
                        text.place(at)
                    );
                    self.edited.cut(function, at, &why, true);
                }
            }
        }
    }

    fn insert(&mut self, finding: &Finding, note: fn(&mut Notes, &str) -> String) {
        let Edited { text, notes, .. } = &mut self.edited;
        let function = repair::path_to(&self.declarations, finding.at).pop();
        let Some(body) = function.and_then(Declaration::body) else { return };
        let [.., outer, statement] = body.path_to(finding.at)[..] else { return };
        let cause = finding.cause.map(|at| format!(" (the branch is at {})", text.place(at)));
        let (place, cause) = (text.place(finding.at), cause.unwrap_or_default());
        let note = note(notes, &format!("{place}: {}{cause}", finding.message));
        // Braces would end the scope of a declaration, and only a block can hold one.
        let (open, close) = if outer.kind == Kind::Block { ("", "") } else { ("{", "}") };
        text.surround(statement.range.start, &format!("{open}{note} "), "");
        text.surround(statement.range.end - 1, "", close);
    }

    /// Each kernel's definition by name: a token of it, and whether its body is empty.
    fn kernels(&self) -> HashMap<&'a str, (usize, bool)> {
        let tokens = &self.edited.text.tokens;
        let kernels = outline::functions(&self.declarations)
            .into_iter()
            .filter(|own| tokens[own.head()].contains(&"__global__"));
        let entry = |own: &Declaration| {
            let body = own.body()?;
            // `(void)x;` and `return;` are what is left of a body that a condition took.
            let is_idle = |part: &outline::Statement| {
                matches!(
                    tokens[part.range.clone()],
                    [";"] | ["return", ";"] | ["(", "void", ")", ..]
                )
            };
            Some((tokens[own.name?], (body.range.start, body.parts.iter().all(is_idle))))
        };
        kernels.filter_map(entry).collect()
    }

    /// Notes the kernels that `other`, the same source under another `__CUDA_ARCH__`, has and this
    /// lacks, or has only as an empty shell.
    pub fn compare(&mut self, other: &Program, arch: u32) {
        let own = self.kernels();
        let mut theirs = Vec::from_iter(other.kernels());
        theirs.sort_unstable_by_key(|(_, (at, _))| *at);
        for (name, (at, _)) in theirs.into_iter().filter(|(_, (_, is_empty))| !is_empty) {
            let why = |what: &str| {
                let place = other.edited.text.place(at);
                format!(
                    "{place}: {what} behind a test of __CUDA_ARCH__; define that as {arch} to get it"
                )
            };
            match own.get(name) {
                None if self.edited.removed.iter().all(|(removed, _)| removed != name) => {
                    self.edited.notes.left_out(name, &why("it is"));
                    self.edited.removed.push((name.to_owned(), why("it is")));
                }
                Some(&(open, true)) if !self.edited.text.is_edited(open) => {
                    let stop = self.edited.notes.stop(&why("its body is"));
                    self.edited.text.surround(open, "", &stop);
                }
                _ => {}
            }
        }
    }

    /// Adds a warning for the whole source.
    pub fn warn(&mut self, text: &str) {
        self.edited.notes.warn(text);
    }

    fn render(&self, has_lines: bool) -> Rendered {
        let mut rendered = self.edited.text.render(&self.prelude, has_lines);
        rendered.text += &format!("\n{}", self.edited.notes.table());
        rendered
    }

    /// What to give hiprtc.
    pub fn text(&self) -> String {
        self.render(false).text
    }

    /// The same, for messages that name the source's own lines.
    pub fn text_with_lines(&self) -> String {
        self.render(true).text
    }
}

/// The first instruction, if `tokens` start with inline assembly that is more than a compiler barrier.
fn inline_ptx<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let ["asm" | "__asm" | "__asm__", rest @ ..] = tokens else { return None };
    let open = rest.iter().take(4).position(|token| *token == "(")?;
    let inside = &rest[outline::inside(rest, open)];
    let literals = inside.iter().take_while(|token| **token != ":");
    let statements = literals.flat_map(|literal| literal.split(['"', ';', '{', '}']));
    let mut words = statements.filter_map(|statement| {
        let words = statement.split([' ', '\t', '\n']).flat_map(|word| word.split("\\n"));
        let mut words = words.flat_map(|word| word.split("\\t"));
        words.find(|word| !word.is_empty() && !word.starts_with('@'))
    });
    let first = words.clone().next()?;
    Some(words.find(|word| word.starts_with(char::is_lowercase)).unwrap_or(first))
}
