//! Answers a compiler's errors by cutting out as little as is safe.
//!
//! A statement gives way to a note that stops its kernels. A declaration is removed, so that its
//! users fail in the next round. Nothing that is left may mean something else than it did.

use std::ops::Range;

use super::log::{self, Failure};
use super::outline::{self, Declaration, Declared, Kind, Statement};
use super::{Edited, FILE, Program};

/// After these many rounds, host code too is cut to the end of its block.
const PATIENT_ROUNDS: usize = 4;

/// Errors that a signature has because of a type that is not there, and so that no call has either.
const MISSING_TYPE: [&str; 9] = [
    "expected namespace name",
    "unknown type name",
    "undeclared identifier",
    "no template named",
    "no member named",
    "no type named",
    "incomplete type",
    "undefined template",
    "no function template matches",
];

impl Program<'_> {
    /// Changes the program to get past the errors in `log`, which are those of its last
    /// [`text`](Self::text). Returns whether it could.
    pub fn repair(&mut self, log: &str) -> bool {
        let rendered = self.render(false);
        let token = |(line, column)| rendered.token_at(line, column);
        let (edited, mut is_changed) = (&mut self.edited, false);
        self.rounds += 1;
        let failures = log::failures(log, FILE);
        let is_clash = |failure: &&Failure| {
            failure
                .earlier
                .is_some_and(|at| at.and_then(token).is_none_or(|at| edited.text.is_ours(at)))
        };
        // The errors that follow from a clash go away with it.
        let clashes: Vec<_> = failures.iter().filter(is_clash).collect();
        for failure in clashes {
            if let Some(at) = failure.places.first().copied().and_then(token) {
                is_changed |= edited.prefer(&self.declarations, at);
            }
        }
        // So may syntax errors, which a parser that has lost its way finds in sound code.
        let (of_syntax, others): (Vec<_>, Vec<_>) = failures.iter().partition(|failure| {
            ["expected", "extraneous"].iter().any(|start| failure.message.starts_with(start))
                && !failure.message.contains("namespace")
        });
        for failures in [others, of_syntax] {
            if is_changed {
                break;
            }
            for failure in failures {
                let mut places = failure.places.iter().copied().filter_map(token);
                let Some(at) = places.find(|&at| !edited.text.is_ours(at)) else { continue };
                let is_patient = self.rounds <= PATIENT_ROUNDS;
                is_changed |= edited.answer(&self.declarations, at, failure.message, is_patient);
            }
        }
        is_changed
    }

    /// The errors in `log` at the source's own lines, or all of it if it has none.
    pub fn explain(&self, log: &str) -> String {
        let (rendered, text) = (self.render(false), &self.edited.text);
        let explained = log::failures(log, FILE).into_iter().map(|failure| {
            let mut places = failure.places.iter().filter_map(|at| rendered.token_at(at.0, at.1));
            let place = places.find(|&at| !text.is_ours(at)).map(|at| text.place(at) + ": ");
            format!("{}error: {}", place.unwrap_or_default(), failure.message)
        });
        let causes = self.edited.removed.iter().map(|(name, why)| format!("`{name}`: {why}"));
        let lines: Vec<_> = explained.collect();
        if lines.is_empty() {
            log.to_owned()
        } else {
            Vec::from_iter(lines.into_iter().chain(causes.take(8))).join("\n")
        }
    }
}

/// The declarations that hold a token, outermost first.
pub(super) fn path_to(declarations: &[Declaration], at: usize) -> Vec<&Declaration> {
    let within = |own| <[Declaration]>::iter(own).find(|own| own.range.contains(&at));
    std::iter::successors(within(declarations), |outer| match &outer.kind {
        Declared::Class(_, members) => within(members),
        _ => None,
    })
    .collect()
}

