//! PTX as tokens that remember where they stand.

use crate::Refusal;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    /// A word with its dots (`ld.param.u32`, `%ctaid.x`), a string, or one other character.
    pub text: &'a str,
    pub start: usize,
    pub line: usize,
    /// Between the comments that NVVM puts around inline assembly.
    pub inline_asm: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether `part` stands between the dots of this word: `shared` in `ld.shared::cta.u32`.
    pub fn has(&self, part: &str) -> bool {
        self.text.split(['.', ':']).any(|own| own == part)
    }

    /// Whether this is `.name`, alone or run together with other directives.
    pub fn is_directive(&self, name: &str) -> bool {
        self.text.starts_with('.') && self.has(name)
    }

    /// Whether this can name a register, a variable, a label or a function.
    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c))
    }

    pub fn malformed(&self, reason: &'static str) -> Refusal {
        Refusal::Malformed { line: self.line, reason }
    }
}

pub(super) fn tokens(ptx: &str) -> Result<Vec<Token<'_>>, Refusal> {
    let (mut tokens, mut start, mut line, mut inline_asm) = (Vec::new(), 0, 1, false);
    while let Some(first) = ptx[start..].chars().next() {
        let rest = &ptx[start..];
        let unclosed = |reason| Refusal::Malformed { line, reason };
        let (length, is_token) = if rest.starts_with("//") {
            let comment = rest.lines().next().unwrap_or(rest);
            match comment[2..].trim() {
                "begin inline asm" => inline_asm = true,
                "end inline asm" => inline_asm = false,
                _ => {}
            }
            (comment.len(), false)
        } else if let Some(inside) = rest.strip_prefix("/*") {
            (inside.find("*/").ok_or_else(|| unclosed("a comment is not closed"))? + 4, false)
        } else if let Some(inside) = rest.strip_prefix('"') {
            (inside.find('"').ok_or_else(|| unclosed("a string is not closed"))? + 2, true)
        } else if first.is_ascii_alphanumeric() || "_$%.".contains(first) {
            (word_length(rest.as_bytes()), true)
        } else {
            (first.len_utf8(), !first.is_whitespace() && first != '\0')
        };
        let text = &rest[..length];
        if is_token {
            tokens.push(Token { text, start, line, inline_asm });
        }
        line += text.bytes().filter(|&byte| byte == b'\n').count();
        start += length;
    }
    Ok(tokens)
}

fn word_length(bytes: &[u8]) -> usize {
    let mut length = 1;
    loop {
        match bytes[length..] {
            [b':', b':', ..] => length += 2,
            [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'.', ..] => length += 1,
            _ => return length,
        }
    }
}

/// The index of the bracket that closes `tokens[open]`.
pub(super) fn closing(tokens: &[Token], open: usize) -> Result<usize, Refusal> {
    let opener = tokens[open].text;
    let closer = if opener == "(" { ")" } else { "}" };
    let mut depth = 0;
    let balanced = |token: &Token| {
        depth += isize::from(token.text == opener) - isize::from(token.text == closer);
        depth == 0
    };
    let distance = tokens[open..].iter().position(balanced);
    distance
        .map(|distance| open + distance)
        .ok_or_else(|| tokens[open].malformed("a bracket is not closed"))
}
