//! Just enough of C++ to find loops: words, literals and punctuation, without comments.
//! The compiler reports malformed text, so nothing here fails.

/// The tokens of `source`, each a slice of it. The end of a preprocessor line is a `"\n"`.
pub(crate) fn tokens(source: &str) -> Vec<&str> {
    let (mut tokens, mut rest, mut in_directive) = (Vec::new(), source, false);
    while let Some(first) = rest.chars().next() {
        let through = |skip: usize, end: &str| {
            rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len())
        };
        let is_word =
            |c: char| c.is_alphanumeric() || c == '_' || c == '\'' && first.is_ascii_digit();
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n').unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (through(2, "*/"), false),
            '\\' => (through(1, "\n"), false),
            '\n' => (1, std::mem::take(&mut in_directive)),
            'R' if rest.starts_with("R\"") => {
                let open = through(2, "(");
                (through(open, &format!("){}\"", rest[2..open].trim_end_matches('('))), true)
            }
            '"' | '\'' => (literal_length(rest, first), true),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            '=' | '!' | '<' | '>' if rest[1..].starts_with('=') => (2, true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        in_directive |= first == '#';
        tokens.extend(is_token.then_some(&rest[..length]));
        rest = &rest[length..];
    }
    tokens
}

/// A stray quote, as in `#error don't`, ends with its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '\n' => return at,
            _ if character == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// The length of the shortest start of `tokens` that ends in one of `ends`, outside brackets.
pub(crate) fn through(tokens: &[&str], ends: &[&str]) -> usize {
    let mut depth = 0;
    let is_end = |token: &&str| {
        depth += isize::from(matches!(*token, "(" | "[" | "{"))
            - isize::from(matches!(*token, ")" | "]" | "}"));
        depth < 0 || depth == 0 && ends.contains(token)
    };
    tokens.iter().position(is_end).map_or(tokens.len(), |at| at + 1)
}

pub(crate) fn is_function(name: &str) -> bool {
    is_identifier(name)
        && !matches!(name, "if" | "while" | "for" | "switch" | "constexpr" | "__attribute__")
}

pub(crate) fn is_identifier(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Where the bracket that ends `tokens` opens.
pub(crate) fn opening(tokens: &[&str]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth +=
            isize::from(matches!(*token, ")" | "}")) - isize::from(matches!(*token, "(" | "{"));
        depth == 0
    })
}
