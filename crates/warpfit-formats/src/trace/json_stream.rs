//! Walking a JSON document of any size through a small window.
//!
//! serde_json parses each value from a slice, which is several times faster than from a reader.
//! Only the punctuation of the outer containers is handled here.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::text::TextReader;
use crate::{Error, Result, limits};

/// A value is first tried with at least this much text in the window.
const LOOKAHEAD: usize = 16 << 10;

/// What a parser makes of the start of a text: the bytes that it used, or why it could not.
pub(super) type Parsed = serde_json::Result<usize>;

pub(super) struct JsonStream<'a> {
    reader: TextReader<'a>,
    window: String,
    position: usize,
    dropped: u64,
    at_end: bool,
}

/// The value at the start of `text`, and its length.
pub(super) fn first_value<'t, T: Deserialize<'t>>(text: &'t str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, values.byte_offset()))
}

impl<'a> JsonStream<'a> {
    /// Continues after `head`, which was already taken from `reader`.
    pub fn new(head: String, reader: TextReader<'a>) -> Self {
        Self { reader, window: head, position: 0, dropped: 0, at_end: false }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.position = self.window.len() - self.rest().trim_ascii_start().len();
            if !self.rest().is_empty() || self.at_end {
                return Ok(self.rest().bytes().next());
            }
            self.fill(1)?;
        }
    }

    /// Calls `each` with the stream at the value of each key of an object.
    pub fn object(&mut self, mut each: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.sequence(b'{', b'}', |stream| {
            let key: String = stream.owned()?;
            stream.expect(b':')?;
            each(stream, &key)
        })
    }

    /// Calls `each` with the stream at each element of an array.
    pub fn array(&mut self, each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b'[', b']', each)
    }

    /// Passes over a value of any size.
    pub fn skip(&mut self, depth: usize) -> Result<()> {
        if depth > limits::MAX_VALUE_DEPTH {
            return Err(Error::OverLimit(format!(
                "JSON is nested beyond the limit of {} levels",
                limits::MAX_VALUE_DEPTH
            )));
        }
        match self.peek()? {
            Some(b'{') => self.object(|stream, _| stream.skip(depth + 1)),
            Some(b'[') => self.array(|stream| stream.skip(depth + 1)),
            _ => self.owned::<IgnoredAny>().map(drop),
        }
    }

    pub fn owned<T: for<'t> Deserialize<'t>>(&mut self) -> Result<T> {
        let mut found = None;
        self.value(|text| {
            let (value, len) = first_value(text)?;
            found = Some(value);
            Ok(len)
        })?;
        found.ok_or_else(|| self.corrupt("a value is missing"))
    }

    /// Hands `parse` a text that starts with the next value, with more of it until `parse` succeeds.
    pub fn value(&mut self, mut parse: impl FnMut(&str) -> Parsed) -> Result<()> {
        self.peek()?;
        self.fill(LOOKAHEAD)?;
        let error = match parse(self.rest()) {
            Ok(len) => return self.advance(len),
            Err(error) => error,
        };
        // The value is longer than the window, or it is not quite JSON.
        let (mended, len) = loop {
            if let Some(found) = mend(self.rest()) {
                break found;
            } else if self.at_end {
                return Err(self.corrupt("it ends inside a value"));
            } else if self.rest().len() > limits::MAX_RECORD_BYTES {
                return Err(limits::too_long("a JSON value"));
            }
            self.fill((self.rest().len() * 2).min(limits::MAX_RECORD_BYTES + 1))?;
        };
        parse(&mended).map_err(|again| {
            self.corrupt(without_position(if error.is_eof() { &again } else { &error }))
        })?;
        self.advance(len)
    }

    fn advance(&mut self, len: usize) -> Result<()> {
        if len > limits::MAX_RECORD_BYTES {
            return Err(limits::too_long("a JSON value"));
        }
        self.position += len;
        Ok(())
    }

    pub fn corrupt(&self, detail: impl std::fmt::Display) -> Error {
        Error::corrupt("JSON", format!("{detail}, at byte {}", self.dropped + self.position as u64))
    }

    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        mut each: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        // A comma before the end is let pass: some profilers write one.
        while self.peek()? != Some(close) {
            each(self)?;
            if self.peek()? != Some(close) {
                self.expect(b',')?;
            }
        }
        self.expect(close)
    }

    fn expect(&mut self, wanted: u8) -> Result<()> {
        match self.peek()? {
            Some(byte) if byte == wanted => self.position += 1,
            Some(_) => return Err(self.corrupt(format!("expected `{}`", char::from(wanted)))),
            None => return Err(self.corrupt("it ends early")),
        }
        Ok(())
    }

    fn rest(&self) -> &str {
        &self.window[self.position..]
    }

    fn fill(&mut self, wanted: usize) -> Result<()> {
        if self.rest().len() < wanted && !self.at_end {
            self.window.drain(..self.position);
            self.dropped += std::mem::take(&mut self.position) as u64;
            while self.window.len() < wanted && !self.at_end {
                self.at_end = !self.reader.append_to(&mut self.window)?;
            }
        }
        Ok(())
    }
}

fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).to_owned()
}

/// The first value of `text` and its length there, or `None` if it does not end within `text`.
///
/// Profilers write their JSON by hand, and let through `inf`, `nan`, control characters and the
/// backslashes of Windows paths. The copy has these made legal.
pub(crate) fn mend(text: &str) -> Option<(String, usize)> {
    let (mut mended, mut rest) = (String::new(), text);
    let (mut depth, mut in_string) = (0usize, false);
    loop {
        let first = rest.chars().next()?;
        let mut len = first.len_utf8();
        let mut replacement = None;
        match first {
            '"' => in_string = !in_string,
            '\\' if in_string => match &rest.as_bytes()[1..] {
                [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => len = 2,
                [b'u', hex @ ..] if hex.iter().take(4).all(u8::is_ascii_hexdigit) => len = 2,
                _ => replacement = Some("\\\\"),
            },
            '\0'..' ' if in_string => replacement = Some(" "),
            _ if in_string => {}
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            '-' | '0'..='9' | 'a'..='z' | 'A'..='Z' => {
                len = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))?;
                let word = rest[..len].trim_start_matches('-');
                replacement = ["inf", "infinity", "nan"]
                    .iter()
                    .any(|odd| word.eq_ignore_ascii_case(odd))
                    .then_some("null");
            }
            _ => {}
        }
        mended.push_str(replacement.unwrap_or(&rest[..len]));
        rest = &rest[len..];
        if depth == 0 && !in_string {
            return Some((mended, text.len() - rest.len()));
        }
    }
}
