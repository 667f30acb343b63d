//! Kernel names: demangled, shortened and matched against patterns.

use cpp_demangle::{DemangleOptions, Symbol};
pub use warpfit_core::shown::printable;
use wildmatch::WildMatch;

const SHORT_CHARS: usize = 72;

/// A kernel's name in the forms that people read and type.
pub struct Name {
    /// Demangled and whole.
    pub readable: String,
    /// With its namespaces and nothing else: `at::native::softmax`.
    pub qualified: String,
    /// With as much of its template arguments as fits a column.
    pub short: String,
}

impl Name {
    /// From the name that a file or a driver gives, mangled or not.
    pub fn new(stored: &str) -> Self {
        let symbol = [" (.kd)", " [clone .kd]", ".kd"]
            .iter()
            .find_map(|end| stored.strip_suffix(end))
            .unwrap_or(stored);
        let readable = demangle(symbol).unwrap_or_else(|| symbol.to_owned());
        let plain = readable.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
        let plain = leading_path(&plain).unwrap_or(plain);
        let function = without_signature(&plain);
        let (qualified, arguments) =
            function.split_at(function.find('<').filter(|&at| at > 0).unwrap_or(function.len()));
        let short = format!("{qualified}{}", without_namespaces(arguments));
        Self { qualified: qualified.to_owned(), short: printable(&truncate(&short)), readable }
    }

    /// Equal for the spellings that different tools give one kernel.
    pub fn identity(&self) -> String {
        self.readable.trim_start_matches("void ").replace(' ', "")
    }
}

/// A kernel name as the user types it, where `*` stands for any text and `?` for one character.
#[derive(Clone, Debug)]
pub struct Pattern(WildMatch);

impl Pattern {
    /// Any text is a pattern.
    pub fn new(text: &str) -> Self {
        Self(WildMatch::new(text.trim()))
    }

    /// Whether it matches any whole form of the name: as stored, demangled, as reports show it, or bare.
    pub fn matches(&self, stored: &str, name: &Name) -> bool {
        let bare = name.qualified.rsplit("::").next().unwrap_or_default();
        [stored, &name.readable, &name.short, &name.qualified, bare]
            .iter()
            .any(|form| self.0.matches(form))
    }
}

impl std::str::FromStr for Pattern {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::new(text))
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&printable(&self.0.to_string()))
    }
}

fn demangle(symbol: &str) -> Option<String> {
    /// Back-references let a short symbol stand for a text of any length.
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 1 << 17 { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    let parsed = Symbol::new(Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?).ok()?;
    let mut text = Bounded(String::new());
    parsed.structured_demangle(&mut text, &DemangleOptions::new()).ok()?;
    Some(text.0)
}

/// The namespaces and the name of a symbol that is newer than the demangler, or was cut short.
fn leading_path(symbol: &str) -> Option<String> {
    let (mut rest, mut path) =
        (symbol.strip_prefix("_Z")?.trim_start_matches(['N', 'L']), Vec::new());
    while let Some((digits, after)) =
        rest.find(|c: char| !c.is_ascii_digit()).map(|end| rest.split_at(end))
        && let Some((part, after)) = digits.parse().ok().and_then(|len| after.split_at_checked(len))
    {
        path.extend(Some(part).filter(|part| !part.starts_with("_GLOBAL__N")));
        rest = after;
    }
    (!path.is_empty()).then(|| path.join("::") + if rest.starts_with('I') { "<…>" } else { "" })
}

/// Drops the return type and the parameters.
fn without_signature(name: &str) -> &str {
    let (mut depth, mut start, last_bracket) = (0usize, 0, name.rfind(['(', '<']));
    for (at, c) in name.char_indices() {
        match c {
            '(' if depth == 0 && at > start => return &name[start..at],
            ' ' if depth == 0 && Some(at) < last_bracket && !name[at..].starts_with(" (") => {
                start = at + 1
            }
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    name[start..].trim_start_matches("void ")
}

fn without_namespaces(arguments: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (outer, last) = arguments.rsplit_once("::").unwrap_or(("", arguments));
    outer.split("::").map(|piece| piece.trim_end_matches(is_word)).chain([last]).collect()
}

fn truncate(text: &str) -> String {
    match text.chars().nth(SHORT_CHARS) {
        Some(_) => text.chars().take(SHORT_CHARS - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_and_shortened() {
        for (stored, qualified, short) in [
            ("_Z11staged_copyILi512EEvPf", "staged_copy", "staged_copy<512>"),
            ("vec_copy(double*, int) (.kd)", "vec_copy", "vec_copy"),
            (
                "void at::native::(anonymous namespace)::k<c10::Half, 8>(int)",
                "at::native::k",
                "at::native::k<Half, 8>",
            ),
            (
                "std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(P)",
                "internal::gemvx::kernel",
                "internal::gemvx::kernel<int>",
            ),
            ("_ZN3app6kernelITnPFvvE", "app::kernel", "app::kernel<…>"),
            ("two words", "two words", "two words"),
            ("\u{1b}[2J", "\u{1b}[2J", "\\u{1b}[2J"),
        ] {
            let name = Name::new(stored);
            assert_eq!((name.qualified.as_str(), name.short.as_str()), (qualified, short));
        }
        assert_eq!(Name::new(&"é".repeat(5000)).short.chars().count(), SHORT_CHARS);
        assert_eq!(Name::new("_Z6pairedPf").identity(), Name::new("paired(float *)").identity());
    }
}