impl Edited<'_> {
    /// Lets the source's own declaration at `at` stand in place of one that CUDA does not have.
    fn prefer(&mut self, declarations: &[Declaration], at: usize) -> bool {
        let text = &mut self.text;
        let Some(own) = path_to(declarations, at).pop() else { return false };
        if text.is_ours(at) || text.is_edited(at) {
            return false;
        }
        if matches!(own.kind, Declared::Function(_)) && text.tokens[own.range.start] != "typedef" {
            let open = (at + 1..own.range.end).find(|&own| text.tokens[own] == "(").unwrap_or(at);
            let close = outline::skip(&text.tokens, open) - 1;
            if text.is_edited(close) {
                return false;
            }
            text.surround(close, "", " __attribute__((enable_if(true, \"\")))");
        } else {
            let name = text.tokens[at];
            for own in at..text.tokens.len() {
                if text.tokens[own] == name && !text.is_ours(own) {
                    text.surround(own, "", "_of_source");
                }
            }
        }
        true
    }

    fn answer(&mut self, all: &[Declaration], at: usize, message: &str, is_patient: bool) -> bool {
        if self.text.is_cut(at) {
            return false;
        }
        // nvcc only warns of a pragma that it cannot follow.
        let pragma =
            |own: &usize| self.text.tokens[*own].starts_with('#') && !self.text.is_cut(*own);
        let nearby = if message.contains("'#pragma") { 0 } else { at };
        if let Some(pragma) = (nearby..=at).rev().find(pragma) {
            self.text.replace(pragma..pragma + 1, String::new());
            return true;
        }
        let path = path_to(all, at);
        let Some(&own) = path.last() else { return false };
        let why = self.reason(at, message);
        if own.body().is_some_and(|body| body.range.contains(&at)) {
            return self.cut(own, at, &why, is_patient);
        }
        let lacks_type = MISSING_TYPE.iter().any(|kind| message.contains(kind));
        match (&own.kind, path.len()) {
            (Declared::Function(_), _) if self.text.tokens[own.range.start] == "static_assert" => {
                if message.starts_with("static assertion failed") {
                    return path.len() > 1 && self.empty(path[path.len() - 2], &why);
                }
                self.text.replace(own.range.clone(), String::new());
            }
            (Declared::Function(_), _) => {
                self.remove(own, &why);
                // Its callers might otherwise get another overload.
                if !lacks_type {
                    self.cut_uses(all, own, &why);
                }
            }
            (Declared::Class(braces, _), _) if braces.contains(&at) => {
                return self.empty(own, &why);
            }
            // Without a member, the class would have another layout.
            (_, depth @ 2..) => return self.empty(path[depth - 2], &why),
            (Declared::Class(..), _) => self.remove(own, &why),
            (Declared::Other, _) => {
                self.remove(own, &why);
                if !lacks_type || self.text.tokens[own.range.start] == "template" {
                    self.cut_uses(all, own, &why);
                }
            }
        }
        true
    }

    /// An error in words: at its own line, or at that of the declaration whose removal caused it.
    fn reason(&self, at: usize, message: &str) -> String {
        let message = message.split("; did you mean").next().unwrap_or(message);
        let quoted = || message.split('\'').skip(1).step_by(2);
        let base = |name: &str| name.split('<').next().unwrap_or(name).trim().to_owned();
        let cause = self.removed.iter().find(|(name, _)| quoted().any(|own| base(own) == *name));
        if let Some((_, why)) = cause {
            return why.clone();
        }
        let library = quoted().find_map(|name| match name {
            "wmma" | "nvcuda" | "fragment" | "matrix_a" | "matrix_b" | "accumulator" => {
                Some("`wmma`")
            }
            "cub" => Some("CUB"),
            "thrust" => Some("Thrust"),
            "cute" | "cutlass" => Some("CUTLASS"),
            _ => None,
        });
        let what =
            library.map_or(message.to_owned(), |name| format!("{name} cannot be compiled for AMD"));
        format!("{}: {what}", self.text.place(at))
    }

    fn remove(&mut self, declaration: &Declaration, why: &str) {
        self.note_launches(declaration.range.clone());
        self.text.replace(declaration.range.clone(), String::new());
        let tokens = &self.text.tokens[..declaration.range.end];
        self.removed.extend(declaration.name.map(|at| (tokens[at].to_owned(), why.to_owned())));
        // Not by the outline, so that no kernel goes in silence even where that is misread.
        for kernel in declaration.range.clone().filter(|&at| tokens[at] == "__global__") {
            let name = outline::declaration(tokens, kernel, 0).name;
            self.notes.left_out(name.map_or("a kernel", |at| tokens[at]), why);
        }
    }

    /// Leaves a class incomplete. If it is a specialisation, the general template must not take over.
    fn empty(&mut self, class: &Declaration, why: &str) -> bool {
        self.remove(class, why);
        if let Declared::Class(braces, _) = &class.kind
            && self.text.tokens[class.range.start] == "template"
        {
            let head = &self.text.tokens[class.range.start..braces.start];
            let is_bases = |at: &usize| {
                head[*at] == ":" && head[at - 1] != ":" && head.get(at + 1) != Some(&":")
            };
            let end = class.range.start + (1..head.len()).find(is_bases).unwrap_or(head.len());
            let head = self.text.spelling(class.range.start..end);
            self.text.replace(class.range.clone(), head + ";");
        }
        true
    }

    /// The launches in host code are what instantiates kernel templates.
    fn note_launches(&mut self, range: Range<usize>) {
        let tokens = &self.text.tokens;
        for launch in range.filter(|&own| tokens[own..].starts_with(&["<", "<", "<"])) {
            if tokens[..launch].ends_with(&[">"]) && !self.text.is_cut(launch) {
                let place = self.text.place(launch);
                self.notes.warn(&format!("{place}: this launch does not compile, so its instance of the kernel may be missing"));
            }
        }
    }

    fn cut_uses(&mut self, all: &[Declaration], declaration: &Declaration, why: &str) {
        let Some(name) = declaration.name.map(|at| self.text.tokens[at]) else { return };
        for function in outline::functions(all) {
            for at in function.body().map_or(0..0, |body| body.range.clone()) {
                if self.text.tokens[at] == name && !self.text.is_cut(at) {
                    self.cut(function, at, why, true);
                }
            }
        }
    }

    /// Cuts the statement at `at`, and those after it that may use what it declared.
    pub(super) fn cut(
        &mut self,
        function: &Declaration,
        at: usize,
        why: &str,
        is_patient: bool,
    ) -> bool {
        let Some(body) = function.body() else { return false };
        let mut path = body.path_to(at);
        // Without one of its labels, a `switch` would go elsewhere.
        let tokens = &self.text.tokens;
        while path.len() > 1 && path.last().is_some_and(|own| has_outer_label(tokens, own)) {
            path.pop();
        }
        let Some(statement) = path.pop() else { return false };
        let is_host =
            !tokens[function.head()].iter().any(|own| matches!(*own, "__device__" | "__global__"));
        let mut range = statement.range.clone();
        if let Some(block) =
            path.last().filter(|own| own.kind == Kind::Block && !(is_host && is_patient))
        {
            range.end = end_of_run(tokens, block, &range);
        }
        self.note_launches(range.clone());
        let stop = self.notes.stop(why);
        self.text.replace(range, format!("{{ {stop} }}"));
        true
    }
}

/// Where the statements that follow `from` in `block` end, or reach a label.
fn end_of_run(tokens: &[&str], block: &Statement, from: &Range<usize>) -> usize {
    let after = block.parts.iter().filter(|part| part.range.start >= from.end);
    after
        .take_while(|part| !has_outer_label(tokens, part))
        .last()
        .map_or(from.end, |last| last.range.end)
}

/// Whether code outside `statement` can jump into it.
fn has_outer_label(tokens: &[&str], statement: &Statement) -> bool {
    let is_switch = tokens[..statement.head.start].ends_with(&["switch", "("]);
    statement.kind == Kind::Label
        || !is_switch && statement.parts.iter().any(|part| has_outer_label(tokens, part))
}
