//! PTX as tokens.

use super::{Malformed, Result};

/// A word with its dots (`ld.param.u32`, `%ctaid.x`), a string, or one other character.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// As it stands in the module.
    pub text: &'a str,
    /// Its offset in the module.
    pub start: usize,
    /// Its line in the module, counted from 1.
    pub line: usize,
    /// Whether it is between the comments that compilers put around inline assembly.
    pub inline_asm: bool,
}

impl<'a> Token<'a> {
    /// The offset just past it.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What stands between its dots: `ld`, `shared`, `cta` and `u32` in `ld.shared::cta.u32`.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.text.split(['.', ':']).filter(|part| !part.is_empty())
    }

    /// Whether `part` is one of its [`parts`](Self::parts).
    pub fn has(&self, part: &str) -> bool {
        has_part(self.text, part)
    }

    /// Whether this is `.name`, alone or run together with other directives.
    pub fn is_directive(&self, name: &str) -> bool {
        self.text.starts_with('.') && self.has(name)
    }

    /// Whether this can name a register, a variable, a label or a function.
    pub fn is_name(&self) -> bool {
        matches!(self.text.as_bytes()[0], b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%' | 0x80..)
    }

    pub(super) fn malformed(&self, reason: &'static str) -> Malformed {
        Malformed { line: self.line, reason }
    }
}

/// What stands before the first dot of a word.
pub(crate) fn opcode(word: &str) -> &str {
    &word[..word.bytes().position(|byte| byte == b'.').unwrap_or(word.len())]
}

pub(crate) fn has_part(word: &str, part: &str) -> bool {
    word.as_bytes().split(|&byte| byte == b'.' || byte == b':').any(|own| own == part.as_bytes())
}

/// The value of an integer literal, in any of PTX's bases.
pub fn integer(text: &str) -> Option<u64> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', _, ..] => u64::from_str_radix(digits, 8).ok(),
        _ => digits.parse().ok(),
    }
}

/// Where a token stands in its module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub(super) offset: usize,
    pub(super) line: usize,
}

/// The tokens of a text from some offset on, without comments.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: usize,
    inline_asm: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: 1, inline_asm: false }
    }

    /// The tokens from `start` on.
    pub fn from(text: &'a str, start: Start) -> Self {
        Self { text, at: start.offset, line: start.line, inline_asm: false }
    }

    /// The tokens between two tokens of `text`.
    pub fn between(text: &'a str, open: &Token, close: &Token) -> Self {
        Self { text: &text[..close.start], at: open.end(), line: open.line, inline_asm: false }
    }

    pub fn next(&mut self) -> Result<Option<Token<'a>>> {
        let bytes = self.text.as_bytes();
        loop {
            let (start, line) = (self.at, self.line);
            self.at = match bytes[start..] {
                [] => return Ok(None),
                [byte, ..] if byte.is_ascii_whitespace() || byte == 0 => {
                    self.line += usize::from(byte == b'\n');
                    self.at += 1;
                    continue;
                }
                [b'/', b'/' | b'*', ..] => {
                    self.skip_comment()?;
                    continue;
                }
                [b'"', ..] => self.past(1, "\"", "a string is not closed")?,
                [byte, ..] if is_in_word(byte) || byte == b'%' => word_end(bytes, start + 1),
                _ => start + 1,
            };
            let text = &self.text[start..self.at];
            return Ok(Some(Token { text, start, line, inline_asm: self.inline_asm }));
        }
    }

    /// The next token of the definition that `inside` belongs to.
    pub fn expect(&mut self, inside: &Token) -> Result<Token<'a>> {
        self.next()?.ok_or_else(|| inside.malformed(CUT_SHORT))
    }

    /// The brace that closes `open`. Bodies are most of a module, so this makes no tokens.
    pub fn skip_braces(&mut self, open: &Token) -> Result<Token<'a>> {
        let (bytes, mut depth) = (self.text.as_bytes(), 1_usize);
        while let Some(&byte) = bytes.get(self.at) {
            match byte {
                b'/' if matches!(bytes.get(self.at + 1), Some(b'/' | b'*')) => {
                    self.skip_comment()?;
                    continue;
                }
                b'"' => {
                    self.at = self.past(1, "\"", "a string is not closed")?;
                    continue;
                }
                b'}' if depth == 1 => return self.expect(open),
                b'}' => depth -= 1,
                b'{' => depth += 1,
                b'\n' => self.line += 1,
                _ => {}
            }
            self.at += 1;
        }
        Err(open.malformed(CUT_SHORT))
    }

    fn skip_comment(&mut self) -> Result<()> {
        let rest = &self.text[self.at..];
        if rest.starts_with("/*") {
            self.at = self.past(2, "*/", "a comment is not closed")?;
            return Ok(());
        }
        let length = rest.find('\n').unwrap_or(rest.len());
        match rest[2..length].trim() {
            "begin inline asm" => self.inline_asm = true,
            "end inline asm" => self.inline_asm = false,
            _ => {}
        }
        self.at += length;
        Ok(())
    }

    /// The offset past the first `end` after an opener of `skip` bytes. It counts the lines.
    fn past(&mut self, skip: usize, end: &str, reason: &'static str) -> Result<usize> {
        let rest = &self.text[self.at + skip..];
        let length = rest.find(end).ok_or(Malformed { line: self.line, reason })?;
        self.line += rest[..length].matches('\n').count();
        Ok(self.at + skip + length + end.len())
    }
}

pub(super) const CUT_SHORT: &str = "it ends inside a definition";

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.' | 0x80..)
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes[at..] {
            [byte, ..] if is_in_word(byte) => at += 1,
            [b':', b':', ..] => at += 2,
            _ => return at,
        }
    }
}
